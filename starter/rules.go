package starter

import (
	"context"

	"github.com/belay/belay/internal/client/releases"
	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/release"
)

// These are for the cluster's rules: freezes and the audit trail. They start no engine.

// Freeze keeps runs from beginning to change a release, until Unfreeze. A run that has begun may finish.
func (c *Client) Freeze(ctx context.Context, namespace, name, reason string) (release.Freeze, error) {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return release.Freeze{}, err
	}
	set, err := c.runs.Freeze(ctx, namespace, name, reason)
	return set, translate(err)
}

// Unfreeze lifts what Freeze has set. A run that is waiting then needs a retry, unless it is the controller's.
func (c *Client) Unfreeze(ctx context.Context, namespace, name, reason string) (release.Thaw, error) {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return release.Thaw{}, err
	}
	thaw, err := c.runs.Unfreeze(ctx, namespace, name, reason)
	return thaw, translate(err)
}

// PlannedFreezes lists the freezes of the cluster's policy that are in force for a namespace, or are still to come. The
// namespace may be [AllNamespaces].
func (c *Client) PlannedFreezes(ctx context.Context, namespace string) ([]release.PlannedFreeze, error) {
	planned, err := c.runs.PlannedFreezes(ctx, c.scope(namespace))
	return planned, translate(err)
}

// NeedsSecondPerson reports whether the cluster's policy has notBySelf.
func (c *Client) NeedsSecondPerson(ctx context.Context) (bool, error) {
	policy, err := clusterpolicy.LoadForApproval(ctx, c.runs.Cluster)
	return policy.NotBySelf, translate(err)
}

// Audit lists what was done to releases, oldest first: all that the audit trail has, and all that the revisions which
// are kept can tell. The query's namespace may be [AllNamespaces]. Beside an error, it returns what could be read.
func (c *Client) Audit(ctx context.Context, query release.AuditQuery) ([]release.AuditEntry, error) {
	if err := release.ValidateName(query.Release); err != nil && query.Release != "" {
		return nil, &RefusedError{err.Error()}
	}
	query.Namespace = c.scope(query.Namespace)
	entries, err := releases.Reader{Runs: c.runs}.Audit(ctx, query)
	return entries, translate(err)
}

// WholeHistory is History, after the [release.Revision.Archived] revisions that only the audit trail still has. It also
// knows a release that has been uninstalled. Beside an error, it returns what could be read.
func (c *Client) WholeHistory(ctx context.Context, namespace, name string) ([]release.Revision, error) {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return nil, err
	}
	history, err := releases.Reader{Runs: c.runs}.WholeHistory(ctx, namespace, name)
	return history, translate(err)
}
