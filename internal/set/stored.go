package set

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/proposal"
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

// AnswerStored approves or aborts those parts of the plan answer.Hold that are kept in a namespace, and still open. It
// starts no run, since the cluster does not keep the charts.
func AnswerStored(
	ctx context.Context, controller runs.Controller, keptIn string, action release.Action, answer release.Answer,
) error {
	s := &Set{runs: controller, proposals: proposal.Store{Cluster: controller.Cluster}}
	stored, err := s.proposals.List(ctx, keptIn, func(string, string) bool { return true })
	var open []*member
	for _, p := range stored {
		if p.ID == answer.Hold && p.IsOpen() {
			open = append(open, &member{proposal: p})
		}
	}
	switch {
	case !slices.Contains([]release.Action{release.ActionApprove, release.ActionAbort}, action), answer.OverrideFreeze:
		return &runs.RefusedError{Message: "a plan can only be approved or aborted"}
	case len(open) == 0 && err != nil:
		return err
	case len(open) == 0:
		return nothingAwaits(action, answer.Hold)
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
