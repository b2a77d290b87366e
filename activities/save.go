package activities

import (
	"cmp"
	"context"
	"errors"
	"time"

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/checkpoint"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// submit writes a command that the workflow has received to the inbox, where it outlasts this Temporal.
func (a *activities) submit(ctx context.Context, task run.Task) (run.Outcome, error) {
	if err := checkExecution(ctx, task.State.Lease.Execution); err != nil {
		return run.Outcome{}, err
	}
	cluster, err := a.env.Cluster(task.State.Namespace, task.State.Lease)
	if err != nil {
		return run.Outcome{}, err
	}
	// It has a store of its own, so that the owner's writes never wait for it.
	_, _, err = journal.For(cluster, task.State.Ref()).Submit(ctx, *task.Command)
	return run.Outcome{Result: run.Done}, err
}

// save journals a state between steps, and brings back the inbox.
func (a *activities) save(ctx context.Context, task run.Task) (run.Outcome, error) {
	state := task.State
	ctx = a.logging(ctx, state.Ref(), "save")
	saved, err := a.saveAsOwner(ctx, state)
	// Saves can overtake each other, so only the workflow can tell what it means to be behind.
	if errors.Is(err, journal.ErrBehind) {
		return run.Outcome{Result: run.Behind, Detail: err.Error()}, nil
	}
	if outcome, ends := endsExecution(err); ends {
		return outcome, nil
	}
	if err != nil {
		return run.Outcome{}, err
	}
	return run.Outcome{Result: run.Done, Inbox: saved.Inbox, Warnings: saved.Warnings}, nil
}

func (a *activities) saveAsOwner(ctx context.Context, state run.State) (checkpoint.Saved, error) {
	if err := checkExecution(ctx, state.Lease.Execution); err != nil {
		return checkpoint.Saved{}, err
	}
	owned, err := a.connect(state)
	if err != nil {
		return checkpoint.Saved{}, err
	}
	saver := checkpoint.Saver{
		Run: owned,
		Rendered: func(ctx context.Context) (*bundle.Rendered, error) {
			return a.cache.rendered(ctx, bundle.For(owned.Cluster, state.Ref(), state.Owner()), state.Plan.Bundle)
		},
		Webhook: func(own release.Webhook) release.Webhook {
			if state.Membership.IsOfFleet() { // the fleet tells people
				return release.Webhook{}
			}
			return cmp.Or(own, a.env.Webhook())
		},
		Announce: func(
			ctx context.Context, status release.Status, hook release.Webhook, onTry func(context.Context, error),
		) error {
			a.env.Announced(status)
			return notify.Announce(ctx, notify.Announcement{
				OnTry:   onTry,
				Cluster: owned.Cluster,
				Run:     state.Ref(),
				Status:  status,
				Webhook: hook,
				Link:    a.env.RunLink(status),
				Policy:  state.Plan.Policy,
				Queue:   a.temporal.OwnQueue(),
			})
		},
	}
	saved, err := saver.Save(ctx)
	if state.Phase.Ended() {
		a.cache.bundles.Remove(bundleKey{state.Namespace, state.Plan.Bundle})
	}
	return saved, err
}

// holdIfTerminated pauses a run whose workflow was terminated, since no workflow code is left to do it and Helm must
// not stay locked out. If that fails, the run shows as "owner lost".
func (a *activities) holdIfTerminated(ctx context.Context, owned checkpoint.Run) {
	ctx, cancel := context.WithTimeout(ctx, journal.Silence)
	defer cancel()
	logs.Dropped(ctx, "pausing a run whose workflow was terminated", a.tryHoldIfTerminated(ctx, owned))
}

func (a *activities) tryHoldIfTerminated(ctx context.Context, owned checkpoint.Run) error {
	epoch := owned.State.Lease.Epoch
	if epoch == 0 {
		return nil
	}
	execution := activity.GetInfo(ctx).WorkflowExecution
	described, err := a.temporal.DescribeWorkflowExecution(ctx, execution.ID, execution.RunID)
	if err != nil || described.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
		return err
	}
	j, err := owned.Journal.Read(ctx)
	if err != nil || j.State.Lease.Epoch != epoch {
		return err
	}
	now := time.Now().UTC()
	j.State.Interrupt("its workflow was terminated in Temporal", now)
	j.State.Touch(now)
	_, err = a.saveAsOwner(ctx, j.State)
	return err
}
