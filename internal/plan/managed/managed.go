// Package managed finds out whether a BelayRelease or one of Flux's HelmReleases manages a release, so that a command
// does not work against its controller.
package managed

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// Standing says whether a release has a BelayRelease.
type Standing int

// The standings.
const (
	No Standing = iota
	Suspended
	Active
)

// reason is that of every refusal in this package.
const reason = "Managed"

var belayReleases = schema.GroupVersionResource{Group: "belay.dev", Version: "v1alpha1", Resource: "belayreleases"}

// Find reads the release's BelayRelease.
func Find(ctx context.Context, cluster *kube.Cluster, namespace, name string) (Standing, error) {
	var resource manifest.Object
	err := kube.RepeatIfUnanswered(func() (err error) {
		resource, err = cluster.Dynamic.Resource(belayReleases).Namespace(namespace).Get(ctx, name, meta.GetOptions{})
		return kube.IgnoreNotFound(err) // which is also the answer where there is no such CRD
	})
	switch {
	case err != nil:
		return No, fmt.Errorf("looking for a BelayRelease %s: %w", name, err)
	case resource == nil:
		return No, nil
	case isSuspended(resource):
		return Suspended, nil
	default:
		return Active, nil
	}
}

func isSuspended(resource manifest.Object) bool {
	return manifest.Map(resource.Object, "spec")["suspend"] == true
}

// BeginCheck starts to look for the release's BelayRelease, and returns the function that refuses the run if there is
// one, given a recent index of the release. A rollback is always a person's to make.
func BeginCheck(ctx context.Context, cluster *kube.Cluster, spec release.Spec) func(journal.RevisionIndex) error {
	if spec.Operation == release.Rollback {
		return func(journal.RevisionIndex) error { return nil }
	}
	find := parallel.Begin(func() (Standing, error) { return Find(ctx, cluster, spec.Namespace, spec.Release) })
	resource := "the BelayRelease " + spec.Namespace + "/" + spec.Release
	return func(index journal.RevisionIndex) error {
		standing, err := find()
		if standing == Active {
			return refusal(resource+" manages this release",
				"change the resource instead, or first set its spec.suspend to true")
		}
		if !apierrors.IsForbidden(err) {
			return err
		}
		if origin, _ := index.LastOrigin(); !origin.IsControlled || spec.TakeOwnership {
			return nil
		}
		catalog, err := cluster.RecentCatalog(ctx)
		if err != nil || !catalog.HasGroup(belayReleases.Group) {
			return err
		}
		return unreadable(resource)
	}
}

func refusal(message, hint string) error {
	t := trouble.New(trouble.BadInput, reason, "%s", message)
	t.Hint = hint
	return t
}

func unreadable(resource string) error {
	return refusal(resource+" has deployed this release, and this account may not read whether it still manages it",
		"let the account get that resource or, if it is gone or suspended, add --take-ownership")
}
