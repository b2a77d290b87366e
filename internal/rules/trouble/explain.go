package trouble

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Explain words troubles as evidence, whose error code is that of the gravest.
func Explain(troubles []Trouble, mask text.Mask, most int) run.Evidence {
	if len(troubles) == 0 {
		return run.Evidence{}
	}
	gravest := slices.MaxFunc(troubles, func(a, b Trouble) int { return cmp.Compare(a.Kind, b.Kind) })
	return run.Evidence{Causes: Causes(troubles, mask, most), ErrorCode: gravest.ErrorCode, InInput: gravest.InInput}
}

// Causes words troubles for people: the gravest first, equal ones as one with a count, masked and capped.
func Causes(troubles []Trouble, mask text.Mask, most int) []release.Cause {
	troubles = slices.Clone(troubles)
	slices.SortStableFunc(troubles, func(a, b Trouble) int { return cmp.Compare(b.Kind, a.Kind) })
	var causes []release.Cause
	index := map[causeKey]int{}
	for _, t := range troubles {
		key := keyOf(t)
		if i, seen := index[key]; seen {
			causes[i].Count++
			causes[i].Attempts = max(causes[i].Attempts, t.Attempts)
			continue
		}
		if len(causes) < most {
			index[key] = len(causes)
			causes = append(causes, maskedCause(t, mask))
		}
	}
	return causes
}

// causeKey is equal for troubles that are shown as one cause.
type causeKey struct{ reason, message, object string }

func keyOf(t Trouble) causeKey {
	key := causeKey{reason: t.Reason, message: t.Message}
	if t.Kind == BadInput || t.Hint != "" {
		key.object = t.Object // each needs its own way out
	}
	return key
}

func maskedCause(t Trouble, mask text.Mask) release.Cause {
	cause := t.Cause
	cause.Count = 1
	cause.Object = text.Line(cause.Object, 400)
	cause.Hint = mask.Line(cause.Hint, 500)
	cause.Reason = mask.Line(cause.Reason, 100)
	if t.Kind == BadInput { // template and schema errors come in several lines
		cause.Message = text.Cap(mask.Apply(t.Message), 4000)
	} else {
		cause.Message = mask.Line(t.Message, 1000)
	}
	return cause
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
