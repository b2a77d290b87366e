package runs

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

// isAbandoned reports whether the run was last moved through this caller's Via, and has stopped only because the
// process that carried it out has gone.
func (c Controller) isAbandoned(j *journal.Journal) bool {
	state := j.State
	wasInterrupted := state.Hold != nil && state.Evidence.Cause().Reason == run.ReasonInterrupted
	isOwn := c.Via != "" && state.Via == c.Via && state.Lease.Account == ""
	return isOwn && (wasInterrupted || state.Phase.Moving() && c.hasGoneQuiet(j))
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

// Resume continues the release's run if it is abandoned, and does not wait for it. It never ends a pause that a failure
// or a person has caused.
func (c Controller) Resume(ctx context.Context, namespace, name string) error {
	j, _, err := journal.Find(ctx, c.Cluster, namespace, name)
	switch {
	case err != nil || j == nil || !c.isAbandoned(j):
		return err
	case j.State.Hold == nil:
		return c.ResumeIfQuiet(ctx, j)
	}
	answer := release.Answer{Hold: j.State.Hold.ID, Reason: "the process that was running it has been restarted"}
	_, err = c.Decide(ctx, namespace, name, run.Command{Action: release.ActionRetry, Answer: answer}, nil)
	return err
}
