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
	// Own is the digest of the input that has the member's own values, if there are any.
	Own string `json:"own,omitempty"`
	// File is the digest of all that the file gives to this member.
	File string `json:"file"`
}

// RollbackFile stands in for the file's digest in the membership of a rollback, which takes that input away.
const RollbackFile = "rollback"

// Member is a target, with what the fleet wants for it and has last heard of it.
type Member struct {
	Target

	// What people want for it.
	Goal Goal `json:"goal,omitempty"`
	// Fixes are the IDs of those that it is to have.
	Fixes []string `json:"fixes,omitempty"`
	// PausedBy says who has paused it and why. The fleet neither starts nor resumes it while this is set.
	PausedBy string `json:"pausedBy,omitempty"`
	// Decision is still to be passed on to its run, and RetryAsked asks for a new run. Neither waits for a wave.
	Decision   *run.Command `json:"decision,omitempty"`
	RetryAsked bool         `json:"retryAsked,omitempty"`
	// Rollback says who has asked for that goal, and why.
	Rollback *Asked `json:"rollback,omitempty"`
	// Approval is kept for a run that its cluster's policy stops. RefusedAt is the hold at which a run has refused one.
	Approval  *Approval `json:"approval,omitempty"`
	RefusedAt string    `json:"refusedAt,omitempty"`
	// Thaw is the decision that continues its run after a freeze.
	Thaw *run.Command `json:"thaw,omitempty"`

	// What the fleet has done to it.
	Syncing bool `json:"syncing,omitempty"`
	// Sent is the desired input that it has had its turn with. It gets no other turn at that unless this is cleared.
	Sent string `json:"sent,omitempty"`
	// StartedAgain is set from the second turn that follows an upload which was cut short, until it succeeds.
	StartedAgain bool `json:"startedAgain,omitempty"`
	// Outcome is the last of those things, for people to read.
	Outcome string `json:"outcome,omitempty"`

	// What is known of it. No wave starts while any member is Stale, which means that it must be looked at first.
	Seen  run.Report `json:"seen,omitzero"`
	Stale bool       `json:"stale,omitempty"`
	// HadFile is set once a run has taken the file's input. If that is gone since, someone meant it, and only a person
	// or a new input overrides that.
	HadFile bool `json:"hadFile,omitempty"`
	// Error is why its last sync came to nothing, and Offline is why it cannot be reached.
	Error   *release.Cause `json:"trouble,omitempty"`
	Offline *release.Cause `json:"offline,omitempty"`
	Health  Health         `json:"health,omitzero"`
}

// Asked is a person's request, as the run that carries it out records it.
type Asked struct {
	By     run.Person `json:"by"`
	Reason string     `json:"reason,omitempty"`
}

// Goal is where a member is to end up.
type Goal string

// The goals.
const (
	// GoalInput is the file's input, with the fixes on top.
	GoalInput    Goal = ""
	GoalRollback Goal = "rollback"
	// GoalNone leaves a member as it is.
	GoalNone Goal = "none"
)

// MemberState is what a member means to the waves. It is worked out from what is known, and never stored.
type MemberState int

// The states of a member.
const (
	// Due waits for its wave.
	Due MemberState = iota
	InProgress
	Finished
	// Held has had its turn without success, and needs a person.
	Held
	Offline
	LeftOut
)

// State works out the member's state. The first case that fits decides.
func (m *Member) State() MemberState {
	succeeded := m.hasDesiredInput() && m.Seen.Phase == release.Succeeded
	switch {
	case m.Syncing, m.goesOutOfTurn():
		return InProgress
	case m.Goal == GoalNone:
		return LeftOut
	case m.Offline != nil && !succeeded && m.PausedBy == "":
		return Offline
	case m.isMoving() && m.Offline == nil:
		return InProgress
	case succeeded && !m.hasGoneBad():
		return Finished
	case m.isAtGate(), m.isThawing():
		return Due
	case m.hasDesiredInput(), m.Sent == m.desiredInput(), m.PausedBy != "":
		return Held
	default:
		return Due
	}
}

// isMoving reports whether a run that the fleet started is under way.
func (m *Member) isMoving() bool { return m.hasFleetRun() && m.Seen.Phase.Moving() }

// runMayBeWithdrawn reports whether the member's run has no plan yet. If a sync is still starting that run, it can take
// it back without a trace, so seeing the run does not show that the member has had its turn.
func (m *Member) runMayBeWithdrawn() bool { return m.isMoving() && m.Seen.Chart == "" }

// hasFleetRun reports whether the member's newest run is one that the fleet started, with whatever input.
func (m *Member) hasFleetRun() bool { return m.Seen.File != "" }

// isPausedDirectly reports whether a person has paused the member's run itself, and not through the fleet.
func (m *Member) isPausedDirectly() bool {
	return m.hasFleetRun() && m.Seen.Phase == release.Paused && m.Seen.ErrorCode == run.CodePaused &&
		m.PausedBy == "" && m.Decision == nil
}

// isHeldBackWithOldInput reports whether its run has changed nothing yet, and is to get a newer input in its turn.
func (m *Member) isHeldBackWithOldInput() bool { return m.Seen.IsHeldBack && !m.hasDesiredInput() }

// hasThisFile reports whether the member's newest run has the present file's input, with whatever fixes.
func (m *Member) hasThisFile() bool { return m.Seen.File == m.File }

// goesOutOfTurn reports whether a person's decision is waiting to be brought to the member, and can be.
func (m *Member) goesOutOfTurn() bool {
	return m.Offline == nil && (m.Decision != nil || m.RetryAsked)
}

// desiredInput names what the member is to be given.
func (m *Member) desiredInput() string {
	switch {
	case m.Goal != GoalInput:
		return string(m.Goal)
	case len(m.Fixes) == 0:
		return m.File
	default:
		return m.File + "+" + strings.Join(m.Fixes, "+")
	}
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
	return m.HadFile && (!m.hasThisFile() || endedByOthers)
}

// uploadWasCutShort reports whether the member's newest run has ended, with nothing changed, for lack of its bundle.
func (m *Member) uploadWasCutShort() bool {
	return m.Seen.Phase == release.Refused && m.Seen.ErrorCode == run.CodeNoBundle
}

// deservesSecondTurn reports whether a kill has cost the member its turn. Twice in a row is likely something else.
func (m *Member) deservesSecondTurn() bool {
	isToStop := m.Decision != nil && m.Decision.Stops()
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
