package health

import (
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/rules/manifest"
)

// countFields pairs the counts of what is ready with the fields that say how many there should be.
var countFields = []struct{ ready, wanted []string }{
	{[]string{"readyReplicas", "availableReplicas", "updatedReadyReplicas"}, []string{"replicas", "desiredReplicas"}},
	{[]string{"numberReady"}, []string{"desiredNumberScheduled"}},
	{[]string{"readyInstances"}, []string{"instances"}},
	{[]string{"availableNodes", "readyNodes"}, []string{"expectedNodes", "desiredNodes"}},
	{[]string{"readyMembers"}, []string{"members"}},
	{[]string{"ready"}, []string{"size", "desired", "total"}},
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
	if updated, isCount := status["updatedReplicas"].(int64); isCount && isKnown && updated < wanted {
		signs = append(signs, sign{InProgress, fmt.Sprintf("%d of %d replicas are updated", updated, wanted), ofAPart})
	}
	// A resource that counts its successes is a task, for which running is not the goal.
	if active, _ := status["active"].(int64); active > 0 && status["succeeded"] != nil {
		signs = append(signs, sign{InProgress, fmt.Sprintf("%d are still active", active), ofTheWhole})
	}
	return slices.Concat(signs, fractionSigns(status), fractionSigns(manifest.Map(status, "scale")))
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
