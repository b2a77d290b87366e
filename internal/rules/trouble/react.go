package trouble

import (
	"time"

	"github.com/belay/belay/internal/rules/run"
)

// Reaction is what a step does next.
type Reaction int

// The reactions.
const (
	// Wait continues as Running, and Retry as Retrying.
	Wait Reaction = iota
	Retry
	// GiveUp ends a step whose trouble might have passed and did not.
	GiveUp
	TimeOut
	Pause
	Refuse
)

// Situation is an unfinished step at one instant.
type Situation struct {
	Troubles []Trouble
	// Elapsed is the age of the step, and Troubled the age of its present spell of trouble that may heal.
	Elapsed, Troubled time.Duration
	// OthersStarting is set while a healthy object is not ready yet: it may be what the failing ones need.
	OthersStarting bool
}

// React decides what a step does about its situation.
func React(s Situation, limits run.Limits) Reaction {
	var gravest Kind
	exhausted := false
	for _, t := range s.Troubles {
		gravest = max(gravest, t.Kind)
		if t.Kind == MayHeal && !t.Recovering && (t.Lasting || t.Attempts >= limits.MaxAttempts) {
			exhausted = true
		}
	}
	switch {
	case gravest == BadInput:
		return Refuse
	case gravest == Final:
		return Pause
	case exhausted && s.Troubled >= limits.Grace && !s.OthersStarting:
		return GiveUp
	case s.Elapsed >= limits.Timeout:
		return TimeOut
	case gravest > Slow:
		return Retry
	}
	return Wait
}
