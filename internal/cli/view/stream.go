package view

import (
	"time"

	"github.com/belay/belay/release"
)

// Event is one line of `belay watch -o json`. Its type says which field is set: step, cause, decision, or for the last line, status.
// A phase event has the cause, if there is one.
type Event struct {
	Type     string            `json:"type"`
	Time     time.Time         `json:"time"`
	Release  string            `json:"release"`
	Revision int               `json:"revision"`
	Phase    release.Phase     `json:"phase"`
	Step     *release.Step     `json:"step,omitempty"`
	Cause    *release.Cause    `json:"cause,omitempty"`
	Decision *release.Decision `json:"decision,omitempty"`
	Status   *release.Status   `json:"status,omitempty"`
}

// Events lists what changed from one status to the next.
func Events(before, after release.Status) []Event {
	var events []Event
	add := func(kind string, event Event) {
		event.Type, event.Time, event.Release, event.Revision, event.Phase = kind, after.UpdatedAt, after.Release, after.Revision, after.Phase
		events = append(events, event)
	}
	told := map[release.Decision]int{} // equal signals can come at one instant
	for _, decision := range before.Decisions {
		told[decision]++
	}
	for _, decision := range after.Decisions {
		told[decision]--
		if told[decision] < 0 {
			add("decision", Event{Decision: &decision})
		}
	}
	known := map[release.Step]bool{}
	for _, step := range before.Steps {
		known[step] = true
	}
	for _, step := range after.Steps {
		if !known[step] && step.State != release.StepPending {
			add("step", Event{Step: &step})
		}
	}
	if before.Phase != after.Phase {
		add("phase", Event{Cause: after.Cause})
	}
	if after.Cause != nil && (before.Cause == nil || *before.Cause != *after.Cause) {
		add("cause", Event{Cause: after.Cause})
	}
	if after.Phase.Held() || after.Phase.Ended() {
		add("status", Event{Status: &after})
	}
	return events
}
