package starter

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/fleet/fleets"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

var (
	// ErrNotFound means that there is no such release.
	ErrNotFound = journal.ErrNoRelease
	// ErrOutdated means that a run with a lock timeout was not started, since one that was asked for later came first.
	// Of a fleet, it means that another file has replaced the caller's.
	ErrOutdated = journal.ErrOutdated
	// ErrNoFleet means that nothing is known of a fleet of that name.
	ErrNoFleet = fleets.ErrNoFleet
	// ErrOnlyJournaled means that a fleet has taken a decision, and that the caller cannot reach all of its members to
	// act on it.
	ErrOnlyJournaled = fleets.ErrOnlyJournaled
	// ErrLostContact means that the cluster or Temporal did not answer. The run may still be running.
	ErrLostContact = runs.ErrLostContact
)

// NotFoundError is [ErrNotFound] with the namespace and the name that were looked for.
type NotFoundError = journal.NoReleaseError

// RefusedError means bad input, or a decision that does not fit the run. Nothing was changed.
type RefusedError struct{ Message string }

func (e *RefusedError) Error() string { return e.Message }

// OpenRunError means that the release has a run that must end first. Its phase says whether that run is on hold or
// running.
type OpenRunError struct{ Status release.Status }

func (e *OpenRunError) Error() string { return run.ExplainOpenRun(e.Status, "belay", "") }

// translate turns the errors of the packages below into those that a caller can tell apart.
func translate(err error) error {
	if err == nil {
		return nil
	}
	if open, ok := errors.AsType[*runs.OpenRunError](err); ok {
		return &OpenRunError{open.Status}
	}
	if refused, ok := errors.AsType[*runs.RefusedError](err); ok {
		return &RefusedError{refused.Message}
	}
	if errors.Is(err, ErrLostContact) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	_, fromCluster := errors.AsType[*url.Error](err)
	switch t := trouble.Classify(err); {
	case t.Kind == trouble.BadInput:
		return &RefusedError{t.Error()}
	case t.ErrorCode == run.CodeOutage && fromCluster:
		return fmt.Errorf("%w: %s", ErrLostContact, t.Message)
	case t.ErrorCode == run.CodeCredentials:
		return t
	default:
		return err
	}
}
