package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

func (a *app) rollback() *cobra.Command {
	r := &runFlags{spec: release.Spec{Operation: release.Rollback}}
	var yes bool
	command := &cobra.Command{
		Use:   "rollback NAME [REVISION]",
		Short: "Roll back to the last revision that succeeded, or to a given one",
		Long: "Restore an earlier revision, and end the current run if it is paused. The command first lists what a " +
			"rollback cannot undo, and asks for confirmation.",
		Args:              argsBetween(1, 2),
		ValidArgsFunction: a.completeRelease,
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			r.spec.Release = args[0]
			r.spec.Namespace = a.namespace
			if len(args) == 2 {
				revision, err := strconv.Atoi(args[1])
				if err != nil {
					return fmt.Errorf("%q is not a revision; belay history lists them", args[1])
				}
				r.spec.Revision = revision
			}
			if a.asHelm && r.spec.Revision == 0 {
				previous, err := a.previousRevision(args[0])
				if err != nil {
					return err
				}
				r.spec.Revision = previous
			}
			if !r.dryRun.isOn() {
				if err := a.confirmRollback(ctx, client, &r.spec, yes); err != nil {
					return err
				}
			}
			return a.start(ctx, client, r)
		}),
	}
	f := command.Flags()
	r.defineCommon(a, f)
	r.defineApply(f)
	f.BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	endedHoldFlag(f, &r.spec.Hold)
	return command
}

func endedHoldFlag(f *pflag.FlagSet, hold *string) {
	f.StringVar(hold, "hold", "", "end the run only if it is on hold with this `ID`; "+
		"required if a person has paused it")
}

// confirmRollback says what a rollback cannot undo, and asks. The answer is for the hold that was open then.
func (a *app) confirmRollback(ctx context.Context, client *starter.Client, spec *release.Spec, yes bool) error {
	status, err := client.Status(ctx, spec.Namespace, spec.Release)
	if err != nil {
		return err
	}
	plan, err := client.Plan(ctx, *spec)
	logs.Dropped(ctx, "planning the rollback", err) // the run itself reports what is wrong

	var passed []release.Status
	for _, revision := range words.RevisionsPassed(plan, status.Revision) {
		earlier, err := client.StatusAt(ctx, spec.Namespace, spec.Release, revision)
		logs.Dropped(ctx, "reading a revision that the rollback passes", err) // it may no longer be kept
		passed = append(passed, earlier)
	}
	for _, warning := range words.RollbackWarnings(plan, append(passed, status)) {
		fmt.Fprintln(os.Stderr, text.Clean(warning))
	}
	if status.Hold != nil && !yes {
		fmt.Fprintf(os.Stderr, "This ends the run that is on hold at %s: %s\n",
			status.Hold.Step, text.Line(status.Cause.Message, 300))
		spec.Hold = cmp.Or(spec.Hold, status.Hold.ID)
	}
	if plan.Target == 0 {
		return a.confirm(ctx, "Roll "+spec.Release+" back?", yes)
	}
	if yes || !interactive() {
		fmt.Fprintf(os.Stderr, "Rolling %s back restores revision %d.\n", spec.Release, plan.Target)
	}
	return a.confirm(ctx, fmt.Sprintf("Roll %s back to revision %d?", spec.Release, plan.Target), yes)
}
