package controller

import (
	"context"
	"fmt"
	"time"

	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// dependsOnIndex finds the resources that depend on one.
const dependsOnIndex = "spec.dependsOn"

func indexDependencies(o kubeclient.Object) (keys []string) {
	for _, key := range resource.Dependencies(o.(*v1alpha1.BelayRelease)) {
		keys = append(keys, key.String())
	}
	return keys
}

// concernsNeighbours reports whether a change can end another resource's wait.
func concernsNeighbours(e event.UpdateEvent) bool {
	old, now := e.ObjectOld.(*v1alpha1.BelayRelease), e.ObjectNew.(*v1alpha1.BelayRelease)
	return isReady(old) != isReady(now) || old.Generation != now.Generation
}

func isReady(br *v1alpha1.BelayRelease) bool {
	return isReadyAt(br.Status, br.Generation) && br.DeletionTimestamp == nil
}

// neighbours are the resources that may be waiting for this one: to be deployed after it, or uninstalled after it.
func (r *reconciler) neighbours(ctx context.Context, o kubeclient.Object) (requests []reconcile.Request) {
	br := o.(*v1alpha1.BelayRelease)
	for _, dependent := range r.dependents(ctx, resource.KeyOf(br)) {
		if !isReady(&dependent) {
			requests = append(requests, reconcile.Request{NamespacedName: resource.KeyOf(&dependent)})
		}
	}
	if br.DeletionTimestamp != nil {
		for _, key := range resource.Dependencies(br) {
			requests = append(requests, reconcile.Request{NamespacedName: key})
		}
	}
	return requests
}

func (r *reconciler) dependents(ctx context.Context, key resource.Key) []v1alpha1.BelayRelease {
	var list v1alpha1.BelayReleaseList
	err := r.cached.List(ctx, &list, kubeclient.MatchingFields{dependsOnIndex: key.String()})
	logs.Dropped(ctx, "listing the resources that depend on one", err) // they have their own intervals
	return list.Items
}

// cachedOrEmpty is a resource that is not ready, and has no dependencies, if there is none within the controller's
// scope.
func (r *reconciler) cachedOrEmpty(ctx context.Context, key resource.Key) *v1alpha1.BelayRelease {
	br := &v1alpha1.BelayRelease{}
	_ = r.cached.Get(ctx, key, br)
	return br
}

func (p *pass) cycle(ctx context.Context) []resource.Key {
	return resource.Cycle(p.key, func(key resource.Key) []resource.Key {
		return resource.Dependencies(p.cachedOrEmpty(ctx, key))
	})
}

// awaitDependencies reports the first that is not ready. Of another namespace's resource, it tells no more than that.
func (p *pass) awaitDependencies(ctx context.Context) (_ report, isBlocked bool) {
	for _, key := range resource.Dependencies(p.br) {
		dependency := p.cachedOrEmpty(ctx, key)
		if known, isKnown := p.memos.Load(key); isKnown && known.(*memo).isFetching.Load() && isReady(dependency) {
			return p.settling(time.Second), true // the same commit may have changed its chart
		}
		if isReady(dependency) {
			continue
		}
		if cycle := p.cycle(ctx); cycle != nil {
			err := trouble.New(trouble.BadInput, "DependencyCycle", "dependsOn has a cycle: %s", resource.Chain(cycle))
			return p.failed(err), true
		}
		stands := "is not ready"
		if key.Namespace == p.br.Namespace && dependency.Name == "" {
			stands = "does not exist"
		}
		message := fmt.Sprintf("the BelayRelease %s %s", key, stands)
		cause := release.Cause{Reason: "DependencyNotReady", Message: message}
		r := p.report(v1alpha1.Waiting, cause.Reason, "The run waits, since "+cause.Message+".")
		r.cause = &cause
		return r, true
	}
	return report{}, false
}
