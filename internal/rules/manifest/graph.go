package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/object"
)

// graph is the dependencies among a release's objects, each of which is known by its index.
type graph struct {
	refs      []object.Ref
	index     map[object.Key]int
	places    []Place
	namespace string
	unmet     []error
}

func newGraph(objects []Object, namespace string) *graph {
	g := &graph{
		refs:      Refs(objects),
		index:     map[object.Key]int{},
		places:    make([]Place, len(objects)),
		namespace: namespace,
	}
	for i, ref := range g.refs {
		g.index[ref.Key()] = i
	}
	return g
}

func (g *graph) addNeed(i int, need Need) {
	if !slices.Contains(g.places[i].Needs, need) {
		g.places[i].Needs = append(g.places[i].Needs, need)
	}
}

// addDeclaredNeeds adds the targets of an object's depends-on annotation, and notes those that are not there to add.
func (g *graph) addDeclaredNeeds(i int, annotation string) {
	for target := range strings.SplitSeq(annotation, ",") {
		if strings.TrimSpace(target) == "" {
			continue
		}
		if err := g.addDeclaredNeed(i, target); err != nil {
			g.unmet = append(g.unmet, err)
		}
	}
}

func (g *graph) addDeclaredNeed(i int, target string) error {
	key, valid := parseTarget(target)
	if !valid {
		return fmt.Errorf("%s: depends-on %q must read GROUP/namespaces/NAMESPACE/KIND/NAME or GROUP/KIND/NAME",
			g.label(i), target)
	}
	on, ours := g.index[key]
	if !ours && key.Namespace == "" { // a source cannot always know its namespace
		key.Namespace = g.refs[i].Namespace
		on, ours = g.index[key]
	}
	if !ours {
		return fmt.Errorf("%s depends on %s, which is not in the release", g.label(i), strings.TrimSpace(target))
	}
	g.addNeed(i, Need{On: on})
	return nil
}

func parseTarget(target string) (object.Key, bool) {
	parts := strings.Split(strings.TrimSpace(target), "/")
	switch {
	case len(parts) == 5 && parts[1] == "namespaces":
		return object.Key{Group: parts[0], Namespace: parts[2], Kind: parts[3], Name: parts[4]}, true
	case len(parts) == 3:
		return object.Key{Group: parts[0], Kind: parts[1], Name: parts[2]}, true
	}
	return object.Key{}, false
}

func (g *graph) label(i int) string { return g.refs[i].Label(g.namespace) }

// dependsOn reports whether one object needs another, directly or not.
func (g *graph) dependsOn(from, to int, seen map[int]bool) bool {
	if from == to {
		return true
	}
	seen[from] = true
	for _, need := range g.places[from].Needs {
		if !seen[need.On] && g.dependsOn(need.On, to, seen) {
			return true
		}
	}
	return false
}

// assignWaves puts each object one wave after the last of those that it needs.
func (g *graph) assignWaves() error {
	done := make([]bool, len(g.refs))
	var visit func(i int, path []int) error
	visit = func(i int, path []int) error {
		if start := slices.Index(path, i); start >= 0 {
			var names []string
			for _, member := range append(path[start:], i) {
				names = append(names, g.label(member))
			}
			return fmt.Errorf("depends-on makes a cycle: %s", strings.Join(names, " → "))
		}
		if done[i] {
			return nil
		}
		for _, need := range g.places[i].Needs {
			if err := visit(need.On, append(path, i)); err != nil {
				return err
			}
			g.places[i].Wave = max(g.places[i].Wave, g.places[need.On].Wave+1)
		}
		done[i] = true
		return nil
	}
	for i := range g.refs {
		if err := visit(i, nil); err != nil {
			return err
		}
	}
	return nil
}
