package cli

import (
	"fmt"

	"github.com/belay/belay/release"
)

// exitCode is an error that is only an exit code: all that there is to say has been printed.
type exitCode int

// The exit codes are a contract.
const (
	exitRefused exitCode = 1
	exitChanges exitCode = 2
	exitHeld    exitCode = 3
	exitEnded   exitCode = 4
	exitLate    exitCode = 5
)

func (e exitCode) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// exitFor is the exit code for a run's status, or nil for 0.
func exitFor(status release.Status) error {
	switch {
	case status.Phase.Held():
		return exitHeld
	case status.Phase == release.Refused:
		return exitRefused
	case status.Phase == release.Aborted, status.Phase == release.Superseded:
		return exitEnded
	case status.Phase == release.Succeeded && len(status.Late) > 0:
		return exitLate
	}
	return nil
}

// exitForFleet is the exit code for a fleet's status, or nil for 0.
func exitForFleet(status release.FleetStatus) error {
	if status.Phase == release.Retrying { // only members that are offline are left
		return exitLate
	}
	return exitFor(release.Status{Phase: status.Phase})
}

// exitForSet is the exit code for a set's status, or nil for 0.
func exitForSet(set release.SetStatus) error {
	whole := release.Status{Phase: set.Phase}
	for _, one := range set.Releases {
		if one.Status != nil {
			whole.Late = append(whole.Late, one.Status.Late...)
		}
	}
	return exitFor(whole)
}
