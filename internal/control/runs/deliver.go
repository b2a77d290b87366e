package runs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
)

const (
	// mostDeliveries is how often a decision is sent, while other machines keep taking the run over.
	mostDeliveries = 5
	requestPoll    = 100 * time.Millisecond
)

// errUndelivered means that no owner of the run has answered a command. The journal says whether one has had it.
var errUndelivered = errors.New("the run has just ended, or was taken over; see belay status")

// workflowRefusal is why the run's owner has refused a command.
type workflowRefusal string

func (w workflowRefusal) Error() string { return string(w) }

// deliver brings a command to the run's owner, whoever that is by now.
func (r *Run) deliver(ctx context.Context, command run.Command) error {
	for range mostDeliveries {
		err := r.deliverOnce(ctx, command)
		if refusal, ok := errors.AsType[workflowRefusal](err); ok {
			return r.refuse(ctx, command, refusal) // its owner may have lost the run before it could write that
		}
		if !errors.Is(err, errUndelivered) {
			return err
		}
		r.own = nil
		j, err := r.reread(ctx)
		if errors.Is(err, journal.ErrGone) {
			return refused(command, err.Error())
		} else if err != nil {
			return unanswered(err)
		}
		if answer, answered := j.AnswerTo(command.ID); answered {
			return resultOf(command, answer)
		}
		if r.state.Phase.Ended() || command.Hold != "" && (r.state.Hold == nil || r.state.Hold.ID != command.Hold) {
			return r.refuse(ctx, command, r.state.Admit(command))
		}
		command.Early = command.Hold == "" // any hold has come after its sender looked
	}
	return r.refuse(ctx, command, errors.New("other machines kept taking the run over; see belay status"))
}

// deliverOnce takes a held run over, and sends the command. A moving run gets it from its execution if that is here, and otherwise through the journal.
func (r *Run) deliverOnce(ctx context.Context, command run.Command) error {
	if r.state.Phase.Held() {
		if err := r.takeUp(ctx); err != nil {
			return err
		}
		return r.send(ctx, command)
	}
	if here, _ := r.attach(ctx, false); !here {
		return r.request(ctx, command)
	}
	if err := r.checkWorker(ctx); err != nil {
		return err
	}
	if command.Resume != nil && !command.Early {
		// An outage can keep a hold out of the journal. Its owner has shown it since before the command came.
		if status, err := r.own.query(ctx); err == nil && status.Hold != nil && status.Hold.Since.Before(r.found) {
			command.Hold, command.Resume = status.Hold.ID, nil
		}
	}
	command.Early = command.Early || command.Resume != nil
	return r.send(ctx, command)
}

// send makes the decision an update, which answers once it is journaled.
func (r *Run) send(ctx context.Context, command run.Command) (err error) {
	if r.own == nil {
		return errUndelivered
	}
	if command.Credentials, err = r.driver.lend(r.own.conn); err != nil {
		return err
	}
	ctx, stop := r.own.whileAlive(ctx)
	defer stop()
	handle, err := r.own.conn.UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
		UpdateID: command.ID, WorkflowID: r.own.workflowID, RunID: r.own.runID, UpdateName: run.UpdateDecide,
		Args: []any{command}, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err == nil {
		err = handle.Get(ctx, nil)
	}
	failure, failed := errors.AsType[*temporal.ApplicationError](err)
	_, ended := errors.AsType[*serviceerror.NotFound](err)
	switch {
	case err == nil:
		return nil
	case failed && failure.Type() == run.ErrorRefused:
		return workflowRefusal(failure.Message())
	case failed, ended:
		return errUndelivered
	case ctx.Err() != nil:
		return unanswered(context.Cause(ctx))
	}
	return unanswered(err)
}

func unanswered(err error) error {
	return fmt.Errorf("%w before the decision was answered, so it may or may not have been made: %w", ErrLostContact, err)
}

// request leaves the command in the journal, and waits for the answer. If the run's owner is lost, it takes the run up.
func (r *Run) request(ctx context.Context, command run.Command) error {
	j, left, err := r.store.Request(ctx, command)
	if errors.Is(err, journal.ErrGone) || err == nil && !left {
		return errUndelivered
	}
	// Only a claim shows whether the owner is lost, and that takes its time. A pause or an abort gives the owner the first chance.
	if err == nil && !command.Stops() {
		err = r.takeUp(ctx)
	}
	deadline := time.Now().Add(patience)
	for err == nil {
		if answer, answered := j.AnswerTo(command.ID); answered {
			return resultOf(command, answer)
		}
		if j.State.Phase.Ended() {
			return errUndelivered
		}
		if time.Now().After(deadline) {
			err = errors.New("the run's owner did not answer in time")
			break
		}
		j, err = r.awaitOwner(ctx, j)
	}
	return r.withdraw(ctx, command, err)
}

// awaitOwner lets a moment pass, in which it takes up a run whose owner has gone quiet, and returns the journal as it then is.
func (r *Run) awaitOwner(ctx context.Context, last *journal.Journal) (*journal.Journal, error) {
	if r.driver.statusFrom(last).OwnerLost || r.driver.Cluster.Now().Sub(last.Renewed) > suspicion {
		if err := r.takeUp(ctx); err != nil {
			return nil, err
		}
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(requestPoll):
	}
	j, err := r.reread(ctx)
	if err != nil && passes(err) {
		return last, nil
	}
	return j, err
}

// withdraw takes back a request that its sender gives up on, so that it cannot act on a later day.
func (r *Run) withdraw(ctx context.Context, command run.Command, why error) error {
	if errors.Is(why, journal.ErrGone) {
		return errUndelivered
	}
	if command.Interrupted { // a pipeline that is going away wants its pause whenever it can have it
		return unanswered(why)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	answer, err := r.store.Refuse(ctx, command, fmt.Errorf("its sender gave up: %w", why))
	switch {
	case err != nil:
		return unanswered(why)
	case answer.Refused == "":
		return nil
	}
	return why
}

// reread brings the run up to date with its journal.
func (r *Run) reread(ctx context.Context) (*journal.Journal, error) {
	j, err := r.store.Read(ctx)
	if err == nil {
		r.state, r.ownerLost = j.State, r.driver.statusFrom(j).OwnerLost
	}
	return j, err
}
