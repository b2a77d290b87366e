package activities

import (
	"context"
	"reflect"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/logs"
)

// reporter tells the workflow how a step is going. A new cause goes at once, and mere counts ever more rarely,
// so that history does not grow with the length of a wait.
type reporter struct {
	temporal  client.Client
	execution workflow.Execution

	mu             sync.Mutex
	latest         run.Progress
	throttle       run.Evidence
	throttledUntil time.Time

	// forwarded has the IDs of the requests that the workflow has been given. Only forward uses it.
	forwarded map[string]bool
}

func newReporter(temporal client.Client, execution workflow.Execution, step run.Step) *reporter {
	return &reporter{
		temporal:  temporal,
		execution: execution,
		latest:    run.Progress{Step: step.ID, Attempt: step.Attempts},
		forwarded: map[string]bool{},
	}
}

func (r *reporter) set(retrying bool, detail string, evidence run.Evidence) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest.Retrying = retrying
	r.latest.Detail = detail
	r.latest.Evidence = evidence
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
		progress.Retrying = true
		progress.Evidence = r.throttle
	}
	return progress
}

// run sends reports until ctx ends.
func (r *reporter) run(ctx context.Context) {
	pace := reportPace{detailDue: time.Now().Add(time.Second)}
	every(ctx, 50*time.Millisecond, func() {
		progress := r.current()
		// A report that fails is due again at the next tick.
		if pace.isDue(progress, time.Now()) && r.signal(ctx, run.SignalProgress, progress) == nil {
			pace.noteSent(progress, time.Now())
		}
	})
}

// reportPace decides when a report is worth an event in history.
type reportPace struct {
	last  run.Progress
	count int
	// causeDue is when a new cause may be sent, and detailDue when any lesser change may.
	causeDue, detailDue time.Time
}

func (p *reportPace) isDue(progress run.Progress, now time.Time) bool {
	cause := progress.Evidence.Cause()
	lastCause := p.last.Evidence.Cause()
	if progress.Retrying != p.last.Retrying || cause.Reason != lastCause.Reason || cause.Message != lastCause.Message {
		return now.After(p.causeDue)
	}
	changed := progress.Detail != p.last.Detail || !reflect.DeepEqual(progress.Evidence, p.last.Evidence)
	return changed && now.After(p.detailDue)
}

func (p *reportPace) noteSent(progress run.Progress, now time.Time) {
	p.last = progress
	p.count++
	p.causeDue = now.Add(time.Duration(1+p.count/30) * time.Second)
	p.detailDue = now.Add(time.Duration(1+p.count*p.count/20) * time.Second)
}

// forward hands the workflow the decisions that other machines left in the journal, each once.
func (r *reporter) forward(ctx context.Context, requests []run.Command) {
	for _, request := range requests {
		if r.forwarded[request.ID] {
			continue
		}
		err := r.signal(ctx, run.SignalProgress, run.Progress{Command: &request})
		logs.Dropped(ctx, "handing a request to the workflow", err) // the next renewal brings it back
		r.forwarded[request.ID] = err == nil
	}
}

func (r *reporter) signal(ctx context.Context, name string, payload any) error {
	return r.temporal.SignalWorkflow(ctx, r.execution.ID, r.execution.RunID, name, payload)
}
