package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/plan/managed"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

const (
	// mostDeliveries is how often a decision is sent, while other machines keep taking the run over.
	mostDeliveries  = 5
	requestPoll     = 100 * time.Millisecond
	withdrawTimeout = 2 * time.Second
	// attendantTimeout is how long a command that waits at a hold gets to pass an approval on.
	attendantTimeout = 5 * waitPoll
)

// errUndelivered means that no owner of the run has answered a command. The journal says whether one has had it.
var errUndelivered = errors.New("the run has just ended, or was taken over; see belay status")

// ownersRefusal is why the run's owner has refused a command.
type ownersRefusal string

func (r ownersRefusal) Error() string { return string(r) }

// deliver brings a command to the run's owner, whoever that is by now.
func (r *Run) deliver(ctx context.Context, command run.Command) error {
	for range mostDeliveries {
		err := r.deliverOnce(ctx, command)
		if refusal, ok := errors.AsType[ownersRefusal](err); ok {
			return r.refuse(ctx, command, refusal) // its owner may have lost the run before it could write that
		}
		if !errors.Is(err, errUndelivered) {
			return err
		}
		r.execution = nil
		j, err := r.reread(ctx)
		if errors.Is(err, journal.ErrGone) {
			return refused(command, err.Error())
		}
		if err != nil {
			return unanswered(err)
		}
		if answer, answered := j.AnswerTo(command.ID); answered {
			return resultOf(command, answer)
		}
		holdIsOver := command.Hold != "" && (r.state.Hold == nil || r.state.Hold.ID != command.Hold)
		if r.state.Phase.Ended() || holdIsOver {
			return r.refuse(ctx, command, r.state.Admit(command))
		}
	}
	return r.refuse(ctx, command, errors.New("other machines kept taking the run over; see belay status"))
}

// deliverOnce feeds the run's inbox: by an update if the execution is in this Temporal, and otherwise through the
// journal. Nobody reads the journal of a run on hold unless that is attended, so such a run is taken over first.
func (r *Run) deliverOnce(ctx context.Context, command run.Command) error {
	here, err := r.attachIfConnected(ctx)
	logs.Dropped(ctx, "looking for the run in Temporal", err) // the journal reaches any owner
	switch {
	case here:
		if err := r.execution.checkWorker(ctx); err != nil {
			return err
		}
		return r.send(ctx, r.withUnjournaledHold(ctx, command))
	case r.managing(ctx) != managed.No:
		return r.submit(ctx, command, r.awaitController)
	case r.state.Phase.Moving():
		return r.submit(ctx, command, r.awaitOwner)
	case r.isAttended && mayStayWithOwner(command):
		return r.submit(ctx, command, r.awaitAttendant)
	}
	if err := r.takeOver(ctx); err != nil {
		return err
	}
	return r.send(ctx, command)
}

// mayStayWithOwner reports whether a decision needs nothing of its sender's machine. An approval lets the run do what
// its starter has asked for, with the starter's rights. Any other decision brings the sender's own credentials.
func mayStayWithOwner(command run.Command) bool { return command.Action == release.ActionApprove }

// withUnjournaledHold binds a retry to a hold that an outage has kept out of the journal, if the execution has shown
// that hold since before the sender looked.
func (r *Run) withUnjournaledHold(ctx context.Context, command run.Command) run.Command {
	if !command.ExpectsNoHold() || command.Stops() {
		return command
	}
	if hold := r.execution.shownHold(ctx); hold != nil && hold.Since.Before(r.foundAt) {
		command.Hold = hold.ID
	}
	return command
}

// send gives the command to the run's execution, with the caller's credentials.
func (r *Run) send(ctx context.Context, command run.Command) error {
	if r.execution == nil {
		return errUndelivered
	}
	credentials, err := r.controller.credentialsFor(ctx, r.execution.conn)
	if err != nil {
		return err
	}
	command.Credentials = credentials
	command.Account = r.controller.Account
	return r.execution.decide(ctx, command)
}

// submit leaves the command in the journal's inbox, and waits for the answer.
func (r *Run) submit(
	ctx context.Context, command run.Command,
	await func(context.Context, run.Command, *journal.Journal) (release.Decision, error),
) error {
	j, delivered, err := r.journal.Submit(ctx, command)
	if err != nil {
		return r.withdraw(ctx, command, err) // the write may have landed
	}
	if !delivered {
		return errUndelivered
	}
	answer, err := await(ctx, command, j)
	if errors.Is(err, errUndelivered) {
		return err
	}
	if err != nil {
		return r.withdraw(ctx, command, err)
	}
	return resultOf(command, answer)
}

// awaitAttendant polls the journal for the answer. If none comes, it takes the command back, so that the next try takes
// the run over.
func (r *Run) awaitAttendant(
	ctx context.Context, command run.Command, _ *journal.Journal,
) (answer release.Decision, _ error) {
	err := apiwait.PollUntilContextTimeout(ctx, requestPoll, attendantTimeout, false,
		func(ctx context.Context) (answered bool, _ error) {
			if j, err := r.reread(ctx); err == nil {
				answer, answered = j.AnswerTo(command.ID)
			}
			return answered, nil
		})
	if err == nil || ctx.Err() != nil {
		return answer, err
	}
	return answer, cmp.Or(r.journal.TakeBack(ctx, command.ID), errUndelivered)
}

// awaitOwner polls the journal for the answer. If the run's owner is lost, it takes the run over.
func (r *Run) awaitOwner(ctx context.Context, command run.Command, j *journal.Journal) (release.Decision, error) {
	// Only a takeover shows whether the owner is lost, and that takes its time.
	// A pause or an abort gives the owner the first chance.
	if !command.Stops() {
		if err := r.takeOver(ctx); err != nil {
			return release.Decision{}, err
		}
	}
	var answer release.Decision
	deadline := time.Now().Add(patience)
	err := apiwait.PollUntilContextCancel(ctx, requestPoll, true, func(ctx context.Context) (answered bool, _ error) {
		fresh, err := r.reread(ctx)
		if err != nil && !mayPass(err) {
			return false, err
		}
		j = cmp.Or(fresh, j)
		answer, answered = j.AnswerTo(command.ID)
		switch {
		case answered:
			return true, nil
		case j.State.Phase.Ended():
			return false, errUndelivered
		case time.Now().After(deadline):
			return false, errors.New("the process that is carrying out the run did not answer in time")
		case r.ownerLost, r.controller.hasGoneQuiet(j):
			return false, r.takeOver(ctx)
		default:
			return false, nil
		}
	})
	return answer, err
}

// withdraw takes back a command that its sender gives up on, so that it cannot act on a later day.
func (r *Run) withdraw(ctx context.Context, command run.Command, why error) error {
	if errors.Is(why, journal.ErrGone) {
		return errUndelivered
	}
	if command.Interrupted { // a pipeline that is going away wants its pause whenever it can have it
		return unanswered(why)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	answer, err := r.journal.Refuse(ctx, command, fmt.Errorf("the command that sent it has stopped: %w", why))
	switch {
	case err != nil:
		return unanswered(why)
	case answer.Refused == "": // it was carried out after all
		return nil
	default:
		return why
	}
}
