package fields

import (
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/belay/belay/internal/rules/manifest"
)

// HandedOver is the managedFields that the object would have if desired had been applied server-side, under Helm's
// manager.
func (o Owners) HandedOver(desired manifest.Object) ([]meta.ManagedFieldsEntry, error) {
	applied := &fieldpath.Set{}
	for _, path := range paths(o.fieldsOf(owner.isRelease)) {
		if has(desired, stored(path)) {
			applied.Insert(stored(path))
		}
	}
	encoded, err := applied.ToJSON()
	if err != nil {
		return nil, err
	}
	own := meta.ManagedFieldsEntry{
		Manager:    Manager,
		Operation:  meta.ManagedFieldsOperationApply,
		APIVersion: o.live.GetAPIVersion(),
		FieldsType: "FieldsV1",
		FieldsV1:   meta.NewFieldsV1(string(encoded)),
	}
	wasOwn := func(entry meta.ManagedFieldsEntry) bool {
		return o.has(func(one owner) bool {
			return one.isRelease() && one.Manager == entry.Manager && one.Subresource == entry.Subresource
		})
	}
	return append(slices.DeleteFunc(o.live.GetManagedFields(), wasOwn), own), nil
}

// WithoutDropped is a copy of the live object without the fields that the release owns and desired does not have.
//
// It serves where the records may not tell what was written: for the fields of a former tool and, with noRecord, for
// Helm's own too. Defaults go with them, and the API server fills those in again.
func (o Owners) WithoutDropped(desired manifest.Object, noRecord bool) manifest.Object {
	isUntold := func(one owner) bool { return one.role == formerTool || one.role == helm && noRecord }
	others := o.fieldsOf(func(one owner) bool { return !one.isRelease() })
	pruned := o.live.DeepCopy()
	for _, path := range paths(o.fieldsOf(isUntold)) {
		for length := 1; length <= len(path); length++ {
			part := stored(path)[:length]
			if !has(desired, part) && !ownsAnyOf(others, part) {
				remove(pruned.Object, part)
				break
			}
		}
	}
	return pruned
}
