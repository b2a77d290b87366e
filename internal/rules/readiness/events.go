package readiness

import (
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// latestWarning is the latest warning about an object, among those that match, or nil.
func (s *Scene) latestWarning(about types.UID, match func(*core.Event) bool) *core.Event {
	var latest *core.Event
	for _, event := range s.Events[about] {
		if event.Type != core.EventTypeWarning || !match(event) {
			continue
		}
		if latest == nil || !LastSeen(event).Before(LastSeen(latest)) {
			latest = event
		}
	}
	return latest
}

// countWarnings counts the warnings about an object that match, each as often as it happened.
func (s *Scene) countWarnings(about types.UID, match func(*core.Event) bool) int {
	total := 0
	for _, event := range s.Events[about] {
		if event.Type == core.EventTypeWarning && match(event) {
			total += Count(event)
		}
	}
	return total
}

func hasReason(reason string) func(*core.Event) bool {
	return func(event *core.Event) bool { return event.Reason == reason }
}

func anyReason(*core.Event) bool { return true }

// Count is how often an event happened, in either of the API's two ways to say so.
func Count(event *core.Event) int {
	if event.Series != nil {
		return int(event.Series.Count)
	}
	return max(1, int(event.Count))
}

// LastSeen is when an event last happened.
func LastSeen(event *core.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	}
	return event.EventTime.Time
}
