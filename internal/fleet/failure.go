package fleet

import (
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// One rule keeps a bad change from spreading: an input that has failed on a member goes to no other without an
// approval. It does not matter how the member has stopped being held. Whether a person has skipped it, aborted it,
// fixed it alone, rolled it back or taken it out of the file, the failure stays on record until one of these happens:
//
//   - the member succeeds with that very input, so that the input was not at fault;
//   - a fix for everyone, or another source or shared values, makes the input a new one;
//   - a person approves the gate that names the failure.
//
// While the member is still held or running, its failure counts towards maxHeld instead.

// Failure is a member that was given a change, and did not come through with it as it is.
type Failure struct {
	Member string `json:"member"`
	// File is the member's share of the file. Change is the ID of its newest fix, RollbackFile, or empty for the file.
	File   string `json:"file"`
	Change string `json:"change,omitempty"`
}

// failureOf names the change that one of the member's runs has had.
func (s *State) failureOf(m *Member, seen run.Report) Failure {
	failure := Failure{Member: m.Name, File: m.File}
	if seen.File == RollbackFile {
		failure.Change = RollbackFile
	}
	for _, fix := range s.Fixes {
		if slices.Contains(seen.Fixes, fix.ID) {
			failure.Change = fix.ID
		}
	}
	return failure
}

func (s *State) recordFailure(failure Failure) {
	if !slices.Contains(s.Failures, failure) {
		s.Failures = append(s.Failures, failure)
	}
}

func (s *State) clearFailures(match func(Failure) bool) {
	s.Failures = slices.DeleteFunc(s.Failures, match)
}

// judgeInput records or clears a failure, when there is news of a member. before is what was known until then.
func (s *State) judgeInput(m *Member, before run.Report) {
	seen := m.Seen
	failure := s.failureOf(m, seen)
	switch {
	case seen.File != m.File && seen.File != RollbackFile:
		if before.File == m.File && m.changedOutside() {
			s.recordFailure(s.failureOf(m, before))
		}
	case s.speaksAgainstInput(seen):
		s.recordFailure(failure)
	case seen.Phase == release.Succeeded && !m.hasGoneBad():
		s.clearFailures(func(known Failure) bool { return known == failure })
	}
}

// speaksAgainstInput reports whether a run has failed, or has succeeded only with help that other members will not get.
func (s *State) speaksAgainstInput(seen run.Report) bool {
	isUnknownFix := func(id string) bool { return s.fixIndex(id) < 0 }
	switch seen.Phase {
	case release.Paused:
		isInterrupted := seen.Cause != nil && seen.Cause.Reason == run.ReasonInterrupted
		return seen.ErrorCode != run.CodePaused && !seen.ErrorCode.OfTheCluster() && !isInterrupted
	case release.Refused:
		return seen.ErrorCode != run.CodeNoBundle
	case release.Succeeded:
		return seen.Skipped || seen.Amended || slices.ContainsFunc(seen.Fixes, isUnknownFix)
	default:
		return seen.Phase.Ended()
	}
}

// wouldSpread reports whether giving the member its desired input takes the change to a member that has not had it.
func (s *State) wouldSpread(change string, to *Member) bool {
	if change == RollbackFile || to.Goal == GoalRollback {
		return change == RollbackFile && to.Goal == GoalRollback
	}
	hasIt := to.hasThisFile() && to.Seen.Phase != release.Refused && (change == "" || to.accepted(change))
	if hasIt || change != "" && !slices.Contains(to.Fixes, change) {
		return false
	}
	makesItNew := func(fix Fix) bool { return fix.Everyone && slices.Contains(to.Fixes, fix.ID) }
	return !slices.ContainsFunc(s.Fixes[s.fixIndex(change)+1:], makesItNew)
}

// obstacles are the failures that stand against starting some members.
type obstacles struct {
	// open are those whose members are held or running, and dismissed those whose members no longer hold anything up.
	open, dismissed []Failure
}

func (s *State) obstaclesTo(members []int) (found obstacles) {
	if len(s.Failures) == 0 {
		return found
	}
	type failedWith struct{ member, change string }
	hasFailed := map[failedWith]bool{}
	for _, failure := range s.Failures {
		hasFailed[failedWith{failure.Member, failure.Change}] = true
	}
	spreads := map[string]bool{}
	byName := s.byName()
	for _, failure := range s.Failures {
		if _, isKnown := spreads[failure.Change]; !isKnown {
			spreads[failure.Change] = slices.ContainsFunc(members, func(i int) bool {
				to := &s.Members[i]
				return !hasFailed[failedWith{to.Name, failure.Change}] && s.wouldSpread(failure.Change, to)
			})
		}
		switch m := byName[failure.Member]; {
		case !spreads[failure.Change]:
		case m != nil && (m.State() == Held || m.State() == InProgress):
			found.open = append(found.open, failure)
		default:
			found.dismissed = append(found.dismissed, failure)
		}
	}
	return found
}

func membersOf(failures []Failure) (names []string) {
	for _, failure := range failures {
		names = append(names, failure.Member)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
