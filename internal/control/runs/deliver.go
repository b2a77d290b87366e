package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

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
		command.Early = command.Hold == "" // any hold has come after its sender looked
	}
	return r.refuse(ctx, command, errors.New("other machines kept taking the run over; see belay status"))
}

// deliverOnce takes a held run over, and sends the command. A moving run gets it from its execution if that is here,
// and otherwise through the journal.
func (r *Run) deliverOnce(ctx context.Context, command run.Command) error {
	if r.state.Phase.Held() {
		if err := r.takeOver(ctx); err != nil {
			return err
		}
		return r.send(ctx, command)
	}
	here, err := r.attachIfConnected(ctx)
	logs.Dropped(ctx, "looking for the run in Temporal", err) // the journal reaches any owner
	if !here {
		return r.request(ctx, command)
	}
	if err := r.execution.checkWorker(ctx); err != nil {
		return err
	}
	if command.Resume != nil && !command.Early {
		// An outage can keep a hold out of the journal. Its owner has shown it since before the command came.
		if hold := r.execution.shownHold(ctx); hold != nil && hold.Since.Before(r.foundAt) {
			command.Hold = hold.ID
			command.Resume = nil
		}
	}
	command.Early = command.Early || command.Resume != nil
	return r.send(ctx, command)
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
	return r.execution.decide(ctx, command)
}

// request leaves the command in the journal, and waits for the answer.
func (r *Run) request(ctx context.Context, command run.Command) error {
	j, delivered, err := r.journal.Request(ctx, command)
	if err != nil {
		return r.withdraw(ctx, command, err) // the write may have landed
	}
	if !delivered {
		return errUndelivered
	}
	answer, err := r.awaitAnswer(ctx, command, j)
	if errors.Is(err, errUndelivered) {
		return err
	}
	if err != nil {
		return r.withdraw(ctx, command, err)
	}
	return resultOf(command, answer)
}

// awaitAnswer polls the journal for the answer to a request. If the run's owner is lost, it takes the run over.
func (r *Run) awaitAnswer(ctx context.Context, command run.Command, j *journal.Journal) (release.Decision, error) {
	// Only a claim shows whether the owner is lost, and that takes its time.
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
			return false, errors.New("the run's owner did not answer in time")
		case r.ownerLost, r.controller.hasGoneQuiet(j):
			return false, r.takeOver(ctx)
		default:
			return false, nil
		}
	})
	return answer, err
}

// withdraw takes back a request that its sender gives up on, so that it cannot act on a later day.
func (r *Run) withdraw(ctx context.Context, command run.Command, why error) error {
	if errors.Is(why, journal.ErrGone) {
		return errUndelivered
	}
	if command.Interrupted { // a pipeline that is going away wants its pause whenever it can have it
		return unanswered(why)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	answer, err := r.journal.Refuse(ctx, command, fmt.Errorf("its sender gave up: %w", why))
	switch {
	case err != nil:
		return unanswered(why)
	case answer.Refused == "": // it was carried out after all
		return nil
	default:
		return why
	}
}
