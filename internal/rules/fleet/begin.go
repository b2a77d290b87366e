package fleet

import (
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/run"
)

// Begin makes a freshly read file ready to roll out. earlier is the fleet's last state, or nil if that is lost.
func (s *State) Begin(earlier *State) {
	s.Format, s.Rebuilding = format, earlier == nil || earlier.Rebuilding
	s.Passes, s.Fresh = []Pass{s.newPass(s.everyone(), "")}, true
	if earlier == nil {
		return
	}
	s.Decisions = earlier.Decisions
	ended := earlier.Aborted || earlier.Undone
	if !ended && !earlier.Interrupted {
		s.Paused = earlier.Paused // a pipeline that applies again must not undo a person's pause
	}
	if s.Common != earlier.Common {
		return
	}
	phase, _ := earlier.Phase(time.Time{})
	ended = ended || phase.Ended()
	s.Fixes, s.Passes[0].Gated = earlier.Fixes, !ended && earlier.pass().Gated
	known := earlier.byName()
	for i := range s.Members {
		switch m, before := &s.Members[i], known[s.Members[i].Name]; {
		case before == nil:
			m.Fixes = s.fixesForEveryone()
		case before.File == m.File:
			m.Fixes = before.Fixes
		}
	}
	// The same file goes on where it stood: at its gate, in its soak, or behind a fix that failed its trial.
	if s.Digest == earlier.Digest && !ended && !slices.ContainsFunc(earlier.Members, func(m Member) bool { return m.Goal == GoalRollback }) {
		s.Passes, s.Fresh = earlier.Passes, earlier.Fresh
	}
}

// Dropped names the members of an earlier state that this one does not have.
func (s *State) Dropped(earlier *State) (names []string) {
	if earlier == nil {
		return nil
	}
	kept := s.byName()
	for _, m := range earlier.Members {
		if now := kept[m.Name]; now == nil || now.Namespace != m.Namespace || now.Context != m.Context || now.TaskQueue != m.TaskQueue {
			names = append(names, m.Name)
		}
	}
	return names
}

// Forget drops what was heard of the members, for an execution that must ask them again.
func (s *State) Forget() {
	s.Surveyed = false
	for i := range s.Members {
		s.Members[i].Seen, s.Members[i].Visiting = run.Report{}, false
	}
}

func (s *State) fixesForEveryone() (ids []string) {
	for _, fix := range s.Fixes {
		if fix.Everyone {
			ids = append(ids, fix.ID)
		}
	}
	return ids
}

// Recover takes in the fixes that a member's journal records on top of this very file.
func (s *State) Recover(i int, found MemberObservation) {
	m := &s.Members[i]
	for _, fix := range found.Fixes {
		if m.Seen.File != m.File || !m.took(fix.ID) {
			continue
		}
		if !slices.Contains(m.Fixes, fix.ID) {
			m.Fixes = append(slices.Clip(m.Fixes), fix.ID)
		}
		if !slices.ContainsFunc(s.Fixes, func(known Fix) bool { return known.ID == fix.ID }) {
			if s.Fixes = append(s.Fixes, fix); fix.Everyone {
				s.recovered = append(s.recovered, fix.ID)
			}
		}
	}
}

// EndSurvey lays the waves out over the members that need them. Recovered fixes go on to those that they had not reached, on trial as before.
func (s *State) EndSurvey() {
	for i := range s.Members {
		m := &s.Members[i]
		m.Fixes = append(slices.Clip(m.Fixes), slices.DeleteFunc(slices.Clone(s.recovered), func(id string) bool { return slices.Contains(m.Fixes, id) })...)
		if m.arrived() {
			m.Tried = m.aim()
		}
	}
	if s.Fresh {
		gated := s.Passes[0].Gated
		s.Passes[0] = s.newPass(s.everyone(), "")
		s.Passes[0].Gated = gated && s.Rules.ApproveWaves
	}
	if n := len(s.recovered); n > 0 {
		s.push(s.everyone(), s.recovered[n-1])
		s.pass().Exempt = false
	}
	s.Surveyed, s.Fresh, s.Rebuilding, s.recovered = true, false, false, nil
}
