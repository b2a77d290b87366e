package run

import (
	"slices"

	"github.com/belay/belay/internal/rules/object"
)

// ObjectOutcome says what has become of an object that did not simply become ready.
type ObjectOutcome string

// The outcomes. A later one replaces an earlier one.
const (
	// NotReady means that a wait ended before the object was ready. Work that does not depend on it continues.
	NotReady ObjectOutcome = "NotReady"
	// Failed means that the object has failed in a way that paused its step at once.
	Failed ObjectOutcome = "Failed"
	// NotWritten means that the paused step could not write or delete the object.
	NotWritten ObjectOutcome = "NotWritten"
	// Withheld means that the object was not applied, because it depends on one that is not ready.
	Withheld ObjectOutcome = "Withheld"
	// WaitSkipped and WriteSkipped mean that a person chose to continue without it.
	WaitSkipped  ObjectOutcome = "WaitSkipped"
	WriteSkipped ObjectOutcome = "WriteSkipped"
)

// Object is one object's outcome, with the step at which it came about.
type Object struct {
	Ref     object.Ref    `json:"ref"`
	Outcome ObjectOutcome `json:"outcome"`
	Step    string        `json:"step,omitempty"`
}

// Objects has at most one entry for each object. Snapshots share the list, so it is never changed in place.
type Objects []Object

// With gives the objects an outcome, in place of any that they had.
func (all Objects) With(outcome ObjectOutcome, step string, refs []object.Ref) Objects {
	given := object.SetOf(refs)
	all = without(all, func(o Object) bool { return given[o.Ref.Key()] })
	for _, ref := range refs {
		if given[ref.Key()] {
			all = append(all, Object{Ref: ref, Outcome: outcome, Step: step})
		}
		delete(given, ref.Key())
	}
	return all
}

// Having lists the objects that have one of the outcomes.
func (all Objects) Having(outcomes ...ObjectOutcome) (refs []object.Ref) {
	for _, o := range all {
		if slices.Contains(outcomes, o.Outcome) {
			refs = append(refs, o.Ref)
		}
	}
	return refs
}

// WasLeftOut reports whether the run has gone on without writing the object.
func (all Objects) WasLeftOut(ref object.Ref) bool {
	return object.SetOf(all.Having(WriteSkipped, Withheld))[ref.Key()]
}

// At leaves the entries of one step.
func (all Objects) At(step string) Objects {
	return without(all, func(o Object) bool { return o.Step != step })
}

func (all Objects) forget(outcomes ...ObjectOutcome) Objects {
	return without(all, func(o Object) bool { return slices.Contains(outcomes, o.Outcome) })
}

// Late lists the objects that were not ready when their wait ended.
func (all Objects) Late() []object.Ref { return all.Having(NotReady, Failed) }

// Blamed lists the objects that have paused the present step.
func (all Objects) Blamed() []object.Ref { return all.Having(Failed, NotWritten) }

// Skipped lists the objects that a person chose not to write, delete or wait for.
func (all Objects) Skipped() []object.Ref { return all.Having(WaitSkipped, WriteSkipped) }

// Unanswered lists the objects that a run which has ended does not vouch for.
func (all Objects) Unanswered() []object.Ref {
	return all.Having(NotReady, Failed, WaitSkipped, WriteSkipped, Withheld)
}

func (all Objects) anyLate() bool { return len(all.Late()) > 0 }
