package set

import (
	"context"
	"strings"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// These are for someone who has no files, and goes by the plan as the cluster keeps it.

// Stored lists the parts of all plans for the releases in a namespace, or in any if that is empty. Beside an error, it
// returns what could be read.
func Stored(ctx context.Context, cluster *kube.Cluster, namespace string) (parts []release.ProposedRelease, _ error) {
	stored, err := storedFor(ctx, cluster, namespace)
	for _, p := range stored {
		part := release.ProposedRelease{
			Proposal:   release.Proposal{ID: p.ID, By: p.Authors[0].Name, Since: p.Since},
			SetRelease: p.Shown,
			With:       p.With, KeptIn: p.Home, AttendedUntil: p.AttendedUntil, Answer: p.Answer,
			Description: text.Line(p.Options.Description, 2000), CIURL: text.Line(p.Options.CIURL, 500),
			Authors: run.Policy{NotBySelf: true}.Barred(p.Authors),
			Command: strings.Replace(ApproveCommand(p.Paths, p.InNamespace), "approve", "apply", 1),
		}
		part.Namespace, part.Release = p.Namespace, p.Release
		parts = append(parts, part)
	}
	return parts, err
}

// AnswerStored approves or aborts those very parts of a plan, if all of them are still open. It starts no run, since
// the cluster does not keep the charts.
func AnswerStored(
	ctx context.Context, controller runs.Controller, parts []release.ProposedRelease, action release.Action,
	answer release.Answer,
) error {
	if action != release.ActionApprove && action != release.ActionAbort || answer.OverrideFreeze {
		return &runs.RefusedError{Message: "a plan can only be approved or aborted"}
	}
	s := &Set{runs: controller, proposals: proposal.Store{Cluster: controller.Cluster}}
	open := make([]*member, len(parts))
	err := parallel.Each(parts, func(i int, part release.ProposedRelease) error {
		p, err := s.proposals.Reread(ctx, &proposal.Proposal{
			Namespace: part.Namespace, Release: part.Release, Home: part.KeptIn,
		})
		open[i] = &member{proposal: p}
		if err == nil && (!p.IsOpen() || p.ID != part.ID) {
			return nothingAwaits(action, part.ID)
		}
		return err
	})
	if err != nil {
		return err
	}
	s.caller.Name, s.caller.Confirmed = controller.Whoami(ctx)
	command := s.commandFor(action, answer)
	if action == release.ActionApprove {
		if err := s.checkApprover(ctx, command, open, nil); err != nil {
			return err
		}
	}
	return s.record(ctx, command, open)
}
