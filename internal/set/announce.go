package set

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// notifyTimeout bounds the tries at a webhook, since the command ends with them.
const notifyTimeout = 15 * time.Second

// announce tells the webhook of the plan, in one message and without its diffs.
func (s *Set) announce(ctx context.Context) {
	if s.spec.Notify.URL == "" {
		return
	}
	link := cmp.Or(s.proposed.ConsoleURL, ApproveCommand(s.spec.Paths, s.spec.Namespace))
	document := struct {
		release.SetStatus
		notify.Origin
	}{s.status(), notify.OriginIn(s.runs.Cluster, s.policy(), "", link)}
	lines := []string{words.SetHeadline(document.SetStatus)}
	for i, one := range document.Releases {
		if one.Phase == release.AwaitingApproval {
			lines = append(lines, fmt.Sprintf("%s in %s: %s", one.Release, one.Namespace, words.SetDetail(one)))
		}
		if one.Plan != nil {
			plan := *one.Plan
			plan.Changes = slices.Clone(plan.Changes)
			for at := range plan.Changes {
				plan.Changes[at].Diff = ""
			}
			document.Releases[i].Plan = &plan
		}
	}
	lines = append(lines, document.Lines(s.caller.Name, s.spec.Description, s.spec.CIURL)...)
	message := notify.Message{Document: document, Lines: lines, Link: link}

	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	transport := s.runs.Cluster.Caller.Transport()
	if err := notify.Post(ctx, transport, s.spec.Notify, message); err != nil {
		s.warn("the webhook has not been told of the plan: " + err.Error())
	}
}

// ApproveCommand approves the plan that belay apply has made for those paths.
func ApproveCommand(paths []string, namespace string) string {
	command := "belay approve"
	for _, path := range paths {
		command += " --file " + text.ShellWord(path)
	}
	return command + " -n " + text.ShellWord(namespace)
}

// storedFor lists the proposals of the releases in a namespace, or in all if that is empty.
func storedFor(ctx context.Context, cluster *kube.Cluster, namespace string) ([]*proposal.Proposal, error) {
	homes := homesFor(namespace)
	if namespace == "" {
		homes = []string{""}
	}
	isWanted := func(its, _ string) bool { return cmp.Or(namespace, its) == its }
	isNeeded := func(home string) bool { return home == namespace }
	return listIn(ctx, proposal.Store{Cluster: cluster}, homes, isNeeded, isWanted)
}

// Proposed has a row for each open proposal of a release in the namespace, or in any if that is empty.
func Proposed(ctx context.Context, cluster *kube.Cluster, namespace string) (rows []release.Revision, _ error) {
	stored, err := storedFor(ctx, cluster, namespace)
	for _, p := range stored {
		if p.IsOpen() {
			why := fmt.Sprintf("it is in the plan %s, which awaits approval: %s",
				p.ID, ApproveCommand(p.Paths, p.InNamespace))
			rows = append(rows, release.Revision{
				Release:     p.Release,
				Namespace:   p.Namespace,
				Revision:    cmp.Or(p.Shown.Plan, &release.Plan{}).Revision,
				Phase:       release.AwaitingApproval,
				UpdatedAt:   p.Since,
				Description: p.Options.Description,
				Decisions:   []release.Decision{},
				StartedBy:   p.Authors[0].Name,
				CIURL:       p.Options.CIURL,
				Attention:   text.Line(why, 1000),
			})
		}
	}
	return rows, err
}
