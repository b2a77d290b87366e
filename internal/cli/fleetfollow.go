package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// followFleet shows a fleet until it comes to rest. A person's Ctrl-C detaches, and a cancelled pipeline pauses it.
func (a *app) followFleet(
	ctx context.Context, fleets *starter.Fleets, rollout *starter.Rollout, name string, detach bool,
) (release.FleetStatus, error) {
	progress := &view.FleetProgress{Progress: view.Progress{Screen: a.screen(os.Stderr)}}
	status, err := rollout.Follow(ctx, func(status release.FleetStatus) bool {
		progress.Show(status)
		return !detach
	})
	progress.Clear()
	if stop, signalled := receivedSignal(ctx); signalled && err != nil {
		if stop.byPerson() {
			fmt.Fprintf(os.Stderr, "\nDetached. The fleet continues. To see its status: belay fleet status %s%s\n",
				text.ShellWord(name), a.connectionArgs())
			return status, exitRefused
		}
		status, err = pauseFleet(ctx, fleets, name, stop)
	}
	if err != nil {
		return status, err
	}
	annotateFleet(ctx, status)
	return status, printResult(a, status, func(screen view.Screen) {
		fmt.Fprintln(os.Stderr)
		screen.Fleet(status, a.connectionArgs())
	})
}

// pauseFleet pauses a fleet whose command got a signal, and returns its next status.
func pauseFleet(
	ctx context.Context, fleets *starter.Fleets, name string, stop signalError,
) (release.FleetStatus, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseBudget)
	defer cancel()
	rollout, err := fleets.Interrupt(ctx, name, stop.pauseReason())
	if err != nil {
		return release.FleetStatus{}, err
	}
	status, err := rollout.Follow(ctx, func(release.FleetStatus) bool { return false })
	status.Phase = release.Paused // the members that are under way finish by themselves
	return status, err
}
