package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// fleetDecisionFlags are a decision on a fleet, and its flags.
type fleetDecisionFlags struct {
	decisionFlags
	members memberFlags
	detach  bool
	yes     bool
}

func (a *app) fleetDecision(action release.Action, short string) *cobra.Command {
	flags := &fleetDecisionFlags{decisionFlags: decisionFlags{action: action}}
	decide := func(ctx context.Context, fleets *starter.Fleets, args []string) error {
		return a.decideFleet(ctx, fleets, flags, args)
	}
	command := a.fleetCommand(string(action)+" FILE-or-NAME", short, decide)
	f := command.Flags()
	flags.members.define(command)
	flags.defineShared(f)
	f.BoolVar(&flags.detach, "detach", false, "return as soon as the fleet has accepted the decision")
	switch action {
	case release.ActionRollback:
		f.BoolVarP(&flags.yes, "yes", "y", false, "do not ask for confirmation")
	case release.ActionApprove:
		f.StringVar(&flags.answer.Hold, "hold", "", "approve only if the wave still awaits approval with this `ID` "+
			"(default: the current one)")
	}
	return command
}

func (a *app) decideFleet(ctx context.Context, fleets *starter.Fleets, flags *fleetDecisionFlags, args []string) error {
	name := args[0]
	action := flags.action
	fix, err := flags.fix("", a.helm)
	if err != nil {
		return err
	}
	answer := flags.members.choice(args)
	answer.Answer = fix.Answer
	if action == release.ActionRollback {
		if err := a.confirmFleetRollback(ctx, fleets, name, answer, flags.yes); err != nil {
			return err
		}
	}
	wholeFleet := len(answer.Only) == 0 && answer.Cause == ""
	if action == release.ActionApprove && wholeFleet && answer.Hold == "" && !answer.OverrideFreeze {
		answer.Hold, err = a.showGate(ctx, fleets, name)
		if err != nil {
			return err
		}
	}
	rollout, err := fleets.Decide(ctx, name, action, answer)
	if err != nil {
		return err
	}

	detach := flags.detach || (stopsRun(action) && wholeFleet)
	status, err := a.followFleet(ctx, fleets, rollout, name, detach)
	if err != nil {
		return err
	}
	if action == release.ActionFix {
		a.screen(os.Stderr).FixLines(answer)
	}
	rolledBack := action == release.ActionRollback && status.Phase == release.Aborted
	if stopsRun(action) || rolledBack {
		return nil // a held or aborted fleet is what was asked for
	}
	return exitForFleet(status)
}

// showGate prints what an approval is about to cover, and returns the ID of that gate.
func (a *app) showGate(ctx context.Context, fleets *starter.Fleets, name string) (string, error) {
	status, err := fleets.Status(ctx, name)
	if err != nil || status.Gate == nil {
		return release.NoGate, err
	}
	a.screen(os.Stderr).FleetApproving(status)
	return status.Gate.ID, nil
}

func (a *app) confirmFleetRollback(
	ctx context.Context, fleets *starter.Fleets, name string, answer release.FleetAnswer, yes bool,
) error {
	status, err := chosenStatus(ctx, fleets, name, answer)
	if err != nil {
		return err
	}
	a.screen(os.Stderr).FleetRollbackWarning(status)
	return a.confirm(ctx, "Roll them back?", yes)
}
