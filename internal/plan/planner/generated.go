package planner

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
)

// Helm can install an object that has only a generateName, and does not record the name that it got. Belay finds such
// an object by its marks, and writes the names of its own into the record.

// findGenerated gives each nameless object of an earlier revision the name of its live one, and drops any that is gone.
func (p *planning) findGenerated(ctx context.Context, objects []manifest.Object) ([]manifest.Object, error) {
	taken := map[types.UID]bool{}
	for _, o := range objects {
		ref, isServed := p.catalog.Served(manifest.RefOf(o))
		if ref.Name != "" || !isServed {
			continue
		}
		client, err := p.Cluster.ClientFor(ctx, ref)
		if err != nil {
			return nil, err
		}
		list, err := client.List(ctx, meta.ListOptions{LabelSelector: manifest.ManagedBySelector})
		if err != nil {
			return nil, fmt.Errorf("looking for the %s whose name begins with %s: %w",
				ref.Kind, o.GetGenerateName(), err)
		}
		candidates := slices.DeleteFunc(list.Items, func(live unstructured.Unstructured) bool {
			isOwn := manifest.Owner(&live) == p.Run.Namespace+"/"+p.Run.Release
			return !isOwn || live.GetGenerateName() != o.GetGenerateName() || taken[live.GetUID()]
		})
		if len(candidates) > 0 {
			hasItsSpec := func(live unstructured.Unstructured) bool {
				return manifest.Contains(live.Object["spec"], o.Object["spec"])
			}
			live := candidates[max(0, slices.IndexFunc(candidates, hasItsSpec))]
			taken[live.GetUID()] = true
			o.SetName(live.GetName())
		}
	}
	return slices.DeleteFunc(objects, func(o manifest.Object) bool { return o.GetName() == "" }), nil
}

// nameGenerated names a chart's nameless objects. One whose spec is unchanged stays the object that it was, as a Job
// with a name would.
func (p *planning) nameGenerated(parsed []manifest.Parsed) {
	taken := object.Set{}
	for i, one := range parsed {
		o := one.Object
		if o.GetName() != "" || !p.isChart() {
			continue
		}
		const longestPrefix = 58 // as in the API server
		o.SetName(fmt.Sprintf("%.*s%.5s", longestPrefix, o.GetGenerateName(), manifest.Digest(p.Run.ID, i, o)))
		for _, old := range slices.Concat(p.earlier...) {
			isSame := old.Object.GetGenerateName() == o.GetGenerateName() && old.Object.GetKind() == o.GetKind() &&
				old.Object.GetNamespace() == o.GetNamespace() &&
				reflect.DeepEqual(old.Object.Object["spec"], o.Object["spec"])
			if isSame && !taken[old.Ref().Key()] {
				o.SetName(old.Object.GetName())
			}
		}
		taken[manifest.RefOf(o).Key()] = true
	}
	if len(taken) > 0 {
		p.rendered.Record.Manifest = asManifest(parsed)
	}
}
