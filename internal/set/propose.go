package set

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// notifyTimeout bounds the tries at a webhook, since the command ends with them.
const notifyTimeout = 15 * time.Second

// dropStaleProposals deletes those that are for another input, or that a run has taken over. An approver deletes none,
// since its files may be the older ones.
func (s *Set) dropStaleProposals(ctx context.Context, members []*member) error {
	return parallel.Each(members, func(_ int, m *member) error {
		own := m.ownProposal()
		isWanted := own != nil && (m.need.mayNeedRun() && !own.IsAborted() || m.need == needsRedeploy)
		isNewer := m.proposal != nil && m.proposal.AskedAt.After(s.runs.Cluster.SharedTime(s.askedAt))
		if m.proposal == nil || isWanted || isNewer || s.isApproving || m.need == needsInput {
			return nil
		}
		err := s.proposals.Delete(ctx, m.proposal)
		if errors.Is(err, proposal.ErrChanged) { // its turn reads it again
			return nil
		}
		m.proposal, m.hadProposal = nil, false
		return err
	})
}

// awaitsApproval reports whether a member has come to its turn, and lacks only an approval to get its run.
func (s *Set) awaitsApproval() bool {
	return slices.ContainsFunc(s.members, func(m *member) bool {
		return m.shown.Phase == release.AwaitingApproval && m.need == needsRun && !(s.isApproving && m.differsFromPlan())
	})
}

// propose stores one plan for all members that still need a run, also those that have not come to their turn.
func (s *Set) propose(ctx context.Context) error {
	members := slices.DeleteFunc(s.open(), func(m *member) bool {
		return !m.need.mayNeedRun() || m.ownProposal().IsApproved() || s.isApproving && m.differsFromPlan()
	})
	for _, m := range members {
		if err := s.checkNewest(m, m.found.Index); err != nil {
			s.showOutdated(m, err)
		}
	}
	if len(members) == 0 || slices.ContainsFunc(s.members, func(m *member) bool { return m.isOutdated }) {
		for _, m := range s.where(func(m *member) bool { return slices.Contains(members, m) && !m.isOutdated }) {
			s.showPhase(m, release.Pending)
		}
		return nil
	}

	// A plan that is the same as before keeps its ID and its author, and nobody is told of it again.
	first := members[0].ownProposal()
	isNew := slices.ContainsFunc(members, func(m *member) bool { return !m.isProposed() || m.proposal.ID != first.ID })
	shared := proposal.Proposal{ID: uuid.NewString()[:8], By: s.caller, Since: s.runs.Cluster.SharedTime(time.Now())}
	if !isNew {
		shared = *first
	}
	for _, m := range members {
		s.show(m, func(shown *release.SetRelease) { shown.Phase, shown.WaitsFor = release.AwaitingApproval, nil })
	}
	err := parallel.Each(members, func(_ int, m *member) error { return s.store(ctx, m, shared) })
	if errors.Is(err, proposal.ErrChanged) {
		return trouble.Bad("%v; run this one again", proposal.ErrChanged)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.proposed = &release.Proposal{ID: shared.ID, By: shared.By.Name, Since: shared.Since}
	s.mu.Unlock()
	if isNew {
		s.announce(ctx)
	}
	return nil
}

// review is the zero Review for a member that could not be planned.
func (m *member) review() bundle.Review {
	if m.preview == nil {
		return bundle.Review{}
	}
	return m.preview.Review
}

// isProposed reports whether the member's plan awaits an answer already.
func (m *member) isProposed() bool {
	p := m.ownProposal()
	return p.IsOpen() && p.Redeploy == m.redeploy && p.Review.Rendered == m.review().Rendered &&
		slices.Equal(p.Review.Effects, m.review().Effects)
}

func (s *Set) store(ctx context.Context, m *member, shared proposal.Proposal) error {
	goal := m.keeper.Goal(m.input)
	p := *cmp.Or(m.proposal, &proposal.Proposal{Namespace: m.file.Namespace, Release: m.file.Name})
	p.ID, p.By, p.Since, p.Answer = shared.ID, shared.By, shared.Since, nil
	p.AskedAt, p.Paths = s.runs.Cluster.SharedTime(s.askedAt), s.spec.Paths
	p.Input, p.FileOptions, p.Options, p.Redeploy = goal.Input, goal.Options, s.optionsFor(m), m.redeploy
	p.Shown, p.Review = m.shown, m.review()
	if timeout := time.Duration(s.spec.DecisionTimeout); timeout > 0 {
		p.AttendedUntil = s.runs.Cluster.Now().Add(timeout)
	}
	var err error
	if m.proposal == nil {
		err = s.proposals.Create(ctx, &p, s.otherHomes()...)
	} else {
		err = s.proposals.Update(ctx, &p)
	}
	if err == nil {
		m.proposal, m.hadProposal = &p, true
	}
	return err
}

// announce tells the webhook of the plan, in one message and without its diffs.
func (s *Set) announce(ctx context.Context) {
	if s.spec.Notify.URL == "" {
		return
	}
	document := struct {
		release.SetStatus
		Link    string `json:"link"`
		Cluster string `json:"cluster"`
	}{s.status(), approveCommand(s.spec.Paths), s.runs.Cluster.Name()}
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
	lines = append(lines,
		"Cluster "+document.Cluster+", started by "+s.caller.Name, s.spec.Description, s.spec.CIURL, document.Link)
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })

	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	transport := s.runs.Cluster.Caller.Transport()
	if err := notify.Post(ctx, transport, s.spec.Notify, document, strings.Join(lines, "\n")); err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.warnings = append(s.warnings, "the webhook has not been told of the plan: "+err.Error())
	}
}

// awaitProposal reports whether the proposal has been answered, replaced or withdrawn in time.
func (s *Set) awaitProposal(ctx context.Context, p *proposal.Proposal, timeout time.Duration) (bool, error) {
	err := apiwait.PollUntilContextTimeout(ctx, poll, timeout, false, func(context.Context) (bool, error) {
		now, err := s.proposals.Reread(ctx, p)
		if err != nil && trouble.Classify(err).MayPass() {
			return false, nil
		}
		return !now.IsOpen() || now.ID != p.ID, err
	})
	if apiwait.Interrupted(err) {
		return false, ctx.Err()
	}
	return err == nil, err
}

func approveCommand(paths []string) string {
	return "belay approve --file " + strings.Join(paths, " --file ")
}

// Proposed has a row for each open proposal that is kept in the namespace, or in any if that is empty.
func Proposed(ctx context.Context, cluster *kube.Cluster, namespace string) (rows []release.Revision, _ error) {
	stored, err := proposal.Store{Cluster: cluster}.List(ctx, namespace)
	for _, p := range stored {
		if p.IsOpen() {
			why := fmt.Sprintf("it is in the plan %s, which awaits approval: %s", p.ID, approveCommand(p.Paths))
			rows = append(rows, release.Revision{
				Release:     p.Release,
				Namespace:   p.Namespace,
				Revision:    cmp.Or(p.Shown.Plan, &release.Plan{}).Revision,
				Phase:       release.AwaitingApproval,
				UpdatedAt:   p.Since,
				Description: p.Options.Description,
				Decisions:   []release.Decision{},
				StartedBy:   p.By.Name,
				CIURL:       p.Options.CIURL,
				Attention:   text.Line(why, 1000),
			})
		}
	}
	return rows, err
}
