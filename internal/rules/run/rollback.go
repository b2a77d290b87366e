package run

import (
	"cmp"

	"github.com/belay/belay/release"
)

// RollbackTarget is where a person's rollback of this run goes. For a run that is a rollback itself, that is not the
// last good revision, since someone has just rolled back from that.
func (s *State) RollbackTarget() int {
	if s.Operation == release.Rollback {
		return s.Target
	}
	return s.LastGood
}

// InheritFrom completes a rollback from the run that a person's rollback has ended.
// It goes where that run offered to go, and keeps that run's limits wherever it was given none.
func (s *State) InheritFrom(ended State, given release.Limits) {
	s.Target = cmp.Or(s.Target, ended.RollbackTarget())
	s.Limits = ended.Limits.With(given)
	s.Options.HistoryMax = cmp.Or(s.Options.HistoryMax, ended.Options.HistoryMax)
}

// RolledBackBy is the decision that ended the run in order to roll it back, if one did.
func (s *State) RolledBackBy() (release.Decision, bool) {
	return LastInEffect(s.Decisions), WasRolledBack(s.Phase, s.Decisions)
}

// WasRolledBack reports whether a run with these decisions was ended in order to roll it back.
func WasRolledBack(phase release.Phase, decisions []release.Decision) bool {
	return phase == release.Aborted && LastInEffect(decisions).Action == release.ActionRollback
}

// Successor is the rollback that a decision has ended a run for. It is journaled in the same write as that ending, so
// the decision is one durable act: whoever finds it there opens that very run.
type Successor struct {
	// ID is the new run's, which makes it safe to open twice.
	ID         string       `json:"id"`
	Spec       release.Spec `json:"spec"`
	By         Person       `json:"by"`
	Membership *Membership  `json:"fleet,omitempty"`
	// Account is that of the ended run's lease.
	Account string `json:"account,omitempty"`
	Via     string `json:"via,omitempty"`
	// After is the run that has ended.
	After Ref `json:"after"`
}

// RollbackFor is the run that the command starts when it ends this one.
func (s *State) RollbackFor(c Command) *Successor {
	spec := *cmp.Or(c.Rollback, &release.Spec{})
	spec.Operation = release.Rollback
	spec.Release = s.Release
	spec.Namespace = s.Namespace
	spec.Revision = cmp.Or(spec.Revision, s.RollbackTarget())
	spec.Unattended = release.Unattended{}
	spec.Reason = cmp.Or(spec.Reason, c.Reason)
	by := c.Sender()
	by.Name = cmp.Or(by.Name, "someone in Temporal")
	return &Successor{
		ID: c.ID, Spec: spec, By: by, Membership: c.Membership, Account: s.Lease.Account, Via: c.Via, After: s.Ref(),
	}
}
