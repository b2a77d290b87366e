package planner

import (
	"context"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/version"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/plan/render"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Offline is what a first install would create, as far as that can be said with no cluster.
func Offline(ctx context.Context, spec release.Spec, input *bundle.Input) (release.Plan, error) {
	assumed := common.DefaultCapabilities.KubeVersion
	rendered, err := render.Render(ctx, render.Request{
		Catalog: &kube.Catalog{
			Version:     version.Info{GitVersion: assumed.Version, Major: assumed.Major, Minor: assumed.Minor},
			APIVersions: common.DefaultVersionSet,
		},
		Run:     run.Ref{Operation: release.Install, Release: spec.Release, Namespace: spec.Namespace, Revision: 1},
		Options: spec.Options,
		Timeout: run.DefaultLimits().With(spec.Limits).Timeout,
		Input:   input,
	})
	if err != nil {
		return release.Plan{}, err
	}
	parts := diff.HooksOf(rendered.Record)
	for _, o := range slices.Concat(rendered.CRDs, manifest.Objects(rendered.Objects)) {
		manifest.Tidy(o)
		parts = append(parts, diff.Part{Object: o})
	}
	objects := diff.ObjectsIn(parts)
	found := slices.Concat(secrets.In(objects), secrets.InValues(input.Values), input.Sensitive)
	mask := text.NewMask(secrets.ToMask(found, objects, spec.Release, spec.Namespace)...)
	plan := release.Plan{
		Release:   spec.Release,
		Namespace: spec.Namespace,
		Revision:  1,
		Operation: release.Install,
		Steps:     []release.Step{},
		Changes:   []release.Change{},
		Warnings: append(
			rendered.Warnings,
			"no cluster was reached, so this is rendered as a first install on Kubernetes "+
				assumed.Version+", and nothing was checked or compared",
		),
	}
	for _, part := range parts {
		created := diff.Pair{After: part}
		change := created.Change(spec.Namespace)
		change.Diff = created.Unified(mask)
		plan.Changes = append(plan.Changes, change)
	}
	return plan, nil
}
