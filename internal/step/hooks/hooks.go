// Package hooks runs Helm hooks, each at most once.
//
// The intent to create a hook is journaled before the hook is created, and the object carries that intent's stamp.
// So after a crash there are three cases: no intent, and the hook never ran; an intent and its object, which is
// waited for; or an intent alone, and nobody can know, so a person decides.
//
// A hook is created again only if its step's Redo has risen since the intent. Package run has the rules for that.
package hooks

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/apply"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
)

const (
	stampAnnotation = "belay.dev/hook-run"
	ttlField        = "ttlSecondsAfterFinished"
)

// errLaunchedElsewhere makes the step read the journal again. Temporal can give a step to a second worker while the first still lives.
var errLaunchedElsewhere = trouble.New(trouble.Transient, "ChangedMeanwhile", "another worker has just created the hook")

// Runner runs the hooks of one run.
type Runner struct {
	wait.Waiter
	Journal *journal.Store
	// Unfinished are the hooks of the run before this one that had no result when it ended.
	Unfinished []journal.HookRun
}

// Run brings one hook to a result, or to a hold. entries are the journal's.
func (r Runner) Run(ctx context.Context, step run.Step, hook bundle.Hook, entries map[string]journal.HookRun) (wait.Result, error) {
	entry, created := entries[step.HookKey()]
	switch {
	case !step.Runs:
		return done(), r.provide(ctx, step, hook)
	case !created:
		return r.launch(ctx, step, hook)
	case r.State.RunsAgain(step, entry.Redo, entry.Try, entry.Progress()):
		if held, err := r.retire(ctx, step, entry); held != nil || err != nil {
			return resultOrZero(held), err
		}
		return r.launch(ctx, step, hook)
	case entry.Result == run.HookSucceeded:
		return done(), nil
	case entry.Result != "":
		return wait.Result{Outcome: run.Outcome{Verdict: run.Stuck, Evidence: entry.Evidence}}, nil
	}
	live, err := r.find(ctx, entry)
	if err != nil {
		return wait.Result{}, err
	}
	return r.await(ctx, step, entry, live)
}

func done() wait.Result { return wait.Result{Outcome: run.Outcome{Verdict: run.Done}} }

func resultOrZero(result *wait.Result) wait.Result {
	if result == nil {
		return wait.Result{}
	}
	return *result
}

// stamp marks the object of one intent.
func (r Runner) stamp(step run.Step) string {
	return fmt.Sprintf("%s/%s/%.8s.%d.%d", r.State.ID, step.Event, manifest.Digest(step.HookKey()), step.Redo, step.Try)
}

// find reads the object that an intent led to. It is nil if that is not there.
func (r Runner) find(ctx context.Context, entry journal.HookRun) (manifest.Object, error) {
	live, err := apply.Get(ctx, r.Cluster, entry.Object)
	if live == nil || manifest.Annotation(live, stampAnnotation) != entry.Stamp {
		return nil, err
	}
	return live, nil
}

func targetOf(live manifest.Object) wait.Target {
	return wait.Target{Ref: manifest.RefOf(live), Unlabelled: true, UID: string(live.GetUID())}
}

// named gives a hook with only a generateName a name that can be found again.
func named(hook bundle.Hook, stamp string) manifest.Object {
	desired := hook.Object.DeepCopy()
	if desired.GetName() == "" {
		desired.SetName(desired.GetGenerateName() + manifest.Digest(stamp)[:5])
	}
	manifest.Annotate(desired, stampAnnotation, stamp)
	return desired
}

// provide puts a hook in place that does nothing by itself, such as a ServiceAccount. It needs no intent.
func (r Runner) provide(ctx context.Context, step run.Step, hook bundle.Hook) error {
	stamp := fmt.Sprintf("%s/%s/%s", r.State.ID, step.Event, step.Digest)
	desired := named(hook, stamp)
	applier := apply.Applier{Cluster: r.Cluster, State: r.State}
	live, err := apply.Get(ctx, r.Cluster, manifest.RefOf(desired))
	switch {
	case err != nil:
		return err
	case applier.Replaces(manifest.RefOf(desired)):
		return applier.Replace(ctx, desired, live)
	case live != nil && manifest.Annotation(live, stampAnnotation) == stamp:
		return nil
	case live != nil && hook.DeleteBefore:
		if err := r.remove(ctx, live); err != nil {
			return err
		}
		live = nil
	}
	_, err = applier.One(ctx, desired, live, false)
	return err
}

// launch creates the hook, and waits for it.
func (r Runner) launch(ctx context.Context, step run.Step, hook bundle.Hook) (wait.Result, error) {
	desired := named(hook, r.stamp(step))
	delete(manifest.Map(desired.Object, "spec"), ttlField) // Cleanup gives it back, once the result is journaled
	ref := manifest.RefOf(desired)
	if held, err := r.awaitUnfinished(ctx, step, ref); held != nil || err != nil {
		return resultOrZero(held), err
	}
	if held, err := r.makeWay(ctx, step, hook, ref); held != nil || err != nil {
		return resultOrZero(held), err
	}
	client, err := r.Cluster.ClientFor(ctx, ref)
	if err != nil || ctx.Err() != nil {
		return wait.Result{}, errors.Join(err, ctx.Err())
	}

	// A pause that came between the intent and the creation would leave an unknown outcome for nothing.
	steady := context.WithoutCancel(ctx)
	entry := journal.HookRun{Stamp: r.stamp(step), Object: ref, Redo: step.Redo, Started: time.Now().UTC()}
	if requests, err := r.intend(steady, step, entry); len(requests) > 0 || err != nil {
		return wait.Result{Outcome: run.Outcome{Verdict: run.Stopped, Requests: requests}}, err
	}
	live, err := client.Create(steady, desired, meta.CreateOptions{FieldManager: apply.Manager, FieldValidation: meta.FieldValidationStrict})
	if err == nil {
		return r.await(ctx, step, entry, live)
	}
	err = apply.Explain(desired, err)
	if surelyRefused(err) {
		if failed := r.withdraw(steady, step, entry); failed != nil {
			return wait.Result{}, failed
		}
	}
	return wait.Result{}, err
}

// intend journals the intent, unless requests are waiting: making way can take long, and a hook must not start behind a pause.
func (r Runner) intend(ctx context.Context, step run.Step, entry journal.HookRun) ([]run.Command, error) {
	var launched bool
	j, err := r.Journal.Update(ctx, r.State, func(j *journal.Journal) {
		launched = j.Hooks[step.HookKey()].Stamp == entry.Stamp
		if !launched && len(j.Requests) == 0 {
			j.NoteHook(step, entry)
		}
	})
	switch {
	case err != nil:
		_ = r.withdraw(ctx, step, entry) // the write may have landed; if this fails too, a person is asked
		return nil, err
	case launched:
		return nil, errLaunchedElsewhere
	}
	return j.Waiting(), nil
}

// surelyRefused reports whether a create cannot have happened. A timeout, a broken connection or an internal error leaves that open.
func surelyRefused(err error) bool {
	switch trouble.Classify(err).Fault {
	case run.FaultWebhook, run.FaultDenied, run.FaultCredentials:
		return true
	case run.FaultInvalid:
		return !apierrors.IsAlreadyExists(err)
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.Status().Code < http.StatusInternalServerError && status.Status().Code != http.StatusRequestTimeout
	}
	dial, ok := errors.AsType[*net.OpError](err)
	return ok && dial.Op == "dial"
}

func (r Runner) note(ctx context.Context, step run.Step, entry journal.HookRun) error {
	_, err := r.Journal.Update(ctx, r.State, func(j *journal.Journal) { j.NoteHook(step, entry) })
	return err
}

// withdraw takes back an intent that led to nothing.
func (r Runner) withdraw(ctx context.Context, step run.Step, intent journal.HookRun) error {
	_, err := r.Journal.Update(ctx, r.State, func(j *journal.Journal) {
		if j.Hooks[step.HookKey()].Started.Equal(intent.Started) {
			delete(j.Hooks, step.HookKey())
		}
	})
	return err
}

// await waits for the hook that entry announced, and journals how far it gets. live is nil if the hook is gone.
func (r Runner) await(ctx context.Context, step run.Step, entry journal.HookRun, live manifest.Object) (result wait.Result, err error) {
	switch {
	case live == nil:
		result.Evidence.Fault = run.FaultMissing
	case entry.Object.IsTask():
		waiter := r.Waiter
		if entry.Started.After(waiter.Began) && entry.Started.Before(time.Now()) { // making way had a timeout of its own
			waiter.Began = entry.Started
		}
		waiter.OnStart = func() {
			if !entry.SeenRunning {
				entry.SeenRunning = true
				_ = r.note(ctx, step, entry) // a fix looks at the hook itself where the journal does not know
			}
		}
		if result, err = waiter.Wait(ctx, []wait.Target{targetOf(live)}); err != nil {
			return result, err
		}
	default: // as in Helm, only Jobs and Pods are waited for
		result = done()
	}
	entry.Result = resultOf(result)
	switch entry.Result {
	case "":
		return result, nil
	case run.HookUnknown:
		t := trouble.New(trouble.Final, run.ReasonUnknown, "outcome unknown: the hook is gone and no result was seen, so it may or may not have run")
		t.Object, t.Hint = entry.Object.Label(r.State.Namespace), "check what it does; then retry runs it again, and skip goes on without it"
		result.Verdict, result.Late = run.Stuck, nil
		result.Evidence = trouble.Explain([]trouble.Trouble{t.WithFault(run.FaultOutcomeUnknown)}, r.Mask, 1)
	case run.HookSucceeded:
		result.Detail = ""
	}
	entry.Try, entry.Ended, entry.Evidence = step.Try, time.Now().UTC(), result.Evidence
	return result, r.note(context.WithoutCancel(ctx), step, entry)
}

// resultOf is what a wait shows of a hook's result: nothing, if the hook may still be running.
func resultOf(result wait.Result) run.HookProgress {
	switch {
	case result.Verdict == run.Done:
		return run.HookSucceeded
	case result.Evidence.Fault == run.FaultTaskFailed:
		return run.HookFailed
	case result.Evidence.Fault == run.FaultMissing:
		return run.HookUnknown
	}
	return ""
}
