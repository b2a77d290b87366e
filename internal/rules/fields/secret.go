package fields

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/belay/belay/internal/rules/manifest"
)

// The API server stores a Secret's stringData as data, while a server-side apply owns it under the name that it gave.

var stringData = fieldpath.MakePathOrDie("stringData")

// stored is the path at which a managed field is found in the live object.
func stored(path fieldpath.Path) fieldpath.Path {
	if !path[0].Equals(stringData[0]) || len(path) == 1 {
		return path
	}
	return append(fieldpath.MakePathOrDie("data"), path[1:]...)
}

// StrayKeys lists the keys of a live Secret that none of the manifests has, and that nobody but the release owns.
func (o Owners) StrayKeys(manifests []manifest.Object) []string {
	return slices.DeleteFunc(o.keysNotOf(func(one owner) bool { return !one.isRelease() }), func(key string) bool {
		return slices.ContainsFunc(manifests, func(secret manifest.Object) bool {
			return has(secret, fieldpath.MakePathOrDie("data", key))
		})
	})
}

// LackKey reports whether the object is a Secret with a key that nobody owns, and so no server-side apply can remove.
func (o Owners) LackKey() bool {
	return len(o.keysNotOf(func(owner) bool { return true })) > 0
}

// keysNotOf lists the keys of a live Secret that no matching manager owns. Another kind has none.
func (o Owners) keysNotOf(match func(owner) bool) []string {
	if !manifest.RefOf(o.live).Is("", "Secret") {
		return nil
	}
	owned := o.fieldsOf(match)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(manifest.Map(o.live.Object, "data"))), func(key string) bool {
		return owned.Has(fieldpath.MakePathOrDie("data", key)) || owned.Has(fieldpath.MakePathOrDie("stringData", key))
	})
}
