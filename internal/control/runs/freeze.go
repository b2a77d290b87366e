package runs

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/audit"
	"github.com/belay/belay/internal/store/freeze"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// freezing is what a change to a release's freeze starts from.
type freezing struct {
	index  journal.RevisionIndex
	policy clusterpolicy.Policy
	caller run.Person
	trail  audit.Trail
}

// beginFreezing continues without a policy that is broken. Only the audit trail would need that.
func (c Controller) beginFreezing(ctx context.Context, namespace, name string) (f freezing, _ error) {
	err := parallel.Do(
		func() (err error) {
			f.index, err = journal.ListRevisions(ctx, c.Cluster, namespace, name)
			return err
		},
		func() (err error) {
			if f.policy, err = clusterpolicy.Load(ctx, c.Cluster); clusterpolicy.IsAtFault(err) {
				c.notice("This cannot be added to an audit trail, since %s.", trouble.Classify(err).Message)
				return nil
			}
			return err
		},
		func() error {
			f.caller = c.Caller(ctx)
			return nil
		})
	if err == nil && len(f.index.Records)+len(f.index.Journals)+len(f.index.Freezes) == 0 {
		err = journal.NoRelease(namespace, name)
	}
	f.trail = audit.Trail{Cluster: c.Cluster, Namespace: namespace, Release: name, Keep: f.policy.AuditFor()}
	return f, err
}

// auditFormer records the freeze that is about to go, in case the trail could not be written when that was set.
func (f freezing) auditFormer(ctx context.Context) error {
	if len(f.index.Freezes) == 0 {
		return nil
	}
	return f.trail.Append(ctx, freeze.AuditEntry(f.trail.Namespace, f.trail.Release, f.index.Freezes[0]))
}

// Freeze keeps runs from beginning to change a release, until Unfreeze. It replaces a freeze that the release has.
func (c Controller) Freeze(ctx context.Context, namespace, name, reason string) (release.Freeze, error) {
	if reason = text.Line(reason, 500); reason == "" {
		return release.Freeze{}, &RefusedError{"a freeze needs a reason, which is shown to everyone whose run meets it"}
	}
	f, err := c.beginFreezing(ctx, namespace, name)
	if err == nil {
		err = f.auditFormer(ctx)
	}
	if err != nil {
		return release.Freeze{}, err
	}
	set := release.Freeze{
		By: f.caller.Name, Claimed: !f.caller.Confirmed, Reason: reason, Since: c.Cluster.SharedTime(time.Now()).UTC(),
	}
	if err := freeze.Set(ctx, c.Cluster, namespace, name, set); err != nil {
		return release.Freeze{}, err
	}
	if err := f.trail.Append(ctx, freeze.AuditEntry(namespace, name, set)); err != nil {
		return set, fmt.Errorf("%s is frozen, but %w", name, err)
	}
	return set, nil
}

// PlannedFreezes lists those of the cluster's policy that are not over, for a namespace or for all if that is empty.
func (c Controller) PlannedFreezes(ctx context.Context, namespace string) ([]release.PlannedFreeze, error) {
	policy, err := clusterpolicy.Load(ctx, c.Cluster)
	return policy.Planned(namespace, c.Cluster.Now()), err
}

// Unfreeze lifts the freeze that a person has set.
func (c Controller) Unfreeze(ctx context.Context, namespace, name, reason string) (release.Thaw, error) {
	f, err := c.beginFreezing(ctx, namespace, name)
	if err == nil {
		err = f.auditFormer(ctx)
	}
	if err != nil {
		return release.Thaw{}, err
	}
	thaw := release.Thaw{Remaining: f.policy.FreezesAt(namespace, c.Cluster.Now())}
	if len(f.index.Freezes) == 0 {
		return thaw, nil
	}
	now := c.Cluster.SharedTime(time.Now()).UTC()
	if err := freeze.Lift(ctx, c.Cluster, namespace, name); err != nil {
		return release.Thaw{}, err
	}
	thaw.Lifted = &f.index.Freezes[0]
	err = f.trail.Append(ctx, release.AuditEntry{
		At: now, Action: release.AuditUnfreeze, Result: release.AuditDone, ID: uuid.NewString(),
		By: f.caller.Name, Claimed: !f.caller.Confirmed, Reason: text.Line(reason, 500),
		Detail: "lifted " + thaw.Lifted.Title(),
	})
	if err != nil {
		return thaw, fmt.Errorf("%s is no longer frozen, but %w", name, err)
	}
	return thaw, nil
}
