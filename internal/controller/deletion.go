package controller

import (
	"context"
	"fmt"
	"slices"

	core "k8s.io/api/core/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

const keepHint = "to delete the resource and leave the release, set spec.deletionPolicy to Orphan"

// wantsUninstall reports whether deleting the resource is to uninstall the release.
func (p *pass) wantsUninstall(ctx context.Context) (bool, error) {
	isWanted := p.br.Spec.DeletionPolicy == v1alpha1.Uninstall
	if p.br.DeletionTimestamp == nil {
		return isWanted, nil
	}
	if !isWanted || p.br.Spec.Suspend || !hasFinalizer(p.br) {
		return false, nil
	}
	isSweptAway, err := p.isSweptAway(ctx)
	return !isSweptAway, err
}

// letGo lets a deleted resource go, and leaves its release. It first tries to end an uninstall that it has begun, so
// that nobody approves that later. This is the way out of any trouble, so no error holds it up.
func (p *pass) letGo(ctx context.Context) report {
	if hasFinalizer(p.br) {
		logs.Dropped(ctx, "ending the uninstall", p.endUninstall(ctx)) // the next resource of this name does that too
	}
	if err := p.setFinalizer(ctx, false); err != nil {
		return p.failed(err)
	}
	p.forget(p.key)
	return report{}
}

func (p *pass) endUninstall(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, longestRetry)
	defer cancel()
	if err := p.connect(ctx); err != nil {
		return err
	}
	if err := p.lookAndAttend(ctx); err != nil || !resource.HasOpenUninstall(p.found) {
		return err
	}
	return p.keeper.EndUninstall(ctx, p.found)
}

func hasFinalizer(br *v1alpha1.BelayRelease) bool {
	return controllerutil.ContainsFinalizer(br, v1alpha1.UninstallFinalizer)
}

// setFinalizer is given false for any resource whose deletion is to leave its release, so that such a one can be
// deleted while no controller runs.
func (p *pass) setFinalizer(ctx context.Context, isWanted bool) error {
	if hasFinalizer(p.br) == isWanted {
		return nil
	}
	old := p.br.DeepCopy()
	if isWanted {
		controllerutil.AddFinalizer(p.br, v1alpha1.UninstallFinalizer)
	} else {
		controllerutil.RemoveFinalizer(p.br, v1alpha1.UninstallFinalizer)
	}
	err := p.cached.Patch(ctx, p.br, kubeclient.MergeFromWithOptions(old, kubeclient.MergeFromWithOptimisticLock{}))
	return kubeclient.IgnoreNotFound(err)
}

// isSweptAway reports whether the resource is only going with its CRD or its namespace. Whoever removes Belay has not
// asked to uninstall every release, and a namespace that is being deleted takes no journal.
func (p *pass) isSweptAway(ctx context.Context) (bool, error) {
	crds := apiextensions.SchemeGroupVersion.WithResource("customresourcedefinitions")
	for kind, name := range map[schema.GroupVersionResource]string{
		crds: "belayreleases." + v1alpha1.GroupVersion.Group,
		core.SchemeGroupVersion.WithResource("namespaces"): p.br.Namespace,
	} {
		holder, err := p.own.Metadata.Resource(kind).Get(ctx, name, meta.GetOptions{})
		if err != nil {
			return false, fmt.Errorf("finding out why the resource was deleted: %w", err)
		}
		if holder.DeletionTimestamp != nil {
			return true, nil
		}
	}
	return false, nil
}

// uninstall removes the release of a deleted resource, and then the finalizer. No run is under way.
func (p *pass) uninstall(ctx context.Context) report {
	seen, index := p.found.Seen, p.found.Index
	isGone := !index.LastRecord().IsInstalled() && (p.found.Journal == nil || seen.Phase == release.Succeeded)
	// A resource that never got to deploy has no say over what someone else has installed.
	isOthers := !index.HasRevisionOfResource() && (seen.File == "" || index.LastRecord().Exists())
	switch {
	case isGone, isOthers:
		return p.andAgain(p.setFinalizer(ctx, false))
	case seen.Operation == release.Uninstall && resource.IsFrozen(p.found):
		return p.awaitFreeze(ctx)
	case seen.Phase.Held() && (seen.Operation == release.Uninstall || seen.ErrorCode == run.CodePaused):
		r := p.openRun()
		r.message += ". The resource has been deleted, and waits for this run; " + keepHint + "."
		return r
	case resource.HasBegunUninstall(p.found):
		return p.notUninstalled(v1alpha1.Aborted, "a person has ended its run")
	case seen.Phase == release.Refused && seen.Operation == release.Uninstall && p.now.Before(p.memo.nextTry):
		r := p.notUninstalled(v1alpha1.Refused, seen.Cause.String())
		r.again, r.keepsBackoff = p.memo.nextTry.Sub(p.now), true
		return r
	}
	goesFirst := func(dependent v1alpha1.BelayRelease) bool {
		return dependent.DeletionTimestamp != nil && hasFinalizer(&dependent)
	}
	if slices.ContainsFunc(p.dependents(ctx, p.key), goesFirst) && p.cycle(ctx) == nil {
		return p.report(v1alpha1.Waiting, "DependentNotUninstalled",
			"The releases that depend on it are uninstalled first.")
	}
	if wait := commitSettles - p.now.Sub(p.memo.since); wait > 0 && len(p.dependents(ctx, p.key)) > 0 {
		return report{again: wait}
	}
	p.putOffNextTry()
	if err := p.keeper.Uninstall(ctx); err != nil {
		return p.failed(err)
	}
	return report{again: atOnce, keepsBackoff: true}
}

func (p *pass) notUninstalled(phase v1alpha1.Phase, why string) report {
	cause := release.Cause{Reason: "NotUninstalled", Message: why, Hint: keepHint}
	r := p.report(phase, cause.Reason, "The release was not uninstalled: "+cause.String())
	r.cause = &cause
	return r
}
