package journal

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// inboxSize bounds what can wait for an owner at once.
const inboxSize = 50

// errNothingToWrite ends an edit that has found its work done.
var errNothingToWrite = errors.New("nothing to write")

// Waiting lists the commands that the owner has still to answer.
func (j *Journal) Waiting() []run.Command {
	waiting := slices.Clone(j.Inbox)
	for i := range waiting {
		// Whoever can write a journal does not choose the run's rights.
		waiting[i].Credentials, waiting[i].Account = "", ""
	}
	return waiting
}

// wasAskedToStop reports whether a pause or an abort has been carried out, or is waiting.
func (j *Journal) wasAskedToStop() bool {
	stopped := func(d release.Decision) bool { return d.Refused == "" && run.Command{Action: d.Action}.Stops() }
	return slices.ContainsFunc(j.Inbox, run.Command.Stops) || slices.ContainsFunc(j.State.Decisions, stopped)
}

// Attendance says at which hold a command waits, and until when by the API server's clock.
type Attendance struct {
	Hold  string    `json:"hold"`
	Until time.Time `json:"until"`
}

// IsAttended reports whether someone is expected to pass a command in the inbox on to the owner of a run on hold.
func (j *Journal) IsAttended(serverNow time.Time) bool {
	return j.State.Hold != nil && j.Attended.Hold == j.State.Hold.ID && serverNow.Before(j.Attended.Until)
}

// Attend tells other machines that the caller watches the inbox.
func (s *Store) Attend(ctx context.Context, attendance Attendance) error {
	return s.visit(ctx, func(j *Journal) { j.Attended = attendance })
}

// TakeBack removes a command from the inbox without an answer, so that its sender can deliver it in another way.
func (s *Store) TakeBack(ctx context.Context, id string) error {
	return s.visit(ctx, func(j *Journal) {
		j.Inbox = slices.DeleteFunc(j.Inbox, func(waiting run.Command) bool { return waiting.ID == id })
		j.Attended = Attendance{}
	})
}

// AnswerTo finds what became of the command with that ID.
func (j *Journal) AnswerTo(id string) (release.Decision, bool) {
	for _, refused := range j.Refused {
		if refused.ID == id {
			return refused, true
		}
	}
	return j.State.AnswerTo(id)
}

// IsPast reports whether the run has had the hold, and is no longer at it. An outage can keep a hold out of the
// journal.
func (j *Journal) IsPast(hold string) bool {
	state := j.State
	if state.Hold != nil {
		return state.Hold.ID != hold
	}
	isItsAnswer := func(decision release.Decision) bool { return decision.Hold == hold && decision.Refused == "" }
	return state.Phase.Ended() || slices.ContainsFunc(state.Decisions, isItsAnswer)
}

// withRefusals adds to the owner's decisions those that it never got, in the order of their times.
func (j *Journal) withRefusals(decisions []release.Decision) []release.Decision {
	all := slices.Clone(decisions)
	for _, refused := range j.Refused {
		if slices.ContainsFunc(all, func(known release.Decision) bool { return known.ID == refused.ID }) {
			continue
		}
		at := slices.IndexFunc(all, func(known release.Decision) bool { return known.At.After(refused.At) })
		if at < 0 {
			at = len(all)
		}
		all = slices.Insert(all, at, refused)
	}
	return all
}

func (j *Journal) dropAnswered() {
	j.Inbox = slices.DeleteFunc(j.Inbox, func(request run.Command) bool {
		_, answered := j.AnswerTo(request.ID)
		return answered
	})
}

// Submit leaves a command in the inbox. If the run has ended, or has paused since the sender looked, no owner would
// read it there: delivered is then false, with the journal as it stands.
func (s *Store) Submit(ctx context.Context, command run.Command) (_ *Journal, delivered bool, _ error) {
	command.Credentials = "" // they name a file on this machine
	j, err := s.swap(ctx, s.asVisitor(), func(j *Journal) error {
		switch {
		case j.hasCommand(command.ID), j.State.Phase.Ended(), j.State.Phase.Held() && command.Hold == "":
			return errNothingToWrite
		case len(j.Inbox) >= inboxSize:
			return errors.New("too many decisions are waiting for the run; see belay status")
		}
		j.Inbox = append(j.Inbox, command)
		return nil
	})
	if err != nil && !errors.Is(err, errNothingToWrite) {
		return nil, false, err
	}
	return j, j.hasCommand(command.ID), nil
}

// hasCommand reports whether the command with that ID is waiting, or has been answered.
func (j *Journal) hasCommand(id string) bool {
	_, answered := j.AnswerTo(id)
	return answered || slices.ContainsFunc(j.Inbox, func(request run.Command) bool { return request.ID == id })
}

// Refuse records that a decision had no effect, and withdraws it if it still waits. From then on no owner can carry it
// out. If the decision has been answered after all, Refuse returns that answer and writes nothing.
func (s *Store) Refuse(ctx context.Context, command run.Command, refusal error) (release.Decision, error) {
	j, err := s.swap(ctx, s.asVisitor(), func(j *Journal) error {
		if _, answered := j.AnswerTo(command.ID); answered {
			return errNothingToWrite
		}
		j.Refused = run.AddDecision(j.Refused, command.Decision(refusal, time.Now().UTC()))
		j.dropAnswered()
		return nil
	})
	if err != nil && !errors.Is(err, errNothingToWrite) {
		return release.Decision{}, err
	}
	answer, _ := j.AnswerTo(command.ID)
	return answer, nil
}
