package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// lingering is how long an upgrade waits for a pruned object to go. As in Helm, a finalizer does not hold the run.
const lingering = 2 * time.Second

// PruneInput is the objects that a release no longer wants.
type PruneInput struct {
	Applier write.Applier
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
	p.Dependents = &write.Dependents{}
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
	write.Applier
	known kube.Objects
}

// deleteWave returns how many objects it has deleted.
func (p pruner) deleteWave(ctx context.Context, wave []bundle.Stale) (int, error) {
	hasWorkloads := slices.ContainsFunc(wave, func(s bundle.Stale) bool { return s.Key().Group == "apps" })
	var deleted []manifest.Object
	for _, tier := range manifest.Batches(wave, func(s bundle.Stale) int { return -manifest.Tier(s.Ref) }) {
		ofTier, err := p.deleteTier(ctx, tier)
		if err != nil {
			return 0, err
		}
		deleted = append(deleted, ofTier...)
		// The operator that lifts a custom resource's finalizer may be among the workloads, and must outlast it.
		if manifest.Tier(tier[0].Ref) == manifest.LastTier && hasWorkloads {
			if err := p.awaitGone(ctx, withFinalizers(ofTier)); err != nil {
				return 0, err
			}
		}
	}
	// So must whatever an object depends on.
	hasDependencies := wave[0].Wave > 0
	waitsForAll := p.Run.Operation == release.Uninstall && !p.Options.WaitForHooksOnly
	if hasDependencies || waitsForAll {
		return len(deleted), p.awaitGone(ctx, deleted)
	}
	return len(deleted), p.nameLingering(ctx, deleted)
}

func withFinalizers(objects []manifest.Object) []manifest.Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o manifest.Object) bool { return len(o.GetFinalizers()) == 0 })
}

// nameLingering gives the deleted objects a moment to go, and notes those that have not.
func (p pruner) nameLingering(ctx context.Context, deleted []manifest.Object) error {
	deadline := time.Now().Add(lingering)
	return parallel.Each(deleted, func(_ int, live manifest.Object) error {
		ref := manifest.RefOf(live)
		left, err := p.Cluster.PollGone(ctx, live, time.Until(deadline))
		if left != nil {
			p.Note(ref, "deleted, but not gone yet; its finalizers are %v", left.GetFinalizers())
		}
		return p.About(ref, err)
	})
}

// deleteTier returns the objects that were there, and were the release's to delete.
func (p pruner) deleteTier(ctx context.Context, tier []bundle.Stale) ([]manifest.Object, error) {
	deleted := make([]manifest.Object, len(tier))
	err := parallel.Each(tier, func(i int, stale bundle.Stale) (err error) {
		live := p.known[stale.Key()]
		if live == nil {
			live, err = p.Cluster.GetAnyVersion(ctx, stale.Ref)
		}
		if err != nil || live == nil || !p.MayPrune(live, stale.Unmarked) {
			return p.About(stale.Ref, err)
		}
		if !stale.HoldsData() { // the gate before the prune has asked for all that held data when the run was planned
			if err := p.MayDelete(ctx, live, "deleting it"); err != nil {
				return p.About(stale.Ref, err)
			}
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
