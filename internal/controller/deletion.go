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
	"github.com/belay/belay/release"
)

const keepHint = "to delete the resource and leave the release, set spec.deletionPolicy to Orphan"

// keepFinalizer gives the resource the finalizer for as long as its deletion is to uninstall the release, and reports
// whether it has that. Any other resource has none, and so can be deleted while no controller runs.
func (p *pass) keepFinalizer(ctx context.Context) (bool, error) {
	isWanted := p.br.Spec.DeletionPolicy == v1alpha1.Uninstall
	if p.br.DeletionTimestamp != nil {
		isWanted = isWanted && !p.br.Spec.Suspend && hasFinalizer(p.br)
		if isWanted {
			isSweptAway, err := p.isSweptAway(ctx)
			if err != nil {
				return true, err
			}
			isWanted = !isSweptAway
		}
	}
	return isWanted, p.setFinalizer(ctx, isWanted)
}

func hasFinalizer(br *v1alpha1.BelayRelease) bool {
	return controllerutil.ContainsFinalizer(br, v1alpha1.UninstallFinalizer)
}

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
	case seen.Phase.Held() && (seen.Operation == release.Uninstall || seen.ErrorCode == run.CodePaused):
		return p.openRun()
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
