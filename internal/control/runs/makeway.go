package runs

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// endOpenRun ends the run that is in the way of a rollback, an uninstall or --supersede.
// It first makes sure that the new run could begin.
func (s *starting) endOpenRun(ctx context.Context, open *journal.Journal) error {
	spec := s.request.Spec
	command := s.endingCommand()
	status := open.Status(s.Cluster.Now())
	if status.Phase.Moving() && s.conn.Resumed(open.State) {
		status.OwnerLost = true
	}
	if err := s.checkMayEnd(ctx, status, open.State.LastGood); err != nil {
		if spec.Operation == release.Rollback {
			s.runOf(open).recordRefusal(ctx, s.identify(ctx, command), err)
		}
		return err
	}
	if status.Phase.Moving() {
		rested, err := s.interrupt(ctx, command.Answer)
		if err != nil || rested.Phase.Ended() {
			return err
		}
		status = rested
	}
	command.Hold = status.Hold.ID
	if _, err := s.Decide(ctx, spec.Namespace, spec.Release, command, nil); err != nil {
		return err
	}
	if notices := s.Temporal.Notices; notices != nil {
		fmt.Fprintf(notices, "Ended the %s that was held at %s: %s\n",
			status.Operation, status.Hold.Step, text.Line(status.Cause.Message, 200))
	}
	return nil
}

// endingCommand is the decision that the open run records for the new one.
func (s *starting) endingCommand() run.Command {
	spec := s.request.Spec
	command := run.Command{Action: release.ActionSupersede, Handoff: true, Answer: release.Answer{Reason: spec.Reason}}
	if s.request.Fleet != nil {
		command.By = s.request.By
	}
	switch spec.Operation {
	case release.Rollback:
		command.Action = release.ActionRollback
	case release.Uninstall:
		command.Action = release.ActionAbort
		command.Reason = cmp.Or(spec.Reason, "to uninstall")
	}
	return command
}

// checkMayEnd says why the open run must stay, or why the new one could not begin once that has ended.
func (s *starting) checkMayEnd(ctx context.Context, open release.Status, lastGood int) error {
	spec := s.request.Spec
	undoesIt := s.request.undoes() && (open.Phase.Held() || open.OwnerLost)
	supersedesIt := spec.Supersede && open.Phase.Held()
	if !undoesIt && !supersedesIt {
		return &OpenRunError{open}
	}
	switch spec.Operation {
	case release.Uninstall:
		_, err := s.index.Place(spec)
		return err
	case release.Rollback:
		return s.checkRollback(ctx, spec, lastGood)
	default:
		_, err := s.plan(ctx, s.request, planOptions{})
		return err
	}
}

// interrupt pauses the open run, and returns its status once it has come to rest.
func (s *starting) interrupt(ctx context.Context, answer release.Answer) (release.Status, error) {
	pause := run.Command{Action: release.ActionPause, Interrupted: true, Answer: answer}
	r, err := s.Decide(ctx, s.request.Spec.Namespace, s.request.Spec.Release, pause, nil)
	if err != nil {
		return release.Status{}, err
	}
	return r.Follow(ctx, func(release.Status) bool { return true })
}
