package resource

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/api/v1alpha1"
)

// Key names a resource, and its release.
type Key = types.NamespacedName

// KeyOf is the resource's own.
func KeyOf(r *v1alpha1.BelayRelease) Key { return Key{Namespace: r.Namespace, Name: r.Name} }

// Dependencies are the resources that must be ready before this one is deployed.
func Dependencies(r *v1alpha1.BelayRelease) []Key {
	var keys []Key
	for _, dependency := range r.Spec.DependsOn {
		namespace := cmp.Or(string(dependency.Namespace), r.Namespace)
		keys = append(keys, Key{Namespace: namespace, Name: string(dependency.Name)})
	}
	return keys
}

// Cycle is a chain of dependencies that leads from a resource back to itself, with that at both ends, or nil.
func Cycle(start Key, dependenciesOf func(Key) []Key) []Key {
	seen := map[Key]bool{}
	var follow func(chain []Key) []Key
	follow = func(chain []Key) []Key {
		for _, next := range dependenciesOf(chain[len(chain)-1]) {
			longer := append(slices.Clone(chain), next)
			if next == start {
				return longer
			}
			if seen[next] {
				continue
			}
			seen[next] = true
			if cycle := follow(longer); cycle != nil {
				return cycle
			}
		}
		return nil
	}
	return follow([]Key{start})
}

// Chain words a Cycle.
func Chain(keys []Key) string {
	var names []string
	for _, key := range keys {
		names = append(names, key.String())
	}
	return strings.Join(names, " → ")
}
