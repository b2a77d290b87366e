package planner

import (
	"github.com/belay/belay/internal/plan/conventions"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// isWayOut reports whether the run is one that a broken policy must not block: an uninstall, or a rollback to the last
// good revision, whose objects have been through the conventions already.
func (p *planning) isWayOut() bool {
	if p.Run.Operation != release.Rollback {
		return p.Run.Operation == release.Uninstall
	}
	lastGood := p.Revisions.LastGoodBeforeLatest()
	if p.Target == lastGood || p.Target == record.RolledBackTo(p.past.current) {
		return true
	}
	// After a rollback that has failed, the last good revision is the one that someone has rolled back from.
	return p.Revisions.LastRecord().Status != record.Deployed && p.Target == p.Revisions.LastGood(lastGood)
}

// gatherPolicy takes the result of reading the policy. It needs the past.
func (p *planning) gatherPolicy() (err error) {
	p.policy, err = p.readPolicy()
	if !conventions.IsOfThePolicy(err) || !p.isWayOut() {
		return err
	}
	p.policy.Approval.NotBySelf = true // it may have that
	p.policy.OnFailure = "skip"
	if p.Run.Operation == release.Rollback {
		p.policy.Notes = append(p.policy.Notes, withoutPolicy(err))
	}
	return nil
}

func withoutPolicy(err error) string {
	return "a rollback to the last good revision goes ahead, although " + trouble.All(err)[0].Message
}
