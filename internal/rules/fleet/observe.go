package fleet

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// Observe takes in a look at a member's journal.
func (s *State) Observe(i int, found MemberObservation) {
	m := &s.Members[i]
	m.Offline = nil
	wasNotSeen := found.Trouble != nil && found.Report.Run == "" && found.Action == "" && !s.HasFirstFormat()
	switch {
	case found.Offline:
		m.Offline = found.Trouble
	case !wasNotSeen && isNews(found.Report, m.Seen):
		s.updateMember(m, found.Report)
	}
	if s.Knowledge == Rebuilding {
		s.recoverFixes(m, found.Fixes)
	}
}

// isNews compares revisions only where Helm has made them, and there is no run.
func isNews(found, known run.Report) bool {
	return found.Run != known.Run || found.Seq > known.Seq || found.Run == "" && found.Revision != known.Revision
}

// TakeReport takes in a member's own report. Reports can come late, or twice.
func (s *State) TakeReport(report run.Report) {
	for i := range s.Members {
		m := &s.Members[i]
		if m.Name == report.Member && m.Namespace == report.Namespace && isNewer(report, m.Seen) {
			m.Offline = nil
			s.updateMember(m, report)
		}
	}
}

func isNewer(report, known run.Report) bool {
	if report.Run == known.Run {
		return isNews(report, known)
	}
	return report.Revision >= known.Revision
}

func (s *State) updateMember(m *Member, report run.Report) {
	m.Seen = report
	if s.Knowledge == Observed {
		s.yieldTo(report.Generation)
	}
	if m.hasThisFile() && report.Phase == release.Succeeded {
		m.EverSucceeded = true
		m.StartedAgain = false
	}
	if m.hasDesiredInput() {
		m.LastSent = m.desiredInput()
		m.Trouble = nil
		m.Outcome = cmp.Or(m.Outcome, string(Leave))
	}
	if m.deservesSecondTurn() && !s.HasFirstFormat() {
		m.StartedAgain = true
		m.LastSent = ""
	}
	// A cluster that went away in the middle of a run is offline like any other, and needs no person when it is back.
	pausedByOutage := m.hasFleetRun() && report.Phase == release.Paused && report.Fault == run.FaultOutage
	if pausedByOutage && m.Goal != GoalNone {
		m.Offline = report.Cause
		m.PendingDecision = &run.Command{
			ID:     "back-" + report.Hold,
			Action: release.ActionRetry,
			Answer: release.Answer{
				Hold:   report.Hold,
				By:     "fleet " + s.Name,
				Reason: "the cluster can be reached again",
			},
		}
	}
}

// recoverFixes takes in the fixes that a member's journal records on top of this very file.
func (s *State) recoverFixes(m *Member, journaled []run.FleetFix) {
	for _, fix := range journaled {
		s.KeepInput(&fix.InputLayer) // of the members that are observed together, only the first brings the data
		if !m.hasThisFile() || !m.accepted(fix.ID) {
			continue
		}
		m.addFix(fix.ID)
		if slices.ContainsFunc(s.Fixes, func(known run.FleetFix) bool { return known.ID == fix.ID }) {
			continue
		}
		s.Fixes = append(s.Fixes, fix)
		if fix.Everyone {
			s.recovered = append(s.recovered, fix.ID)
		}
	}
}

// FinishObserving lays the waves out over the members that need them, once every journal has been asked for.
// Recovered fixes go on to the members that they had not reached, on trial as before.
func (s *State) FinishObserving() {
	s.settleGeneration()
	s.dropUnusedInputs()
	for i := range s.Members {
		m := &s.Members[i]
		for _, fix := range s.recovered {
			m.addFix(fix)
		}
		if m.hasDesiredInput() {
			m.LastSent = m.desiredInput()
		}
	}
	if s.WavesProvisional {
		laidOut := s.newPass(s.everyone(), "")
		pass := &s.Passes[0]
		pass.Members = laidOut.Members
		pass.Ends = laidOut.Ends
		pass.NeedsApproval = pass.NeedsApproval && s.Rules.ApproveWaves
		if pass.Resumes {
			s.gateResumed(pass)
		}
		pass.Resumes = false
		s.WavesProvisional = false
	}
	if len(s.recovered) > 0 {
		latest := s.recovered[len(s.recovered)-1]
		s.Passes = append(s.Passes, s.newPass(s.everyone(), latest))
		s.gateResumed(s.pass())
		s.recovered = nil
	}
	s.on(membersObserved)
}
