package activities

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/belay/belay/internal/fleet/site"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/checkpoint"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
)

// cache only saves requests: any worker can take any step without it.
type cache struct {
	journals *lru.Cache[journalKey, *journal.Store]
	bundles  *lru.Cache[bundleKey, *bundle.Rendered]
	// planned has the checkpoint with which each execution has ended its planning.
	planned *lru.Cache[string, plannedAt]
	fleets  *site.Cache
}

type plannedAt struct {
	checkpoint.Pending
	// bundle is the plan's, and began is when the checkpoint was sent.
	bundle string
	began  time.Time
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
	planned, _ := lru.New[string, plannedAt](64)
	return &cache{journals: journals, bundles: bundles, planned: planned, fleets: site.NewCache()}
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

// takePlanned gives out a planning's checkpoint once, while it is no older than a step's own reads may be, and only if
// no person has had a say since.
func (c *cache) takePlanned(state run.State) (_ checkpoint.Pending, isFresh bool) {
	planned, _ := c.planned.Peek(state.Lease.Execution)
	isOnlyTaker := c.planned.Remove(state.Lease.Execution)
	return planned.Pending, isOnlyTaker && planned.bundle == state.Plan.Bundle && len(state.Decisions) == 0 &&
		time.Since(planned.began) < longestReadAhead
}
