package wait

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	// slowAfter keeps the warnings of an ordinary start, such as one failed probe, off the screen.
	slowAfter = 2 * time.Second
	// longestRegistrationWait bounds a registration's wait for its server, which may need the registration in order to start.
	longestRegistrationWait = 45 * time.Second
	mostCauses              = 5
)

// Waiter waits on behalf of one step.
type Waiter struct {
	Cluster *kube.Cluster
	State   run.State
	Mask    text.Mask
	// Fresh counts only failures from now on, as after a retry.
	Fresh bool
	// Began is when the step began, and so its timeout.
	Began    time.Time
	Deletion Deletion
	// OnStart, if set, is called whenever a target is seen to have started and not yet ended.
	OnStart func()
	// Report is called, often, with how things stand.
	Report func(retrying bool, detail string, evidence run.Evidence)
}

// Result is how a wait ended. Logs are kept apart, since they must stay out of history.
type Result struct {
	run.Outcome
	Logs []release.Log
}

// wait is one wait in progress.
type wait struct {
	Waiter
	troubledSince time.Time
	// earlier holds the attempts from before this wait, by pod and reason.
	earlier map[[3]string]int
	// excused holds the attempts that were made while a healthy object was still starting.
	excused map[[3]string]int
	logs    *logCatcher
	// handled are the pods of the Deletion that need no more, and strangers those of them that are not the release's.
	handled, strangers []string
	notes              []string
}

// Wait returns once the targets are ready, or when the reaction to their trouble is to stop. Its only errors are from ctx and from deleting pods.
func (w Waiter) Wait(ctx context.Context, targets []Target) (Result, error) {
	if len(targets) == 0 {
		return Result{Outcome: run.Outcome{Verdict: run.Done, Detail: "nothing to wait for"}}, nil
	}
	waiting := &wait{Waiter: w, logs: newLogCatcher(w.Cluster, w.Mask)}
	result, err := waiting.until(ctx, targets)
	result.PodsHandled = waiting.handled
	return result, err
}

func (w *wait) until(ctx context.Context, targets []Target) (Result, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	observer := start(ctx, w.Cluster, w.State, targets)
	known := look{} // the last look that was current
	for {
		began := time.Now()
		l := observer.look()
		if l.current {
			if err := w.first(ctx, l); err != nil {
				return Result{}, err
			}
			if len(w.strangers) > 0 {
				return w.refuseStrangers(), nil
			}
			known = w.lateOnes(l)
			if len(known.all) == 0 {
				return Result{Outcome: run.Outcome{Verdict: run.Done, Detail: text.Count(len(targets), "object") + " ready", Warnings: w.warnings(l)}}, nil
			}
			w.logs.catch(ctx, known.all)
		}
		situation := w.situation(known, l)
		reaction := trouble.React(situation, w.State.Limits)
		if reaction != trouble.Wait && reaction != trouble.Retry {
			return w.conclude(ctx, reaction, situation, known, l), nil
		}
		if w.OnStart != nil && slices.ContainsFunc(known.all, judged.hasStarted) {
			w.OnStart()
		}
		if time.Since(w.Began) < slowAfter && reaction == trouble.Wait {
			situation.Troubles = nil
		}
		w.Report(reaction == trouble.Retry, w.detail(known), trouble.Explain(situation.Troubles, w.Mask, mostCauses))
		// Resting in proportion to the work keeps a large release from spending its time on looking.
		time.Sleep(min(5*time.Millisecond+5*time.Since(began), 200*time.Millisecond))
		select {
		case <-ctx.Done():
			return Result{}, ctx.Err()
		case <-observer.changed:
		case <-time.After(100 * time.Millisecond): // settling and timeouts go by the clock
		}
	}
}

// first does what is done at the first current look: it notes earlier failures, and deletes the pods that a person named.
func (w *wait) first(ctx context.Context, l look) error {
	if w.earlier != nil {
		return nil
	}
	w.earlier, w.excused = map[[3]string]int{}, map[[3]string]int{}
	for _, j := range l.all {
		for _, t := range j.Troubles {
			if w.Fresh {
				w.earlier[attemptKey(t)] = t.Attempts
			}
		}
	}
	return w.deletePods(ctx, l)
}

func attemptKey(t trouble.Trouble) [3]string { return [3]string{t.Object, t.Pod, t.Reason} }

func (w *wait) registrationWaitOver() bool {
	return time.Since(w.Began) >= min(longestRegistrationWait, w.State.Limits.Timeout/2)
}

// lateOnes narrows a look to what is still waited for.
func (w *wait) lateOnes(l look) look {
	l.all = slices.DeleteFunc(slices.Clone(l.all), func(j judged) bool {
		// A registration cannot help a server that has no image, and would block other releases.
		hopeless := slices.ContainsFunc(j.Troubles, func(t trouble.Trouble) bool { return t.Fault == run.FaultImagePull || t.Kind == trouble.Final })
		return j.Ready || j.Endpoints && w.registrationWaitOver() && !hopeless
	})
	return l
}

func (w *wait) warnings(l look) []string {
	warnings := append(l.warnings(w.State.Namespace), w.notes...)
	for _, j := range l.all {
		if j.Endpoints && !j.Ready && w.registrationWaitOver() {
			warnings = append(warnings, j.Label(w.State.Namespace)+" had no ready endpoints in time, so it was registered anyway: its server may need that in order to start")
		}
	}
	return warnings
}

func (w *wait) situation(known, latest look) trouble.Situation {
	s := trouble.Situation{Elapsed: time.Since(w.Began), Troubles: latest.faults}
	if !latest.current {
		return s
	}
	troubled := false
	for _, j := range known.all {
		failing := false
		for _, t := range j.Troubles {
			if t.Kind == trouble.MayHeal {
				failing, t.Attempts = true, max(0, t.Attempts-w.earlier[attemptKey(t)])
				t.Recovering = t.Recovering || j.Endpoints && t.Fault != run.FaultImagePull
			}
			s.Troubles = append(s.Troubles, t)
		}
		troubled, s.OthersStarting = troubled || failing, s.OthersStarting || !failing
	}
	// What crashed for want of its database gets one more try once that is up.
	for i, t := range s.Troubles {
		if s.OthersStarting {
			w.excused[attemptKey(t)] = t.Attempts
		}
		s.Troubles[i].Recovering = t.Recovering || t.Attempts <= w.excused[attemptKey(t)]
	}
	if !troubled {
		w.troubledSince = time.Time{}
		return s
	} else if w.troubledSince.IsZero() {
		w.troubledSince = time.Now()
	}
	s.Troubled = time.Since(w.troubledSince)
	return s
}

func (w *wait) detail(late look) string {
	if len(late.all) == 0 {
		return ""
	}
	lead := late.all[max(0, slices.IndexFunc(late.all, func(j judged) bool { return len(j.Troubles) > 0 }))]
	detail := lead.Label(w.State.Namespace) + ": " + lead.Detail
	if others := len(late.all) - 1; others > 0 {
		detail += fmt.Sprintf(" (and %d more)", others)
	}
	return w.Mask.Line(detail, 300)
}

func (w *wait) conclude(ctx context.Context, reaction trouble.Reaction, s trouble.Situation, late, latest look) Result {
	result := Result{Outcome: run.Outcome{Verdict: run.Stuck, Detail: w.detail(late)}}
	switch {
	case !latest.current && len(s.Troubles) == 0:
		s.Troubles = []trouble.Trouble{trouble.Outage("the API server did not answer in time")}
	case !latest.current: // nothing is known to be late, so --on-timeout does not apply
	case reaction == trouble.GiveUp:
		result.Verdict = run.Failing
	case reaction == trouble.TimeOut:
		result.Verdict = run.TimedOut
	}
	for _, j := range late.all {
		if reaction == trouble.TimeOut && len(j.Troubles) == 0 && latest.current {
			t := trouble.New(trouble.Slow, run.ReasonTimeout, "not ready after %s: %s", w.State.Limits.Timeout, j.Detail)
			t.Object = j.Label(w.State.Namespace)
			s.Troubles = append(s.Troubles, t.WithFault(run.FaultLacking))
		}
		// An object that is still starting is not late because another has failed: a skip must go on waiting for it.
		failed := slices.ContainsFunc(j.Troubles, func(t trouble.Trouble) bool { return reaction != trouble.Pause || t.Kind == trouble.Final })
		if latest.current && (reaction == trouble.TimeOut || failed) {
			result.Late = append(result.Late, j.Ref)
		}
	}
	result.Evidence = trouble.Explain(s.Troubles, w.Mask, mostCauses)
	if latest.current {
		late.all = slices.DeleteFunc(late.all, func(j judged) bool { return !slices.Contains(result.Late, j.Ref) })
		result.Evidence.Events, result.Evidence.Serving = w.events(ctx, late), w.serving(late)
		result.Logs = w.logs.finish(ctx, late.all)
		result.Warnings = slices.Concat(w.warnings(latest), w.logs.warnings())
	}
	return result
}
