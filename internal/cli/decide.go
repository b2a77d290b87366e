package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// decisionFlags are a decision and its flags.
type decisionFlags struct {
	action release.Action
	answer release.Answer

	// For a fix.
	source           sourceFlags
	values           source.ValueFlags
	rerunHooks       bool
	keepHooks        bool
	postRendererArgs []string
	dryRun           bool

	// For an approval or an abort of a set's plan.
	set setFlags
}

// defineShared defines the flags that mean the same for one run and for a fleet.
func (d *decisionFlags) defineShared(f *pflag.FlagSet) {
	f.StringVar(&d.answer.Reason, "reason", "", "the reason, which is recorded in the history")
	if !stopsRun(d.action) {
		limitFlags(f, &d.answer.Limits)
	}
	if d.action == release.ActionApprove {
		f.BoolVar(&d.answer.OverrideFreeze, "override-freeze", false,
			"let the run through a freeze, and record that; it needs --reason")
	}
	if d.action == release.ActionRetry || d.action == release.ActionFix {
		repairFlags(f, &d.answer.ForceConflicts, &d.answer.ReplaceObjects)
		obstacleFlags(f, &d.answer.TakeOwnership, &d.answer.PruneFirst)
	}
	if d.action == release.ActionFix {
		valueFlags(f, &d.values)
		noPreflightFlag(f, &d.answer.NoPreflight)
		skipCRDsFlag(f, &d.answer.SkipCRDs)
		f.BoolVar(&d.rerunHooks, "rerun-hooks", false,
			"run the hooks that the fix changes again, stopping any that is running; "+
				"also run a hook whose result is unknown")
		f.BoolVar(&d.keepHooks, "keep-hooks", false,
			"do not run finished or running hooks again, even if the fix changes them")
	}
}

func (d *decisionFlags) define(f *pflag.FlagSet) {
	d.defineShared(f)
	switch d.action {
	case release.ActionApprove, release.ActionAbort:
		f.StringArrayVar(&d.set.spec.Paths, "file", nil,
			"instead of a NAME, a `PATH` for which belay apply has made a plan (can be repeated)")
		if d.action == release.ActionApprove {
			d.set.defineAccess(f)
		}
	case release.ActionRetry:
		f.StringSliceVar(&d.answer.DeletePods, "delete-pod", nil,
			"delete the pod of this `name`, which blocks a rollout")
	case release.ActionFix:
		d.source.define(f)
		testFlag(f, func(test bool) { d.answer.Test = &test })
		soakFlag(f, func(soak release.Duration) { d.answer.Soak = &soak })
		verifyFileFlags(f, &d.answer.Checks, &d.answer.Readiness)
		f.StringArrayVar(&d.postRendererArgs, "post-renderer-args", nil, "an argument for the run's post-renderer")
	}
}

// stopsRun reports whether the action brings a run to rest, so that there is nothing to follow after it.
func stopsRun(action release.Action) bool {
	return action == release.ActionPause || action == release.ActionAbort
}

// fix checks a fix's flags, and reads its values. ref is the new source, if there is one.
func (d *decisionFlags) fix(ref string, paths helmPaths) (starter.Fix, error) {
	fix := starter.Fix{
		Answer:           d.answer,
		Source:           d.source.resolve(ref, paths),
		PostRendererArgs: d.postRendererArgs,
	}
	if ref == "" && (fix.Source.Version != "" || fix.Source.Repo != "") {
		return fix, errors.New("--version and --repo need a SOURCE too, because a run stores its chart but not the " +
			"chart's address")
	}
	var err error
	if fix.Hooks, err = hookChoice(d.rerunHooks, d.keepHooks); err != nil {
		return fix, err
	}
	values, sensitive, err := source.Values(d.values, os.Stdin)
	fix.Values = values
	fix.Sensitive = sensitive
	return fix, err
}

func hookChoice(rerun, keep bool) (release.HookChoice, error) {
	switch {
	case rerun && keep:
		return "", errors.New("choose --rerun-hooks or --keep-hooks, not both")
	case rerun:
		return release.RerunHooks, nil
	case keep:
		return release.KeepHooks, nil
	default:
		return "", nil
	}
}

// decide sends the decision. args are the release's name and, for a fix, perhaps a source.
func (a *app) decide(
	ctx context.Context, client *starter.Client, d *decisionFlags, args []string,
) (*starter.Run, error) {
	if d.action != release.ActionFix {
		return client.Decide(ctx, a.namespace, args[0], d.action, d.answer)
	}
	fix, err := d.fix(optionalArg(args, 1), a.helm)
	if err != nil {
		return nil, err
	}
	return client.Fix(ctx, a.namespace, args[0], fix)
}

// showFixPlan also shows what there is of a fix that would be refused.
func (a *app) showFixPlan(ctx context.Context, client *starter.Client, d *decisionFlags, args []string) error {
	fix, err := d.fix(optionalArg(args, 1), a.helm)
	if err != nil {
		return err
	}
	plan, err := client.PlanFix(ctx, a.namespace, args[0], fix)
	if err != nil && len(plan.Changes) == 0 {
		return err
	}
	if len(plan.IdleKeys) > 0 {
		plan.Warnings = append(plan.Warnings, words.IdleKeys(plan.IdleKeys))
	}
	plan.Steps = slices.DeleteFunc(plan.Steps, func(step release.Step) bool { return step.State == release.StepDone })
	return cmp.Or(printDocument(a, plan, view.Screen.Plan, view.Markdown.Plan), err)
}

func (a *app) decisions() []*cobra.Command {
	return []*cobra.Command{
		a.decision(release.ActionRetry, "Try the paused step again, or resume a run whose Belay process has died"),
		a.decision(release.ActionSkip, "Continue a paused run without the hook or the objects that failed"),
		a.decision(release.ActionApprove, "Approve a run, or a plan that belay apply has made"),
		a.decision(release.ActionPause, "Pause a running run at the next safe point"),
		a.decision(release.ActionAbort, "End the run, and leave the cluster as it is"),
	}
}

func (a *app) fix() *cobra.Command {
	command := a.decision(release.ActionFix, "Continue a run that is on hold with new values or a new source")
	command.Use = "fix NAME [SOURCE]"
	command.Args = argsBetween(1, 2)
	command.Long = `Continue a run that is on hold, with new values on top of its own or with a new source.
The revision keeps its number, and finished hooks do not run again.
If the fix is not valid, the run stays as it was.`
	return command
}

func (a *app) decision(action release.Action, short string) *cobra.Command {
	flags := &decisionFlags{action: action}
	var options followOptions
	command := &cobra.Command{
		Use:               string(action) + " NAME",
		Short:             short,
		Args:              argsBetween(1, 1),
		ValidArgsFunction: a.completeRelease,
	}
	answersSets := action == release.ActionApprove || action == release.ActionAbort
	if answersSets {
		command.Use = string(action) + " {NAME | --file PATH}"
		command.Args = func(command *cobra.Command, args []string) error {
			names := 1 - min(len(flags.set.spec.Paths), 1)
			return argsBetween(names, names)(command, args)
		}
	}
	command.RunE = a.withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		if len(args) == 0 {
			return a.decideOnSet(ctx, client, flags, options)
		}
		if flags.dryRun {
			return a.showFixPlan(ctx, client, flags, args)
		}
		run, err := a.decide(ctx, client, flags, args)
		if stop, signalled := receivedSignal(ctx); signalled && !stopsRun(action) {
			return a.stopFollowing(ctx, client, args[0], stop, options)
		}
		_, isRefused := errors.AsType[*starter.RefusedError](err)
		if answersSets && (isRefused || errors.Is(err, starter.ErrNotFound)) {
			return a.answerProposed(ctx, client, flags, args[0], err)
		}
		if err != nil {
			return err
		}
		if stopsRun(action) {
			return a.awaitStop(ctx, run, action)
		}
		return a.follow(ctx, client, run, args[0], options)
	})

	f := command.Flags()
	flags.define(f)
	if action == release.ActionFix {
		f.BoolVar(&flags.dryRun, "dry-run", false, "show what the fix would change, and do not send it")
	}
	f.StringVar(&flags.answer.Hold, "hold", "", "decide only if the run is still on hold with this `ID` (default: "+
		"the current one)")
	if stopsRun(action) {
		a.outputFlag(f)
	} else {
		options.define(a, f)
	}
	return command
}

// awaitStop succeeds once a pause or an abort has been carried out, and the run has come to rest.
func (a *app) awaitStop(ctx context.Context, run *starter.Run, action release.Action) error {
	status, err := run.Wait(ctx)
	if err != nil {
		return err
	}
	if err := a.report(status); err != nil {
		return err
	}
	if !stoppedAsAsked(action, status.Phase) {
		return fmt.Errorf("the run was %s before the %s reached it", status.Phase, action)
	}
	return nil
}

// stoppedAsAsked allows for an abort that has come right after a pause.
func stoppedAsAsked(action release.Action, phase release.Phase) bool {
	calledOff := phase == release.Aborted || phase == release.Superseded
	return calledOff || action == release.ActionPause && phase.Held()
}
