package run

import (
	"github.com/belay/belay/release"
)

// Evidence explains trouble. It is masked and capped before it leaves an activity.
type Evidence struct {
	Causes  []release.Cause `json:"causes,omitempty"`
	Events  []release.Event `json:"events,omitempty"`
	Serving string          `json:"serving,omitempty"`
	// ErrorCode is the leading cause's.
	ErrorCode ErrorCode `json:"fault"`
	// InInput is set if the leading cause lies in the source or the values, so that a fix is the likely way out.
	InInput bool `json:"inInput,omitempty"`
	// Freezes are those that the run has met.
	Freezes []release.Freeze `json:"freezes,omitempty"`
	// Changed has the first fields that the revision changes on the objects that have failed, without their values.
	Changed []release.Difference `json:"changed,omitempty"`
}

// Because is evidence that consists of one cause.
func Because(reason, message string) Evidence {
	return Evidence{Causes: []release.Cause{{Reason: reason, Message: message}}}
}

// Cause is the leading cause, or the zero Cause.
func (e Evidence) Cause() release.Cause {
	if len(e.Causes) == 0 {
		return release.Cause{}
	}
	return e.Causes[0]
}
