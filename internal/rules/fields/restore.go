package fields

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/belay/belay/internal/rules/manifest"
)

// protections are the fields that people set in order to keep data from being deleted.
var protections = []string{
	".metadata.finalizers", ".metadata.annotations.helm.sh/resource-policy", ".spec.persistentVolumeReclaimPolicy",
	".spec.persistentVolumeClaimRetentionPolicy",
}

// ProtectsData reports whether someone may have added or changed the field in order to keep data.
func (d Drifted) ProtectsData() bool {
	isIt := func(prefix string) bool { return strings.HasPrefix(d.Field, prefix) }
	return d.Live != nil && slices.ContainsFunc(protections, isIt)
}

// Restored is a copy of the live object in which the drifted fields are as the manifest has them.
func Restored(live, recorded manifest.Object, drifted []Drifted) manifest.Object {
	restored := live.DeepCopy()
	for _, one := range drifted {
		if one.Recorded == nil {
			remove(restored.Object, one.path)
		}
	}
	for _, one := range drifted {
		if one.Recorded != nil {
			restore(restored.Object, recorded.Object, one.path)
		}
	}
	return restored
}

// restore copies one field into JSON data, in place, and returns the data. A list's entry that is missing gets the
// place that it has in the manifest, since the order of init containers and of variables matters.
func restore(data, recorded any, path fieldpath.Path) any {
	if len(path) == 0 || data == nil {
		return runtime.DeepCopyJSONValue(recorded)
	}
	element, rest := path[0], path[1:]
	recordedInner, isRecorded := child(recorded, element)
	if !isRecorded {
		return data
	}
	inner, found := child(data, element)
	inner = restore(inner, recordedInner, rest)
	switch data := data.(type) {
	case map[string]any:
		if element.FieldName != nil {
			data[*element.FieldName] = inner
		}
	case []any:
		if entries, isList := recorded.([]any); isList && !found {
			return slices.Insert(data, min(indexOf(entries, element), len(data)), inner)
		}
		if found {
			data[indexOf(data, element)] = inner
		}
	}
	return data
}
