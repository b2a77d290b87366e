package releases

import (
	"context"

	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Values are those of the release's open run, or else of its newest record.
func (r Reader) Values(ctx context.Context, namespace, name string) (release.ShownValues, error) {
	j, index, err := journal.Find(ctx, r.Runs.Cluster, namespace, name)
	if err != nil {
		return release.ShownValues{}, err
	}
	if j != nil && !j.State.Phase.Ended() && j.State.Input != "" {
		return r.valuesOfRun(ctx, j)
	}
	if !index.LastRecord().Exists() {
		return release.ShownValues{}, journal.NoRelease(namespace, name)
	}
	sensitive, err := index.ReadSensitive(ctx, r.Runs.Cluster, namespace)
	if err != nil {
		return release.ShownValues{}, err
	}
	content, err := r.readRecord(ctx, index.LastRecord())
	if err != nil {
		return release.ShownValues{}, err
	}
	contents, err := diff.ContentsOf(content)
	mask := r.records(namespace, name).Mask(ctx, sensitive, content)
	return valuesIn(content, diff.ObjectsIn(contents.Objects, contents.Hooks), mask), err
}

func (r Reader) valuesOfRun(ctx context.Context, j *journal.Journal) (release.ShownValues, error) {
	bundles := bundle.For(r.Runs.Cluster, j.State.Ref(), j.State.Owner())
	if digest := j.State.Plan.Bundle; digest != "" {
		rendered, err := bundle.Get[bundle.Rendered](ctx, bundles, digest)
		if err != nil {
			return release.ShownValues{}, err
		}
		return valuesIn(rendered.Record, rendered.Objects(), rendered.Mask()), nil
	}
	input, err := bundle.Get[bundle.Input](ctx, bundles, j.State.Input)
	if err != nil {
		return release.ShownValues{}, err
	}
	given := input.Values
	for _, fix := range input.Fixes {
		given = source.Merge(given, fix)
	}
	mask := text.NewMask(input.Sensitive...).With(secrets.InValues(given)...)
	return diff.ShownValues(given, nil, nil, mask), nil
}

func valuesIn(content *record.Release, objects []manifest.Object, mask text.Mask) release.ShownValues {
	var defaults map[string]any
	if content.Chart != nil {
		defaults = content.Chart.Values
	}
	return diff.ShownValues(content.Config, defaults, objects, mask)
}
