package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

func (a *app) freeze() *cobra.Command {
	var reason string
	freeze := func(ctx context.Context, client *starter.Client, args []string) error {
		set, err := client.Freeze(ctx, a.namespace, args[0], reason)
		if err != nil {
			return err
		}
		of := release.Status{Release: args[0], Namespace: a.namespace}
		return printResult(a, set, func(screen view.Screen) { screen.Frozen(of, a.connectionArgs()) })
	}
	command := a.statusCommand("freeze", "Keep runs from changing a release until it is unfrozen", freeze)
	command.Long = `Freeze one release. A run that meets the freeze waits before it changes anything, and drift is not
corrected. A run that has already changed something may finish, be fixed or be rolled back.`
	command.Flags().StringVar(&reason, "reason", "", "the reason, which is shown to everyone whose run meets the "+
		"freeze (required)")
	return command
}

func (a *app) unfreeze() *cobra.Command {
	var reason string
	unfreeze := func(ctx context.Context, client *starter.Client, args []string) error {
		thaw, err := client.Unfreeze(ctx, a.namespace, args[0], reason)
		if err != nil {
			return err
		}
		of, err := client.Status(ctx, a.namespace, args[0])
		logs.Dropped(ctx, "looking for a run that is waiting", err) // a freeze can outlast its release
		of.Release, of.Namespace = args[0], a.namespace
		return printResult(a, thaw, func(screen view.Screen) { screen.Thawed(of, thaw, a.connectionArgs()) })
	}
	command := a.statusCommand("unfreeze", "Lift the freeze of one release", unfreeze)
	command.Flags().StringVar(&reason, "reason", "", "the reason, which is recorded in the history")
	return command
}
