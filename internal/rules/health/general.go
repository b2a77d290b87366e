package health

import (
	"cmp"
	"fmt"
	"maps"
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
	// ofAPart may be about something that the resource does not need. If it is bad, it counts only where nothing
	// speaks for the whole; if it is good, that is not enough.
	ofAPart weight = iota
	// ofTheWhole counts if it is bad, whatever the others say.
	ofTheWhole
)

// readGenerally reads a status for which there is no rule. It is ready if something says so and nothing that counts
// says otherwise.
func readGenerally(o manifest.Object) Reading {
	if !HasStatus(o) {
		return Reading{State: Unwritten}
	}
	status := manifest.Map(o.Object, "status")
	if text, isText := o.Object["status"].(string); isText {
		status = map[string]any{"status": text}
	}
	reading := weigh(slices.Concat(
		conditionSigns(status, o.GetGeneration(), 0),
		phaseSigns(status),
		flagSigns(status),
		partSigns(status),
		countSigns(status, manifest.Map(o.Object, "spec"))))
	_, isDated := generationIn(status)
	switch {
	case reading.State == Unchecked && isDated && len(status) == 1: // all that its controller has to say
		return Reading{State: Ready}
	case reading.State == InProgress && isSuspended(manifest.Map(o.Object, "spec"), status):
		return Reading{State: Unchecked, Message: "it is suspended"}
	}
	return reading
}

// isSuspended reports whether a resource has been told to rest, or to run nothing, so that waiting would not make it
// ready.
func isSuspended(spec, status map[string]any) bool {
	for _, value := range status {
		if (vocabulary{"suspended", "hibernated"}).hasLast(wordsOf(phaseIn(value))) {
			return true
		}
	}
	isEmpty := spec["replicas"] == int64(0)
	return isEmpty || spec["suspend"] == true || spec["suspended"] == true || spec["paused"] == true
}

func weigh(signs []sign) Reading {
	isReady := slices.ContainsFunc(signs, func(s sign) bool { return s.State == Ready && s.weight == ofTheWhole })
	worst := sign{State: Unchecked}
	for _, s := range signs {
		counts := s.weight == ofTheWhole || !isReady
		if counts && s.State > Unwritten &&
			(s.State > worst.State || s.State == worst.State && s.weight > worst.weight) {
			worst = s
		}
	}
	failingPart := slices.IndexFunc(signs, func(s sign) bool { return s.State >= Failing })
	switch {
	case worst.State != Unchecked || !isReady:
		return Reading{State: worst.State, Message: worst.message}
	case failingPart >= 0: // only a rule could tell whether that part matters
		return Reading{State: Unchecked, Message: "it says that it is ready, but " + signs[failingPart].message}
	default:
		return Reading{State: Ready}
	}
}

// phaseFields speak for the whole. Any other whose name ends in one of them, such as jobState, is about a part.
var phaseFields = vocabulary{"phase", "state", "status", "health", "robustness", "result"}

func phaseSigns(status map[string]any) (signs []sign) {
	for _, field := range slices.Sorted(maps.Keys(status)) {
		words := wordsOf(field)
		value := phaseIn(status[field])
		if !phaseFields.hasLast(words) || value == "" || slices.Contains(words, "last") {
			continue
		}
		s := sign{State: stateOf(value), message: fmt.Sprintf("its %s is %s", field, value)}
		if why := explanationIn(status); why != "" {
			s.message += ": " + why
		}
		if len(words) == 1 {
			s.weight = ofTheWhole
		}
		signs = append(signs, s)
	}
	// A status with just one such field, such as certificateStatus, has no other part for it to be about.
	if len(signs) == 1 && status["conditions"] == nil {
		signs[0].weight = ofTheWhole
	}
	return signs
}

// partSigns reads the parts that a status describes one by one: their health, and their counts.
func partSigns(status map[string]any) (signs []sign) {
	for _, field := range slices.Sorted(maps.Keys(status)) {
		if health := manifest.String(status, field, "health"); stateOf(health) == Failing {
			signs = append(signs, sign{Failing, fmt.Sprintf("the health of its %s is %s", field, health), ofAPart})
		}
		for _, part := range manifest.Maps(status, field) {
			isShort := func(s sign) bool { return s.State != Ready }
			if counts := countSigns(part, nil); slices.ContainsFunc(counts, isShort) {
				signs = append(signs, sign{InProgress, "not all of its " + field + " are ready", ofTheWhole})
			}
		}
	}
	return signs
}

// phaseIn allows for a phase within a map, as in health: {status: Healthy}.
func phaseIn(value any) string {
	if inner, isMap := value.(map[string]any); isMap {
		for _, field := range phaseFields {
			if text := manifest.String(inner, field); text != "" {
				return text
			}
		}
	}
	text, _ := value.(string)
	return text
}

func explanationIn(status map[string]any) string {
	for _, field := range []string{"message", "error", "errorMessage", "reason", "phaseReason", "description"} {
		if text := manifest.String(status, field); text != "" {
			return text
		}
	}
	return ""
}

var errorFields = []string{"error", "errors", "errorMessage", "errorDescription", "failureMessage", "failureReason"}

func flagSigns(status map[string]any) (signs []sign) {
	for _, field := range []string{"ready", "isReady", "readyToUse", "healthy", "available", "synced", "succeeded"} {
		switch truthOf(status[field]) {
		case "True":
			signs = append(signs, sign{State: Ready, weight: ofTheWhole})
		case "False":
			signs = append(signs, sign{InProgress, "its status." + field + " is false", ofTheWhole})
		}
	}
	for _, field := range errorFields {
		said := cmp.Or(manifest.String(status, field, "message"), strings.Join(texts(status[field]), "; "))
		if said != "" {
			signs = append(signs, sign{Failing, "it reports an error: " + said, ofAPart})
		}
	}
	return signs
}

// texts is a text, or those in a list.
func texts(value any) (all []string) {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, item := range list {
		if text, _ := item.(string); text != "" {
			all = append(all, text)
		}
	}
	return all
}
