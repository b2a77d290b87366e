package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay/belay/release"
)

// Event is one line of `belay watch -o json`. Its type says which field is set: step, cause, decision, or for the last
// line, status. A phase event has the cause, if there is one.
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
	add := func(kind string, at time.Time, event Event) {
		event.Type = kind
		event.Time = cmp.Or(at, after.UpdatedAt)
		event.Release = after.Release
		event.Revision = after.Revision
		event.Phase = after.Phase
		events = append(events, event)
	}
	for _, decision := range newDecisions(before.Decisions, after.Decisions) {
		add("decision", decision.At, Event{Decision: &decision})
	}
	for _, step := range changedSteps(before.Steps, after.Steps) {
		add("step", timeOf(step), Event{Step: &step})
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	var since time.Time
	if after.Hold != nil {
		since = after.Hold.Since
	}
	if before.Phase != after.Phase {
		add("phase", since, Event{Cause: after.Cause})
	}
	if after.Cause != nil && (before.Cause == nil || *before.Cause != *after.Cause) {
		add("cause", since, Event{Cause: after.Cause})
	}
	if after.Phase.Held() || after.Phase.Ended() {
		add("status", after.UpdatedAt, Event{Status: &after})
	}
	return events
}

// timeOf is when a step came to its state, or the zero time if that is not kept.
func timeOf(step release.Step) time.Time {
	if step.State == release.StepRunning && step.Attempts == 1 && step.Detail == "" {
		return step.StartedAt
	}
	return step.EndedAt
}

// newDecisions counts equal decisions, because equal signals can come at one instant.
func newDecisions(before, after []release.Decision) []release.Decision {
	known := map[release.Decision]int{}
	for _, decision := range before {
		known[decision]++
	}
	var added []release.Decision
	for _, decision := range after {
		if known[decision] > 0 {
			known[decision]--
			continue
		}
		added = append(added, decision)
	}
	return added
}

// changedSteps leaves out the steps that have not started.
func changedSteps(before, after []release.Step) []release.Step {
	known := map[release.Step]bool{}
	for _, step := range before {
		known[step] = true
	}
	var changed []release.Step
	for _, step := range after {
		if !known[step] && step.State != release.StepPending {
			changed = append(changed, step)
		}
	}
	return changed
}
