package fields

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/belay/belay/internal/rules/manifest"
)

// Drifted is one field of a live object that is not as its manifest has it.
type Drifted struct {
	Field string
	// Recorded is nil for a field that was added, and Live for one that was deleted.
	Recorded, Live any
	// Manager has written it, and last wrote to the object At. Nobody is known to have deleted a field.
	Manager string
	At      time.Time
	path    fieldpath.Path
}

// Drift lists what has been added to the live object, changed in it or deleted from it, since its manifest was applied.
//
// It goes by who owns each field. What the release itself still owns is as the API server and its webhooks made it,
// defaults included, and what a controller owns is that controller's business.
func (o Owners) Drift(recorded manifest.Object) []Drifted {
	var all []Drifted
	for _, editor := range o.where(func(one owner) bool { return !one.isRelease() && !o.isController(one) }) {
		for _, path := range paths(editor.fields.Leaves()) {
			drifted, differs := o.compareAt(recorded, stored(path))
			isKnown := func(known Drifted) bool { return known.Field == drifted.Field }
			if !differs || slices.ContainsFunc(all, isKnown) {
				continue
			}
			drifted.Manager = editor.Manager
			if editor.Time != nil {
				drifted.At = editor.Time.UTC()
			}
			all = append(all, drifted)
		}
	}
	all = append(all, o.scaledThroughZero(recorded)...)
	for _, deleted := range missing(nil, recorded.Object, o.live.Object) {
		isWithin := func(known Drifted) bool { return strings.HasPrefix(deleted.Field, known.Field) }
		if !slices.ContainsFunc(all, isWithin) {
			all = append(all, deleted)
		}
	}
	return all
}

// ReplicasField is where a workload has its count.
const ReplicasField = ".spec.replicas"

// scaledThroughZero finds a count that nobody owns. That is what a scale to zero leaves, and any scale after it.
func (o Owners) scaledThroughZero(recorded manifest.Object) []Drifted {
	was := manifest.Replicas(recorded)
	live := manifest.Replicas(o.live)
	replicas := fieldpath.MakePathOrDie("spec", "replicas")
	isOwned := o.fieldsOf(func(owner) bool { return true }).Has(replicas)
	if isOwned || live == nil || live == was || was == nil && live != int64(0) {
		return nil
	}
	return []Drifted{{Field: ReplicasField, Recorded: was, Live: live, path: replicas}}
}

// controllerName matches the managers of Kubernetes' own controllers, and the usual names of others'.
var controllerName = regexp.MustCompile(
	`(?i)controller|operator|manager|injector|autoscal|webhook|provisioner|` +
		`^kube-|^kubelet|^k3s|^pilot|^istiod|^keda|^main$`,
)

// isController tells a program that looks after objects from a person's tool. Nothing marks one, so it goes by the
// name, and by whether the same manager writes the status.
func (o Owners) isController(one owner) bool {
	if one.role == person {
		return false
	}
	for _, entry := range o.live.GetManagedFields() {
		if entry.Manager == one.Manager && entry.Subresource == "status" {
			return true
		}
	}
	return controllerName.MatchString(one.Manager)
}

// bookkeeping are the fields that tools write about an object, and that say nothing of it.
var bookkeeping = []string{
	".status", ".metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
	".metadata.annotations.meta.helm.sh/", ".metadata.labels.app.kubernetes.io/managed-by",
	".spec.template.metadata.annotations.kubectl.kubernetes.io/restartedAt",
}

// compareAt compares one field that someone owns. An added one is named by the whole that was added with it.
func (o Owners) compareAt(recorded manifest.Object, path fieldpath.Path) (_ Drifted, differs bool) {
	if slices.ContainsFunc(bookkeeping, func(prefix string) bool { return strings.HasPrefix(path.String(), prefix) }) {
		return Drifted{}, false
	}
	if added := firstMissing(recorded, path); added != nil && o.wasAddedWhole(added) {
		path = added
	}
	live, _ := valueAt(o.live.Object, path)
	was, _ := valueAt(recorded.Object, path)
	differs = !isBlank(live) && was == nil || was != nil && !isSame(live, was)
	return Drifted{Field: path.String(), Recorded: was, Live: live, path: path}, differs && live != nil
}

// wasAddedWhole is false for a map that is there without the edit too, such as the annotations.
func (o Owners) wasAddedWhole(path fieldpath.Path) bool {
	ofOthers := o.fieldsOf(func(one owner) bool { return one.isRelease() || o.isController(one) })
	return !ownsAnyOf(ofOthers, path) && !strings.HasPrefix(".metadata.annotations", path.String())
}

// isSame compares a value that has one owner as a whole, such as a selector or a list of rules.
func isSame(live, recorded any) bool {
	return manifest.Contains(live, recorded) && manifest.Contains(recorded, withoutDefaults(live))
}

// defaulted are the fields that the API server fills in within such values.
var defaulted = []string{
	"apiGroup", "apiVersion", "defaultMode", "divisor", "expirationSeconds", "protocol", "scope", "volumeMode",
}

func withoutDefaults(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, inner := range value {
			if !slices.Contains(defaulted, name) {
				kept[name] = withoutDefaults(inner)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, inner := range value {
			kept[i] = withoutDefaults(inner)
		}
		return kept
	}
	return value
}

// isBlank reports whether a value sets nothing. False and zero are something.
func isBlank(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)), func(inner any) bool { return !isBlank(inner) })
	case []any:
		return len(value) == 0
	}
	return value == nil
}

// entryKeys are the fields by which Kubernetes' lists know their entries, the most particular first.
var entryKeys = []string{"mountPath", "containerPort", "port", "name", "ip"}

// missing lists the parts of a recorded value that the live one lacks.
func missing(path fieldpath.Path, recorded, live any) (gone []Drifted) {
	if isBlank(recorded) || len(path) == 1 && path.String() == ".status" {
		return nil
	}
	if live == nil {
		return []Drifted{{Field: path.String(), Recorded: recorded, path: path}}
	}
	switch recorded := recorded.(type) {
	case map[string]any:
		liveFields, _ := live.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(recorded)) {
			inner := append(path.Copy(), fieldpath.FieldNameElement(name))
			gone = append(gone, missing(inner, recorded[name], liveFields[name])...)
		}
	case []any:
		liveEntries, _ := live.([]any)
		for _, entry := range recorded {
			if key, liveEntry, isKeyed := findEntry(entry, liveEntries); isKeyed {
				gone = append(gone, missing(append(path.Copy(), key), entry, liveEntry)...)
			}
		}
	}
	return gone
}

// findEntry finds a list's entry by its key. A list with no key has one owner, who answers for any change to it.
func findEntry(entry any, live []any) (_ fieldpath.PathElement, found any, isKeyed bool) {
	fields, _ := entry.(map[string]any)
	at := slices.IndexFunc(entryKeys, func(key string) bool { return fields[key] != nil })
	if at < 0 {
		return fieldpath.PathElement{}, nil, false
	}
	key := entryKeys[at]
	for _, candidate := range live {
		other, _ := candidate.(map[string]any)
		if reflect.DeepEqual(other[key], fields[key]) && (found == nil || manifest.Contains(candidate, entry)) {
			found = candidate
		}
	}
	return fieldpath.KeyElementByFields(key, fields[key]), found, true
}
