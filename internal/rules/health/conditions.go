package health

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
)

// deepestConditions is how far below the status they are looked for, as in status.parents[].conditions.
const deepestConditions = 2

func (r reader) conditionSigns(fields map[string]any, depth int) (signs []sign) {
	conditions := latestOfEach(conditionsIn(fields, r.generation), phaseIn(fields))
	isReady := slices.ContainsFunc(
		conditions,
		func(c condition) bool { return c.name == "Ready" && c.status == "True" },
	)
	for _, c := range conditions {
		s := c.sign()
		switch {
		case isReady && c.name != "Ready" && !c.contradictsReady():
			s.weight = optional
		case c.status == "True" && r.isUnderWay(c.words()):
			s.State = InProgress
			s.weight = ofAPart
			if beginnings.hasLast(c.words()) { // it stays true after the end
				s.weight = optional
			}
		}
		signs = append(signs, s)
	}
	if len(conditions) > 0 || depth == deepestConditions {
		return append(signs, allAgree(signs)...)
	}
	for _, field := range current(fields) {
		for _, inner := range append(freshOf(manifest.Maps(fields, field), r.generation), manifest.Map(fields, field)) {
			signs = append(signs, r.conditionSigns(inner, depth+1)...)
		}
	}
	return signs
}

// freshOf leaves out the entries of a list that only an earlier generation had, if any is about the present one.
func freshOf(entries []map[string]any, generation int64) []map[string]any {
	fresh := slices.DeleteFunc(slices.Clone(entries), func(entry map[string]any) bool {
		return !slices.ContainsFunc(conditionsIn(entry, generation), func(c condition) bool { return !c.stale })
	})
	if len(fresh) == 0 {
		return entries
	}
	return fresh
}

// latestOfEach allows for controllers that add a condition where they should replace it. If they only ever add
// true ones, the list is a history, of which the last counts. A repeated type shows that, and so does a phase that is
// named as the last condition is.
func latestOfEach(conditions []condition, phase string) (latest []condition) {
	for _, c := range conditions {
		latest = slices.DeleteFunc(latest, func(earlier condition) bool { return earlier.name == c.name })
		latest = append(latest, c)
	}
	if len(latest) == 0 || slices.ContainsFunc(conditions, func(c condition) bool { return c.status != "True" }) {
		return latest
	}
	last := latest[len(latest)-1:]
	isSevere := func(c condition) bool { return c.name == "Degraded" || c.name == "Stalled" }
	if len(latest) < len(conditions) ||
		last[0].name == phase && phase != "Ready" && !slices.ContainsFunc(latest, isSevere) {
		return last
	}
	return latest
}

// contradictsReady reports whether the condition counts even beside Ready, which may be left from before a change.
func (c condition) contradictsReady() bool {
	words := c.words()
	return slices.Contains([]string{"Available", "Degraded", "Failed", "Stalled", "Succeeded", "Synced"}, c.name) ||
		isBusy(words) ||
		vocabulary{"updated"}.hasLast(words)
}

// allAgree speaks for the whole where there are only conditions about parts, and all of those are good.
func allAgree(signs []sign) []sign {
	anyGood := slices.ContainsFunc(signs, func(s sign) bool { return s.State == Ready })
	anyOther := slices.ContainsFunc(signs, func(s sign) bool { return s.State > Ready })
	if anyGood && !anyOther {
		return []sign{{State: Ready, weight: ofAllParts}}
	}
	return nil
}

// words leaves out a prefix such as "example.com/".
func (c condition) words() []string {
	return wordsOf(plainer.Replace(c.name[strings.LastIndexAny(c.name, "./")+1:]))
}

// plainer puts the word that tells last.
var plainer = strings.NewReplacer("UpToDate", "Synced", "ResolvedRefs", "RefsValid")

func (c condition) sign() sign {
	words := c.words()
	s := sign{message: c.String(), weight: optional}
	if len(words) == 1 || len(words) == 2 && (negations.hasAny(words) || generic.hasAny(words)) {
		s.weight = ofTheWhole
	}
	negated := negations.hasAny(words)
	switch {
	case isBusy(words) && !bad.hasAny(words[:len(words)-1]) && !negated:
		s.State = c.asWork()
		s.weight = ofTheWhole
	case !negated && (bad.hasAny(words) && !good.hasLast(words) || vocabulary{"missing", "partially"}.hasAny(words)),
		negated && good.hasLast(words):
		s.State = c.asTrouble()
	case good.hasLast(words), bad.hasAny(words):
		s.State = c.asGoal()
		switch {
		case vocabulary{"updated"}.hasLast(words) && c.status == "False" && saysWork(wordsOf(c.reason)):
			s.weight = ofTheWhole
		case !summaries.hasLast(words): // such as Active, which an idle resource is not
			s.weight = optional
		case c.status == "False": // such as ReplicasReady
			s.weight = ofTheWhole
		}
	default:
		s.State = c.byReason()
		s.weight = ofAPart
	}
	return s
}

// byReason reads a condition whose type says nothing.
func (c condition) byReason() State {
	switch {
	case c.stale:
		return Unchecked
	case c.status == "False" && c.blamesError():
		return Failing
	case c.status == "True" && strings.HasSuffix(c.reason, "InProgress"):
		return InProgress
	default:
		return Unchecked
	}
}

// generic are words that make a condition no less about the whole, as in ReconcileSuccess or HasErrors.
var generic = vocabulary{"reconcile", "reconciliation", "resource", "has", "is", "all", "cluster", "spec"}

// asTrouble reads a condition that is true when something is wrong.
func (c condition) asTrouble() State {
	switch {
	case c.status != "True", c.stale:
		return Unchecked
	case c.name == "Stalled":
		return Failed
	case negations.hasAny(c.words()) && !c.blamesError():
		return InProgress
	default:
		return Failing
	}
}

// asWork reads one that is true while work continues. Kubernetes' own Progressing stays true when it is done.
func (c condition) asWork() State {
	switch {
	case c.stale:
		return Unchecked
	case c.status == "False" && c.blamesError():
		return Failing
	case c.status == "True" && !summaries.hasLast(wordsOf(c.reason)):
		return InProgress
	default:
		return Unchecked
	}
}

// asGoal reads one that is true when all is well.
func (c condition) asGoal() State {
	switch {
	case c.stale && !summaries.hasLast(c.words()):
		return Unchecked
	case c.stale:
		return InProgress
	case c.status == "True" && (c.reason == "Failed" || c.reason == "Error"): // such as Completed
		return Failing
	case c.status == "True" && beginnings.hasLast(c.words()):
		return Unchecked
	case c.status == "True":
		return Ready
	case c.status == "False" && c.blamesError():
		return Failing
	default:
		return InProgress
	}
}

func (c condition) blamesError() bool { return stateOf(c.reason) == Failing }
