package activities

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/apply"
	"github.com/belay/belay/internal/step/checkpoint"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
)

const (
	// leastTime is what a step has left of its timeout when another worker takes it up, so that it can see how things
	// stand.
	leastTime = 5 * time.Second
	// mostFixTries is low because a person is waiting for a fix's answer.
	mostFixTries = 3
	mostCauses   = 5
	// mostCausesOfBadInput is higher, so that all that is wrong with an input is reported together.
	mostCausesOfBadInput = 30
)

// attempt is one attempt at a step's activity, in Temporal's sense. It makes as many tries as the trouble calls for.
type attempt struct {
	checkpoint.Run
	task     run.Task
	step     run.Step
	temporal *connection.Conn
	cache    *cache
	reporter *reporter
	// began is when the step's timeout began to run.
	began time.Time
	// hasSoaked is set once a soak has run its time in this attempt.
	hasSoaked bool
	// applied is what earlier tries at an apply have got through, so that the next continues from there.
	applied apply.Progress
	// notes is what its tries have had to say about single objects.
	notes *write.Notes
	// journaled is the journal as the latest checkpoint found it, or nil.
	journaled *journal.Journal
	// policy is the cluster's, if the step has read it. The run keeps it whatever the step's result.
	policy run.Policy
	// secretsOf is the latest rendering, whose secrets are masked in all that leaves the attempt.
	secretsOf atomic.Pointer[bundle.Rendered]
}

// step does one step to its result. It returns an error only when the worker cannot continue, for Temporal to retry
// elsewhere or later.
func (a *activities) step(ctx context.Context, task run.Task, do stepFunc) (run.Outcome, error) {
	ctx = a.logging(ctx, task.State.Ref(), task.Step)
	if outcome, ends := endsExecution(checkExecution(ctx, task.State.Lease.Execution)); ends {
		return outcome, nil
	}
	owned, err := a.connect(task.State)
	if err != nil {
		logs.From(ctx).Warn("The run cannot reach its cluster", logs.Error(ctx, err))
		return failure(run.Stuck, trouble.All(err), text.Mask{}), nil
	}
	info := activity.GetInfo(ctx)
	step := *task.State.Step(task.Step)
	at := &attempt{
		Run:      owned,
		task:     task,
		step:     step,
		temporal: a.temporal,
		cache:    a.cache,
		reporter: newReporter(a.temporal, info.WorkflowExecution, step),
		began:    timeoutStart(info, task.State.Limits.Timeout, time.Now()),
		applied:  apply.Progress{},
		notes:    &write.Notes{},
	}
	ctx, stop := context.WithCancelCause(logs.WithMask(ctx, at.mask))
	endTurn := a.turns.take(info.WorkflowExecution.RunID, stop)
	defer endTurn()
	go at.reporter.run(ctx)
	go a.heartbeat(ctx, stop)
	if task.State.Lease.Epoch > 0 { // the lease is what makes an owner
		ctx = at.Journal.Fence(ctx)
		go at.keepLease(ctx, stop)
	}

	outcome, err := at.run(kube.OnThrottle(ctx, at.reporter.throttled), do)
	if err == nil {
		outcome.Warnings = append(outcome.Warnings, at.newNotes()...)
		outcome.Policy = at.policy
		return outcome, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if outcome, ends := endsExecution(err); ends {
		return outcome, nil
	}
	if temporal.IsCanceledError(err) {
		return run.Outcome{Result: run.Stopped}, nil
	}
	if isClosed(err) {
		a.holdIfTerminated(context.WithoutCancel(ctx), owned)
	}
	return run.Outcome{}, err
}

// connect reaches the run's cluster and journal, as its owner. It sends no request.
func (a *activities) connect(state run.State) (checkpoint.Run, error) {
	cluster, err := a.env.Cluster(state.Namespace, state.Lease)
	if err != nil {
		return checkpoint.Run{}, err
	}
	writer := journal.WriterFor(a.cache.journal(cluster, state.Ref()), state)
	return checkpoint.Run{Cluster: cluster, State: state, Journal: writer}, nil
}

// timeoutStart is when the step began, on this machine's clock. Temporal's two times are both on its own.
func timeoutStart(info activity.Info, timeout time.Duration, now time.Time) time.Time {
	if info.Attempt == 1 {
		return now
	}
	spent := min(info.StartedTime.Sub(info.ScheduledTime), timeout-leastTime)
	return now.Add(-max(spent, 0))
}

// run tries the step until it has a result, or the reaction to its trouble is to stop.
func (at *attempt) run(ctx context.Context, do stepFunc) (run.Outcome, error) {
	info := activity.GetInfo(ctx)
	backoff := apiwait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Cap: 3 * time.Second, Steps: math.MaxInt}
	for tries := 1; ; tries++ {
		t := &try{attempt: at}
		r, err := t.run(ctx, do, tries == 1 && info.Attempt == 1)
		at.journaled = cmp.Or(t.view.Journal, at.journaled)
		logTry(ctx, tries, r.Outcome, err)
		if err == nil {
			return at.deliver(ctx, r)
		}
		if _, ends := endsExecution(err); ends || ctx.Err() != nil || info.IsLocalActivity {
			return run.Outcome{}, err
		}
		outcome, again := at.react(err, tries)
		if !again {
			return at.deliver(ctx, result{Outcome: outcome})
		}
		at.reporter.set(true, "", outcome.Evidence)
		timeLeft := at.State.Limits.Timeout - time.Since(at.began)
		select {
		case <-ctx.Done():
			return run.Outcome{}, ctx.Err()
		case <-time.After(min(backoff.Step(), timeLeft)):
		}
	}
}

func logTry(ctx context.Context, tries int, outcome run.Outcome, err error) {
	logger := logs.From(ctx).With("attempt", activity.GetInfo(ctx).Attempt, "try", tries)
	switch cause := outcome.Evidence.Cause(); {
	case err != nil && trouble.Classify(err).Kind == trouble.BadInput:
		logger.Warn("Try refused its input") // the error may quote a chart's own values, which no mask knows
	case err != nil:
		logger.Warn("Try failed", logs.Error(ctx, err))
	case cause.Message != "": // evidence is masked already
		logger.Info("Try ended", "verdict", outcome.Result, "cause", cause.String())
	default:
		logger.Info("Try ended", "verdict", outcome.Result)
	}
}

// react turns a try's error into an outcome, and says whether to try again in spite of it.
func (at *attempt) react(err error, tries int) (_ run.Outcome, again bool) {
	troubles := trouble.All(err)
	for i := range troubles {
		troubles[i].Attempts = tries
	}
	elapsed := time.Since(at.began)
	situation := trouble.Situation{Troubles: troubles, Elapsed: elapsed, Troubled: elapsed}
	reaction := trouble.React(situation, at.State.Limits)
	if reaction == trouble.Refuse {
		return failure(run.Rejected, troubles, at.mask()), false
	}
	outOfTries := at.task.Command != nil && tries == mostFixTries
	return failure(run.Stuck, troubles, at.mask()), reaction == trouble.Retry && !outOfTries
}

func failure(verdict run.Result, troubles []trouble.Trouble, mask text.Mask) run.Outcome {
	most := mostCauses
	needsApproval := func(t trouble.Trouble) bool { return t.ErrorCode == run.CodeLosesData }
	if slices.ContainsFunc(troubles, needsApproval) { // an approval is for all the objects of its hold
		troubles = slices.DeleteFunc(troubles, func(t trouble.Trouble) bool { return !needsApproval(t) })
		troubles = troubles[:min(len(troubles), mostCausesOfBadInput)]
		most = len(troubles)
	}
	if verdict == run.Rejected {
		most = mostCausesOfBadInput
	}
	return run.Outcome{
		Result:   verdict,
		Evidence: trouble.Explain(troubles, mask, most),
		Refused:  trouble.Refused(troubles),
	}
}

// keepLease shows the journal that its owner lives, and hands the workflow what others have left there.
func (at *attempt) keepLease(ctx context.Context, stop context.CancelCauseFunc) {
	at.Journal.KeepLease(ctx, func(j *journal.Journal, err error) {
		switch _, ends := endsExecution(err); {
		case ends:
			stop(err)
		case err != nil:
			logs.Dropped(ctx, "renewing the lease", err)
		default:
			at.reporter.forward(ctx, j.Waiting())
		}
	})
}

// newNotes words what the plan has not said already.
func (at *attempt) newNotes() []string {
	const most, longest = 20, 500
	rendered := at.secretsOf.Load()
	if rendered == nil {
		return nil
	}
	lines := write.Lines(at.notes.Without(rendered.Noted))
	lines = lines[:min(len(lines), most)]
	for i, line := range lines {
		lines[i] = at.mask().Line(line, longest)
	}
	return lines
}

// maskWith makes a rendering's secrets the ones to hide. It ignores nil.
func (at *attempt) maskWith(rendered *bundle.Rendered) {
	if rendered != nil {
		at.secretsOf.Store(rendered)
	}
}

func (at *attempt) mask() text.Mask {
	if rendered := at.secretsOf.Load(); rendered != nil {
		return rendered.Mask()
	}
	return text.Mask{}
}
