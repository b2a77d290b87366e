package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
)

// This file reads the fields of a status by their names: phases, flags and errors.

// deepestPart is how far below the status a part is looked for, as in status.statuses[namespace].state.
const deepestPart = 2

var (
	// phaseFields speak for the whole. Any other whose name ends in one of them, such as jobState, is about a part.
	phaseFields = vocabulary{"phase", "state", "status", "health", "robustness", "result", "progress", "compliant"}
	// overall are words that make a phase no less about the whole, as in clusterStatus.
	overall = vocabulary{"cluster", "current", "lifecycle", "operator", "overall", "printable", "sync"}
	// notNow are in the names of fields that tell of the past, of what is wanted, or of something else's faults.
	notNow = vocabulary(strings.Fields(`desired events expected history last old previous requested retries target
		violations`))
)

// current lists the names of the fields that say how things stand now.
func current(fields map[string]any) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(field string) bool {
		return notNow.hasAny(wordsOf(field)) && field != "lastOperation"
	})
}

func (r reader) phaseSigns(status map[string]any) (signs []sign) {
	for _, field := range current(status) {
		words, value := wordsOf(field), phaseIn(status[field])
		if !phaseFields.hasLast(words) || value == "" {
			continue
		}
		s := sign{State: stateOf(value), message: explained(fmt.Sprintf("its %s is %s", field, value), status)}
		isNarrower := func(word string) bool { return !slices.Contains(slices.Concat(overall, r.kind), word) }
		if !slices.ContainsFunc(words[:len(words)-1], isNarrower) {
			s.weight = ofTheWhole
		}
		if s.State <= Ready && r.isUnderWay(wordsOf(value)) {
			s.State = InProgress
			s.weight = ofAPart // some tasks, such as streaming jobs, never end, and say otherwise that all is well
		}
		signs = append(signs, s)
	}
	// A status with just one such field, such as certificateStatus, has no other part for it to be about.
	if len(signs) == 1 && status["conditions"] == nil && signs[0].weight == ofAPart {
		signs[0].weight = ofTheWhole
	}
	return signs
}

// phaseIn allows for a phase within a map, as in health: {status: Healthy}.
func phaseIn(value any) string {
	if inner, isMap := value.(map[string]any); isMap {
		for _, field := range append(slices.Clone(phaseFields), "code") {
			if text := manifest.String(inner, field); text != "" {
				return text
			}
		}
	}
	text, _ := value.(string)
	return text
}

var explanations = []string{
	"message",
	"error",
	"errorMessage",
	"failureMessage",
	"reason",
	"phaseReason",
	"description",
}

func explanationIn(fields map[string]any) string {
	for _, field := range explanations {
		if why := manifest.String(fields, field); why != "" {
			return why
		}
	}
	return ""
}

func explained(message string, by map[string]any) string {
	if why := explanationIn(by); why != "" {
		return message + ": " + why
	}
	return message
}

// goalFlags are the names of flags that are true when all is well.
var goalFlags = slices.Concat(summaries, vocabulary{"use"}) // as in readyToUse

func flagSigns(status map[string]any) (signs []sign) {
	for _, field := range current(status) {
		truth := truthOf(status[field])
		words := slices.DeleteFunc(wordsOf(field), func(word string) bool { return word == "is" })
		s := sign{InProgress, "its status." + field + " is " + strings.ToLower(truth), ofTheWhole}
		if len(words) > 1 && field != "readyToUse" {
			s.weight = optional
		}
		switch {
		case truth == "True" && isBusy(words):
			if busy.hasAny(words[:1]) || words[0] == "in" { // and not a feature, such as autoScaling
				s.weight = ofTheWhole
			}
		case truth == "True" && bad.hasLast(words) && !negations.hasAny(words):
			s.State = Failing
		case truth == "True" && goalFlags.hasLast(words):
			s.State = Ready
		case truth != "False" || !goalFlags.hasLast(words) || slices.Contains(words, "in"):
			continue
		}
		signs = append(signs, s)
	}
	return signs
}

var errorFields = vocabulary{"err", "error", "errors", "failure", "failures", "problems"}

// errorSigns reads fields such as errors and failureMessage.
func errorSigns(status map[string]any) (signs []sign) {
	for _, field := range current(status) {
		words := wordsOf(field)
		if (vocabulary{"description", "message", "msg", "reason"}).hasLast(words) {
			words = words[:len(words)-1]
		}
		said := strings.Join(texts(status[field]), "; ")
		if errorFields.hasLast(words) && said != "" && !isNoError(said) {
			signs = append(signs, sign{Failing, "it reports an error: " + said, ofAPart})
		}
	}
	return signs
}

func isNoError(said string) bool {
	return slices.Contains([]string{"none", "false", "0", "<nil>", "no error", "no errors"}, strings.ToLower(said))
}

// texts is a text, a map's explanation, or those in a list.
func texts(value any) (all []string) {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, item := range list {
		text, _ := item.(string)
		fields, _ := item.(map[string]any)
		if text = cmp.Or(text, explanationIn(fields)); text != "" {
			all = append(all, text)
		}
	}
	return all
}

// partSigns finds what is wrong or unfinished in the parts that a status describes one by one.
func partSigns(fields map[string]any, depth int) (signs []sign) {
	if depth > deepestPart {
		return nil
	}
	for _, name := range current(fields) {
		if (vocabulary{"condition", "conditions"}).hasLast(wordsOf(name)) {
			continue
		}
		for _, part := range append(manifest.Maps(fields, name), manifest.Map(fields, name)) {
			if slices.ContainsFunc(countSigns(part, nil), func(s sign) bool { return s.State != Ready }) && depth == 1 {
				signs = append(signs, sign{InProgress, "not all of its " + name + " are ready", ofTheWhole})
			}
			for _, s := range slices.Concat(partPhaseSigns(name, part), errorSigns(part), partSigns(part, depth+1)) {
				s.weight = nested
				signs = append(signs, s)
			}
		}
	}
	return signs
}

// partPhaseSigns takes only work for unfinished, since a part may well be stopped or unknown for good.
func partPhaseSigns(name string, part map[string]any) (signs []sign) {
	for _, field := range current(part) {
		value := manifest.String(part, field)
		state := stateOf(value)
		// It may be one of several, as in serviceHealth: {web: Unhealthy}.
		isPhase := phaseFields.hasLast(wordsOf(field)) || phaseFields.hasLast(wordsOf(name)) && len(wordsOf(value)) == 1
		if isPhase && (state == Failing || state == InProgress && saysWork(wordsOf(value))) {
			message := explained(fmt.Sprintf("the %s of its %s is %s", field, name, value), part)
			signs = append(signs, sign{state, message, ofAPart})
		}
	}
	return signs
}
