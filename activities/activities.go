// Package activities connects Temporal to the packages that do the work of a run. Every activity is safe to run twice.
//
//	steps.go     what each kind of step does, in a few lines that call its package
//	attempt.go   what all steps share: the checkpoint, the retries, the reports and the heartbeat
//
// It is exported only because Temporal code is customarily laid out so. Use package worker to run it.
package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
)

type activities struct {
	env      environment
	temporal *connection.Conn
	cache    *cache
	turns    *turns
}

// Register adds the activities to a worker.
func Register(registry worker.ActivityRegistry, temporal *connection.Conn, env environment) {
	a := &activities{env: env, temporal: temporal, cache: newCache(), turns: &turns{current: map[string]*turn{}}}
	register := func(name string, function any) {
		registry.RegisterActivityWithOptions(function, activity.RegisterOptions{Name: name})
	}
	registerTask := func(name string, do func(context.Context, run.Task) (run.Outcome, error)) {
		register(name, func(ctx context.Context, task run.Task) (run.Outcome, error) {
			if task.Version != run.Version {
				return run.Outcome{}, run.ErrOtherVersion
			}
			return do(ctx, task)
		})
	}
	for kind, do := range stepsByKind() {
		registerTask(string(kind), func(ctx context.Context, task run.Task) (run.Outcome, error) {
			began := time.Now()
			outcome, err := a.step(ctx, task, do)
			env.StepEnded(kind, outcome.Result, time.Since(began))
			return outcome, err
		})
	}
	registerTask(run.ActivitySave, a.save)
	registerTask(run.ActivitySubmit, a.submit)
	register(fleet.ActivityTask, a.doFleetTask)
	register(fleet.ActivityHome, a.atFleetHome)
}

// logging returns a context whose lines name the run and the step.
func (a *activities) logging(ctx context.Context, ref run.Ref, step string) context.Context {
	logger := a.env.Logger().With("release", ref.Release, "namespace", ref.Namespace, "revision", ref.Revision)
	return logs.Into(ctx, logger.With("step", step))
}

// errReset is met by an execution that repeats the history of another one.
var errReset = errors.New(run.WasReset)

// checkExecution fails unless the activity belongs to the execution that its input names.
// A reset copies a history, lease and all, into an execution with another ID.
func checkExecution(ctx context.Context, named string) error {
	if activity.GetInfo(ctx).WorkflowExecution.RunID != named {
		return errReset
	}
	return nil
}

// endsExecution recognises the errors after which an execution must do nothing more, and gives their outcome.
func endsExecution(err error) (run.Outcome, bool) {
	_, overtaken := errors.AsType[journal.OvertakenError](err)
	switch {
	case errors.Is(err, journal.ErrLost), errors.Is(err, journal.ErrBehind), errors.Is(err, errReset):
		return run.Outcome{Result: run.Lost, Detail: err.Error()}, true
	case overtaken, errors.Is(err, journal.ErrGone), errors.Is(err, record.ErrReplaced):
		return run.Outcome{Result: run.Overtaken, Evidence: run.Because(run.ReasonOvertaken, err.Error())}, true
	default:
		return run.Outcome{}, false
	}
}
