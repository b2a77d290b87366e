package fleet

import (
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// Begin makes a freshly read file ready to roll out. earlier is the fleet's last state, or nil if that is lost.
func (s *State) Begin(earlier *State) {
	s.Format = Format
	s.Passes = []Pass{s.newPass(s.everyone(), "")}
	s.WavesProvisional = true
	s.Knowledge = Unobserved
	s.raiseGeneration(run.Generation{})
	if earlier == nil || earlier.Knowledge == Rebuilding || s.Claim.Blind {
		s.on(stateLost)
		s.Passes[0].Resumes = true
	}
	if earlier == nil {
		return
	}
	s.raiseGeneration(earlier.Generation)
	s.Requests = earlier.Requests
	s.inheritPause(earlier)
	rolledBack := earlier.where(func(m *Member) bool { return m.Goal == GoalRollback })
	isSame := s.Digest == earlier.Digest && len(rolledBack) == 0 && !earlier.wasGivenUp()
	isSame = isSame && len(s.Dropped(earlier)) == 0 // as when one has moved to another cluster
	s.inheritUndelivered(earlier)
	switch {
	case isSame:
		s.continueRollout(earlier)
	case !earlier.wasNeverApplied():
		s.inheritHistory(earlier)
	}
	if s.Common == earlier.Common {
		s.inheritProgress(earlier, isSame)
	}
}

func (s *State) wasGivenUp() bool { return s.IsCalledOff() || s.Goal == GoalRollback }

// wasNeverApplied reports whether the state was made from a file just for a decision, which was refused.
func (s *State) wasNeverApplied() bool { return s.OnlyToDecide && s.By == "" }

// inheritPause keeps a person's pause, which a pipeline that applies again must not undo.
func (s *State) inheritPause(earlier *State) {
	if earlier.Mode == Paused && !earlier.wasGivenUp() {
		s.on(personPaused)
		s.PausedBy = earlier.PausedBy
	}
}

// inheritUndelivered keeps the decisions that were made, and have not reached their members yet. One that would go on
// with input which this file replaces is dropped.
func (s *State) inheritUndelivered(earlier *State) {
	if earlier.wasGivenUp() {
		return
	}
	known := earlier.byName()
	for i := range s.Members {
		m := &s.Members[i]
		before := known[m.Name]
		if before == nil || !s.isInPlaceOf(m, earlier, before) {
			continue
		}
		if pending := before.PendingDecision; pending != nil && (before.File == m.File || pending.Stops()) {
			m.PendingDecision = pending
		}
		if before.Sync.isQueued() && before.Goal == GoalInput && before.File == m.File {
			m.on(retryAsked)
		}
	}
}

// inheritProgress is for a file with the same source and shared values.
func (s *State) inheritProgress(earlier *State, isSame bool) {
	s.inheritFixes(earlier)
	s.inheritInputs(earlier)
	phase, _ := earlier.Phase(time.Time{})
	s.Passes[0].Resumes = s.Passes[0].Resumes || phase != release.Succeeded
	if earlier.wasGivenUp() || phase.Ended() {
		return
	}
	s.Passes[0].NeedsApproval = earlier.pass().NeedsApproval
	s.inheritSoak(earlier)
	// The same file goes on where it stood: at its gate, in its soak, or behind a fix that failed its trial.
	if isSame {
		s.Passes = earlier.Passes
		s.WavesProvisional = earlier.WavesProvisional
		s.watchInheritedSoak(earlier)
	}
}

// inheritFixes keeps the fixes and the health of members whose input is the same, and gives new members the fixes that
// were for everyone. What was rolled back does not come back.
func (s *State) inheritFixes(earlier *State) {
	if earlier.Goal == GoalRollback {
		return
	}
	s.Fixes = earlier.Fixes
	known := earlier.byName()
	for i := range s.Members {
		m := &s.Members[i]
		before := known[m.Name]
		switch {
		case before == nil, before.File == m.File && before.Goal == GoalRollback:
			m.Fixes = s.fixesForEveryone()
		case before.File == m.File:
			m.Fixes = before.Fixes
			m.Health = before.Health
			m.Health.Until = time.Time{} // it is looked at again
		}
	}
}

func (s *State) fixesForEveryone() []string {
	var ids []string
	for _, fix := range s.Fixes {
		if fix.Everyone {
			ids = append(ids, fix.ID)
		}
	}
	return ids
}

// Dropped names the members of an earlier state that this one does not have.
func (s *State) Dropped(earlier *State) []string {
	if earlier == nil {
		return nil
	}
	var names []string
	present := s.byName()
	for _, m := range earlier.Members {
		if now := present[m.Name]; now == nil || !s.isInPlaceOf(now, earlier, &m) {
			names = append(names, m.Name)
		}
	}
	return names
}

// TakenInAgain names the members that an earlier state had left out, or had rolled back or was to.
func (s *State) TakenInAgain(earlier *State) (names []string) {
	if earlier == nil {
		return nil
	}
	present := s.byName()
	for _, m := range earlier.Members {
		if present[m.Name] != nil && m.Goal != GoalInput {
			names = append(names, m.Name)
		}
	}
	return names
}

// isInPlaceOf reports whether a member is where one of an earlier state was, by whatever name a machine knows its
// cluster.
func (s *State) isInPlaceOf(m *Member, earlier *State, was *Member) bool {
	sameCluster := m.TaskQueue == was.TaskQueue && s.Access[m.Context].IsSameCluster(earlier.Access[was.Context])
	return sameCluster && m.Namespace == was.Namespace
}

// ObserveAgain has every member asked again before anything starts, as a new execution must. What was last heard of
// one that is out of reach still stands.
func (s *State) ObserveAgain() {
	s.on(executionEnded)
	for i := range s.Members {
		m := &s.Members[i]
		if m.Sync.InFlight() && m.PendingDecision == nil { // it may never have got there
			m.LastSent = ""
		}
		m.on(syncEnded)
	}
}

// Distrust is ObserveAgain for a copy of the state that may be old, and so may lack fixes.
func (s *State) Distrust() {
	s.ObserveAgain()
	for i := range s.Members {
		s.Members[i].Seen = run.Report{}
	}
	s.on(stateLost)
}
