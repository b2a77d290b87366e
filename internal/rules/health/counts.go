package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
)

// countFields pairs the counts of what is ready with the fields that say how many there should be.
var countFields = []struct{ ready, wanted []string }{
	{[]string{"readyReplicas", "availableReplicas", "updatedReadyReplicas"}, []string{"replicas", "desiredReplicas"}},
	{[]string{"numberReady"}, []string{"desiredNumberScheduled"}},
	{[]string{"readyInstances"}, []string{"instances"}},
	{[]string{"availableNodes", "readyNodes"}, []string{"expectedNodes", "desiredNodes"}},
	{[]string{"readyMembers"}, []string{"members"}},
	{[]string{"ready"}, []string{"size", "desired", "total", "all"}},
}

func countSigns(status, spec map[string]any) (signs []sign) {
	for _, pair := range countFields {
		wanted, isKnown := firstCount(pair.wanted, spec, status)
		for _, field := range pair.ready {
			if ready, isCount := status[field].(int64); isCount && isKnown {
				signs = append(signs, countSign(field, ready, wanted))
			}
		}
	}
	// A count that is good says nothing of an update, so one that is behind is needed too.
	wanted, isKnown := firstCount([]string{"replicas"}, spec, status)
	if expected, isCount := status["expectedUpdatedReplicas"].(int64); isCount { // a partition keeps the others
		wanted = expected
	}
	updated, isCount := firstCount([]string{"updatedReplicas", "upToDateReplicas", "upToDateNodes"}, status)
	if isCount && isKnown && updated < wanted && manifest.String(spec, "updateStrategy", "type") != "OnDelete" {
		message := fmt.Sprintf("%d of %d replicas are updated", updated, wanted)
		signs = append(signs, sign{InProgress, message, ofTheWhole})
	}
	// A resource that counts its successes is a task, for which running is not the goal.
	if active, _ := status["active"].(int64); active > 0 && status["succeeded"] != nil {
		signs = append(signs, sign{InProgress, fmt.Sprintf("%d are still active", active), ofTheWhole})
	}
	return slices.Concat(
		signs,
		shortPartSigns(status),
		fractionSigns(status),
		fractionSigns(manifest.Map(status, "scale")),
	)
}

// shortPartSigns pairs counts by their names, such as readyWorkers with desiredWorkers.
func shortPartSigns(status map[string]any) (signs []sign) {
	wanted := map[string]int64{}
	for field, value := range status {
		count, isCount := value.(int64)
		if subject, says := subjectOf(field, "desired", "expected"); isCount && says {
			wanted[subject] = max(wanted[subject], count)
		}
	}
	for _, field := range slices.Sorted(maps.Keys(status)) {
		count, isCount := status[field].(int64)
		subject, says := subjectOf(field, "ready", "available", "healthy", "reconciled", "updated")
		if isCount && says && count < wanted[subject] {
			signs = append(signs, countSign(field, count, wanted[subject]))
		}
	}
	return signs
}

// subjectOf is a field's name without the qualifiers, and whether it had any.
func subjectOf(field string, qualifiers ...string) (subject string, hadAny bool) {
	words := wordsOf(field)
	hadAny = vocabulary(qualifiers).hasAny(words)
	words = slices.DeleteFunc(words, func(word string) bool {
		return slices.Contains(qualifiers, word) || word == "number" || word == "scheduled" || word == "count"
	})
	return strings.Join(words, " "), hadAny
}

// generationFields are other names for observedGeneration.
var generationFields = []string{
	"lastObservedGeneration", "lastReconciledGeneration", "lastSyncGeneration", "lastSyncedGeneration",
	"lastAppliedGeneration", "reconciledGeneration", "appliedGeneration",
}

// lagSigns finds a generation, a version or a revision that has not caught up with the one that is wanted.
func (r reader) lagSigns(status map[string]any) (signs []sign) {
	if seen, found := firstCount(generationFields, status); found && seen < r.generation {
		signs = append(signs, sign{InProgress, notSeenYet, ofTheWhole})
	}
	for _, what := range []string{"Version", "Revision"} {
		has := cmp.Or(manifest.String(status, "current"+what), manifest.String(status, strings.ToLower(what)))
		for _, field := range []string{"target" + what, "desired" + what, "update" + what} {
			if wanted := manifest.String(status, field); has != "" && wanted != "" && has != wanted {
				signs = append(
					signs,
					sign{InProgress, fmt.Sprintf("it is at %s, and its %s is %s", has, field, wanted), ofAPart},
				)
			}
		}
	}
	return signs
}

func firstCount(fields []string, sources ...map[string]any) (count int64, found bool) {
	for _, source := range sources {
		for _, field := range fields {
			if count, isCount := source[field].(int64); isCount {
				return count, true
			}
		}
	}
	return 0, false
}

func countSign(field string, ready, wanted int64) sign {
	if ready >= wanted {
		return sign{State: Ready, weight: ofTheWhole}
	}
	return sign{InProgress, fmt.Sprintf("its %s is %d of %d", field, ready, wanted), ofTheWhole}
}

// fractionSigns reads counts that are written for people, such as tasksReady: 2/3.
func fractionSigns(fields map[string]any) (signs []sign) {
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		var ready, wanted int64
		_, err := fmt.Sscanf(manifest.String(fields, field), "%d/%d", &ready, &wanted)
		if err == nil && (vocabulary{"ready", "replicas", "available"}).hasAny(wordsOf(field)) {
			signs = append(signs, countSign(field, ready, wanted))
		}
	}
	return signs
}
