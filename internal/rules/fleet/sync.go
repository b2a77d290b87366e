package fleet

import (
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// SyncAction is what a sync does to a member. Its text is the outcome that people read.
type SyncAction string

// The actions.
const (
	Leave          SyncAction = "has this input"
	Start          SyncAction = "started"
	Amend          SyncAction = "fixed as a new revision"
	FixInPlace     SyncAction = "fixed in place"
	ReplaceInPlace SyncAction = "given the new input in place"
	RollBack       SyncAction = "rolled back"
	NothingToUndo  SyncAction = "left alone, with nothing to roll back to"
)

// ActionFor says how to get a member from its newest run to the request's goal.
// It is asked afresh at each sync, so a sync can be repeated.
func (r SyncRequest) ActionFor(seen run.Report) SyncAction {
	m := Member{
		Target:        Target{File: r.Membership.File},
		Goal:          r.Goal,
		Fixes:         r.Membership.Fixes,
		Seen:          seen,
		EverSucceeded: r.EverSucceeded,
	}
	rollingBack := seen.File == RollbackFile
	canRollBack := seen.Before > 0 && (m.hasThisFile() || rollingBack)
	// A person's own pause, and the run of anyone else, are not the fleet's to change.
	heldWithEarlierFile := seen.Phase.Held() && m.hasFleetRun() && !rollingBack && seen.Fault != run.FaultPaused
	switch {
	case m.hasDesiredInput(), m.Moving():
		return Leave
	case r.Goal == GoalRollback && canRollBack:
		return RollBack
	case r.Goal == GoalRollback:
		return NothingToUndo
	case m.changedOutside():
		return Leave
	case m.hasThisFile() && seen.Phase.Held():
		return FixInPlace
	case m.hasThisFile() && seen.Phase == release.Succeeded:
		return Amend
	case heldWithEarlierFile:
		return ReplaceInPlace
	default: // if another run is open, the start is refused, and says why
		return Start
	}
}

// Address says where to find a member.
func (s *State) Address(i int) Address {
	m := &s.Members[i]
	return Address{Member: m.Name, Namespace: m.Namespace, Credentials: s.Access[m.Context].Credentials}
}

// StartSync notes that a member is being synced, and returns what it is to be given.
func (s *State) StartSync(i int) SyncRequest {
	m := &s.Members[i]
	request := SyncRequest{
		Address: s.Address(i),
		By:      s.By,
		Goal:    m.Goal,
		Spec:    release.Spec{Release: s.Release, Namespace: m.Namespace, Limits: s.Limits},
		Membership: run.Membership{
			Name:    s.Name,
			File:    m.File,
			Fixes:   m.Fixes,
			Watcher: WorkflowID(s.Name),
			Member:  m.Name,
		},
	}
	request.Spec.Verification = s.Verification
	if s.Verification.Soak == 0 { // the checks are then for the soak between waves alone
		request.Spec.Checks = nil
	}
	if m.PendingDecision != nil {
		m.on(decisionSent)
		request.Decision = m.PendingDecision
		return request
	}
	if m.Sync == Queued { // a person's retry overrides what was done outside the fleet
		m.EverSucceeded = false
	}
	m.on(inputSent)
	m.LastSent = m.desiredInput()
	request.EverSucceeded = m.EverSucceeded
	if m.Goal == GoalRollback {
		request.Membership.Fixes = nil
	} else {
		s.addInput(&request, m)
	}
	return request
}

func (s *State) addInput(request *SyncRequest, m *Member) {
	request.Spec.Source = s.Source
	request.Spec.ValuesFrom = m.ValuesFrom
	request.Spec.CreateNamespace = m.CreateNamespace
	request.Pin = s.Pin
	request.Shared = s.Shared
	request.Own = m.Own
	for _, fix := range s.Fixes {
		if slices.Contains(m.Fixes, fix.ID) {
			request.Fixes = append(request.Fixes, fix)
		}
	}
}

// FinishSync takes in the result of a sync.
func (s *State) FinishSync(i int, request SyncRequest, found MemberObservation) {
	m := &s.Members[i]
	m.on(syncEnded)
	s.Observe(i, found)
	if request.Decision != nil {
		m.noteDecisionSent(*request.Decision, found)
	} else {
		m.noteInputSent(found)
	}
}

func (m *Member) noteDecisionSent(decision run.Command, found MemberObservation) {
	if found.Offline { // it is sent again when the member is back
		return
	}
	if m.PendingDecision != nil && m.PendingDecision.ID == decision.ID {
		m.PendingDecision = nil
	}
	m.Outcome = string(decision.Action) + " was carried out"
	if found.Trouble != nil {
		m.Outcome = found.Trouble.Message
	}
}

func (m *Member) noteInputSent(found MemberObservation) {
	leftWithoutInput := found.Action == Leave && !m.hasDesiredInput()
	switch {
	case found.Offline:
		m.LastSent = "" // its turn comes again when it is back
	case found.Action == NothingToUndo:
		m.on(passedOver)
		m.Outcome = string(found.Action)
	case leftWithoutInput && !m.changedOutside():
		m.LastSent = "" // it was busy with earlier input
	default:
		m.Trouble = found.Trouble
		if found.Trouble == nil && !leftWithoutInput {
			m.Outcome = string(found.Action)
		}
	}
}
