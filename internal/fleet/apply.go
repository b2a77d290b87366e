package fleet

import (
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// These keep the history small.
const (
	mostEarlier          = 10
	mostEarlierDecisions = 20
)

// isOutdatedBy reports whether the fleet has another file, from a command that began after this one's.
func (e Applied) isOutdatedBy(s *State) bool {
	if !s.Exists() || !s.AskedAt.After(e.File.AskedAt) {
		return false
	}
	return s.Digest != e.File.Digest || len(e.asState().Dropped(s)) > 0 ||
		manifest.Digest(s.Rules, s.Verification) != manifest.Digest(e.File.Rules, e.File.Verification)
}

// asState has the file and its targets, and nothing else.
func (e Applied) asState() *State {
	applied := &State{File: e.File}
	for _, target := range e.Targets {
		applied.Members = append(applied.Members, Member{Target: target})
	}
	return applied
}

// apply takes a file. The same file continues the rollout where it stands, and another begins a new one. Either way, a
// member whose share of the file is the same keeps all that people have decided about it.
func (s *State) apply(applied Applied, now time.Time) {
	earlier := s.clone()
	s.Format = Format
	s.File = applied.File
	s.AskedAt = later(s.AskedAt, earlier.AskedAt)
	s.Owner = Owner{}
	s.Changes++
	s.Generation = run.Generation{Apply: max(s.AskedAt.UnixMilli(), earlier.Generation.Apply+1)}
	for _, m := range earlier.Members { // a person who applies again after it was superseded means it
		s.Generation.Apply = max(s.Generation.Apply, m.Seen.Generation.Apply+1)
	}
	s.Members = s.membersFor(applied.Targets, earlier)
	//workflowcheck:ignore
	for digest, data := range applied.Inputs { // the order does not matter
		s.KeepInput(digest, data)
	}
	if s.Digest != earlier.Digest || len(s.Dropped(earlier)) > 0 || !earlier.Exists() {
		s.beginRollout(applied.ID, earlier, now)
	}
	if s.Mode == Interrupted || s.Mode == Superseded {
		s.setMode(Active, "")
	}
	s.Settings = "" // an apply brings all its inputs, in case the home has lost them
	s.keepSettings()
}

func (s *State) membersFor(targets []Target, earlier *State) []Member {
	known := earlier.byName()
	members := make([]Member, len(targets))
	for i, target := range targets {
		m := &members[i]
		m.Target = target
		switch before := known[target.Name]; {
		case before == nil || !s.isInPlaceOf(m, earlier, before):
			if s.Common == earlier.Common {
				m.Fixes = earlier.fixesForEveryone()
			}
		case before.File == target.File:
			*m = *before
			m.Target = target
			m.Health.Until = time.Time{} // it is watched again
			if !m.changedOutside() {     // one that could not be started gets another turn
				m.Sent = ""
				m.Error = nil
			}
		default:
			m.Seen = before.Seen
			m.PausedBy = before.PausedBy
			if before.Decision != nil && before.Decision.Stops() {
				m.Decision = before.Decision
			}
		}
		m.Syncing = false
		m.Stale = true
	}
	return members
}

func (s *State) beginRollout(id string, earlier *State, now time.Time) {
	s.Rollout = Rollout{RolloutID: id, StartedBy: s.AppliedBy, StartedAt: now}
	pass := s.newPass(s.everyone(), "")
	pass.IsProvisional = true
	pass.Resumes = true
	s.Passes = []Pass{pass}
	if !earlier.Exists() {
		return
	}
	s.keepHistory(earlier, now)
	if earlier.Mode == Paused { // a pipeline that applies again must not undo a person's pause
		s.setMode(Paused, earlier.PausedBy)
	}
	phase, _ := earlier.Phase(now)
	s.pass().Resumes = s.Common == earlier.Common && phase != release.Succeeded
	if s.Common != earlier.Common {
		return
	}
	s.Fixes = earlier.Fixes
	s.Failures = earlier.Failures
	s.judgeUnfinished(earlier)
	if !phase.Ended() {
		s.pass().NeedsApproval = earlier.pass().NeedsApproval && s.Rules.ApproveWaves
		s.inheritSoak(earlier)
	}
}

// keepHistory makes an earlier state's rollout the last one before this.
func (s *State) keepHistory(earlier *State, now time.Time) {
	last := earlier.Summary(now)
	if !last.Phase.Ended() {
		last.Phase = release.Superseded
		last.Why = "a later apply replaced it"
	}
	last.Decisions = last.Decisions[max(0, len(last.Decisions)-mostEarlierDecisions):]
	kept := earlier.Earlier[max(0, len(earlier.Earlier)+1-mostEarlier):]
	s.Earlier = append(slices.Clone(kept), last)
}

// Dropped names the members of an earlier state that this one does not have.
func (s *State) Dropped(earlier *State) []string {
	var names []string
	present := s.byName()
	for _, m := range earlier.Members {
		if now := present[m.Name]; now == nil || !s.isInPlaceOf(now, earlier, &m) {
			names = append(names, m.Name)
		}
	}
	return names
}

// StayingOut names the members that a person has left out or rolled back.
func (s *State) StayingOut() (names []string) {
	for _, m := range s.Members {
		if m.Goal != GoalInput {
			names = append(names, m.Name)
		}
	}
	return names
}

// isInPlaceOf reports whether a member is where one of an earlier state was, by whatever name a machine knows its
// cluster.
func (s *State) isInPlaceOf(m *Member, earlier *State, was *Member) bool {
	sameCluster := m.TaskQueue == was.TaskQueue && s.Clusters[m.Context].Is(earlier.Clusters[was.Context])
	return sameCluster && m.Namespace == was.Namespace
}
