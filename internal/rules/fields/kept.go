package fields

import (
	"reflect"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/belay/belay/internal/rules/manifest"
)

// Kept is a field that a revision drops or changes, and that keeps its old value all the same. Its Manager is another
// that has set it too, or "".
type Kept struct {
	Owned
	path  fieldpath.Path
	value any
	// isDropped is set if the revision asks for no value at all.
	isDropped bool
}

// KeptIn lists such fields, given what the API server would store for the desired manifest. former are the other
// manifests that the object has had. The count of replicas is left out, since it is kept on purpose.
func (o Owners) KeptIn(stored, desired manifest.Object, former []manifest.Object) (kept []Kept) {
	if len(former) == 0 {
		return nil
	}
	for _, path := range paths(o.fieldsOf(owner.isRelease).Leaves()) {
		old, _ := valueAt(o.live.Object, path)
		now, _ := valueAt(stored.Object, path)
		wanted, _ := valueAt(desired.Object, path)
		isDropped := manifest.Contains(nil, wanted)
		isAsAsked := !isDropped && manifest.Contains(now, wanted)
		if isAsAsked || manifest.Contains(nil, now) || !reflect.DeepEqual(old, now) || path.Equals(replicas) {
			continue
		}
		hadAnother := func(earlier manifest.Object) bool {
			had, _ := valueAt(earlier.Object, path)
			return !manifest.Contains(nil, had) && !reflect.DeepEqual(had, wanted) && manifest.Contains(old, had)
		}
		if !slices.ContainsFunc(former, hadAnother) {
			continue
		}
		one := Kept{Owned: Owned{Field: path.String()}, path: path, value: now, isDropped: isDropped}
		for _, other := range o.where(func(other owner) bool { return !other.isRelease() && other.fields.Has(path) }) {
			one.Manager = other.Manager
		}
		kept = append(kept, one)
	}
	return kept
}

// IsAlsoIn reports whether a new object would have the same value, which is then a default or another spelling.
func (k Kept) IsAlsoIn(fresh manifest.Object) bool {
	value, _ := valueAt(fresh.Object, k.path)
	return reflect.DeepEqual(value, k.value)
}

// IsAllocatedIn reports whether the API server chooses a value for a new object, as for a Service's address or node
// port, so that the old one is as good as any. "None" is no address, but asks for a headless Service.
func (k Kept) IsAllocatedIn(fresh manifest.Object) bool {
	_, isChosen := valueAt(fresh.Object, k.path)
	return k.isDropped && isChosen && !slices.Contains(manifest.Scalars(k.value), "None")
}
