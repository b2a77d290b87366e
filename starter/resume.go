package starter

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/fleet/fleets"
	"github.com/belay/belay/release"
)

// These are for a server that has a [Config.Via], and that may have been stopped in the middle of what people had
// decided through it.

// Abandoned lists the runs that Resume would continue. The namespace may be [AllNamespaces]. Beside an error, it
// returns what could be read.
func (c *Client) Abandoned(ctx context.Context, namespace string) ([]release.Revision, error) {
	rows, err := c.runs.Abandoned(ctx, c.scope(namespace))
	return rows, translate(err)
}

// Resume continues a run whose last decision has come through this client's Via, and whose process has gone since. It
// does nothing to any other, and never ends a pause.
func (c *Client) Resume(ctx context.Context, namespace, name string) error {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return err
	}
	return translate(c.runs.Resume(ctx, namespace, name))
}

// Abandoned is as [Client.Abandoned].
func (f *Fleets) Abandoned(ctx context.Context, namespace string) ([]release.FleetRollout, error) {
	rows, err := f.List(ctx, namespace)
	needsNothing := func(row release.FleetRollout) bool { return !fleets.IsAbandoned(row, f.client.Via) }
	return slices.DeleteFunc(rows, needsNothing), err
}

// Resume is as [Client.Resume].
func (f *Fleets) Resume(ctx context.Context, name string) error {
	return translate(f.client.Resume(ctx, name))
}
