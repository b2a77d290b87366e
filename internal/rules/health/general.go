package health

import (
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
)

// sign is what one part of a status says.
type sign struct {
	State
	message string
	weight  weight
}

// weight says how far a sign counts.
type weight int

const (
	// ofAPart may be about something that the resource does not need. If it is bad, it holds the run where nothing
	// speaks for the whole, and otherwise leaves the resource unchecked. If it is good, that is not enough.
	ofAPart weight = iota
	// optional is a part that a healthy resource often lacks. It casts no doubt on what speaks for the whole.
	optional
	// nested is like ofAPart, but is so deep in the status that good conditions outweigh it too.
	nested
	// ofAllParts says that every condition is good. That is enough where no other field at the top is bad.
	ofAllParts
	// ofTheWhole counts if it is bad, whatever the others say.
	ofTheWhole
)

// readGenerally reads a status for which there is no rule. It is ready if something says so and nothing that counts
// says otherwise.
func readGenerally(o manifest.Object) Reading {
	if !HasStatus(o) {
		return Reading{State: Unwritten}
	}
	status, spec := manifest.Map(o.Object, "status"), manifest.Map(o.Object, "spec")
	if text, isText := o.Object["status"].(string); isText {
		status = map[string]any{"status": text}
	}
	r := reader{generation: o.GetGeneration(), kind: wordsOf(o.GetKind())}
	reading := weigh(slices.Concat(
		r.conditionSigns(status, 0),
		r.phaseSigns(status),
		flagSigns(status),
		errorSigns(status),
		partSigns(status, 1),
		r.lagSigns(status),
		countSigns(status, spec)))
	_, isDated := generationIn(status)
	switch {
	case reading.State == Unchecked && isDated && len(status) == 1: // all that its controller has to say
		return Reading{State: Ready}
	case reading.State == InProgress && (isToldToRest(o) || saysItRests(status)):
		return Reading{State: Unchecked, Message: "it is suspended"}
	}
	return reading
}

// reader has what the meaning of a status depends on.
type reader struct {
	generation int64
	kind       []string
}

var (
	taskKinds = vocabulary(strings.Fields(`backup build execution experiment export import job migration restore run
		task trial workflow`))
	recurringKinds = vocabulary{"cron", "scaled", "schedule", "scheduled"}
)

// isUnderWay reports whether the words say that a task has begun. For a task, as for a Job, that is not the goal.
func (r reader) isUnderWay(words []string) bool {
	isTask := taskKinds.hasLast(r.kind) && !recurringKinds.hasAny(r.kind)
	return isTask && (beginnings.hasLast(words) || vocabulary{"running"}.hasLast(words))
}

// isToldToRest reports whether a resource is to run nothing, or its controller to leave it alone, so that waiting would
// not make it ready.
func isToldToRest(o manifest.Object) bool {
	for _, marks := range []map[string]string{o.GetAnnotations(), o.GetLabels()} {
		for key, value := range marks {
			name := strings.Join(wordsOf(path.Base(key)), " ")
			if value == "true" && (name == "paused" || name == "pause reconciliation") {
				return true
			}
		}
	}
	spec := manifest.Map(o.Object, "spec")
	isSet := func(to any, fields ...string) bool {
		return slices.ContainsFunc(fields, func(field string) bool { return spec[field] == to })
	}
	return isSet(true, "suspend", "suspended", "pause", "paused", "stopped", "shutdown", "disabled") ||
		isSet(false, "running", "enabled") || isSet(int64(0), "replicas") || isSet("Halted", "runStrategy")
}

func saysItRests(status map[string]any) bool {
	for _, value := range status {
		if (vocabulary{"suspended", "hibernated"}).hasLast(wordsOf(phaseIn(value))) {
			return true
		}
	}
	return false
}

func weigh(signs []sign) Reading {
	isReadyBy := func(w weight) bool {
		return slices.ContainsFunc(signs, func(s sign) bool { return s.State == Ready && s.weight == w })
	}
	isWhollyReady := isReadyBy(ofTheWhole)
	worst := sign{State: Unchecked}
	for _, s := range signs {
		counts := s.weight == ofTheWhole || !isWhollyReady && (s.weight == ofAPart || !isReadyBy(ofAllParts))
		if counts && s.State > Unwritten &&
			(s.State > worst.State || s.State == worst.State && s.weight > worst.weight) {
			worst = s
		}
	}
	doubt := slices.IndexFunc(signs, func(s sign) bool {
		return s.State >= Failing || s.State == InProgress && s.weight != optional
	})
	switch {
	case worst.State != Unchecked || !isWhollyReady && !isReadyBy(ofAllParts):
		return Reading{State: worst.State, Message: worst.message}
	case doubt >= 0: // only a rule could tell whether that part matters
		return Reading{State: Unchecked, Message: "it says that it is ready, but " + signs[doubt].message}
	default:
		return Reading{State: Ready}
	}
}
