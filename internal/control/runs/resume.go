package runs

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

// isAbandoned reports whether the run was last moved through this caller's Via, and has stopped only because the
// process that carried it out has gone. A run on hold never is, whatever has caused that.
func (c Controller) isAbandoned(j *journal.Journal) bool {
	isOwn := c.Via != "" && j.State.Via == c.Via && j.State.Lease.Account == ""
	return isOwn && j.State.Phase.Moving() && c.hasGoneQuiet(j)
}

// Abandoned lists the runs that Resume would continue, in a namespace or in all if that is empty.
func (c Controller) Abandoned(ctx context.Context, namespace string) (rows []release.Revision, _ error) {
	secrets, err := c.Cluster.ListSecrets(ctx, namespace, journal.OpenSelector)
	if err != nil {
		return nil, fmt.Errorf("listing open runs: %w", err)
	}
	var errs []error
	for _, secret := range secrets {
		j, err := journal.Decode(&secret)
		if errs = append(errs, err); err == nil && c.isAbandoned(j) && j.State.Namespace == secret.Namespace {
			rows = append(rows, journal.RowOf(c.StatusOf(j)))
		}
	}
	return rows, errors.Join(errs...)
}

// Resume continues the release's run if it is abandoned, and does not wait for it.
func (c Controller) Resume(ctx context.Context, namespace, name string) error {
	j, _, err := journal.Find(ctx, c.Cluster, namespace, name)
	if err != nil || j == nil || !c.isAbandoned(j) {
		return err
	}
	return c.ResumeIfQuiet(ctx, j)
}
