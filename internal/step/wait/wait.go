// Package wait watches objects until they are ready or the run must pause, and collects the events and logs that
// explain a failure. Package readiness has the rules by which it judges each object.
package wait

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	// slowAfter keeps the warnings of an ordinary start, such as one failed probe, off the screen.
	slowAfter = 2 * time.Second
	// longestRegistrationWait bounds how long a registration (a webhook configuration or an APIService) waits for its
	// server, which may need the registration in order to start.
	longestRegistrationWait = 45 * time.Second
	mostCauses              = 5
)

// Waiter waits on behalf of one step.
type Waiter struct {
	Cluster *kube.Cluster
	Run     run.Ref
	Limits  run.Limits
	// Mask hides the release's secrets as they were rendered, and OwnSecrets are those of its Secrets to read again.
	Mask       text.Mask
	OwnSecrets []secrets.Reference
	// Rules read custom resources.
	Rules *health.Rules
	// RunStarted tells this run's events from earlier ones, and LastGood names the revision whose pods may still serve.
	RunStarted time.Time
	LastGood   int
	// SeenVersion, if set, is a resource version that the cluster has given out recently.
	SeenVersion string
	// Began is when the step began, and so its timeout.
	Began time.Time
	// CountAfresh counts only failures from now on, as after a retry.
	CountAfresh bool
	Deletion    PodDeletion
	// KeepLogs asks for the targets' logs even if all is well.
	KeepLogs bool
	// OnStart, if set, is called whenever a target is seen to have started and not yet ended.
	OnStart func()
	// OnOutput, if set, is called with the latest lines of each container of the targets, as they come.
	OnOutput func(context.Context, release.Output)
	// Report is called, often, with how things stand.
	Report func(retrying bool, detail string, evidence run.Evidence)
}

// Ending is how a wait ended.
type Ending struct {
	Result run.Result
	Detail string
	// Late are the objects that the wait gave up on. Evidence and Logs say why.
	Late []object.Ref
	// Unchecked are those whose status could not be judged.
	Unchecked []object.Ref
	Evidence  run.Evidence
	Logs      []release.Log
	Warnings  []string
	// PodsHandled are those of the Deletion that need nothing more.
	PodsHandled []string
}

// waiting is one wait in progress.
type waiting struct {
	Waiter
	masks    *podMasks
	failures *failureCount
	logs     *logCatcher
	rollouts *rollouts
	deleted  deletionResult
	// late is the targets that were not ready in the last current snapshot.
	late []judged
	// quietSince is since when only statuses that may never be written have been waited for.
	quietSince time.Time
}

func newWaiting(w Waiter) *waiting {
	masks := newPodMasks(w)
	owned := &rollouts{cluster: w.Cluster, begun: map[types.UID]bool{}}
	return &waiting{Waiter: w, masks: masks, logs: newLogCatcher(w.Cluster, masks), rollouts: owned}
}

// Wait returns once the targets are ready, or when the reaction to their trouble is to stop.
// Its only errors are from ctx, from deleting pods and from listing operators' workloads.
func (w Waiter) Wait(ctx context.Context, targets []Target) (Ending, error) {
	return w.Begin(ctx, targets)()
}

// Begin starts to watch the targets, and returns the function that does the rest of a Wait.
func (w Waiter) Begin(ctx context.Context, targets []Target) func() (Ending, error) {
	if len(targets) == 0 {
		return func() (Ending, error) { return Ending{Result: run.Done, Detail: run.NothingAwaited}, nil }
	}
	ctx, stop := context.WithCancel(ctx)
	observer := w.observe(ctx, targets)
	return func() (Ending, error) {
		defer stop()
		return w.judgeUntilOver(ctx, observer)
	}
}

func (w Waiter) judgeUntilOver(ctx context.Context, observer *observer) (Ending, error) {
	waiting := newWaiting(w)
	output := newOutputReader(w, waiting.masks)
	for {
		began := time.Now()
		now := observer.snapshot()
		result, over, err := waiting.judge(ctx, now)
		if over || err != nil {
			output.finish(ctx, now.targets)
			result.PodsHandled = waiting.deleted.handled
			return result, err
		}
		output.catchUp(ctx, now.targets)
		// Resting in proportion to the work keeps a large release from spending its time on looking.
		time.Sleep(min(5*time.Millisecond+5*time.Since(began), 200*time.Millisecond))
		select {
		case <-ctx.Done():
			return Ending{}, ctx.Err()
		case <-observer.changed:
		case <-time.After(100 * time.Millisecond): // settling and timeouts go by the clock
		}
	}
}

// judge takes in one snapshot, and reports whether the wait is over.
func (w *waiting) judge(ctx context.Context, now snapshot) (_ Ending, over bool, _ error) {
	situation := trouble.Situation{Troubles: now.readErrors}
	if now.current {
		if err := w.beginOnce(ctx, now); err != nil {
			return Ending{}, false, err
		}
		if len(w.deleted.foreign) > 0 {
			return w.refuseForeignPods(), true, nil
		}
		w.giveUpOnUnwritten(now.targets)
		if len(w.stillLate(now.targets)) == 0 {
			if err := w.rollouts.correct(ctx, now, w.Run.Namespace); err != nil {
				return Ending{}, false, err
			}
		}
		w.late = w.stillLate(now.targets)
		if len(w.late) == 0 {
			return w.succeed(ctx, now), true, nil
		}
		w.logs.catch(ctx, w.late)
		w.Mask = w.masks.forMessages(ctx, w.late)
		situation = w.failures.situation(w.late, time.Now())
	}
	situation.Elapsed = time.Since(w.Began)
	reaction := trouble.React(situation, w.Limits)
	if reaction != trouble.Wait && reaction != trouble.Retry {
		return w.giveUp(ctx, reaction, situation.Troubles, now), true, nil
	}
	w.report(reaction, situation.Troubles)
	return Ending{}, false, nil
}

func (w *waiting) succeed(ctx context.Context, now snapshot) Ending {
	result := Ending{Result: run.Done, Unchecked: now.unchecked()}
	result.Detail = text.Count(len(now.targets)-len(result.Unchecked), "object") + " ready"
	switch len(result.Unchecked) {
	case 0:
	case len(now.targets):
		result.Detail = text.Count(len(now.targets), "object") + " unchecked"
	default:
		result.Detail += fmt.Sprintf(", %d unchecked", len(result.Unchecked))
	}
	result.Warnings = w.warnings(now)
	if w.KeepLogs {
		result.Logs = w.logs.finish(ctx, now.targets)
		result.Warnings = append(result.Warnings, w.logs.warnings()...)
	}
	return result
}

// beginOnce does what is due at the first current snapshot: it notes earlier failures, and deletes the named pods.
func (w *waiting) beginOnce(ctx context.Context, first snapshot) (err error) {
	if w.failures != nil {
		return nil
	}
	w.failures = newFailureCount()
	w.failures.startFrom(first.targets, w.CountAfresh, w.RunStarted)
	w.deleted, err = w.Deletion.carryOut(ctx, w.Cluster, first)
	return err
}

func (w *waiting) report(reaction trouble.Reaction, troubles []trouble.Trouble) {
	if w.OnStart != nil && slices.ContainsFunc(w.late, judged.hasStarted) {
		w.OnStart()
	}
	if reaction == trouble.Wait && time.Since(w.Began) < slowAfter {
		troubles = nil
	}
	w.Report(reaction == trouble.Retry, w.detail(), trouble.Explain(troubles, w.Mask, mostCauses))
}

func (w *waiting) registrationWaitOver() bool {
	return time.Since(w.Began) >= min(longestRegistrationWait, w.Limits.Timeout/2)
}

// giveUpOnUnwritten calls a status unchecked that has had its time to be written. That time begins when all else is
// ready, since the controller may be a part of the release.
func (w *waiting) giveUpOnUnwritten(targets []judged) {
	othersAreLate := slices.ContainsFunc(targets, func(j judged) bool { return !j.Ready && j.Patience == 0 })
	if othersAreLate || w.quietSince.IsZero() {
		w.quietSince = time.Now()
	}
	for i, j := range targets {
		if j.Patience > 0 && (j.WasUnchecked || time.Since(w.quietSince) >= j.Patience) {
			targets[i].Result = readiness.Result{Ready: true, Unchecked: true, Detail: j.Detail}
		}
	}
}

// stillLate narrows the targets to those that are still waited for.
func (w *waiting) stillLate(targets []judged) []judged {
	// A registration cannot help a server that has no image, and would block other releases.
	isHopeless := func(t trouble.Trouble) bool { return t.ErrorCode == run.CodeImagePull || t.Kind == trouble.Final }
	var late []judged
	for _, j := range targets {
		registeredAnyway := j.Endpoints && w.registrationWaitOver() && !slices.ContainsFunc(j.Troubles, isHopeless)
		if !j.Ready && !registeredAnyway {
			late = append(late, j)
		}
	}
	return late
}

func (w *waiting) warnings(now snapshot) []string {
	warnings := slices.Concat(now.warnings(w.Run.Namespace), w.deleted.notes, w.rollouts.warnings())
	for _, j := range now.targets {
		if j.Endpoints && !j.Ready && w.registrationWaitOver() {
			warnings = append(warnings, j.Label(w.Run.Namespace)+" had no ready endpoints in time, "+
				"so the object that points to it was applied anyway, because its server may need that in "+
				"order to start")
		}
	}
	return warnings
}

// detail names one late object: the first that has trouble, if any has.
func (w *waiting) detail() string {
	if len(w.late) == 0 {
		return ""
	}
	lead := w.late[0]
	if i := slices.IndexFunc(w.late, func(j judged) bool { return len(j.Troubles) > 0 }); i >= 0 {
		lead = w.late[i]
	}
	detail := lead.Label(w.Run.Namespace) + ": " + cmp.Or(lead.Detail, "not ready")
	if others := len(w.late) - 1; others > 0 {
		detail += fmt.Sprintf(" (and %d more)", others)
	}
	return w.Mask.Line(detail, 300)
}

// giveUp ends a wait that has not succeeded, with all the evidence that there is.
func (w *waiting) giveUp(
	ctx context.Context, reaction trouble.Reaction, troubles []trouble.Trouble, now snapshot,
) Ending {
	var pods []*core.Pod
	for _, j := range w.late {
		pods = append(pods, j.Pods...)
	}
	if len(pods) > 0 && now.current {
		w.Mask, _ = w.masks.read(ctx, pods...)
	}
	result := Ending{Result: run.Stuck, Detail: w.detail(), Unchecked: now.unchecked()}
	if !now.current { // nothing is known to be late, so --on-timeout does not apply
		if len(troubles) == 0 {
			troubles = []trouble.Trouble{trouble.Outage("the API server did not answer in time")}
		}
		result.Evidence = trouble.Explain(troubles, w.Mask, mostCauses)
		return result
	}
	switch reaction {
	case trouble.GiveUp:
		result.Result = run.Failing
	case trouble.TimeOut:
		result.Result = run.TimedOut
		troubles = append(troubles, w.timeouts()...)
	}
	blamed := toBlame(w.late, reaction)
	for _, j := range blamed {
		result.Late = append(result.Late, j.Ref)
	}
	result.Evidence = trouble.Explain(troubles, w.Mask, mostCauses)
	result.Evidence.Events = w.collectEvents(ctx, blamed)
	result.Evidence.Serving = w.stillServing(blamed)
	result.Logs = w.logs.finish(ctx, blamed)
	result.Warnings = slices.Concat(w.warnings(now), w.logs.warnings())
	return result
}

// timeouts has a cause for each late object that shows none of its own.
func (w *waiting) timeouts() []trouble.Trouble {
	var troubles []trouble.Trouble
	for _, j := range w.late {
		if len(j.Troubles) == 0 {
			t := trouble.New(trouble.Slow, run.ReasonTimeout, "not ready after %s: %s", w.Limits.Timeout, j.Detail)
			t.Object = j.Label(w.Run.Namespace)
			troubles = append(troubles, t.WithCode(run.CodeLacking))
		}
	}
	return troubles
}

// toBlame picks the objects that a wait ends for. One that is still starting is not late because another has failed:
// a skip must continue waiting for it.
func toBlame(late []judged, reaction trouble.Reaction) []judged {
	if reaction == trouble.TimeOut {
		return late
	}
	endsTheWait := func(t trouble.Trouble) bool { return reaction != trouble.Pause || t.Kind == trouble.Final }
	var blamed []judged
	for _, j := range late {
		if slices.ContainsFunc(j.Troubles, endsTheWait) {
			blamed = append(blamed, j)
		}
	}
	return blamed
}
