package starter

import (
	"context"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/client/releases"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/release"
)

// These read what the cluster keeps of a release. They need no source, write nothing and start no engine.

// StatusAt is the status of any revision that is kept.
func (c *Client) StatusAt(ctx context.Context, namespace, name string, revision int) (release.Status, error) {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return release.Status{}, err
	}
	status, err := releases.Reader{Runs: c.runs}.StatusAt(ctx, namespace, name, revision)
	return status, translate(err)
}

// Diff says what has changed between two revisions. A zero to means the latest, and a zero from the one before to.
func (c *Client) Diff(ctx context.Context, namespace, name string, from, to int) (release.Diff, error) {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return release.Diff{}, err
	}
	diff, err := releases.Reader{Runs: c.runs}.Diff(ctx, namespace, name, from, to)
	return diff, translate(err)
}

// Values are those of the release's open run, or else of its newest revision, with secrets masked.
func (c *Client) Values(ctx context.Context, namespace, name string) (release.ShownValues, error) {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return release.ShownValues{}, err
	}
	values, err := releases.Reader{Runs: c.runs}.Values(ctx, namespace, name)
	return values, translate(err)
}

// Resources lists the BelayReleases in a namespace, which may be [AllNamespaces]. With a name, it has at most that one.
// A cluster without that kind has none.
func (c *Client) Resources(ctx context.Context, namespace, name string) ([]v1alpha1.BelayRelease, error) {
	found, err := resource.List(ctx, c.runs.Cluster, c.scope(namespace), name)
	return found, translate(err)
}
