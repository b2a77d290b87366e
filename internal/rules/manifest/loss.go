package manifest

import (
	"maps"
	"slices"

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
		return "scaling it down, by its retention policy for claims,"
	}
	return ""
}

func dropsClaims(live, changed Object) bool {
	before, _ := Replicas(live).(int64)
	after, isSet := Replicas(changed).(int64)
	policy := String(changed.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
	return isSet && after < before && policy == "Delete"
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
				dropped.Insert(droppedUnder("", schemaOf(old), schemaOf(next))...)
			}
		}
	}
	return sets.List(dropped)
}

func schemaOf(version map[string]any) map[string]any {
	return Map(version, "schema", "openAPIV3Schema")
}

// droppedUnder compares two schemas of one field.
func droppedUnder(path string, old, next map[string]any) (dropped []string) {
	if old == nil {
		return nil
	}
	keepsUnknown := func(schema map[string]any) bool {
		return schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] != nil
	}
	if keepsUnknown(old) && !keepsUnknown(next) {
		dropped = append(dropped, path+".*")
	}
	for _, name := range slices.Sorted(maps.Keys(Map(old, "properties"))) {
		successor := Map(next, "properties", name)
		switch {
		case path == "" && (name == "apiVersion" || name == "kind" || name == "metadata"): // every object has these
		case successor != nil:
			dropped = append(dropped, droppedUnder(path+"."+name, Map(old, "properties", name), successor)...)
		case Map(next, "additionalProperties") != nil:
			each := Map(next, "additionalProperties")
			dropped = append(dropped, droppedUnder(path+"."+name, Map(old, "properties", name), each)...)
		case !keepsUnknown(next):
			dropped = append(dropped, path+"."+name)
		}
	}
	for _, part := range []string{"items", "additionalProperties"} {
		if successor := Map(next, part); successor != nil {
			dropped = append(dropped, droppedUnder(path+"[]", Map(old, part), successor)...)
		}
	}
	return dropped
}
