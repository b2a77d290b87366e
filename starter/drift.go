package starter

import (
	"context"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// Drift compares a release's live objects with its record. It writes nothing and starts no engine.
func (c *Client) Drift(ctx context.Context, namespace, name string) (release.Drift, error) {
	return c.compare(ctx, namespace, name, (*drift.Comparison).Compare)
}

// CorrectDrift restores the objects that have drifted, and returns what still differs. It makes no revision, runs no
// hook and destroys no data. It fails unless the release is deployed, has no open run and is not frozen.
func (c *Client) CorrectDrift(ctx context.Context, namespace, name string) (release.Drift, error) {
	caller := parallel.Begin(func() (run.Person, error) { return c.runs.Caller(ctx), nil })
	return c.compare(ctx, namespace, name, func(d *drift.Comparison, ctx context.Context) (release.Drift, error) {
		by, _ := caller()
		return d.Correct(ctx, by)
	})
}

func (c *Client) compare(
	ctx context.Context, namespace, name string, how func(*drift.Comparison, context.Context) (release.Drift, error),
) (release.Drift, error) {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return release.Drift{}, err
	}
	comparison, err := drift.Read(ctx, c.runs.Cluster, namespace, name)
	if err != nil {
		return release.Drift{}, translate(err)
	}
	found, err := how(comparison, ctx)
	if err != nil {
		return release.Drift{}, translate(err)
	}
	added, err := comparison.AddedObjects(ctx)
	found.Differences = append(found.Differences, added...)
	return found, translate(err)
}
