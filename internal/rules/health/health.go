// Package health reads the status of a custom resource, to tell whether it is ready, in progress or failing. It uses a
// rule in CEL where there is one (rules.go), and otherwise the common conventions for a status (general.go). It does no
// I/O.
package health

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/rules/manifest"
)

// State is how a resource stands.
type State int

// The states.
const (
	// Unchecked has a status that says nothing which can be read.
	Unchecked State = iota
	Ready
	// Unwritten has no status, where a controller may yet write one, or none may ever.
	Unwritten
	InProgress
	// Failing says that something has gone wrong, which its controller may get over. Failed says that it will not.
	Failing
	Failed
	// BadRule means that the kind's rule could not be evaluated.
	BadRule
)

const notSeenYet = "its controller has not seen the change yet"

// Reading is a state, with its reason in words.
type Reading struct {
	State   State
	Message string
	// ByRule is set unless the general reader has made it.
	ByRule bool
	// Dated is set if the status is known to be about the present generation.
	Dated bool
	// Expected is set for an Unwritten status if the kind's controller is known to write one, as a rule.
	Expected bool
}

// Holds reports whether a run waits for the resource.
func (r Reading) Holds() bool { return r.State > Unwritten }

// IsFailure reports whether the resource says that something has gone wrong.
func (r Reading) IsFailure() bool { return r.State == Failing || r.State == Failed }

// IsBehind reports whether the status says that it is about an earlier generation.
func IsBehind(o manifest.Object) bool {
	observed, isDated := generationIn(manifest.Map(o.Object, "status"))
	return isDated && observed < o.GetGeneration()
}

// WhyBehind says what a status that IsBehind has to say.
func WhyBehind(o manifest.Object) string { return readBehind(nil, o).Message }

// IsDated reports whether the status says which generation it is about, or there has been only one.
func IsDated(o manifest.Object) bool {
	_, isDated := generationIn(manifest.Map(o.Object, "status"))
	anyFresh := slices.ContainsFunc(conditionsOf(o), func(c condition) bool { return c.dated && !c.stale })
	return isDated || anyFresh || o.GetGeneration() <= 1
}

// Read says how a resource stands. Nil rules leave it all to the general reader.
func (r *Rules) Read(o manifest.Object) Reading {
	rule := r.find(o)
	conditions := conditionsOf(o)
	anyStale := slices.ContainsFunc(conditions, func(c condition) bool { return c.stale })
	isBehind := IsBehind(o) && (rule == nil || !rule.ignoresGeneration)
	suspended := isToldToRest(o)
	switch {
	case isBehind && suspended:
		return Reading{State: Unchecked, Message: "it is suspended", ByRule: true}
	case isBehind, rule != nil && anyStale && !IsDated(o) && !suspended:
		return readBehind(rule, o)
	}
	reading := readBy(rule, o)
	reading.Dated = IsDated(o)
	// A failure that may be from before the change gets some time to pass.
	if reading.State == Failed && !reading.Dated {
		reading.State = Failing
	}
	return reading
}

// readBy takes nil for the general reader.
func readBy(rule *rule, o manifest.Object) Reading {
	if rule == nil {
		return readGenerally(o)
	}
	reading := rule.read(o)
	reading.ByRule = true
	return reading
}

// readBehind reads a status that is about an earlier generation, and so is not ready. Many controllers advance
// observedGeneration only when they succeed, so what it says is still shown. It counts as a failure only if a condition
// about the present generation says so, since it may be the very error that the change fixes.
func readBehind(rule *rule, o manifest.Object) Reading {
	isFresh := func(c condition) bool { return c.dated && !c.stale }
	if now := readBy(rule, o); now.Holds() && slices.ContainsFunc(conditionsOf(o), isFresh) {
		now.State = min(now.State, Failing)
		return now
	}
	earlier := o.DeepCopy()
	earlier.SetGeneration(1)
	reading := Reading{State: InProgress, Message: notSeenYet, ByRule: rule != nil}
	if said := readBy(rule, earlier); said.Message != "" {
		reading.Message = "its controller has not finished with the change, and so far " + said.Message
	}
	return reading
}

// generationIn reads an observedGeneration, which some controllers write as text. A hash in its place says nothing.
func generationIn(fields map[string]any) (generation int64, found bool) {
	switch observed := fields["observedGeneration"].(type) {
	case int64:
		return observed, true
	case string:
		generation, err := strconv.ParseInt(observed, 10, 64)
		return generation, err == nil
	}
	return 0, false
}

// HasStatus reports whether anything has been written to the object's status.
func HasStatus(o manifest.Object) bool {
	status, isMap := o.Object["status"].(map[string]any)
	return len(status) > 0 || !isMap && o.Object["status"] != nil
}

// condition is one of a status's, in any of the shapes that controllers give them.
type condition struct {
	name, status, reason, message string
	// dated is set if it says which generation it is about, and stale if that is an earlier one.
	dated, stale bool
}

func (c condition) String() string {
	if c.stale {
		said := "its condition " + c.name + " is about an earlier generation"
		if c.status != "True" && c.message != "" {
			said += ", and says: " + c.message
		}
		return said
	}
	said := fmt.Sprintf("its condition %s is %s", c.name, c.status)
	if why := cmp.Or(c.message, c.reason); why != "" {
		said += ": " + why
	}
	return said
}

// conditionsOf lists those at the top of the status.
func conditionsOf(o manifest.Object) []condition {
	return conditionsIn(manifest.Map(o.Object, "status"), o.GetGeneration())
}

func conditionsIn(fields map[string]any, generation int64) []condition {
	var conditions []condition
	for _, given := range manifest.Maps(fields, "conditions") {
		if given["status"] == nil { // an entry of a history
			continue
		}
		observed, dated := generationIn(given)
		dated = dated && observed > 0
		conditions = append(conditions, condition{
			name:    manifest.String(given, "type"),
			status:  truthOf(given["status"]),
			reason:  manifest.String(given, "reason"),
			message: manifest.String(given, "message"),
			dated:   dated,
			stale:   dated && observed < generation,
		})
	}
	return conditions
}

func truthOf(status any) string {
	switch text := fmt.Sprint(status); text {
	case "<nil>", "":
		return "Unknown"
	case "true":
		return "True"
	case "false":
		return "False"
	default:
		return text
	}
}
