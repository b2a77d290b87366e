package fleet

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// Move is what a visit does to a member. Its text is the outcome that people read.
type Move string

// The moves.
const (
	Leave          Move = "has this input"
	Start          Move = "started"
	Amend          Move = "fixed as a new revision"
	FixInPlace     Move = "fixed in place"
	ReplaceInPlace Move = "given the new input in place"
	RollBack       Move = "rolled back"
	NothingToUndo  Move = "left alone, with nothing to roll back to"
)

// Move says how to get a member from its newest run to the order's goal. It is asked afresh at each visit, so a visit can be repeated.
func (o SyncRequest) Move(seen run.Report) Move {
	m := Member{Target: Target{File: o.Membership.File}, Goal: o.Goal, Fixes: o.Membership.Fixes, Seen: seen, EverSucceeded: o.EverSucceeded}
	same := seen.File == m.File
	switch {
	case m.arrived(), m.Moving():
		return Leave
	case o.Goal == GoalRollback && (seen.Before == 0 || !same && seen.File != Undoing):
		return NothingToUndo
	case o.Goal == GoalRollback:
		return RollBack
	case m.strayed():
		return Leave
	case same && seen.Phase.Held():
		return FixInPlace
	case same && seen.Phase == release.Succeeded:
		return Amend
	// A person's own pause, and the run of anyone else, are not the fleet's to change: a start is refused, and says why.
	case seen.Phase.Held() && seen.File != "" && seen.File != Undoing && seen.Fault != run.FaultPaused:
		return ReplaceInPlace
	}
	return Start
}

// Address says where to find a member.
func (s *State) Address(i int) Address {
	m := &s.Members[i]
	return Address{Member: m.Name, Namespace: m.Namespace, Credentials: s.Access[m.Context].Credentials}
}

// Visit begins a visit to a member, and returns its order.
func (s *State) Visit(i int) SyncRequest {
	m := &s.Members[i]
	order := SyncRequest{
		Address: s.Address(i), By: s.By, Goal: m.Goal, Ask: m.Ask,
		Spec:       release.Spec{Release: s.Release, Namespace: m.Namespace, Limits: s.Limits},
		Membership: run.Membership{Name: s.Name, File: m.File, Fixes: m.Fixes, Watcher: WorkflowID(s.Name), Member: m.Name},
	}
	if m.Visiting = true; m.Ask != nil {
		return order
	}
	m.Tried, m.EverSucceeded, m.Again = m.aim(), m.EverSucceeded && !m.Again, false
	if order.EverSucceeded = m.EverSucceeded; m.Goal == GoalRollback {
		order.Membership.Fixes = nil
		return order
	}
	order.Spec.Source, order.Spec.ValuesFrom, order.Spec.CreateNamespace = s.Source, m.ValuesFrom, m.CreateNamespace
	order.Pin, order.Shared, order.Own = s.Pin, s.Shared, m.Own
	for _, fix := range s.Fixes {
		if slices.Contains(m.Fixes, fix.ID) {
			order.Fixes = append(order.Fixes, fix)
		}
	}
	return order
}

// Visited takes in the result of a visit.
func (s *State) Visited(i int, order SyncRequest, found MemberObservation) {
	m := &s.Members[i]
	m.Visiting = false
	switch s.See(i, found); {
	case found.Offline:
		if order.Ask == nil {
			m.Tried = "" // its turn comes again when it is back
		}
	case order.Ask != nil:
		if m.Ask != nil && m.Ask.ID == order.Ask.ID {
			m.Ask = nil
		}
		if m.Outcome = string(order.Ask.Action) + " was carried out"; found.Trouble != nil {
			m.Outcome = found.Trouble.Message
		}
	case found.Move == NothingToUndo:
		m.Goal, m.Outcome = GoalNone, string(found.Move)
	case found.Move == Leave && !m.arrived() && !m.strayed():
		m.Tried = "" // it was busy with earlier input
	default:
		if m.Trouble = found.Trouble; found.Trouble == nil && (found.Move != Leave || m.arrived()) {
			m.Outcome = string(found.Move)
		}
	}
}

// See takes in a look at a member's journal.
func (s *State) See(i int, found MemberObservation) {
	m := &s.Members[i]
	if m.Offline = nil; found.Offline {
		m.Offline = found.Trouble
	} else if found.Report.Run != m.Seen.Run || found.Report.Seq > m.Seen.Seq {
		s.update(m, found.Report)
	}
}

// Hear takes in a member's own report. Reports can come late, or twice.
func (s *State) Hear(report run.Report) {
	for _, i := range s.indexes(func(m *Member) bool { return m.Name == report.Member && m.Namespace == report.Namespace }) {
		m := &s.Members[i]
		if report.Run == m.Seen.Run && report.Seq > m.Seen.Seq || report.Run != m.Seen.Run && report.Revision >= m.Seen.Revision {
			m.Offline = nil
			s.update(m, report)
		}
	}
}

func (s *State) update(m *Member, report run.Report) {
	m.Seen, m.EverSucceeded = report, m.EverSucceeded || report.File == m.File && report.Phase == release.Succeeded
	if m.arrived() {
		m.Tried, m.Trouble, m.Outcome = m.aim(), nil, cmp.Or(m.Outcome, string(Leave))
	}
	// A cluster that went away in the middle of a run is offline like any other, and needs no person when it is back.
	if report.Phase == release.Paused && report.File != "" && report.Fault == run.FaultOutage && m.Goal != GoalNone {
		m.Offline = report.Cause
		m.Ask = &run.Command{ID: "back-" + report.Hold, Action: release.ActionRetry, Answer: release.Answer{
			Hold: report.Hold, By: "fleet " + s.Name, Reason: "the cluster can be reached again",
		}}
	}
}
