package fields

import (
	"reflect"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/belay/belay/internal/rules/manifest"
)

// Owned is a field, such as ".spec.replicas", with its manager.
type Owned struct{ Field, Manager string }

// TakenBy lists the fields that a write would take from others. written is the result of its dry run.
// A count that a tool has once scaled is not among them: an autoscaler that still acts is not written over at all.
func (o Owners) TakenBy(written manifest.Object) []Owned {
	after := OwnersOf(written)
	ours := after.fieldsOf(owner.isRelease)
	var taken []Owned
	for _, other := range o.all {
		if other.isRelease() || other.scales() {
			continue
		}
		kept := after.fieldsOf(func(one owner) bool { return one.Manager == other.Manager })
		lost := other.fields.Difference(kept)
		if other.APIVersion == written.GetAPIVersion() { // another version may have other names for its fields
			lost = lost.Intersection(ours)
		}
		for _, path := range paths(lost) {
			taken = append(taken, Owned{Field: path.String(), Manager: other.Manager})
		}
	}
	return taken
}

// Additions are fields that others have added to the object, and that a merge has lost.
type Additions struct {
	Fields []Owned
	live   manifest.Object
	paths  []fieldpath.Path
}

// LostIn finds the additions that merged lacks, other than by the chart's dropping them or what holds them.
func (o Owners) LostIn(merged manifest.Object, earlier []manifest.Object) Additions {
	lost := Additions{live: o.live}
	for _, other := range o.where(func(one owner) bool { return !one.isRelease() }) {
		for _, path := range paths(other.fields) {
			part := firstMissing(merged, path)
			if part == nil || !has(o.live, part) || slices.ContainsFunc(lost.paths, part.Equals) {
				continue
			}
			if !slices.ContainsFunc(earlier, func(old manifest.Object) bool { return has(old, part) }) {
				lost.Fields = append(lost.Fields, Owned{Field: part.String(), Manager: other.Manager})
				lost.paths = append(lost.paths, part)
			}
		}
	}
	return lost
}

// EditsLostIn lists the fields that merged lacks since the chart drops them, and that a person has given another value.
func (o Owners) EditsLostIn(merged manifest.Object, earlier []manifest.Object) []Owned {
	var lost []Owned
	for _, editor := range o.where(func(one owner) bool { return one.role == person }) {
		for _, path := range paths(editor.fields.Leaves()) {
			live, isLive := valueAt(o.live.Object, path)
			had := func(old manifest.Object) bool { return has(old, path) }
			hadSame := func(old manifest.Object) bool {
				was, found := valueAt(old.Object, path)
				return found && manifest.Contains(live, was)
			}
			wasEdited := slices.ContainsFunc(earlier, had) && !slices.ContainsFunc(earlier, hadSame)
			if isLive && wasEdited && !has(merged, path) {
				lost = append(lost, Owned{Field: path.String(), Manager: editor.Manager})
			}
		}
	}
	return lost
}

// RestoreIn puts the additions back, in place.
func (a Additions) RestoreIn(merged manifest.Object) {
	for _, path := range a.paths {
		value, _ := valueAt(a.live.Object, path)
		insert(merged.Object, path, value)
	}
}

// Filled are fields that controllers have filled in, and that are better left to them.
type Filled struct {
	Fields []Owned
	paths  []fieldpath.Path
}

// FilledIn finds the fields that a controller has only added to, and that the chart does not change: the empty rules of
// an aggregated role, a webhook's empty certificate, or a list that an operator has written back with its defaults.
func (o Owners) FilledIn(desired manifest.Object, earlier []manifest.Object) Filled {
	var filled Filled
	for _, one := range o.where(func(one owner) bool { return one.role == controller }) {
		for _, path := range paths(one.fields.Leaves()) {
			wanted, isSet := valueAt(desired.Object, path)
			live, _ := valueAt(o.live.Object, path)
			changes := func(old manifest.Object) bool {
				was, _ := valueAt(old.Object, path)
				return !reflect.DeepEqual(was, wanted)
			}
			if isSet && isAddedTo(live, wanted) && !slices.ContainsFunc(earlier, changes) {
				filled.Fields = append(filled.Fields, Owned{Field: path.String(), Manager: one.Manager})
				filled.paths = append(filled.paths, path)
			}
		}
	}
	return filled
}

func isAddedTo(live, wanted any) bool {
	if isEmpty(wanted) {
		return !isEmpty(live)
	}
	_, isList := wanted.([]any)
	return isList && manifest.Contains(live, wanted) && !reflect.DeepEqual(live, wanted)
}

func isEmpty(data any) bool {
	list, isList := data.([]any)
	return data == nil || data == "" || isList && len(list) == 0
}

// LeftOutOf is the manifest without the fields. It is a copy if there are any.
func (f Filled) LeftOutOf(o manifest.Object) manifest.Object {
	if len(f.paths) == 0 {
		return o
	}
	o = o.DeepCopy()
	for _, path := range f.paths {
		remove(o.Object, path)
	}
	return o
}

var replicas = fieldpath.MakePathOrDie("spec", "replicas")

func (o owner) scales() bool { return o.role == controller && o.Subresource == "scale" }

// IncludeScaler reports whether the count of replicas was last set by a tool that scales, such as an autoscaler.
func (o Owners) IncludeScaler() bool { return o.has(owner.scales) }

// ReleaseOwnsReplicas reports whether the count of replicas is among the release's fields.
func (o Owners) ReleaseOwnsReplicas() bool { return o.fieldsOf(owner.isRelease).Has(replicas) }
