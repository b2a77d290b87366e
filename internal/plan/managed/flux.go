package managed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// Flux's helm-controller puts these labels on every object that it deploys. They are the only sure way from a release
// to its HelmRelease, which may have another name and be in another namespace.
const (
	fluxNameLabel      = "helm.toolkit.fluxcd.io/name"
	fluxNamespaceLabel = "helm.toolkit.fluxcd.io/namespace"
)

// OnlyDropsFluxLabels reports whether a change does no more than that, by its diff.
func OnlyDropsFluxLabels(change release.Change) bool {
	dropsAny := false
	for line := range strings.Lines(change.Diff) {
		key, _, _ := strings.Cut(strings.TrimLeft(line, "- "), ":")
		switch {
		case strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "+++ "):
		case line[0] == '-' && (key == fluxNameLabel || key == fluxNamespaceLabel):
			dropsAny = true
		case line[0] == '+', line[0] == '-' && key != "labels":
			return false
		}
	}
	return dropsAny && change.Action == release.Update
}

// FluxCheck is a change that is about to be made to a release.
type FluxCheck struct {
	Cluster *kube.Cluster
	Run     run.Ref
	// Objects are the release's, as they are live or recorded. Any may be nil.
	Objects []manifest.Object
	// HasRecord is false for a first install.
	HasRecord bool
	// TakeOwnership lets the change go ahead if the account may not read the HelmRelease.
	TakeOwnership bool
}

// Check refuses the change if a HelmRelease manages the release, and is not suspended. It sends no request unless Flux
// has deployed one of the objects.
func (c FluxCheck) Check(ctx context.Context) error {
	for _, ref := range helmReleasesOf(c.Objects) {
		if err := c.checkOne(ctx, ref); err != nil {
			return err
		}
	}
	return nil
}

func helmReleasesOf(objects []manifest.Object) (refs []object.Ref) {
	for _, o := range objects {
		if o == nil {
			continue
		}
		labels := o.GetLabels()
		ref := object.Ref{
			APIVersion: "helm.toolkit.fluxcd.io/v2",
			Kind:       "HelmRelease",
			Namespace:  labels[fluxNamespaceLabel],
			Name:       labels[fluxNameLabel],
		}
		if ref.Name != "" && ref.Namespace != "" && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs
}

func (c FluxCheck) checkOne(ctx context.Context, ref object.Ref) error {
	catalog, err := c.Cluster.RecentCatalog(ctx)
	if err != nil {
		return err
	}
	ref, isServed := catalog.Served(ref)
	if !isServed {
		return nil
	}
	name := "Flux's HelmRelease " + ref.Namespace + "/" + ref.Name
	helmRelease, err := c.Cluster.Get(ctx, ref)
	switch {
	case apierrors.IsForbidden(err) && c.TakeOwnership:
		return nil
	case apierrors.IsForbidden(err):
		return unreadable(name)
	case err != nil || helmRelease == nil:
		return err
	case !isSuspended(helmRelease):
		return refusal(name+" manages this release",
			"first set its spec.suspend to true; if you delete it unsuspended, Flux uninstalls the release")
	}
	storage := cmp.Or(manifest.String(helmRelease.Object, "spec", "storageNamespace"), ref.Namespace)
	if !c.HasRecord && storage != c.Run.Namespace {
		return refusal(
			fmt.Sprintf("%s keeps its release Secrets in the namespace %s, so this would be a second install, "+
				"with its hooks", name, storage),
			"first copy those Secrets to the namespace "+c.Run.Namespace+", as docs/guides/move-from-flux.md shows")
	}
	return nil
}
