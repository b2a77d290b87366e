package apply

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// Delete deletes that very object, and never a later one of the same name.
func Delete(ctx context.Context, cluster *kube.Cluster, live manifest.Object, options meta.DeleteOptions) error {
	client, err := cluster.ClientFor(ctx, manifest.RefOf(live))
	if err != nil {
		return err
	}
	options.Preconditions = meta.NewUIDPreconditions(string(live.GetUID()))
	if options.PropagationPolicy == nil {
		options.PropagationPolicy = new(meta.DeletePropagationBackground)
	}
	if err := client.Delete(ctx, live.GetName(), options); !apierrors.IsConflict(err) {
		return kube.IgnoreNotFound(err)
	}
	return nil
}

// DeleteAndWait deletes the object, and returns once its name is free.
func DeleteAndWait(ctx context.Context, cluster *kube.Cluster, live manifest.Object, options meta.DeleteOptions, timeout time.Duration) error {
	if err := Delete(ctx, cluster, live, options); err != nil {
		return err
	}
	return awaitGone(ctx, cluster, live, timeout)
}

func awaitGone(ctx context.Context, cluster *kube.Cluster, live manifest.Object, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		now, err := Get(ctx, cluster, manifest.RefOf(live))
		if err != nil || now == nil || now.GetUID() != live.GetUID() {
			return true, err
		} else if time.Now().After(deadline) {
			return true, trouble.New(trouble.Final, run.ReasonTimeout, "it was deleted %s ago and is still there; its finalizers are [%s]", timeout, strings.Join(now.GetFinalizers(), ", "))
		}
		return false, nil
	})
}

// Prunable reports whether a stale object is still the release's to delete.
func (a Applier) Prunable(live manifest.Object) bool {
	return live != nil && manifest.Owner(live) == a.Owner() && !manifest.Kept(live)
}

// Prune deletes stale objects in the reverse of the order in which they were applied, and returns how many there were.
func (a Applier) Prune(ctx context.Context, stale []bundle.Stale) (int, error) {
	var refs []object.Ref
	for _, one := range stale {
		refs = append(refs, one.Ref)
	}
	survey, err := Survey(ctx, a.Cluster, refs, a.State.Namespace)
	if err != nil {
		return 0, err
	}
	var options meta.DeleteOptions
	if cascade := a.State.Options.Cascade; cascade != "" {
		options.PropagationPolicy = new(meta.DeletionPropagation(strings.ToUpper(cascade[:1]) + cascade[1:]))
	}
	var count atomic.Int64
	for _, wave := range manifest.Batches(stale, func(s bundle.Stale) int { return -s.Wave }) {
		deleted := make([][]manifest.Object, 0, len(wave))
		for _, tier := range manifest.Batches(wave, func(s bundle.Stale) int { return -manifest.Tier(s.Ref) }) {
			gone := make([]manifest.Object, len(tier))
			deleted = append(deleted, gone)
			if err := parallel.Each(tier, func(i int, one bundle.Stale) error {
				live, err := survey.Of(ctx, a.Cluster, one.Ref)
				if err == nil && a.Prunable(live) {
					gone[i], err = live, Delete(ctx, a.Cluster, live, options)
					count.Add(1)
				}
				return a.about(one.Ref, err)
			}); err != nil {
				return 0, err
			}
		}
		// What an object depends on, such as the operator that lifts its finalizer, must outlast it.
		if wave[0].Wave > 0 || a.State.Operation == release.Uninstall && !a.State.Options.WaitForHooksOnly {
			if err := a.awaitAllGone(ctx, deleted); err != nil {
				return 0, err
			}
		}
	}
	return int(count.Load()), nil
}

func (a Applier) awaitAllGone(ctx context.Context, tiers [][]manifest.Object) error {
	for _, tier := range tiers {
		if err := parallel.Each(tier, func(_ int, live manifest.Object) error {
			if live == nil {
				return nil
			}
			return a.about(manifest.RefOf(live), awaitGone(ctx, a.Cluster, live, a.State.Limits.Timeout))
		}); err != nil {
			return err
		}
	}
	return nil
}

func (a Applier) about(ref object.Ref, err error) error {
	if err == nil {
		return nil
	}
	return trouble.About(ref, a.State.Namespace, err)
}
