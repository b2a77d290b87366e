package trouble

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Reaction is what a step does next.
type Reaction int

// The reactions.
const (
	// Wait goes on as Running, and Retry as Retrying.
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
		exhausted = exhausted || t.Kind == MayHeal && !t.Recovering && t.Attempts >= limits.MaxAttempts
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

// Explain words troubles as evidence, whose fault is that of the gravest.
func Explain(troubles []Trouble, mask text.Mask, most int) run.Evidence {
	if len(troubles) == 0 {
		return run.Evidence{}
	}
	gravest := slices.MaxFunc(troubles, func(a, b Trouble) int { return cmp.Compare(a.Kind, b.Kind) })
	return run.Evidence{Causes: Causes(troubles, mask, most), Fault: gravest.Fault, InInput: gravest.InInput}
}

// Causes words troubles for people: the gravest first, equal ones as one with a count, masked and capped.
func Causes(troubles []Trouble, mask text.Mask, most int) []release.Cause {
	troubles = slices.Clone(troubles)
	slices.SortStableFunc(troubles, func(a, b Trouble) int { return cmp.Compare(b.Kind, a.Kind) })
	var causes []release.Cause
	index := map[[2]string]int{}
	for _, t := range troubles {
		key := [2]string{t.Reason, t.Message}
		if t.Kind == BadInput || t.Hint != "" {
			key[0] += t.Object // each needs its own way out
		}
		if i, seen := index[key]; seen {
			causes[i].Count++
			causes[i].Attempts = max(causes[i].Attempts, t.Attempts)
		} else if len(causes) < most {
			index[key] = len(causes)
			cause := t.Cause
			cause.Count, cause.Object, cause.Hint = 1, text.Line(cause.Object, 400), mask.Line(cause.Hint, 500)
			cause.Reason, cause.Message = mask.Line(cause.Reason, 100), mask.Line(cause.Message, 1000)
			if t.Kind == BadInput { // template and schema errors come in several lines
				cause.Message = text.Cap(mask.Apply(t.Message), 4000)
			}
			causes = append(causes, cause)
		}
	}
	return causes
}

// Summarize words all that is wrong with an input as one message.
func Summarize(causes []release.Cause) string {
	if len(causes) == 1 {
		return causes[0].String()
	}
	message := fmt.Sprintf("%d things would fail:", len(causes))
	for _, cause := range causes {
		message += "\n  - " + cause.String()
	}
	return message
}
