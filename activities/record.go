package activities

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/revision"
	"github.com/belay/belay/internal/util/parallel"
)

// recordStep comes before a run's first change, so this is where the cluster's freezes and its audit trail come in.
func recordStep(ctx context.Context, t *try) work {
	readPolicy := func() (clusterpolicy.Policy, error) { return clusterpolicy.Policy{}, nil }
	if t.State.HeedsFreezes() && t.State.MustRereadPolicy(time.Now()) {
		readPolicy = parallel.Begin(func() (clusterpolicy.Policy, error) { return clusterpolicy.Load(ctx, t.Cluster) })
	}
	return func() (result, error) {
		policy, err := readPolicy()
		if err != nil && (!clusterpolicy.IsAtFault(err) || !t.State.Plan.RestoresLastGood) {
			return result{}, err
		}
		var outcome run.Outcome
		hasLostReply := t.State.RecordUID == "" && t.view.Revisions.OwnRecord(t.State.Ref()).Exists()
		if t.State.HeedsFreezes() && !hasLostReply {
			outcome = t.State.MeetFreezes(policy.FreezesNow(t.Cluster, t.State.Namespace, t.view.Revisions))
		}
		if outcome.Result == run.Frozen {
			return result{Outcome: outcome}, nil
		}
		// The policy may have got its audit trail while the run was on hold.
		t.State.Plan.Policy.AuditFor = cmp.Or(policy.AuditFor(), t.State.Plan.Policy.AuditFor)
		t.policy = t.State.Plan.Policy
		if err := t.AuditStart(ctx, t.view); err != nil {
			return result{}, err
		}
		begun, err := revision.Begin(ctx, t.revisionInput(t.State.Description()), t.Journal)
		outcome.RecordUID, outcome.Detail = begun.RecordUID, begun.Detail
		return done(outcome), err
	}
}
