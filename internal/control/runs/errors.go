package runs

import (
	"fmt"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/release"
)

// ErrLostContact means that the run may well be going on, but cannot be followed from here.
var ErrLostContact = connection.ErrLostContact

// OpenRunError means that the release has a run that must end first.
type OpenRunError struct{ Status release.Status }

func (e *OpenRunError) Error() string { return run.ExplainOpenRun(e.Status, "belay", "") }

// RefusedError means that a request or a decision had no effect.
type RefusedError struct{ Message string }

func (e *RefusedError) Error() string { return e.Message }

func refused(command run.Command, why string) error {
	return &RefusedError{fmt.Sprintf("%s was refused: %s", command.Action, why)}
}

// resultOf is the error for an answer in the journal, or nil.
func resultOf(command run.Command, answer release.Decision) error {
	if answer.Refused != "" {
		return refused(command, answer.Refused)
	}
	return nil
}

func unanswered(err error) error {
	return fmt.Errorf("%w before the decision was confirmed, so it may or may not have been carried out: %w",
		ErrLostContact, err)
}
