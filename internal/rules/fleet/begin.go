package fleet

import (
	"time"

	"github.com/belay/belay/internal/rules/run"
)

// Begin makes a freshly read file ready to roll out. earlier is the fleet's last state, or nil if that is lost.
func (s *State) Begin(earlier *State) {
	s.Format = format
	s.Passes = []Pass{s.newPass(s.everyone(), "")}
	s.WavesProvisional = true
	if earlier == nil || earlier.Knowledge == Rebuilding {
		s.on(stateLost)
	}
	if earlier == nil {
		return
	}
	s.Decisions = earlier.Decisions
	calledOff := earlier.Mode == Aborted || earlier.Goal == GoalRollback
	if earlier.Mode == Paused && !calledOff { // a pipeline that applies again must not undo a person's pause
		s.on(personPaused)
		s.PausedBy = earlier.PausedBy
	}
	if s.Common != earlier.Common {
		return
	}
	s.inheritFixes(earlier)
	if phase, _ := earlier.Phase(time.Time{}); calledOff || phase.Ended() {
		return
	}
	s.Passes[0].NeedsApproval = earlier.pass().NeedsApproval
	s.inheritSoak(earlier)
	// The same file goes on where it stood: at its gate, in its soak, or behind a fix that failed its trial.
	rolledBack := earlier.where(func(m *Member) bool { return m.Goal == GoalRollback })
	if s.Digest == earlier.Digest && len(rolledBack) == 0 {
		s.Passes = earlier.Passes
		s.WavesProvisional = earlier.WavesProvisional
		s.watchInheritedSoak(earlier)
	}
}

// inheritFixes keeps the fixes and the health of members whose input is the same, and gives new members the fixes that
// were for everyone.
func (s *State) inheritFixes(earlier *State) {
	s.Fixes = earlier.Fixes
	known := earlier.byName()
	for i := range s.Members {
		m := &s.Members[i]
		before := known[m.Name]
		switch {
		case before == nil:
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
		if now := present[m.Name]; now == nil || !now.isAt(m.Target) {
			names = append(names, m.Name)
		}
	}
	return names
}

func (t Target) isAt(other Target) bool {
	return t.Namespace == other.Namespace && t.Context == other.Context && t.TaskQueue == other.TaskQueue
}

// ForgetObservations drops what was heard of the members, for a new execution, which must ask them again.
func (s *State) ForgetObservations() {
	s.on(executionEnded)
	for i := range s.Members {
		s.Members[i].Seen = run.Report{}
		s.Members[i].on(syncEnded)
	}
}

// Distrust is ForgetObservations for a copy of the state that may be old, and so may lack fixes.
func (s *State) Distrust() {
	s.ForgetObservations()
	s.on(stateLost)
}
