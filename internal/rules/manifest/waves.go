package manifest

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const dependsOn = "config.kubernetes.io/depends-on"

// Need is a dependency of one object on another of the same release.
type Need struct {
	// On is the other object's index.
	On int `json:"on"`
	// Endpoints marks a registration's wait for its Service. That wait is bounded; the others are not.
	Endpoints bool `json:"endpoints,omitempty"`
}

// Place is where an object stands in the order.
type Place struct {
	Wave  int    `json:"wave,omitempty"`
	Needs []Need `json:"needs,omitempty"`
}

// Ordered is the order of a release's objects.
type Ordered struct {
	Places []Place
	// Unmet has an error for each declared dependency that names no object of the release, and so is not waited for.
	Unmet []error
}

// Order gives each object a wave. There is a further wave only for a real dependency. It fails only for a cycle.
func Order(objects []Object, namespace string) (Ordered, error) {
	g := newGraph(objects, namespace)
	crds := map[schema.GroupKind]int{}
	var registrations []int // those whose Service is in the release
	for i, o := range objects {
		if g.refs[i].IsCRD() {
			crds[DefinedKind(o)] = i
		}
		for _, service := range registeredServices(o) {
			if on, ours := g.index[service]; ours {
				g.addNeed(i, Need{On: on, Endpoints: true})
			}
		}
		if len(g.places[i].Needs) > 0 {
			registrations = append(registrations, i)
		}
		g.addDeclaredNeeds(i, Annotation(o, dependsOn))
	}
	for i, o := range objects {
		kind := o.GroupVersionKind().GroupKind()
		if crd, ours := crds[kind]; ours {
			g.addNeed(i, Need{On: crd})
		}
		if !isCustom(kind.Group) {
			continue
		}
		// Helm applies custom resources after registrations, so charts count on their being guarded.
		for _, registration := range registrations {
			if guards(objects[registration], kind.Group) && !g.dependsOn(registration, i, map[int]bool{}) {
				g.addNeed(i, Need{On: registration})
			}
		}
	}
	err := g.assignWaves()
	return Ordered{Places: g.places, Unmet: g.unmet}, err
}

// DefinedKind is the kind that a CRD defines.
func DefinedKind(crd Object) schema.GroupKind {
	return schema.GroupKind{
		Group: String(crd.Object, "spec", "group"),
		Kind:  String(crd.Object, "spec", "names", "kind"),
	}
}

func isCustom(group string) bool {
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}
