package manifest

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// HoldsData reports whether deleting the object destroys data: it is of such a kind, or takes its claims with it.
func HoldsData(o Object) bool {
	ref := RefOf(o)
	deletesClaims := String(o.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
	return ref.HoldsData() || ref.Is("apps", "StatefulSet") && deletesClaims
}

// DroppedFields lists the fields that stored objects would lose if a live CRD became the changed one. It is empty for
// any other kind.
func DroppedFields(live, changed Object) []string {
	if !RefOf(live).IsCRD() {
		return nil
	}
	// With no conversion, an object goes from one storage version to the next as it is.
	converts := String(changed.Object, "spec", "conversion", "strategy") == "Webhook"
	dropped := sets.New[string]()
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
