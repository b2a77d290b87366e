package runs

import (
	"fmt"
	"time"

	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// ErrLostContact means that the run may well be going on, but cannot be followed from here.
var ErrLostContact = connection.ErrLostContact

// OpenRunError means that the release has a run that must end first.
type OpenRunError struct{ Status release.Status }

func (e *OpenRunError) Error() string { return e.Explain("") }

// Explain is the error's text, with the flags that its suggested commands need in order to reach the release.
func (e *OpenRunError) Explain(flags string) string {
	s := e.Status
	where := s.Namespace + flags
	about := fmt.Sprintf("the %s to revision %d that %s started at %s", s.Operation, s.Revision, s.StartedBy, s.StartedAt.UTC().Format(time.RFC3339))
	switch {
	case s.Phase.Held():
		return fmt.Sprintf("%s is held in %s; decide first (%s), or start over with --supersede", s.Release, about, text.List(s.Hold.Choices, 10))
	case s.OwnerLost:
		return fmt.Sprintf("%[1]s is in the middle of %[2]s, and its owner is lost; `belay retry %[1]s -n %[3]s` resumes it, and `belay abort` ends it", s.Release, about, where)
	}
	return fmt.Sprintf("%[1]s is in the middle of %[2]s; nothing was changed. `belay watch %[1]s -n %[3]s` follows it, and resumes it if its owner is lost", s.Release, about, where)
}

// RefusedError means that a request or a decision had no effect.
type RefusedError struct{ Message string }

func (e *RefusedError) Error() string { return e.Message }

// Refusal words all that is wrong with an input as one error.
func Refusal(causes []release.Cause) error {
	if len(causes) == 1 {
		return &RefusedError{causes[0].String()}
	}
	message := fmt.Sprintf("%d things would fail:", len(causes))
	for _, cause := range causes {
		message += "\n  - " + cause.String()
	}
	return &RefusedError{message}
}
