package manifest

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/belay/belay/internal/util/text"
)

// HoldsData reports whether deleting the object destroys data: it is of such a kind, or takes its claims with it.
func HoldsData(o Object) bool {
	ref := RefOf(o)
	deletesClaims := String(o.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
	return ref.HoldsData() || ref.Is("apps", "StatefulSet") && deletesClaims
}

// Loss says how a change to a live object would destroy data, or returns "".
func Loss(live, changed Object) string {
	switch ref := RefOf(live); {
	case ref.IsCRD():
		if dropped := droppedFields(live, changed); len(dropped) > 0 {
			return "dropping " + text.List(dropped, 5) + " from its schema"
		}
	case ref.Is("apps", "StatefulSet") && dropsClaims(live, changed):
		return "scaling it down or renumbering it, by its retention policy for claims,"
	}
	return ""
}

// dropsClaims reports whether a StatefulSet loses the number of a pod, and deletes that pod's claims for it.
func dropsClaims(live, changed Object) bool {
	before, _ := Replicas(live).(int64)
	after, isSet := Replicas(changed).(int64)
	if !isSet {
		after = before
	}
	first := func(set Object) int64 { return valueAt[int64](set.Object, []string{"spec", "ordinals", "start"}) }
	losesNumbers := first(changed) > first(live) || first(changed)+after < first(live)+before
	policy := String(changed.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
	return before > 0 && losesNumbers && policy == "Delete"
}

// droppedFields lists the fields that stored objects would lose if a live CRD became the changed one.
func droppedFields(live, changed Object) []string {
	// With no conversion, an object goes from one storage version to the next as it is.
	converts := String(changed.Object, "spec", "conversion", "strategy") == "Webhook"
	dropped := sets.New[string]()
	keepsAll := func(crd Object) any { return Map(crd.Object, "spec")["preserveUnknownFields"] }
	if keepsAll(live) == true && keepsAll(changed) != true {
		dropped.Insert(".*")
	}
	for _, old := range Maps(live.Object, "spec", "versions") {
		for _, next := range Maps(changed.Object, "spec", "versions") {
			succeeds := old["storage"] == true && next["storage"] == true && !converts
			if old["name"] == next["name"] || succeeds {
				dropped.Insert(schemaOf(old).droppedBy(schemaOf(next), "")...)
			}
		}
	}
	return sets.List(dropped)
}
