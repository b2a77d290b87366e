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
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// A run that Belay's controller carries out stays with the controller, and so keeps to the rights of its service
// account. Other machines leave their decisions in the journal's inbox, and the controller passes those on.

const (
	// controllerIsSlow is when a person is told what the command is waiting for.
	controllerIsSlow = 5 * time.Second
	// controllerIsAway is when a decision that needs no controller goes ahead without it.
	controllerIsAway = 20 * time.Second
)

// beginManagedCheck starts to look for a BelayRelease, and returns the function that refuses a run because of it.
func (c Controller) beginManagedCheck(ctx context.Context, spec release.Spec) func(journal.RevisionIndex) error {
	if c.Account != "" {
		return func(journal.RevisionIndex) error { return nil }
	}
	return managed.BeginCheck(ctx, c.Cluster, spec)
}

// managing says whether the caller must leave the run to the controller.
func (r *Run) managing(ctx context.Context) managed.Standing {
	if r.state.Lease.Account == "" || r.controller.Account != "" || r.isControllerAway {
		return managed.No
	}
	standing, err := managed.Find(ctx, r.controller.Cluster, r.state.Namespace, r.state.Release)
	if err != nil { // the run itself says that there has been a resource
		logs.Dropped(ctx, "looking for the run's BelayRelease", err)
		return managed.Active
	}
	return standing
}

// awaitController polls the journal for the answer. If the controller is away, a decision that stops the run or rolls
// it back is taken out of the inbox, so that the next try takes the run over. So is any for a suspended resource.
func (r *Run) awaitController(
	ctx context.Context, command run.Command, _ *journal.Journal,
) (answer release.Decision, _ error) {
	needsNoController := command.Stops() || command.Action == release.ActionRollback ||
		r.managing(ctx) == managed.Suspended
	timeout := patience
	if needsNoController {
		timeout = controllerIsAway
	}
	slow := time.AfterFunc(controllerIsSlow, func() {
		r.controller.notice("Waiting for Belay's controller to carry out the %s.", command.Action)
	})
	defer slow.Stop()
	err := apiwait.PollUntilContextTimeout(ctx, requestPoll, timeout, false,
		func(ctx context.Context) (answered bool, _ error) {
			j, err := r.reread(ctx)
			if err != nil {
				if errors.Is(err, journal.ErrGone) {
					return false, err
				}
				return false, nil
			}
			if answer, answered = j.AnswerTo(command.ID); !answered && j.State.Phase.Ended() {
				return false, errUndelivered
			}
			return answered, nil
		})
	switch {
	case ctx.Err() != nil || !apiwait.Interrupted(err):
		return answer, err
	case needsNoController:
		r.isControllerAway = true
		r.controller.notice("The controller has not answered, so the run continues from here.")
		return answer, cmp.Or(r.journal.TakeBack(ctx, command.ID), errUndelivered)
	default:
		return answer, fmt.Errorf("the controller has not answered in %s; check that it is running. To decide with "+
			"your own rights instead, first set spec.suspend in the BelayRelease %s", timeout, r.state.Release)
	}
}

// Attend is the controller's side. It makes sure that a run which is on hold, or whose owner has gone quiet, has an
// execution in this Temporal, and passes on the decisions that wait for it.
func (c Controller) Attend(ctx context.Context, j *journal.Journal) error {
	r, err := c.latestRun(ctx, j)
	switch {
	case err != nil, r.state.ID != j.State.ID: // a rollback that has only now been opened is attended next time
		return err
	case r.state.Phase.Held():
		return r.attendHold(ctx, j.Waiting())
	case r.state.Phase.Moving() && c.hasGoneQuiet(j):
		return cmp.Or(r.endIfOfOtherAccount(ctx), r.takeOver(ctx))
	default:
		return nil
	}
}

func (r *Run) attendHold(ctx context.Context, inbox []run.Command) error {
	if err := r.takeOver(ctx); err != nil {
		return err
	}
	for _, command := range inbox {
		logs.Dropped(ctx, "passing a decision on", r.send(ctx, command)) // its sender reads the answer in the journal
	}
	return nil
}

// endIfOfOtherAccount ends a silent execution whose service account is no longer the resource's. That account may have
// lost its rights, and the execution could then never write its journal again.
func (r *Run) endIfOfOtherAccount(ctx context.Context) error {
	if r.state.Lease.Account == r.controller.Account {
		return nil
	}
	if here, err := r.attach(ctx); !here {
		return err
	}
	silent := r.execution
	err := silent.conn.TerminateWorkflow(ctx, silent.workflowID, silent.runID, "the service account has changed")
	if connection.IsNotFound(err) {
		return nil
	}
	return err
}
