package apply

import (
	"context"
	"fmt"
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/kube/serverside"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// PruneInput is the objects that a release no longer wants.
type PruneInput struct {
	Applier serverside.Applier
	Stale   []bundle.Stale
	// LeftOut are those that a person has skipped, and KeepData skips the claims, Namespaces and CRDs.
	LeftOut  []object.Ref
	KeepData bool
}

// Prune deletes stale objects in the reverse of the order in which they were applied.
// It returns what it did, in a few words.
func Prune(ctx context.Context, in PruneInput) (detail string, _ error) {
	leftOut := object.SetOf(in.LeftOut)
	var stale []bundle.Stale
	var refs []object.Ref
	for _, one := range in.Stale {
		if kept := leftOut[one.Key()] || in.KeepData && one.HoldsData(); !kept {
			stale = append(stale, one)
			refs = append(refs, one.Ref)
		}
	}
	known, err := in.Applier.Cluster.ReadAll(ctx, refs, in.Applier.Run.Namespace)
	if err != nil {
		return "", err
	}
	p := pruner{Applier: in.Applier, known: known}
	total := 0
	for _, wave := range manifest.Batches(stale, func(s bundle.Stale) int { return -s.Wave }) {
		deleted, err := p.deleteWave(ctx, wave)
		if err != nil {
			return "", err
		}
		total += deleted
	}
	return fmt.Sprintf("%d deleted", total) + leftOutDetail(in.LeftOut), nil
}

type pruner struct {
	serverside.Applier
	known kube.Objects
}

// deleteWave returns how many objects it has deleted.
func (p pruner) deleteWave(ctx context.Context, wave []bundle.Stale) (int, error) {
	var deleted []manifest.Object
	for _, tier := range manifest.Batches(wave, func(s bundle.Stale) int { return -manifest.Tier(s.Ref) }) {
		ofTier, err := p.deleteTier(ctx, tier)
		if err != nil {
			return 0, err
		}
		deleted = append(deleted, ofTier...)
	}
	// What an object depends on, such as the operator that lifts its finalizer, must outlast it.
	hasDependencies := wave[0].Wave > 0
	waitsForAll := p.Run.Operation == release.Uninstall && !p.Options.WaitForHooksOnly
	if !hasDependencies && !waitsForAll {
		return len(deleted), nil
	}
	return len(deleted), p.awaitGone(ctx, deleted)
}

// deleteTier returns the objects that were there, and were the release's to delete.
func (p pruner) deleteTier(ctx context.Context, tier []bundle.Stale) ([]manifest.Object, error) {
	deleted := make([]manifest.Object, len(tier))
	err := parallel.Each(tier, func(i int, stale bundle.Stale) error {
		live, err := p.Cluster.GetUnlessKnown(ctx, p.known, stale.Ref)
		if err != nil || !p.MayPrune(live) {
			return p.About(stale.Ref, err)
		}
		deleted[i] = live
		return p.About(stale.Ref, p.Cluster.Delete(ctx, live, p.deleteOptions()))
	})
	return slices.DeleteFunc(deleted, func(live manifest.Object) bool { return live == nil }), err
}

func (p pruner) deleteOptions() meta.DeleteOptions {
	switch p.Options.Cascade {
	case "foreground":
		return meta.DeleteOptions{PropagationPolicy: new(meta.DeletePropagationForeground)}
	case "orphan":
		return meta.DeleteOptions{PropagationPolicy: new(meta.DeletePropagationOrphan)}
	default:
		return meta.DeleteOptions{}
	}
}

// awaitGone waits tier by tier, so that it blames the objects that hold the others up.
func (p pruner) awaitGone(ctx context.Context, deleted []manifest.Object) error {
	lastTierFirst := func(o manifest.Object) int { return -manifest.Tier(manifest.RefOf(o)) }
	for _, tier := range manifest.Batches(deleted, lastTierFirst) {
		err := parallel.Each(tier, func(_ int, live manifest.Object) error {
			return p.About(manifest.RefOf(live), p.Cluster.AwaitGone(ctx, live, p.Timeout))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
