package fleetflow

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// homeTimeout has room for an upload of the inputs. The store gives up sooner on a home that does not answer.
const homeTimeout = 2 * time.Minute

// callHome uses a local activity, whose input stays out of history.
func callHome(ctx workflow.Context, call fleet.Call) (reply fleet.Reply) {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary:                "journal",
		ScheduleToCloseTimeout: homeTimeout,
		RetryPolicy:            &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	if err := workflow.ExecuteLocalActivity(ctx, fleet.ActivityHome, call).Get(ctx, &reply); err != nil {
		reply.Error = &release.Cause{Reason: run.ReasonUnreachable, Message: text.Line(err.Error(), 300)}
	}
	return reply
}

// call reports whether the home has answered. If it has not, the execution waits for it.
func (e *execution) call(ctx workflow.Context, call fleet.Call) bool {
	call.Credentials = e.wake.HomeCredentials
	reply := callHome(ctx, call)
	if reply.Error != nil {
		e.awaitHome(ctx, reply.Error)
		return false
	}
	if reply.Saved {
		reply.Packed.State = call.Save.WithoutInputs()
	}
	e.journal = reply
	e.standing = current
	return true
}

// save reports whether the state was written. It is not if someone has changed the journal since it was read.
func (e *execution) save(ctx workflow.Context, state *fleet.State) bool {
	call := e.start.Call()
	call.Save = state
	call.Stamp = e.journal.Stamp
	if e.call(ctx, call) && !e.journal.Saved {
		e.events = append(e.events, fleet.Reread{})
	}
	return e.standing == current && e.journal.Saved
}

func (e *execution) awaitHome(ctx workflow.Context, why *release.Cause) {
	e.standing = waiting
	e.journal.Error = why
	e.tasks.stopWaiting()
	task := e.start.HomeTask(fleet.AwaitHome)
	// A home that can be read and still takes no write is asked less often.
	task.Until = flow.Now(ctx).Add(time.Second)
	if why.Reason != run.ReasonUnreachable {
		task.Until = flow.Now(ctx).Add(10 * time.Second)
	}
	e.run(ctx, task)
	e.show(ctx)
}
