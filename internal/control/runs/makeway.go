package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// endOpenRun ends the run that is in the way of a rollback, an uninstall or --supersede. It first makes sure that the
// new run could begin. The decision that ends a run for a rollback also starts that, and endOpenRun then returns it.
func (s *starting) endOpenRun(ctx context.Context, open *journal.Journal) (rollback *Run, _ error) {
	spec := s.request.Spec
	command := s.endingCommand()
	// A fleet's rollback is a person's decision about each member.
	if s.request.undoes() && !s.request.Membership.IsOfFleet() {
		if err := open.State.CheckPauseIsNamed(command); err != nil {
			return nil, s.runOf(open).refuse(ctx, command, err)
		}
	}
	status := open.Status(s.Cluster.Now())
	if status.Phase.Moving() && s.conn.Resumed(open.State) {
		status.OwnerLost = true
	}
	if err := s.checkMayEnd(ctx, status, open.State.RollbackTarget()); err != nil {
		if spec.Operation == release.Rollback {
			s.runOf(open).recordRefusal(ctx, command, err)
		}
		return nil, err
	}
	if status.Phase.Moving() {
		rested, err := s.interrupt(ctx, open, release.Answer{Reason: "its Belay process had died, " +
			"and a new run was waiting"})
		if err != nil || rested.Phase.Ended() {
			return nil, err
		}
		status = rested
	}
	if command.Rollback != nil && spec.Notify.URL != "" {
		if err := s.runOf(open).journal.SetSuccessorWebhook(ctx, spec.Notify); err != nil {
			return nil, err
		}
	}
	command.Hold = status.Hold.ID
	next, err := s.decideOn(ctx, open, command)
	if err != nil {
		return nil, err
	}
	cause := text.Line(status.Cause.Message, 200)
	s.notice("Ended the %s that was on hold at %s: %s", status.Operation, status.Hold.Step, cause)
	if command.Rollback == nil {
		return nil, nil
	}
	return next, nil
}

// endNamedHold ends the run at the hold that the request names. If the release has moved on from there, the request is
// refused, so that it never undoes what has been fixed meanwhile.
func (s *starting) endNamedHold(ctx context.Context) (rollback *Run, _ error) {
	spec := s.request.Spec
	open, err := s.index.ReadCurrent(ctx, s.Cluster, spec.Namespace)
	if err != nil {
		return nil, err
	}
	if open == nil || open.State.Hold == nil || open.State.Hold.ID != spec.Hold {
		return nil, &RefusedError{fmt.Sprintf("the %s was refused: the run is not on hold with the ID %s; "+
			"see belay status",
			spec.Operation, text.Line(spec.Hold, 40))}
	}
	if rollback, err := s.endOpenRun(ctx, open); rollback != nil || err != nil {
		return rollback, err
	}
	s.request.Spec.Hold = ""
	return nil, s.listRevisions(ctx)
}

// lostRaceFor reports whether the attempt to end an open run has failed since someone else has answered that first.
func (s *starting) lostRaceFor(ctx context.Context, open *journal.Journal, err error) bool {
	if _, isRefused := errors.AsType[*RefusedError](err); !isRefused || !s.request.Spec.Supersede {
		return false
	}
	now, err := s.runOf(open).reread(ctx)
	return errors.Is(err, journal.ErrGone) || err == nil && now.State.Moves != open.State.Moves
}

// endingCommand is the decision that the open run records for the new one.
func (s *starting) endingCommand() run.Command {
	spec := s.request.Spec
	command := run.Command{
		ID:        uuid.NewString(),
		Action:    release.ActionSupersede,
		Answer:    release.Answer{By: s.opening.By, Reason: spec.Reason, Hold: spec.Hold},
		Confirmed: s.opening.Confirmed,
	}
	switch spec.Operation {
	case release.Rollback:
		command.Action = release.ActionRollback
		command.Rollback = &spec
		command.Membership = s.request.Membership
	case release.Uninstall:
		command.Action = release.ActionAbort
		command.Reason = cmp.Or(spec.Reason, "to uninstall")
	}
	return command
}

// checkMayEnd says why the open run must stay, or why the new one could not begin once that has ended.
func (s *starting) checkMayEnd(ctx context.Context, open release.Status, lastGood int) error {
	spec := s.request.Spec
	if !s.request.endsLostRun() || !open.Phase.Held() && !open.OwnerLost {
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
func (s *starting) interrupt(
	ctx context.Context, open *journal.Journal, answer release.Answer,
) (release.Status, error) {
	r, err := s.decideOn(ctx, open, run.Command{Action: release.ActionPause, Interrupted: true, Answer: answer})
	if err != nil {
		return release.Status{}, err
	}
	return r.Follow(ctx, func(release.Status) bool { return true })
}

// decideOn is Decide for that very run. The release may have a newer one by now, which nobody has asked to end.
func (s *starting) decideOn(ctx context.Context, open *journal.Journal, command run.Command) (*Run, error) {
	command = s.identify(ctx, command)
	now, err := s.runOf(open).reread(ctx)
	if errors.Is(err, journal.ErrGone) {
		return nil, refused(command, err.Error())
	}
	if err != nil {
		return nil, err
	}
	r := s.runOf(now)
	if r.state.Phase.Ended() {
		return r, r.refuse(ctx, command, r.state.Admit(command))
	}
	return r.decide(ctx, command)
}
