package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

func (a *app) fleet() *cobra.Command {
	parent := &cobra.Command{
		Use:   "fleet",
		Short: "Roll a release out to many clusters or namespaces, in waves",
		Args:  cobra.NoArgs,
		RunE:  showHelp,
		Long: "A fleet deploys one release to many clusters or namespaces in waves, and stops when a member fails.\n" +
			"Each member has an ordinary run.",
	}
	parent.AddCommand(
		a.fleetApply(),
		a.fleetStatus(),
		a.fleetList(),
		a.fleetHistory(),
		a.fleetDecision(release.ActionFix, "Give new values to all members, including healthy ones, wave by wave"),
		a.fleetDecision(release.ActionRetry, "Retry the paused members, or continue a paused fleet"),
		a.fleetDecision(release.ActionSkip, "Continue the paused members without what failed"),
		a.fleetDecision(release.ActionApprove, "Let the next wave start, or approve members that await it"),
		a.fleetDecision(release.ActionPause, "Start no more members, or pause the runs of chosen members"),
		a.fleetDecision(release.ActionAbort,
			"End the rollout and leave the members' runs as they are, or abort chosen members"),
		a.fleetDecision(release.ActionRollback,
			"Roll members back to the revision that they had before this file, wave by wave"),
	)
	return parent
}

// fleetCommand makes a command about fleets. Any that takes a file may have to fetch its source.
func (a *app) fleetCommand(
	use, short string, do func(context.Context, *starter.Fleets, []string) error,
) *cobra.Command {
	var access sourceFlags
	var notify release.Webhook
	command := &cobra.Command{Use: use, Short: short, Args: argsBetween(1, 1)}
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := checkDriver(); err != nil {
			return err
		}
		fleets := starter.NewFleets(a.config, starter.FleetOptions{
			Namespace: a.namespace,
			Fetch:     access.resolve("", a.helm).Fetch,
			Notify:    notify,
		})
		defer fleets.Close()
		return do(command.Context(), fleets, args)
	}
	if command.Name() != "list" {
		access.defineAccess(command.Flags())
	}
	if command.Name() == "apply" {
		notifyFlags(command.Flags(), &notify)
	}
	a.outputFlag(command.Flags())
	return command
}

func (a *app) fleetApply() *cobra.Command {
	var limits release.Limits
	var dryRun, detach bool
	apply := func(ctx context.Context, fleets *starter.Fleets, args []string) error {
		file := args[0]
		if dryRun {
			return a.showFleetPlan(ctx, fleets, file)
		}
		rollout, err := fleets.Apply(ctx, file, limits)
		if err != nil {
			return err
		}
		status, err := a.followFleet(ctx, fleets, rollout, file, detach)
		if err != nil {
			return err
		}
		return exitForFleet(status)
	}
	command := a.fleetCommand("apply FILE", "Roll a fleet file out; members that already have it are left alone", apply)
	f := command.Flags()
	limitFlags(f, &limits)
	f.BoolVar(&dryRun, "dry-run", false, "show the waves and the members' diffs, and change nothing")
	f.BoolVar(&detach, "detach", false, "return as soon as the rollout has started")
	return command
}

func (a *app) showFleetPlan(ctx context.Context, fleets *starter.Fleets, file string) error {
	plan, err := fleets.Plan(ctx, file)
	if err != nil {
		return err
	}
	return printResult(a, plan, func(screen view.Screen) { screen.FleetPlan(plan) })
}

func (a *app) fleetStatus() *cobra.Command {
	var members memberFlags
	show := func(ctx context.Context, fleets *starter.Fleets, args []string) error {
		status, err := chosenStatus(ctx, fleets, args[0], members.choice(args))
		if err != nil {
			return err
		}
		return printResult(a, status, func(screen view.Screen) {
			screen.Members(status)
			screen.Fleet(status, a.connectionArgs())
		})
	}
	command := a.fleetCommand("status FILE-or-NAME", "Show the members, and group those that are on "+
		"hold by cause", show)
	members.define(command)
	return command
}

func (a *app) fleetList() *cobra.Command {
	var everywhere bool
	show := func(ctx context.Context, fleets *starter.Fleets, _ []string) error {
		namespace := a.namespace
		if everywhere || namespace == "" {
			namespace = starter.AllNamespaces
		}
		rows, err := fleets.List(ctx, namespace)
		if err != nil {
			return err
		}
		return printResult(a, rows, func(screen view.Screen) { screen.Fleets(rows) })
	}
	command := a.fleetCommand("list", "List the fleets that are stored in this cluster or known to this machine", show)
	command.Aliases = []string{"ls"}
	command.Args = argsBetween(0, 0)
	command.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "look in every namespace, even if one is given")
	return command
}

func (a *app) fleetHistory() *cobra.Command {
	show := func(ctx context.Context, fleets *starter.Fleets, args []string) error {
		rows, err := fleets.History(ctx, args[0])
		if err != nil {
			return err
		}
		return printResult(a, rows, func(screen view.Screen) { screen.FleetHistory(rows) })
	}
	return a.fleetCommand("history FILE-or-NAME", "List a fleet's last rollouts, and their decisions", show)
}

// chosenStatus is the fleet's status, with only the members that the answer chooses.
func chosenStatus(
	ctx context.Context, fleets *starter.Fleets, name string, answer release.FleetAnswer,
) (release.FleetStatus, error) {
	status, err := fleets.Status(ctx, name)
	if err != nil {
		return status, err
	}
	err = status.Narrow(answer)
	return status, err
}

// memberFlags choose some of a fleet's members.
type memberFlags struct {
	only  []string
	cause string
}

// define also lets --only be followed by several names, which arrive as further arguments.
func (m *memberFlags) define(command *cobra.Command) {
	f := command.Flags()
	f.StringSliceVar(&m.only, "only", nil, "decide only for the `members` of these names")
	f.StringVar(&m.cause, "cause", "", "decide only for the members whose cause has this `ID` or reason")
	command.Args = func(command *cobra.Command, args []string) error {
		emptyOnly := f.Changed("only") && len(m.only) == 0
		emptyCause := f.Changed("cause") && m.cause == ""
		if emptyOnly || emptyCause {
			return errors.New("--only or --cause is empty; to mean the whole fleet, leave it out")
		}
		if len(m.only) > 0 && len(args) > 0 {
			return nil
		}
		return argsBetween(1, 1)(command, args)
	}
}

// choice is an answer that holds only the choice of members. args are the fleet, and then more names for --only.
func (m *memberFlags) choice(args []string) release.FleetAnswer {
	return release.FleetAnswer{Only: slices.Concat(m.only, args[1:]), Cause: m.cause}
}
