package activities

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/belay/belay/internal/fleet/site"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
)

// cache only saves requests: any worker can take any step without it.
type cache struct {
	journals *lru.Cache[journalKey, *journal.Store]
	bundles  *lru.Cache[bundleKey, *bundle.Rendered]
	fleets   *site.Cache
}

// journalKey has the connection, since a store writes with the credentials that it was made with.
type journalKey struct {
	cluster *kube.Cluster
	uid     string
}

// bundleKey has the namespace, since whoever can write a journal can name any digest in it.
type bundleKey struct{ namespace, digest string }

func newCache() *cache {
	// New fails only for a size below one.
	journals, _ := lru.New[journalKey, *journal.Store](256)
	bundles, _ := lru.New[bundleKey, *bundle.Rendered](64)
	return &cache{journals: journals, bundles: bundles, fleets: site.NewCache()}
}

// journal returns the one store that this process has for the run's journal.
func (c *cache) journal(cluster *kube.Cluster, ref run.Ref) *journal.Store {
	store := journal.For(cluster, ref)
	if ref.JournalUID == "" {
		return store
	}
	if known, found, _ := c.journals.PeekOrAdd(journalKey{cluster, ref.JournalUID}, store); found {
		return known
	}
	return store
}

// rendered reads what a run has rendered. That is nil, with an empty digest, before the run is prepared.
func (c *cache) rendered(ctx context.Context, bundles bundle.Store, digest string) (*bundle.Rendered, error) {
	if digest == "" {
		return nil, nil
	}
	key := bundleKey{bundles.Run.Namespace, digest}
	if known, found := c.bundles.Get(key); found {
		return known, nil
	}
	rendered, err := bundle.Get[bundle.Rendered](ctx, bundles, digest)
	if err != nil {
		return nil, err
	}
	c.bundles.Add(key, rendered)
	return rendered, nil
}
