package fleet

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// Target is a member as the file describes it.
type Target struct {
	Name            string              `json:"name"`
	Namespace       string              `json:"namespace"`
	Context         string              `json:"context,omitempty"`
	TaskQueue       string              `json:"taskQueue,omitempty"`
	CreateNamespace bool                `json:"createNamespace,omitempty"`
	ValuesFrom      []release.SecretKey `json:"valuesFrom,omitempty"`
	Own             run.InputLayer      `json:"own,omitzero"`
	// File is the digest of all that the file gives to this member.
	File string `json:"file"`
}

// RollbackFile stands in for the file's digest in the membership of a rollback, which takes that input away.
const RollbackFile = "rollback"

// Member is a target, and what the fleet knows of it.
type Member struct {
	Target
	Goal Goal `json:"goal,omitempty"`
	// Fixes are the IDs of those that it is to have.
	Fixes []string `json:"fixes,omitempty"`
	// Sync is stored in another shape: see stored.go.
	Sync SyncState `json:"-"`

	// Seen is the latest that is known of its newest run.
	Seen run.Report `json:"seen,omitzero"`
	// LastSent is the desired input that it was last given. It gets no other turn at that unless this is cleared.
	LastSent string `json:"tried,omitempty"`
	// StartedAgain is set from the second turn that follows an upload which was cut short, until it succeeds.
	StartedAgain bool `json:"startedAgain,omitempty"`
	// EverSucceeded is set once it has succeeded with the file's input. If that is gone since, someone meant it, and
	// only a person overrides that.
	EverSucceeded bool `json:"had,omitempty"`
	// Trouble is why its last sync came to nothing, and Offline is why it cannot be reached.
	Trouble *release.Cause `json:"trouble,omitempty"`
	Offline *release.Cause `json:"offline,omitempty"`
	Health  Health         `json:"health,omitzero"`
	// PendingDecision is still to be passed on to its run. It waits for no wave.
	PendingDecision *run.Command `json:"ask,omitempty"`
	// Outcome is the last thing that the fleet did to it, for people to read.
	Outcome string `json:"outcome,omitempty"`
}

// MemberState is what a member means to the waves. It is worked out from what is known, and never stored.
type MemberState int

// The states of a member.
const (
	// Due waits for its wave.
	Due MemberState = iota
	InProgress
	Done
	// Held has had its turn without success, and needs a person.
	Held
	Offline
	LeftOut
)

// State works out the member's state. The first case that fits decides.
func (m *Member) State() MemberState {
	succeeded := m.hasDesiredInput() && m.Seen.Phase == release.Succeeded
	switch {
	case m.Offline != nil && m.Goal != GoalNone && !succeeded:
		return Offline
	case m.Sync.InFlight(), m.goesOutOfTurn():
		return InProgress
	case m.Goal == GoalNone:
		return LeftOut
	case m.Moving():
		return InProgress
	case succeeded && !m.hasGoneBad():
		return Done
	case m.hasDesiredInput(), m.LastSent == m.desiredInput():
		return Held
	default:
		return Due
	}
}

// Moving reports whether a run that the fleet started is under way.
func (m *Member) Moving() bool { return m.hasFleetRun() && m.Seen.Phase.Moving() }

// hasFleetRun reports whether the member's newest run is one that the fleet started, with whatever input.
func (m *Member) hasFleetRun() bool { return m.Seen.File != "" }

// hasThisFile reports whether the member's newest run has the present file's input, with whatever fixes.
func (m *Member) hasThisFile() bool { return m.Seen.File == m.File }

// goesOutOfTurn reports whether a person's decision is waiting to be brought to the member, and can be.
func (m *Member) goesOutOfTurn() bool {
	return m.Offline == nil && (m.PendingDecision != nil || m.Sync.isQueued())
}

// desiredInput names what the member is to be given.
func (m *Member) desiredInput() string {
	if m.Goal != GoalInput {
		return string(m.Goal)
	}
	return strings.Join(append([]string{m.File}, m.Fixes...), "+")
}

// hasDesiredInput reports whether the member's newest run has all that it is to be given, and has succeeded or still
// may.
func (m *Member) hasDesiredInput() bool {
	if m.Seen.Phase.Ended() && m.Seen.Phase != release.Succeeded {
		return false
	}
	if m.Goal == GoalRollback {
		return m.Seen.File == RollbackFile
	}
	lacks := func(fix string) bool { return !slices.Contains(m.Seen.Fixes, fix) }
	return m.hasThisFile() && !slices.ContainsFunc(m.Fixes, lacks)
}

// changedOutside reports whether someone has taken the file's input away from a member that had it.
func (m *Member) changedOutside() bool {
	endedByOthers := m.Seen.Phase == release.Aborted || m.Seen.Phase == release.Superseded
	return m.EverSucceeded && (!m.hasThisFile() || endedByOthers)
}

// uploadWasCutShort reports whether the member's newest run has ended, with nothing changed, for lack of its bundle.
func (m *Member) uploadWasCutShort() bool {
	return m.Seen.Phase == release.Refused && m.Seen.Fault == run.FaultNoBundle
}

// deservesSecondTurn reports whether a kill has cost the member its turn. Twice in a row is likely something else.
func (m *Member) deservesSecondTurn() bool {
	isToStop := m.PendingDecision != nil && m.PendingDecision.Stops()
	return m.hasThisFile() && m.uploadWasCutShort() && !m.StartedAgain && !isToStop
}

// accepted reports whether the member's newest run has taken the fix, whatever came of that.
func (m *Member) accepted(fix string) bool {
	return slices.Contains(m.Seen.Fixes, fix) && m.Seen.Phase != release.Refused
}

// addFix makes the fix part of the desired input. Members can share a list, so it is not changed in place.
func (m *Member) addFix(fix string) {
	if !slices.Contains(m.Fixes, fix) {
		m.Fixes = append(slices.Clone(m.Fixes), fix)
	}
}

// tally counts members by their state.
type tally [LeftOut + 1]int

func (s *State) count(members []int) tally {
	var t tally
	for _, i := range members {
		t[s.Members[i].State()]++
	}
	return t
}
