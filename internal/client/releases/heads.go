package releases

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/belay/belay/internal/store/freeze"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
)

// currentSelectors choose the Secrets of which one changes whenever a row does. That leaves out the superseded records
// and the ended journals, which are most of all.
var currentSelectors = []string{
	"owner in (helm," + freeze.Owner + "),status!=superseded", journal.OpenSelector,
}

// mostListedAlone is how many changed releases are cheaper to list one by one than with all the others.
const mostListedAlone = 30

// headsByRelease has the metadata of each release's Secrets.
type headsByRelease map[releaseKey][]meta.ObjectMeta

func (r Reader) listHeads(ctx context.Context, namespace string, selectors ...string) (headsByRelease, error) {
	lists := make([][]meta.PartialObjectMetadata, len(selectors))
	err := parallel.Each(selectors, func(i int, selector string) (err error) {
		lists[i], err = r.Runs.Cluster.SecretMetadata(ctx, namespace, selector)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing releases: %w", err)
	}
	heads := headsByRelease{}
	for _, head := range slices.Concat(lists...) {
		key := releaseKey{head.Namespace, head.Labels["name"]}
		heads[key] = append(heads[key], head.ObjectMeta)
	}
	return heads, nil
}

// NamespacesOf lists the namespaces in which a release of that name has a revision or an unfinished run.
func (r Reader) NamespacesOf(ctx context.Context, name string) (namespaces []string, _ error) {
	heads, err := r.listHeads(ctx, "", "owner=helm,name="+name, journal.OpenSelector+",name="+name)
	for key := range heads {
		namespaces = append(namespaces, key.namespace)
	}
	slices.Sort(namespaces)
	return namespaces, err
}

var parsedSelectors = sync.OnceValue(func() (parsed []labels.Selector) {
	for _, selector := range currentSelectors {
		one, _ := labels.Parse(selector) // they are constants, which the tests send to a cluster
		parsed = append(parsed, one)
	}
	return parsed
})

// versionOf is the same whether or not the heads have those that are not current.
func versionOf(heads []meta.ObjectMeta) string {
	var versions []string
	for _, head := range heads {
		chooses := func(selector labels.Selector) bool { return selector.Matches(labels.Set(head.Labels)) }
		if slices.ContainsFunc(parsedSelectors(), chooses) {
			versions = append(versions, string(head.UID)+" "+head.ResourceVersion)
		}
	}
	slices.Sort(versions)
	return strings.Join(slices.Compact(versions), ",")
}

// headsToList has all heads of each release whose row is not known, and at least the current ones of the others.
func (r Reader) headsToList(ctx context.Context, namespace string, known *Rows) (headsByRelease, error) {
	if known.Len() == 0 {
		return r.listHeads(ctx, namespace, journal.Selector)
	}
	heads, err := r.listHeads(ctx, namespace, currentSelectors...)
	if err != nil {
		return nil, err
	}
	changed := slices.DeleteFunc(slices.Collect(maps.Keys(heads)), func(key releaseKey) bool {
		_, isKnown := known.Get(versionOf(heads[key])) // which also keeps it from being evicted next
		return isKnown
	})
	if len(changed) > mostListedAlone {
		return r.listHeads(ctx, namespace, journal.Selector)
	}
	whole := make([]headsByRelease, len(changed))
	err = parallel.Each(changed, func(i int, key releaseKey) (err error) {
		whole[i], err = r.listHeads(ctx, key.namespace, journal.Selector+",name="+key.name)
		return err
	})
	for i, key := range changed {
		heads[key] = whole[i][key]
	}
	return heads, err
}
