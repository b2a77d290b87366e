package preflight

import (
	"context"
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// checkUnwanted finds which unwanted objects are there, or may be, and are the release's to delete.
func (c *checker) checkUnwanted(ctx context.Context) (stale []bundle.Stale, effects []Effect, _ error) {
	unwanted := slices.Clone(c.Rendered.Stale)
	lives := make([]manifest.Object, len(unwanted))
	err := parallel.Each(unwanted, func(i int, one bundle.Stale) (err error) {
		lives[i], err = c.checkDeletion(ctx, &unwanted[i])
		return c.triage(one.Ref, err)
	})
	for i, live := range lives {
		if live != nil {
			stale = append(stale, unwanted[i])
			effects = append(effects, Effect{Action: release.Delete, Before: live, TakesData: unwanted[i].HoldsData()})
		}
	}
	return stale, effects, err
}

// checkDeletion returns the object if it is to be deleted, and completes stale from it.
func (c *checker) checkDeletion(ctx context.Context, stale *bundle.Stale) (manifest.Object, error) {
	if c.isOwnNamespace(stale.Ref) {
		c.Applier.Note(stale.Ref, "not deleted, since the release itself is stored in it")
		return nil, nil
	}
	if c.Catalog.Unavailable(stale.Ref) { // the prune waits for its API, and a person can skip it there
		return manifest.Stub(stale.Ref), nil
	}
	live, err := c.Applier.Cluster.Get(ctx, stale.Ref)
	if err != nil || live == nil {
		return nil, err
	}
	stale.Unmarked, err = c.isOwnUnmarked(live)
	if err != nil || !c.Applier.MayPrune(live, stale.Unmarked) {
		return nil, err
	}
	return live, parallel.Do(
		func() (err error) {
			stale.TakesData, err = c.takesData(ctx, live)
			return err
		},
		func() error {
			if c.isOff() {
				return nil
			}
			return c.Applier.Cluster.Delete(ctx, live, meta.DeleteOptions{DryRun: []string{meta.DryRunAll}})
		})
}
