package activities

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/step/revision"
	"github.com/belay/belay/internal/util/parallel"
)

// recordStep comes before a run's first change, so this is where the cluster's rules and its audit trail come in.
func recordStep(ctx context.Context, t *try) work {
	readPolicy := func() (none clusterpolicy.Policy, _ error) { return none, nil }
	if t.State.MustRereadPolicy(time.Now()) {
		readPolicy = parallel.Begin(func() (clusterpolicy.Policy, error) { return t.rereadPolicy(ctx) })
	}
	return func() (result, error) {
		policy, err := readPolicy()
		if err != nil {
			return result{}, err
		}
		outcome := t.State.MeetRules(policy.FreezesNow(t.Cluster, t.State.Namespace, t.view.Revisions),
			policy.Approval.RequiredIn.Include(t.State.Namespace))
		if outcome.Result != "" {
			return result{Outcome: outcome}, nil
		}
		t.policy = t.State.Plan.Policy
		t.policy.AuditFor = cmp.Or(policy.AuditFor(), t.policy.AuditFor)
		if err := t.AuditStart(ctx, t.view, t.policy.AuditFor); err != nil {
			return result{}, err
		}
		begun, err := revision.Begin(ctx, t.revisionInput(t.State.Description()), t.Journal)
		outcome.RecordUID, outcome.Detail = begun.RecordUID, begun.Detail
		return done(outcome), err
	}
}

// rereadPolicy lets a rollback to the last good revision do without one that is broken.
func (t *try) rereadPolicy(ctx context.Context) (clusterpolicy.Policy, error) {
	policy, err := clusterpolicy.Load(ctx, t.Cluster)
	if clusterpolicy.IsAtFault(err) && t.State.Plan.RestoresLastGood {
		return policy, nil
	}
	return policy, err
}
