// Package activities adapts each step of a plan to the packages that do its work. Every activity is idempotent.
//
// It is exported only because Temporal code is customarily laid out so. Use package worker to run it.
package activities

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/temporal/connection"
)

// work is one try at a step. The step's loop decides what its error means.
type work func(*session, context.Context) (wait.Result, error)

type activities struct {
	host     environment
	temporal *connection.Conn

	// What follows only saves requests: any worker can take any step without it.
	journals *lru.Cache[string, *journal.Store]
	bundles  *lru.Cache[string, *bundle.Rendered]
	sources  *lru.Cache[string, *bundle.Source]
	// attempts holds the step that is being done for each execution.
	attempts sync.Map
}

// Register adds the activities to a worker.
func Register(registry worker.ActivityRegistry, temporal *connection.Conn, h environment) {
	a := &activities{host: h, temporal: temporal}
	a.journals, _ = lru.New[string, *journal.Store](256) // it fails only for a size below one
	a.bundles, _ = lru.New[string, *bundle.Rendered](64)
	a.sources, _ = lru.New[string, *bundle.Source](8)
	for kind, do := range map[run.Kind]work{
		run.KindClaim: (*session).claim, run.KindPrepare: (*session).prepare, run.ActivityFix: (*session).fix,
		run.KindRecord: (*session).record, run.KindCRDs: (*session).crds,
		run.KindHook: (*session).hook, run.KindCleanup: (*session).cleanup,
		run.KindApply: (*session).apply, run.KindWait: (*session).wait,
		run.KindPrune: (*session).prune, run.KindFinish: (*session).finish,
	} {
		registry.RegisterActivityWithOptions(func(ctx context.Context, task run.Task) (run.Outcome, error) {
			began := time.Now()
			outcome, err := a.step(ctx, task, do)
			h.StepEnded(kind, outcome.Verdict, time.Since(began))
			return outcome, err
		}, activity.RegisterOptions{Name: string(kind)})
	}
	registry.RegisterActivityWithOptions(a.save, activity.RegisterOptions{Name: run.ActivitySave})
	registry.RegisterActivityWithOptions(a.survey, activity.RegisterOptions{Name: fleet.ActivityObserveMembers})
	registry.RegisterActivityWithOptions(a.visit, activity.RegisterOptions{Name: fleet.ActivitySyncMember})
}
