package fleet

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// Observation is how a member stands, after a look or a sync.
type Observation struct {
	Report run.Report `json:"report,omitzero"`
	// Outcome is what a sync did, and Error is why it could not. With Offline, the member could not even be looked at.
	Outcome Outcome        `json:"outcome,omitempty"`
	Error   *release.Cause `json:"trouble,omitempty"`
	Offline bool           `json:"offline,omitempty"`
}

// observe takes in a look at a member's journal.
func (s *State) observe(m *Member, found Observation) {
	m.Stale = false
	m.Offline = nil
	wasNotSeen := found.Error != nil && found.Report.Run == "" && found.Outcome == ""
	switch {
	case found.Offline:
		m.Offline = found.Error
	case wasNotSeen:
	case isNews(found.Report, m.Seen):
		s.updateMember(m, found.Report)
	case found.Report.Seq == m.Seen.Seq: // the same again, perhaps with what only a look tells
		m.Seen = found.Report
		s.takeStock(m)
	}
}

// isNews compares revisions only where Helm has made them, and there is no run.
func isNews(found, known run.Report) bool {
	return found.Run != known.Run || found.Seq > known.Seq || found.Run == "" && found.Revision != known.Revision
}

func isNewer(report, known run.Report) bool {
	if report.Run == known.Run {
		return isNews(report, known)
	}
	return report.Revision >= known.Revision
}

// updateMember takes in news of a member's newest run.
func (s *State) updateMember(m *Member, report run.Report) {
	before := m.Seen
	m.Seen = report
	s.noteEvents(m, before)
	wasAnsweredDirectly := before.Phase.Held() && report.Hold != before.Hold && m.Decision == nil
	if wasAnsweredDirectly || m.hasDesiredInput() && report.Phase == release.Succeeded {
		m.PausedBy = ""
	}
	isReplaced := report.Run != before.Run &&
		(report.Revision > before.Revision || report.Operation == release.Uninstall)
	if isReplaced && before.File == m.File && before.Phase.Moving() && report.File == "" {
		m.HadFile = true // though the fleet never saw that run come to rest
	}
	s.judgeInput(m, before)
	s.takeStock(m)
	if m.deservesSecondTurn() {
		m.StartedAgain = true
		m.Sent = ""
	} else if m.hasThisFile() && m.uploadWasCutShort() {
		m.Sent = m.desiredInput()
	}
	// A cluster that went away in the middle of a run is offline like any other, and needs no person when it is back.
	if m.isPausedByOutage() && m.Goal != GoalNone {
		m.Offline = report.Cause
		if m.Decision == nil && m.PausedBy == "" && s.Mode != Aborted {
			back := release.Answer{Hold: report.Hold, By: "fleet " + s.Name, Reason: "the cluster can be reached again"}
			m.Decision = &run.Command{ID: "back-" + report.Hold, Action: release.ActionRetry, Answer: back}
		}
	}
}

func (m *Member) isPausedByOutage() bool {
	return m.hasFleetRun() && m.Seen.Phase == release.Paused && m.Seen.ErrorCode == run.CodeOutage
}

// takeStock notes what the member's newest run means for the present file.
func (s *State) takeStock(m *Member) {
	s.yieldTo(m.Seen.Generation)
	if m.Seen.Phase == release.Succeeded && m.hasDesiredInput() {
		m.Approval = nil
	}
	if m.hasThisFile() && !m.Seen.Phase.Moving() {
		m.HadFile = m.Seen.Phase != release.Refused
		m.StartedAgain = m.StartedAgain && m.Seen.Phase != release.Succeeded
	}
	if m.hasDesiredInput() && !m.runMayBeWithdrawn() {
		m.Sent = m.desiredInput()
		m.Error = nil
		m.Outcome = cmp.Or(m.Outcome, string(Unchanged))
	}
}

// yieldTo ends the rollout if a member has had a newer order.
func (s *State) yieldTo(seen run.Generation) {
	if seen.After(s.Generation) {
		s.setMode(Superseded, "")
	}
}

func (s *State) hasStaleMember() bool {
	return slices.ContainsFunc(s.Members, func(m Member) bool { return m.Stale })
}

// ToInspect lists the members that a status reads. An owner is already waiting for those that are offline.
func (s *State) ToInspect(isAbandoned bool) []int {
	return s.where(func(m *Member) bool { return isAbandoned || m.Offline == nil && !m.Syncing })
}

// NewsIn keeps what an inspection has found that the state does not have. It also names the members that could not be
// read, though the fleet does not know them to be offline. The caller's trouble in reaching one need not be the
// fleet's.
func (s *State) NewsIn(look Done) (news Done, unread []string) {
	news.Task = look.Task
	news.Task.Members = nil
	members := s.byName()
	for n, at := range look.Task.Members {
		m, found := members[at.Name], look.Result.found(n)
		switch {
		case found.Error != nil && m.Offline == nil:
			unread = append(unread, at.Name)
		case found.Error != nil:
		case m.Stale, m.Syncing, m.Offline != nil, isNews(found.Report, m.Seen), found.Report.Healed != m.Seen.Healed:
			news.Task.Members = append(news.Task.Members, at)
			news.Result.Found = append(news.Result.Found, found)
		}
	}
	return news, unread
}
