package planner

import (
	"slices"

	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// restoresLastGood reports whether the run is a rollback to the last good revision. A broken policy must not block
// that, and its objects have been through the conventions already.
func (p *planning) restoresLastGood() bool {
	if p.Run.Operation != release.Rollback {
		return false
	}
	// If the newest revision is a rollback, even one that has failed, its target counts as the last good one.
	return slices.Contains([]int{
		p.Revisions.LastGoodBeforeLatest(), record.RolledBackTo(p.past.current), record.RolledBackTo(p.past.last),
	}, p.Target)
}

// recovers reports whether the run rolls a failed one back to the last good revision. It then needs no approval, and
// waits for no freeze.
func (p *planning) recovers() bool {
	last := p.Revisions.LastRecord()
	return p.restoresLastGood() && last.IsInstalled() && last.Status != record.Deployed
}

func (p *planning) policyRequiresApproval() bool {
	return p.policy.Approval.RequiredIn.Include(p.Run.Namespace) && !p.recovers()
}

func (p *planning) freezes() []release.Freeze {
	if p.recovers() || p.Run.RecordUID != "" {
		return nil
	}
	return p.policy.FreezesNow(p.Cluster, p.Run.Namespace, p.Revisions)
}

// gatherPolicy takes the result of reading the policy. It needs the past.
func (p *planning) gatherPolicy() (err error) {
	p.policy, err = p.readPolicy()
	if !clusterpolicy.IsAtFault(err) || !p.restoresLastGood() {
		return err
	}
	p.policy.Approval.NotBySelf = true // it may have that
	p.policy.OnFailure = "skip"
	p.policy.Notes = append(p.policy.Notes,
		"a rollback to the last good revision goes ahead, although "+trouble.All(err)[0].Message)
	return nil
}
