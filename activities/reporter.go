package activities

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
)

// reporter tells the workflow how a step is going. A new cause goes at once, and mere counts ever more rarely,
// so that history does not grow with the length of a wait.
type reporter struct {
	temporal  client.Client
	execution workflow.Execution
	store     *journal.Store

	mu             sync.Mutex
	latest         run.Progress
	throttle       run.Evidence
	throttledUntil time.Time
	forwarded      map[string]bool
}

func newReporter(ctx context.Context, s *session) *reporter {
	return &reporter{
		temporal: s.temporal, execution: activity.GetInfo(ctx).WorkflowExecution, store: s.store,
		latest: run.Progress{Step: s.task.Step, Attempt: s.step().Attempts}, forwarded: map[string]bool{},
	}
}

func (r *reporter) set(retrying bool, detail string, evidence run.Evidence) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest.Retrying, r.latest.Detail, r.latest.Evidence = retrying, detail, evidence
}

func (r *reporter) throttled(status string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.throttle = run.Because(trouble.ReasonThrottled, "the API server is throttling requests: "+status)
	r.throttledUntil = time.Now().Add(2 * time.Second)
}

func (r *reporter) current() run.Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	progress := r.latest
	if !progress.Retrying && time.Now().Before(r.throttledUntil) {
		progress.Retrying, progress.Evidence = true, r.throttle
	}
	return progress
}

func (r *reporter) run(ctx context.Context) {
	gist := func(p run.Progress) string {
		return fmt.Sprint(p.Retrying, p.Evidence.Cause().Reason, p.Evidence.Cause().Message)
	}
	var sent run.Progress
	var causeDue time.Time
	detailDue, count := time.Now().Add(time.Second), 0
	every(ctx, 50*time.Millisecond, func() {
		progress, due := r.current(), detailDue
		if gist(progress) != gist(sent) {
			due = causeDue
		} else if progress.Detail == sent.Detail && reflect.DeepEqual(progress.Evidence, sent.Evidence) {
			return
		}
		if time.Now().After(due) && r.signal(ctx, run.SignalProgress, progress) == nil {
			sent, count = progress, count+1
			causeDue = time.Now().Add(time.Duration(1+count/30) * time.Second)
			detailDue = time.Now().Add(time.Duration(1+count*count/20) * time.Second)
		}
	})
}

// forward hands the workflow the decisions that other machines left in the journal.
func (r *reporter) forward(ctx context.Context, requests []run.Command) {
	for _, request := range requests {
		if !r.forwarded[request.ID] {
			r.forwarded[request.ID] = r.signal(ctx, run.SignalProgress, run.Progress{Request: &request}) == nil
		}
	}
}

func (r *reporter) signal(ctx context.Context, name string, payload any) error {
	return r.temporal.SignalWorkflow(ctx, r.execution.ID, r.execution.RunID, name, payload)
}
