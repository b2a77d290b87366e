package hooks

import (
	"context"
	"slices"
	"strings"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// makeWay sees to what earlier runs have left, before a hook is created as ref. It never deletes a hook that is
// running, unless a person asked for that. Like the functions below, it returns a result only if the run must hold.
func (r Runner) makeWay(ctx context.Context, in Input, ref object.Ref) (held *Result, _ error) {
	unfinished, err := r.unfinishedHooks(ctx, in)
	if err != nil {
		return nil, err
	}
	for _, entry := range unfinished {
		if entry.Object.Key() == ref.Key() {
			continue
		}
		if held, err := r.awaitIfRunning(ctx, in.Step, entry); held != nil || err != nil {
			return held, err
		}
	}
	return r.freeName(ctx, in, ref)
}

// unfinishedHooks lists the hooks that the runs since the last success ended without a result for.
// A rollback or an uninstall does not wait for them.
func (r Runner) unfinishedHooks(ctx context.Context, in Input) ([]journal.HookRun, error) {
	self := r.Applier.Run
	if self.Operation == release.Rollback || self.Operation == release.Uninstall {
		return nil, nil
	}
	// A pre hook waits only for pre hooks, since a post hook may be waiting for the very objects that this run brings.
	stage, _, _ := strings.Cut(in.Step.Event, "-")
	var unfinished []journal.HookRun
	for _, head := range slices.Backward(in.Earlier) {
		if head.Phase == release.Succeeded {
			break
		}
		if head.Run == self.ID {
			continue
		}
		earlier, err := head.Store(r.Applier.Cluster, self.Namespace).Read(ctx)
		if err != nil && (ctx.Err() != nil || trouble.Classify(err).MayPass()) {
			return nil, err
		}
		if err != nil { // a damaged journal of an ended run must not stop every later one
			logs.Dropped(ctx, "reading an earlier run's journal", err)
			continue
		}
		for key, entry := range earlier.Hooks {
			if entry.Result == "" && strings.HasPrefix(key, stage+"-") {
				unfinished = append(unfinished, entry)
			}
		}
	}
	return unfinished, nil
}

// awaitIfRunning waits for an earlier run's hook if that has started, and has not ended.
func (r Runner) awaitIfRunning(ctx context.Context, step run.Step, entry journal.HookRun) (held *Result, _ error) {
	live, err := r.find(ctx, entry)
	if err != nil || live == nil || !isRunning(live) {
		return nil, err
	}
	if removed, err := r.supersede(ctx, live, false); removed || err != nil {
		return nil, err
	}
	progress, err := r.progressNow(ctx, entry, live)
	if err != nil || progress != run.HookStarted && !r.Applier.Options.Supersede {
		return nil, err
	}
	return r.awaitEarlier(ctx, step, live)
}

// freeName removes whatever has the hook's name, as far as a person's word or the hook's delete policy allows.
func (r Runner) freeName(ctx context.Context, in Input, ref object.Ref) (held *Result, _ error) {
	live, err := r.Applier.Cluster.Get(ctx, ref)
	if err != nil || live == nil {
		return nil, err
	}
	if stampOf(live) == r.stampFor(in.Step) {
		return nil, errCreatedElsewhere
	}
	if err := r.Applier.MayDelete(ctx, live, "recreating the hook"); err != nil {
		return nil, err
	}
	// --replace-object lasts for the whole run, but what the run has started since was not meant by it.
	startedSince := r.madeByThisRun(live) && isRunning(live) && !in.Step.AskedToReplace()
	if r.Applier.Replaces(ref) && !startedSince {
		return nil, r.remove(ctx, live)
	}
	if isRunning(live) {
		if removed, err := r.supersede(ctx, live, false); removed || err != nil {
			return nil, err
		}
		if held, err := r.awaitEarlier(ctx, in.Step, live); held != nil || err != nil {
			return held, err
		}
		live, err = r.Applier.Cluster.Get(ctx, ref) // to see how it has ended
		if err != nil || live == nil {
			return nil, err
		}
	}
	// An earlier run that was cut short may not have got to its delete policies.
	if !in.Hook.DeleteBefore && !deletesAtEnd(in.Hook, live) {
		t := trouble.New(trouble.Final, "HookExists",
			"an earlier one is still there, and the delete policy of %s does not allow replacing it", in.Step.ID)
		t.Hint = "to delete it and run the hook: retry --replace-object " + r.label(ref)
		return nil, t
	}
	return nil, r.Applier.Cluster.DeleteAndWait(ctx, live, meta.DeleteOptions{}, r.Applier.Timeout)
}

// awaitEarlier waits for an earlier hook to end, in whatever way. It holds the run if the hook does not.
func (r Runner) awaitEarlier(ctx context.Context, step run.Step, live manifest.Object) (held *Result, _ error) {
	cause := r.stillRunning(step, live)
	waiter := r.Waiter
	waiter.Report = func(bool, string, run.Evidence) {
		r.Waiter.Report(true, "waiting for an earlier run's hook", run.Evidence{Causes: []release.Cause{cause}})
	}
	waiter.OnOutput = r.outputKeeper(step, 0)
	result, err := waiter.Wait(ctx, []wait.Target{targetOf(live)})
	if err != nil || resultOf(result) != "" {
		return nil, err
	}
	if removed, err := r.supersede(ctx, live, true); removed || err != nil { // it may have got stuck only now
		return nil, err
	}
	result.Result = run.Stuck
	result.Evidence.Causes = slices.Insert(result.Evidence.Causes, 0, cause)
	result.Evidence.InInput = false
	return &Result{Ending: result}, nil
}

func (r Runner) stillRunning(step run.Step, live manifest.Object) release.Cause {
	cause := release.Cause{
		Reason:  "EarlierHookRunning",
		Message: "the hook of an earlier run has not ended, and is deleted only if you ask",
		Object:  r.label(manifest.RefOf(live)),
		Hint:    "to delete it and continue: retry --replace-object " + step.HookLabel(),
	}
	hasOtherName := !strings.HasSuffix(step.HookLabel(), "/"+live.GetName())
	switch {
	case r.madeByThisRun(live):
		cause.Message = "its earlier version has not ended, and is deleted only if you ask"
	case hasOtherName: // --replace-object does not reach it
		cause.Hint = "to continue before it ends, delete it with kubectl, and retry"
	}
	return cause
}
