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
	// Defer means that nothing was done, since the order may no longer be the fleet's latest.
	Defer SyncAction = "deferred"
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
	if m.PendingDecision != nil {
		m.on(decisionSent)
		request := s.order(i)
		request.Decision = m.PendingDecision
		return request
	}
	isRetry := m.Sync == Queued
	if isRetry { // a person's retry overrides what was done outside the fleet
		m.EverSucceeded = false
	}
	m.on(inputSent)
	m.LastSent = m.desiredInput()
	request := s.InputFor(i)
	request.IsRetry = isRetry
	return request
}

// order is what every sync of a member has.
func (s *State) order(i int) SyncRequest {
	m := &s.Members[i]
	request := SyncRequest{
		Address:    s.Address(i),
		By:         s.By,
		Unverified: s.Unverified,
		Goal:       m.Goal,
		Spec:       release.Spec{Release: s.Release, Namespace: m.Namespace, Limits: s.Limits},
		Membership: run.Membership{
			Name:    s.Name,
			File:    m.File,
			Fixes:   m.Fixes,
			Watcher: WorkflowID(s.Name),
			Member:  m.Name,
		},
	}
	if !s.HasFirstFormat() {
		request.Membership.Generation = s.Generation
	}
	if s.HasHome() && s.Claim.Trouble == "" {
		request.Home = s.HomeAddress()
	}
	request.Spec.Verification = s.Verification
	if s.Verification.Soak == 0 { // the checks are then for the soak between waves alone
		request.Spec.Checks = nil
	}
	return request
}

// InputFor is the request that brings a member to its goal.
func (s *State) InputFor(i int) SyncRequest {
	m := &s.Members[i]
	request := s.order(i)
	request.EverSucceeded = m.EverSucceeded
	if m.Goal == GoalRollback {
		request.Membership.Fixes = nil
		return request
	}
	request.Spec.Source = s.Source
	request.Spec.ValuesFrom = m.ValuesFrom
	request.Spec.CreateNamespace = m.CreateNamespace
	request.Pin = s.Pin
	request.Shared = s.toSend(s.Shared)
	request.Own = s.toSend(m.Own)
	for _, fix := range s.Fixes {
		if slices.Contains(m.Fixes, fix.ID) {
			fix.InputLayer = s.toSend(fix.InputLayer)
			request.Fixes = append(request.Fixes, fix)
		}
	}
	return request
}

// FinishSync takes in the result of a sync.
func (s *State) FinishSync(i int, request SyncRequest, found MemberObservation) {
	m := &s.Members[i]
	m.on(syncEnded)
	if found.Action == Defer {
		s.yieldTo(found.Report.Generation)
		m.noteDeferred(request)
		return
	}
	s.Observe(i, found)
	if request.Decision != nil {
		m.noteDecisionSent(*request.Decision, found)
	} else {
		m.noteInputSent(found)
	}
}

// noteDeferred gives the member its turn back. A decision is still pending.
func (m *Member) noteDeferred(request SyncRequest) {
	if request.Decision == nil {
		m.LastSent = ""
	}
	if request.IsRetry && m.Goal == request.Goal {
		m.on(retryAsked)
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
