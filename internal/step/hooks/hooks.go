// Package hooks runs Helm hooks, each at most once.
//
// The intent to create a hook is journaled before the hook is created, and the object carries that intent's stamp.
// So after a crash there are three cases:
//
//   - no intent: the hook never ran, and is created;
//   - an intent and its object: that object is waited for;
//   - an intent alone: nobody can know, so a person decides.
//
// A hook is deleted to free its name (earlier.go), for never having started (unstarted.go), to be run again
// (rerun.go), or by its delete policy once its event or its run is over (cleanup.go). A skip leaves it running.
//
// A hook is created again only if a decision has allowed that since the intent. Package run has the rules for that.
package hooks

import (
	"context"
	"time"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

const (
	ttlField = "ttlSecondsAfterFinished"
)

// Runner acts on the hooks of one run.
type Runner struct {
	Applier write.Applier
	Waiter  wait.Waiter
	Journal journal.Writer
}

// Input is one hook to run.
type Input struct {
	Step run.Step
	Hook bundle.Hook
	// Entries are the journal's, by the hook's key.
	Entries map[string]journal.HookRun
	// Earlier are the release's journals, oldest first. Their runs may have left hooks running.
	Earlier []journal.Head

	readSupporting func() (manifest.Object, error)
}

// Result is how a hook's step ended.
type Result struct {
	wait.Ending
	// Kept is set if the hook's new version will not run, since the old one has started after all.
	Kept bool
	// Inbox has the commands that the step gave way to.
	Inbox []run.Command
}

func done() Result { return Result{Ending: wait.Ending{Result: run.Done}} }

func stuck(evidence run.Evidence) Result {
	return Result{Ending: wait.Ending{Result: run.Stuck, Evidence: evidence}}
}

// Run brings one hook to a result, or to a hold.
func (r Runner) Run(ctx context.Context, in Input) (Result, error) {
	r.Waiter.KeepLogs = in.Hook.ShowLog
	entry, intended := in.Entries[in.Step.HookKey()]
	switch {
	case !in.Step.Runs:
		return done(), r.applySupporting(ctx, in)
	case !intended:
		return r.create(ctx, in)
	case entry.AllowsRerun(in.Step):
		return r.createAgain(ctx, in, entry)
	case entry.Result == run.HookSucceeded:
		return done(), nil
	case entry.Result != "": // it has failed or is gone, and no decision has come of that
		return stuck(entry.Evidence), nil
	}
	live, err := r.find(ctx, entry)
	if err != nil {
		return Result{}, err
	}
	return r.await(ctx, in.Step, entry, live)
}

// await waits for the hook that entry announced, and journals how far it gets. live is nil if the hook is gone.
func (r Runner) await(ctx context.Context, step run.Step, entry journal.HookRun, live manifest.Object) (Result, error) {
	result := done() // as in Helm, only Jobs and Pods are waited for
	switch {
	case live == nil:
		result = stuck(run.Evidence{ErrorCode: run.CodeMissing})
	case entry.Object.IsTask():
		waited, err := r.waitForTask(ctx, step, &entry, live)
		if err != nil {
			return Result{}, err
		}
		result = Result{Ending: waited}
	}
	entry.Result = resultOf(result.Ending)
	switch entry.Result {
	case "":
		return result, nil
	case run.HookUnknown:
		result.Result = run.Stuck
		result.Late = nil
		result.Evidence = r.outcomeUnknown(entry.Object)
	case run.HookSucceeded:
		result.Detail = ""
		entry.Logs = result.Logs
	}
	entry.Retries = step.Retries
	entry.Ended = time.Now().UTC()
	entry.Evidence = result.Evidence
	return result, r.note(context.WithoutCancel(ctx), step, entry)
}

// waitForTask notes in the entry, and in the journal, when the hook is first seen to run.
func (r Runner) waitForTask(
	ctx context.Context, step run.Step, entry *journal.HookRun, live manifest.Object,
) (wait.Ending, error) {
	waiter := r.Waiter
	if entry.Started.After(waiter.Began) && entry.Started.Before(time.Now()) { // making way had a timeout of its own
		waiter.Began = entry.Started
	}
	waiter.OnStart = func() {
		if entry.SeenRunning {
			return
		}
		entry.SeenRunning = true
		// Where the journal does not know, a fix looks at the hook itself.
		logs.Dropped(ctx, "noting that the hook has started", r.note(ctx, step, *entry))
	}
	waiter.OnOutput = r.outputKeeper(step, entry.Reruns+1)
	return waiter.Wait(ctx, []wait.Target{targetOf(live)})
}

// outputKeeper puts a hook's log in the journal, where a follower on any machine finds it. It is nil with --no-logs.
func (r Runner) outputKeeper(step run.Step, attempt int) func(context.Context, release.Output) {
	if r.Applier.Options.NoLogs {
		return nil
	}
	return func(ctx context.Context, output release.Output) {
		output.Step, output.Attempt = step.ID, attempt
		_, err := r.Journal.Update(ctx, func(j *journal.Journal) { j.KeepOutput(output) })
		logs.Dropped(ctx, "journaling a hook's log", err)
	}
}

// resultOf is what a wait shows of a hook's result: nothing, if the hook may still be running.
func resultOf(result wait.Ending) run.HookProgress {
	switch {
	case result.Result == run.Done:
		return run.HookSucceeded
	case result.Evidence.ErrorCode == run.CodeTaskFailed:
		return run.HookFailed
	case result.Evidence.ErrorCode == run.CodeMissing:
		return run.HookUnknown
	default:
		return ""
	}
}

func (r Runner) outcomeUnknown(hook object.Ref) run.Evidence {
	t := trouble.New(trouble.Final, run.ReasonUnknown,
		"outcome unknown: the hook is gone and no result was seen, so it may or may not have run")
	t.Object = r.label(hook)
	t.Hint = "check what it does; then retry runs it again, and skip continues without it"
	return trouble.Explain([]trouble.Trouble{t.WithCode(run.CodeOutcomeUnknown)}, r.Waiter.Mask, 1)
}

func (r Runner) note(ctx context.Context, step run.Step, entry journal.HookRun) error {
	_, err := r.Journal.Update(ctx, func(j *journal.Journal) { j.NoteHook(step, entry) })
	return err
}

func (r Runner) label(ref object.Ref) string { return ref.Label(r.Applier.Run.Namespace) }
