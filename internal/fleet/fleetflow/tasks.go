package fleetflow

import (
	"cmp"
	"errors"
	"slices"
	"time"

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	// pickUpTimeout is how long a cluster's worker may take to accept a task before the cluster counts as offline.
	pickUpTimeout = 10 * time.Second
	// unlimited stands in for no limit, where a task ends by itself or is stopped.
	unlimited = 365 * 24 * time.Hour
	// againAfter keeps a task that came to nothing from being repeated at once.
	againAfter = time.Second
)

// tasks are those in flight, in the order in which they were started.
type tasks []*running

type running struct {
	fleet.Task
	cancel workflow.CancelFunc
}

func (t tasks) inFlight() []fleet.Task {
	all := make([]fleet.Task, len(t))
	for n, one := range t {
		all[n] = one.Task
	}
	return all
}

func (t tasks) mustFinish() bool {
	return slices.ContainsFunc(t, func(one *running) bool { return one.MustFinish() })
}

// stop cancels the tasks at those places. Their results are ignored.
func (t *tasks) stop(places []int) {
	for _, n := range slices.Backward(places) {
		(*t)[n].cancel()
		*t = slices.Delete(*t, n, n+1)
	}
}

func (t *tasks) stopWhere(match func(fleet.Task) bool) {
	var places []int
	for n, one := range *t {
		if match(one.Task) {
			places = append(places, n)
		}
	}
	t.stop(places)
}

// stopWaiting cancels all that need not finish. The next step starts again what the fleet still calls for.
func (t *tasks) stopWaiting() { t.stopWhere(func(task fleet.Task) bool { return !task.MustFinish() }) }

// run starts a task. Its end comes through the inbox.
func (e *execution) run(ctx workflow.Context, task fleet.Task) {
	task.Execution = flow.OriginalRunID(ctx)
	task.Credentials = e.credentialsFor(task)
	ctx, cancel := workflow.WithCancel(ctx)
	one := &running{task, cancel}
	e.tasks = append(e.tasks, one)
	var result fleet.Result
	ended := flow.InBackground(ctx, func(ctx workflow.Context) { result = perform(ctx, task) })
	e.inbox.AddFuture(ended, func(workflow.Future) {
		n := slices.Index(e.tasks, one)
		if n < 0 {
			return
		}
		e.tasks = slices.Delete(e.tasks, n, n+1)
		e.events = append(e.events, fleet.Done{Task: task, Result: result})
		mustRead := task.Kind == fleet.AwaitHome ||
			e.standing == current && (task.Kind == fleet.Tend || isDeferred(result))
		if mustRead {
			e.standing = behind
		}
	})
}

func (e *execution) credentialsFor(task fleet.Task) map[string]string {
	if e.wake.HomeCredentials == "" {
		return nil
	}
	credentials := map[string]string{task.Home.Context: e.wake.HomeCredentials}
	for _, at := range task.Members {
		credentials[at.Context] = cmp.Or(e.wake.Credentials[at.Context], credentials[at.Context])
	}
	return credentials
}

func isDeferred(result fleet.Result) bool {
	return len(result.Found) == 1 && result.Found[0].Outcome == fleet.Deferred
}

// perform returns once the task has ended, whatever has happened.
func perform(ctx workflow.Context, task fleet.Task) (result fleet.Result) {
	if task.Kind == fleet.Sleep || task.Kind == fleet.Recheck || task.Kind == fleet.AwaitHome {
		if err := workflow.Sleep(ctx, task.Until.Sub(flow.Now(ctx))); err != nil || task.Kind == fleet.Sleep {
			return result
		}
	}
	activityCtx := workflow.WithActivityOptions(ctx, activityOptions(ctx, task))
	if err := workflow.ExecuteActivity(activityCtx, fleet.ActivityTask, task).Get(ctx, &result); err != nil {
		result.Error = workerFailure(task.Queue, err)
	}
	if isDeferred(result) || task.Kind == fleet.Watch && result.Error != nil {
		_ = workflow.Sleep(ctx, againAfter) // its only error is the cancellation
	}
	return result
}

func activityOptions(ctx workflow.Context, task fleet.Task) workflow.ActivityOptions {
	summary := string(task.Kind)
	if len(task.Members) == 1 {
		summary += " " + task.Members[0].Name
	} else if len(task.Members) > 1 {
		summary += " " + text.Count(len(task.Members), "member")
	}
	options := workflow.ActivityOptions{
		Summary:             text.Markdown(summary),
		TaskQueue:           task.Queue,
		StartToCloseTimeout: 15 * time.Minute,
		HeartbeatTimeout:    pickUpTimeout,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: time.Second,
			MaximumInterval: 10 * time.Second,
			MaximumAttempts: 5,
		},
	}
	if task.Queue != "" && task.Queue != workflow.GetInfo(ctx).TaskQueueName {
		options.ScheduleToStartTimeout = pickUpTimeout
	}
	switch task.Kind {
	case fleet.AwaitOnline, fleet.AwaitHome: // Temporal's retries do the waiting, and add no history
		options.ScheduleToStartTimeout = 0
		options.RetryPolicy.MaximumAttempts = 0
	case fleet.Watch, fleet.Tend:
		options.StartToCloseTimeout = unlimited
	}
	return options
}

// workerFailure says why a worker did not do a task.
func workerFailure(queue string, err error) *release.Cause {
	timeout, timedOut := errors.AsType[*temporal.TimeoutError](err)
	if timedOut && timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START {
		return fleet.NoWorker(queue)
	}
	return &release.Cause{
		Reason:  run.ReasonUnreachable,
		Message: "its worker kept failing: " + text.Line(err.Error(), 300),
	}
}
