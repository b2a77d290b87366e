// Package fields has the rules for who owns which field of a live object, by its managedFields. It does no I/O.
package fields

import (
	"slices"
	"strings"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/belay/belay/internal/rules/manifest"
)

// Manager is Helm's field manager. Belay writes under it too, so that the two can take turns with no conflicts.
const Manager = "helm"

// formerTools begin the managers of Flux and of Terraform's provider.
var formerTools = []string{"helm-controller", "terraform-provider-helm"}

// untracked is the manager of all that an object had before the API server kept track.
const untracked = "before-first-apply"

var releaseMark = fieldpath.MakePathOrDie("metadata", "annotations", manifest.ReleaseAnnotation)

// role is what a manager is to the release.
type role int

const (
	// helm is Helm or Belay, by either way of applying.
	helm role = iota
	// formerTool is another program that has deployed the release with Helm's library.
	formerTool
	// unknownTool has written the release's fields, and perhaps others too, as a restore from a backup does.
	unknownTool
	person
	controller
)

// owner is one entry of managedFields, decoded.
type owner struct {
	meta.ManagedFieldsEntry
	role   role
	fields *fieldpath.Set
}

func (o owner) isRelease() bool { return o.role == helm || o.isOtherTool() }

func (o owner) isOtherTool() bool { return o.role == formerTool || o.role == unknownTool }

// Owners are the managers of one object, but for those of its status.
type Owners struct {
	live manifest.Object
	all  []owner
}

// OwnersOf decodes the managedFields of a live object.
func OwnersOf(live manifest.Object) Owners {
	owners := Owners{live: live}
	for _, entry := range live.GetManagedFields() {
		if entry.Subresource == "status" || entry.FieldsV1 == nil {
			continue
		}
		set := &fieldpath.Set{}
		_ = set.FromJSON(entry.FieldsV1.GetRawReader()) // the API server has written it
		owners.all = append(owners.all, owner{ManagedFieldsEntry: entry, role: roleOf(entry), fields: set})
	}
	// Helm's library takes its manager from the program's name. Whichever alone has marked the object has deployed it.
	marked := owners.where(func(o owner) bool { return o.fields.Has(releaseMark) })
	for i, o := range owners.all {
		if len(marked) == 1 && o.role == controller && o.fields.Has(releaseMark) {
			owners.all[i].role = unknownTool
		}
	}
	return owners
}

func roleOf(entry meta.ManagedFieldsEntry) role {
	begins := func(prefix string) bool { return strings.HasPrefix(entry.Manager, prefix) }
	switch {
	case begins("kubectl"):
		return person
	case entry.Subresource != "":
		return controller
	case entry.Manager == Manager:
		return helm
	case slices.ContainsFunc(formerTools, begins):
		return formerTool
	case entry.Manager == untracked:
		return unknownTool
	default:
		return controller
	}
}

func (o Owners) where(match func(owner) bool) []owner {
	return slices.DeleteFunc(slices.Clone(o.all), func(one owner) bool { return !match(one) })
}

func (o Owners) has(match func(owner) bool) bool { return slices.ContainsFunc(o.all, match) }

func (o Owners) fieldsOf(match func(owner) bool) *fieldpath.Set {
	union := &fieldpath.Set{}
	for _, one := range o.where(match) {
		union = union.Union(one.fields)
	}
	return union
}

// IncludeRelease reports whether Helm, or a program with its library, has written any of the object.
func (o Owners) IncludeRelease() bool { return o.has(owner.isRelease) }

// IncludeOthers reports whether anyone else has.
func (o Owners) IncludeOthers() bool { return o.has(func(one owner) bool { return !one.isRelease() }) }

// IncludeFormerTool reports whether some of the release's fields are under another name than Helm's.
func (o Owners) IncludeFormerTool() bool { return o.has(owner.isOtherTool) }

// AreServerSide reports whether a server-side apply would know all of the release's fields for its own, and so could
// remove them. It does not know those that were written client-side, by another tool, or as a Secret's stringData.
func (o Owners) AreServerSide() bool {
	unknown := func(one owner) bool {
		clientSide := one.Operation != meta.ManagedFieldsOperationApply
		_, hasStringData := one.fields.Children.Get(stringData[0])
		return one.isOtherTool() || one.role == helm && (clientSide || hasStringData)
	}
	return len(o.all) > 0 && !o.has(unknown)
}

// OthersOwn reports whether anyone but the release owns some part of a field of the spec.
func (o Owners) OthersOwn(specField string) bool {
	others := o.fieldsOf(func(one owner) bool { return !one.isRelease() })
	return ownsAnyOf(others, fieldpath.MakePathOrDie("spec", specField))
}

// ownsAnyOf reports whether the set has the field, or a part of it.
func ownsAnyOf(set *fieldpath.Set, path fieldpath.Path) bool {
	if set.Has(path) {
		return true
	}
	for _, element := range path {
		set = set.WithPrefix(element)
	}
	return !set.Empty()
}
