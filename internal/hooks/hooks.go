// Package hooks runs Helm hooks, each at most once.
//
// The intent to create a hook is journaled before the hook is created, and the object carries that intent's stamp.
// So after a crash there are three cases: no intent, and the hook never ran; an intent and its object, which is
// waited for; or an intent alone, and nobody can know, so a person decides.
package hooks

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/apply"
	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/trouble"
)

const (
	stampAnnotation = "belay.dev/hook-run"
	ttlField        = "ttlSecondsAfterFinished"
)

// Runner runs the hooks of one run.
type Runner struct {
	observe.Waiter
	Journal *journal.Store
}

// Run brings one hook to a result, or to a hold.
func (r Runner) Run(ctx context.Context, step run.Step, hook bundle.Hook, earlier map[string]journal.HookRun) (observe.Result, error) {
	if !step.Runs {
		return done(), r.provide(ctx, step, hook)
	}
	entry, intended := earlier[step.ID]
	again := entry.Redo < step.Redo || entry.Try < step.Try && (entry.Result == journal.HookFailed || entry.Result == journal.HookUnknown)
	switch {
	case !intended || again:
		return r.launch(ctx, step, hook, intended)
	case entry.Result == journal.HookSucceeded:
		return done(), nil
	case entry.Result != "":
		return observe.Result{Outcome: run.Outcome{Verdict: run.Stuck, Evidence: entry.Evidence}}, nil
	}
	live, err := apply.Get(ctx, r.Cluster, entry.Object)
	if err != nil {
		return observe.Result{}, err
	}
	return r.await(ctx, step, entry, live)
}

func done() observe.Result { return observe.Result{Outcome: run.Outcome{Verdict: run.Done}} }

func (r Runner) stamp(step run.Step) string {
	return fmt.Sprintf("%s/%s/%d.%d", r.State.ID, step.Event, step.Redo, step.Try)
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
	live, err := apply.Get(ctx, r.Cluster, manifest.RefOf(desired))
	if err != nil || live != nil && manifest.Annotation(live, stampAnnotation) == stamp {
		return err
	}
	if live != nil && hook.DeleteBefore {
		if err := apply.DeleteAndWait(ctx, r.Cluster, live, r.State.Limits.Timeout); err != nil {
			return err
		}
		live = nil
	}
	_, err = apply.Applier{Cluster: r.Cluster, State: r.State}.One(ctx, desired, live, false)
	return err
}

func (r Runner) launch(ctx context.Context, step run.Step, hook bundle.Hook, again bool) (observe.Result, error) {
	desired := named(hook, r.stamp(step))
	entry := journal.HookRun{Stamp: r.stamp(step), Object: manifest.RefOf(desired), Redo: step.Redo, Started: time.Now().UTC()}
	if held, err := r.makeWay(ctx, step, hook, entry.Object, again); err != nil {
		return observe.Result{}, err
	} else if held != nil {
		return *held, nil
	}
	client, err := r.Cluster.For(ctx, entry.Object)
	if err != nil {
		return observe.Result{}, err
	}
	delete(manifest.Map(desired.Object, "spec"), ttlField) // Cleanup gives it back, once the result is journaled

	// A pause that came between the intent and the creation would leave an unknown outcome for nothing.
	steady := context.WithoutCancel(ctx)
	if err := r.note(steady, step, &entry); err != nil {
		_ = r.withdraw(steady, step) // the write may have landed; if this fails too, a person is asked
		return observe.Result{}, err
	}
	live, err := client.Create(steady, desired, meta.CreateOptions{FieldManager: apply.Manager, FieldValidation: meta.FieldValidationStrict})
	if err != nil && surelyRefused(err) {
		if withdrawErr := r.withdraw(steady, step); withdrawErr != nil {
			return observe.Result{}, withdrawErr
		}
	}
	if err != nil {
		return observe.Result{}, err
	}
	return r.await(ctx, step, entry, live)
}

// surelyRefused reports whether a create cannot have happened. A timeout or a broken connection leaves that open.
func surelyRefused(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		t := trouble.Classify(err)
		return status.Status().Code < 500 && status.Status().Code != 408 && !apierrors.IsAlreadyExists(err) || t.Reason == trouble.ReasonWebhook || t.Kind == trouble.Final
	}
	dial, ok := errors.AsType[*net.OpError](err)
	return ok && dial.Op == "dial" || trouble.Classify(err).Reason == trouble.ReasonExpired
}

func (r Runner) note(ctx context.Context, step run.Step, entry *journal.HookRun) error {
	_, err := r.Journal.Update(ctx, r.State.Claim, func(j *journal.Journal) {
		if j.Hooks == nil {
			j.Hooks = map[string]journal.HookRun{}
		}
		j.Hooks[step.ID] = *entry
	})
	return err
}

// withdraw takes back an intent that led to nothing.
func (r Runner) withdraw(ctx context.Context, step run.Step) error {
	_, err := r.Journal.Update(ctx, r.State.Claim, func(j *journal.Journal) {
		if entry := j.Hooks[step.ID]; entry.Stamp == r.stamp(step) && entry.Result == "" {
			delete(j.Hooks, step.ID)
		}
	})
	return err
}

// makeWay frees the hook's name. It never deletes a hook that is running, unless a person asked for that.
func (r Runner) makeWay(ctx context.Context, step run.Step, hook bundle.Hook, ref object.Ref, again bool) (*observe.Result, error) {
	live, err := apply.Get(ctx, r.Cluster, ref)
	if err != nil || live == nil {
		return nil, err
	}
	label := ref.Label(r.State.Namespace)
	asked := again && r.madeByThisRun(live) || ref.NamedIn(r.State.Options.ReplaceObjects, r.State.Namespace)
	if !asked && isRunning(live) {
		if held, err := r.awaitEarlier(ctx, live); held != nil || err != nil {
			return held, err
		}
	}
	// An earlier run that was cut short may not have got to its delete policies.
	overdue := hook.DeleteFailed
	if !hasFailed(live) {
		overdue = hook.DeleteSucceeded
	}
	if !asked && !hook.DeleteBefore && !overdue {
		t := trouble.New(trouble.Final, "HookExists", "an earlier one is still there, and the delete policy of %s does not allow replacing it", step.ID)
		t.Object, t.Hint = label, "to delete it and run the hook: retry --replace-object "+label
		return nil, t
	}
	return nil, apply.DeleteAndWait(ctx, r.Cluster, live, r.State.Limits.Timeout)
}

// awaitEarlier waits for the hook of an earlier run to end, in whatever way.
func (r Runner) awaitEarlier(ctx context.Context, live manifest.Object) (*observe.Result, error) {
	ref := manifest.RefOf(live)
	cause := run.Because("EarlierHookRunning", "the hook of an earlier run has not ended, and is not deleted unasked")
	cause.Causes[0].Object = ref.Label(r.State.Namespace)
	cause.Causes[0].Hint = "to delete it and go on: retry --replace-object " + cause.Causes[0].Object
	waiter := r.Waiter
	waiter.Report = func(bool, string, run.Evidence) { r.Report(true, "waiting for an earlier run's hook", cause) }
	result, err := waiter.Wait(ctx, []observe.Target{{Ref: ref, Unlabelled: true, UID: string(live.GetUID())}})
	if err != nil || resultOf(result) != "" {
		return nil, err
	}
	result.Evidence.Causes = append(cause.Causes, result.Evidence.Causes...)
	result.Verdict = run.Stuck
	return &result, nil
}

// await waits for the hook that entry announced, and journals its result.
func (r Runner) await(ctx context.Context, step run.Step, entry journal.HookRun, live manifest.Object) (result observe.Result, err error) {
	switch {
	case live == nil || manifest.Annotation(live, stampAnnotation) != entry.Stamp:
		result.Evidence = run.Because(run.ReasonMissing, "")
	case entry.Object.IsTask():
		if result, err = r.Wait(ctx, []observe.Target{{Ref: entry.Object, Unlabelled: true, UID: string(live.GetUID())}}); err != nil {
			return result, err
		}
	default: // as in Helm, only Jobs and Pods are waited for
		result = done()
	}
	if entry.Result = resultOf(result); entry.Result == "" {
		return result, nil
	}
	switch entry.Result {
	case journal.HookUnknown:
		result.Verdict, result.Late = run.Stuck, nil
		result.Evidence = run.Because(run.ReasonUnknown, "outcome unknown: the hook is gone and no result was seen, so it may or may not have run")
		result.Evidence.Causes[0].Object = entry.Object.Label(r.State.Namespace)
		result.Evidence.Causes[0].Hint = "check what it does; then retry runs it again, and skip goes on without it"
	case journal.HookSucceeded:
		result.Detail = ""
	}
	entry.Try, entry.Ended, entry.Evidence = step.Try, time.Now().UTC(), result.Evidence
	return result, r.note(context.WithoutCancel(ctx), step, &entry)
}

// resultOf is what a wait shows of a hook's result: nothing, if the hook may still be running.
func resultOf(result observe.Result) journal.HookResult {
	switch reason := result.Evidence.Cause().Reason; {
	case result.Verdict == run.Done:
		return journal.HookSucceeded
	case reason == run.ReasonJobFailed, reason == run.ReasonPodFailed:
		return journal.HookFailed
	case reason == run.ReasonMissing:
		return journal.HookUnknown
	}
	return ""
}
