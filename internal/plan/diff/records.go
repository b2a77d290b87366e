package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Contents is what a record says is to be in the cluster.
type Contents struct {
	Objects, Hooks []Part
	// CRDs counts the first Objects, which are those of the chart's crds/.
	CRDs int
}

// Part is one object or hook of a record.
type Part struct {
	Object manifest.Object
	// Template is the file that a hook comes from, and Events are its events.
	Template, Events string
}

// HooksOf reads a record's hooks. The record may be nil. What cannot be read is reported by whoever runs it.
func HooksOf(content *record.Release) (hooks []Part) {
	if content == nil {
		return nil
	}
	for _, stored := range content.Hooks {
		var events []string
		for _, event := range stored.Events {
			events = append(events, event.String())
		}
		parsed, _ := manifest.Parse([]manifest.Document{{Text: stored.Manifest}})
		for _, o := range manifest.Objects(parsed) {
			manifest.Tidy(o)
			hooks = append(hooks, Part{Object: o, Template: stored.Path, Events: strings.Join(events, ",")})
		}
	}
	return hooks
}

// ContentsOf reads a record, which may be nil.
func ContentsOf(content *record.Release) (Contents, error) {
	if content == nil {
		return Contents{}, nil
	}
	var documents []manifest.Document
	if content.Chart != nil {
		for _, crd := range content.Chart.CRDObjects() {
			documents = append(documents, manifest.Split(crd.Name, string(crd.File.Data))...)
		}
	}
	crds, _ := manifest.Parse(documents) // --skip-crds lets through what cannot be read
	parsed, err := manifest.Parse(manifest.SplitRendered(content.Manifest))
	contents := Contents{Hooks: HooksOf(content), CRDs: len(crds)}
	for _, o := range manifest.Objects(append(crds, parsed...)) {
		manifest.Tidy(o)
		contents.Objects = append(contents.Objects, Part{Object: o})
	}
	return contents, err
}

// ObjectsIn drops all but the objects.
func ObjectsIn(parts ...[]Part) (objects []manifest.Object) {
	for _, part := range slices.Concat(parts...) {
		objects = append(objects, part.Object)
	}
	return objects
}

// Pair is one part in two revisions. Either may be zero.
type Pair struct{ Before, After Part }

// Changed pairs the parts of two revisions, and leaves out those that are the same. A hook whose name has changed, as
// with a tag in it, is known by its template.
func Changed(before, after []Part, namespace string) []Pair {
	left := slices.Clone(before)
	pairs := make([]Pair, len(after))
	for _, matches := range []func(a, b Part) bool{
		func(a, b Part) bool { return a.label(namespace) == b.label(namespace) && a.Events == b.Events },
		func(a, b Part) bool { return a.label(namespace) == b.label(namespace) },
		func(a, b Part) bool {
			return a.Template != "" && a.Template == b.Template && a.Object.GetKind() == b.Object.GetKind()
		},
	} {
		for i, part := range after {
			pairs[i].After = part
			if pairs[i].Before.Object != nil {
				continue
			}
			if at := slices.IndexFunc(left, func(old Part) bool { return matches(old, part) }); at >= 0 {
				pairs[i].Before = left[at]
				left = slices.Delete(left, at, at+1)
			}
		}
	}
	for _, old := range left {
		pairs = append(pairs, Pair{Before: old})
	}
	return slices.DeleteFunc(pairs, Pair.isSame)
}

// isSame leaves the name of a test aside, since charts make those up at random.
func (p Pair) isSame() bool {
	after := p.After.Object
	if p.Before.Events == "test" && p.After.Events == "test" {
		after = after.DeepCopy()
		after.SetName(p.Before.Object.GetName())
	}
	return Equal(p.Before.Object, after)
}

func (p Part) label(namespace string) string {
	ref := manifest.RefOf(p.Object)
	ref.Name = cmp.Or(ref.Name, p.Object.GetGenerateName())
	ref.Namespace = cmp.Or(ref.Namespace, namespace)
	return ref.Label(namespace)
}

// Change words a pair for people, without its diff.
func (p Pair) Change(namespace string) release.Change {
	subject := p.After
	action := release.Update
	switch {
	case p.Before.Object == nil:
		action = release.Create
	case p.After.Object == nil:
		subject = p.Before
		action = release.Delete
	}
	return release.Change{Object: text.Line(subject.label(namespace), 400), Action: action, Hook: subject.Events}
}

// Unified is the pair's diff.
func (p Pair) Unified(mask text.Mask) string { return Unified(p.Before.Object, p.After.Object, mask) }
