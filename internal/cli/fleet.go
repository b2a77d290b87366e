package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

func (a *app) fleet() *cobra.Command {
	parent := &cobra.Command{
		Use: "fleet", Short: "Roll a release out to many clusters, and answer each cause once", Args: cobra.NoArgs, RunE: showHelp,
		Long: "A fleet rolls one file out in waves, and stops at the first harm. Its members are ordinary runs.",
	}
	parent.AddCommand(a.fleetApply(), a.fleetStatus(),
		a.fleetDecision(release.ActionFix, "Give new values to held, finished and unstarted members, wave by wave"),
		a.fleetDecision(release.ActionRetry, "Retry the held members, and go on after a pause"),
		a.fleetDecision(release.ActionSkip, "Let the held members go on without what failed"),
		a.fleetDecision(release.ActionApprove, "Let the next wave start, or approve members that await it"),
		a.fleetDecision(release.ActionPause, "Start no more members; or hold the runs of chosen ones"),
		a.fleetDecision(release.ActionAbort, "End the rollout and leave all runs as they are; or abort chosen members and leave them out"),
		a.fleetDecision(release.ActionRollback, "Take members back to the revision that they had before this file, wave by wave"))
	return parent
}

// fleetCommand makes a command about one fleet. Any of them may have to fetch the file's source.
func (a *app) fleetCommand(use, short string, do func(context.Context, *starter.Fleets, []string) error) *cobra.Command {
	var from sourceFlags
	var notify release.Webhook
	command := &cobra.Command{Use: use, Short: short, Args: takes(1, 1), RunE: func(command *cobra.Command, args []string) error {
		fleets := starter.NewFleets(a.config, starter.FleetOptions{Namespace: a.namespace, Fetch: from.resolve("", a.helm).Fetch, Notify: notify})
		defer fleets.Close()
		return do(command.Context(), fleets, args)
	}}
	if from.defineAccess(command.Flags()); command.Name() == "apply" {
		notifyFlags(command.Flags(), &notify)
	}
	a.outputFlag(command.Flags())
	return command
}

func (a *app) fleetApply() *cobra.Command {
	var limits release.Limits
	var dryRun, detach bool
	command := a.fleetCommand("apply FILE", "Roll a fleet file out; members that already have it are left alone", func(ctx context.Context, fleets *starter.Fleets, args []string) error {
		if dryRun {
			plan, err := fleets.Plan(ctx, args[0])
			if err != nil {
				return err
			}
			return result(a, plan, func(screen view.Screen) { screen.Waves(plan) })
		}
		rollout, err := fleets.Apply(ctx, args[0], limits)
		if err != nil {
			return err
		}
		status, err := a.followFleet(ctx, fleets, rollout, args[0], detach)
		return cmp.Or(err, fleetExit(status))
	})
	limitFlags(command.Flags(), &limits)
	command.Flags().BoolVar(&dryRun, "dry-run", false, "show the waves, and change nothing")
	command.Flags().BoolVar(&detach, "detach", false, "return once the rollout is under way")
	return command
}

func (a *app) fleetStatus() *cobra.Command {
	var chosen release.FleetAnswer
	command := a.fleetCommand("status FILE-or-NAME", "Show the members, with the held ones grouped by cause", func(ctx context.Context, fleets *starter.Fleets, args []string) error {
		status, err := fleets.Status(ctx, args[0])
		if err == nil {
			err = status.Narrow(chosenWith(chosen, args))
		}
		if err != nil {
			return err
		}
		return result(a, status, func(screen view.Screen) { screen.Members(status); screen.Fleet(status, a.reach()) })
	})
	chooseFlags(command, &chosen)
	return command
}

// chooseFlags lets --only be followed by several names.
func chooseFlags(command *cobra.Command, answer *release.FleetAnswer) {
	command.Flags().StringSliceVar(&answer.Only, "only", nil, "only the `targets` of these names")
	command.Flags().StringVar(&answer.Cause, "cause", "", "only the members held by the cause of this `ID` or reason")
	command.Args = func(command *cobra.Command, args []string) error {
		if f := command.Flags(); f.Changed("only") && len(answer.Only) == 0 || f.Changed("cause") && answer.Cause == "" {
			return errors.New("--only or --cause is empty; to mean the whole fleet, leave it out")
		} else if len(answer.Only) > 0 && len(args) > 0 {
			return nil
		}
		return takes(1, 1)(command, args)
	}
}

func chosenWith(answer release.FleetAnswer, args []string) release.FleetAnswer {
	answer.Only = append(answer.Only, args[1:]...)
	return answer
}

func (a *app) fleetDecision(action release.Action, short string) *cobra.Command {
	var chosen release.FleetAnswer
	var detach, yes bool
	d := &deciding{action: action}
	command := a.fleetCommand(string(action)+" FILE-or-NAME", short, func(ctx context.Context, fleets *starter.Fleets, args []string) error {
		fix, err := d.fix("", a.helm)
		if err != nil {
			return err
		}
		answer := chosenWith(chosen, args)
		if answer.Answer = fix.Answer; action == release.ActionRollback {
			if err := a.confirmFleetRollback(ctx, fleets, args[0], answer, yes); err != nil {
				return err
			}
		}
		rollout, err := fleets.Decide(ctx, args[0], action, answer)
		if err != nil {
			return err
		}
		stops := action == release.ActionPause || action == release.ActionAbort
		status, err := a.followFleet(ctx, fleets, rollout, args[0], detach || stops && len(answer.Only) == 0 && answer.Cause == "")
		if err == nil && action == release.ActionFix {
			a.screen(os.Stderr).FixLines(answer)
		}
		if err != nil || stops || action == release.ActionRollback && status.Phase == release.Aborted {
			return err
		}
		return fleetExit(status)
	})
	f := command.Flags()
	chooseFlags(command, &chosen)
	d.defineShared(f)
	f.BoolVar(&detach, "detach", false, "return once the fleet has taken the decision")
	if action == release.ActionRollback {
		f.BoolVarP(&yes, "yes", "y", false, "do not ask")
	}
	return command
}

func (a *app) confirmFleetRollback(ctx context.Context, fleets *starter.Fleets, name string, answer release.FleetAnswer, yes bool) error {
	status, err := fleets.Status(ctx, name)
	if err == nil {
		err = status.Narrow(answer)
	}
	if err != nil {
		return err
	}
	a.screen(os.Stderr).Started(status)
	return a.confirm(ctx, "Roll them back?", yes)
}

// followFleet shows a fleet until it rests. A person's Ctrl-C detaches, and a cancelled pipeline pauses it.
func (a *app) followFleet(ctx context.Context, fleets *starter.Fleets, rollout *starter.Rollout, name string, detach bool) (release.FleetStatus, error) {
	progress := &view.FleetProgress{Progress: view.Progress{Screen: a.screen(os.Stderr)}}
	status, err := rollout.Follow(ctx, func(status release.FleetStatus) bool { progress.Show(status); return !detach })
	progress.Clear()
	if stop, ok := errors.AsType[signalled](context.Cause(ctx)); ok && err != nil {
		if stop.byPerson() {
			fmt.Fprintf(os.Stderr, "\nDetached; the fleet goes on. To look: belay fleet status %s%s\n", quote(name), a.reach())
			return status, exitRefused
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseBudget)
		defer cancel()
		if rollout, err = fleets.Interrupt(ctx, name, "its command was "+stop.Error()); err == nil {
			status, err = rollout.Follow(ctx, func(release.FleetStatus) bool { return false })
			status.Phase = release.Paused // the members that are under way finish by themselves
		}
	}
	if err != nil {
		return status, err
	}
	annotateFleet(status)
	return status, result(a, status, func(screen view.Screen) {
		fmt.Fprintln(os.Stderr)
		screen.Fleet(status, a.reach())
	})
}

func fleetExit(status release.FleetStatus) error {
	if status.Phase == release.Retrying {
		return exitLate
	}
	return exitFor(release.Status{Phase: status.Phase})
}
