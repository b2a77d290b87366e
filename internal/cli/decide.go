package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// deciding is a decision and its flags.
type deciding struct {
	action release.Action
	answer release.Answer

	// For a fix.
	source           sourceFlags
	values           source.ValueFlags
	rerun, keep      bool
	postRendererArgs []string
}

// defineShared defines the flags that mean the same for one run and for a fleet.
func (d *deciding) defineShared(f *pflag.FlagSet) {
	f.StringVar(&d.answer.Reason, "reason", "", "why, for the record")
	if d.action != release.ActionPause && d.action != release.ActionAbort {
		limitFlags(f, &d.answer.Limits)
	}
	if d.action == release.ActionRetry || d.action == release.ActionFix {
		repairFlags(f, &d.answer.ForceConflicts, &d.answer.ReplaceObjects)
	}
	if d.action == release.ActionFix {
		valueFlags(f, &d.values)
		f.BoolVar(&d.rerun, "rerun-hooks", false, "run again the hooks that the fix changes, stopping any that still runs, and one whose outcome is unknown")
		f.BoolVar(&d.keep, "keep-hooks", false, "leave finished hooks finished and running ones running, even those that the fix changes")
	}
}

func (d *deciding) define(f *pflag.FlagSet) {
	switch d.defineShared(f); d.action {
	case release.ActionRetry:
		f.StringSliceVar(&d.answer.DeletePods, "delete-pod", nil, "delete the pod of this `name`, which blocks a rollout")
	case release.ActionFix:
		d.source.define(f)
		f.StringArrayVar(&d.postRendererArgs, "post-renderer-args", nil, "an argument for the run's post-renderer")
	}
}

// fix reads a fix's flags.
func (d *deciding) fix(ref string, paths helmPaths) (fix starter.Fix, err error) {
	fix = starter.Fix{Answer: d.answer, Source: d.source.resolve(ref, paths), PostRendererArgs: d.postRendererArgs}
	switch {
	case d.rerun && d.keep:
		return fix, errors.New("choose --rerun-hooks or --keep-hooks, not both")
	case ref == "" && (fix.Source.Version != "" || fix.Source.Repo != ""):
		return fix, errors.New("--version and --repo need the SOURCE too, since a run keeps its chart and not where it came from")
	case d.rerun:
		fix.Hooks = release.RerunHooks
	case d.keep:
		fix.Hooks = release.KeepHooks
	}
	fix.Values, err = source.Values(d.values, os.Stdin)
	return fix, err
}

func (a *app) decide(ctx context.Context, client *starter.Client, d *deciding, args []string) (*starter.Run, error) {
	if d.action != release.ActionFix {
		return client.Decide(ctx, a.namespace, args[0], d.action, d.answer)
	}
	fix, err := d.fix(append(args, "")[1], a.helm)
	if err != nil {
		return nil, err
	}
	return client.Fix(ctx, a.namespace, args[0], fix)
}

func (a *app) decisions() []*cobra.Command {
	return []*cobra.Command{
		a.decision(release.ActionRetry, "Do the held step again, or resume a run whose owner is lost"),
		a.decision(release.ActionSkip, "Go on without what failed, and name it in the result"),
		a.decision(release.ActionApprove, "Approve the plan that a run is held for"),
		a.decision(release.ActionPause, "Hold a running release at the next safe point"),
		a.decision(release.ActionAbort, "End the run, and leave the cluster as it is"),
	}
}

func (a *app) fix() *cobra.Command {
	command := a.decision(release.ActionFix, "Give a held run new values or a new source, and go on")
	command.Use, command.Args = "fix NAME [SOURCE]", takes(1, 2)
	command.Long = `Plan a held run again, with new values on top of its own or with a new source. The revision keeps
its number, and finished hooks stay finished. An invalid fix leaves the hold as it was.`
	return command
}

func (a *app) decision(action release.Action, short string) *cobra.Command {
	d, o := &deciding{action: action}, following{}
	stops := action == release.ActionPause || action == release.ActionAbort
	command := &cobra.Command{
		Use: string(action) + " NAME", Short: short, Args: takes(1, 1), ValidArgsFunction: a.completeRelease,
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			run, err := a.decide(ctx, client, d, args)
			if stop, ok := errors.AsType[signalled](context.Cause(ctx)); ok && !stops {
				return a.leave(ctx, client, args[0], stop, o)
			} else if err != nil {
				return err
			} else if !stops {
				return a.follow(ctx, client, run, args[0], o)
			}
			return a.awaitStop(ctx, run, action)
		}),
	}
	f := command.Flags()
	d.define(f)
	f.StringVar(&d.answer.Hold, "hold", "", "the `ID` of the hold to answer (default: the one that is open)")
	if stops {
		a.outputFlag(f)
	} else {
		o.define(a, f)
	}
	return command
}

// awaitStop succeeds once a pause or an abort has been carried out, and the run has come to rest.
func (a *app) awaitStop(ctx context.Context, run *starter.Run, action release.Action) error {
	status, err := run.Wait(ctx)
	if err != nil {
		return err
	}
	if action == release.ActionPause && !status.Phase.Held() || action == release.ActionAbort && status.Phase != release.Aborted && status.Phase != release.Superseded {
		err = errors.New("the run was " + string(status.Phase) + " before the " + string(action) + " reached it")
	}
	return cmp.Or(a.report(status), err)
}
