package fleet

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// One rule keeps a bad change from spreading: an input that has failed on a member goes to no other without an
// approval. It does not matter how the member has stopped being held. Whether a person has skipped it, aborted it,
// fixed it alone, rolled it back or taken it out of the file, the failure stays on record until one of these happens:
//
//   - the member succeeds with that very input, so that the input was not at fault;
//   - a fix for everyone is tried on that very member, or the file gets another source or other shared values;
//   - a person approves the gate that names the failure, and one of the members at that gate then succeeds. Until then
//     the approval is only for those members.
//
// While the member is still held or running, its failure counts towards maxHeld instead.

// Failure is a member that was given a change, and did not come through with it as it is.
type Failure struct {
	Member string `json:"member"`
	// File is the member's share of the file. Change is the ID of its newest fix, RollbackFile, or empty for the file.
	File   string `json:"file"`
	Change string `json:"change,omitempty"`
}

// Waiver lets one member have a change in spite of the failures that a gate has named. A new failure cancels it.
type Waiver struct {
	Member string `json:"member"`
	Change string `json:"change,omitempty"`
}

// waive follows an approval of some members.
func (s *State) waive(members []int) {
	var changes []string
	for _, failure := range s.obstaclesTo(members).dismissed {
		changes = append(changes, failure.Change)
	}
	slices.Sort(changes)
	for _, change := range slices.Compact(changes) {
		for _, i := range members {
			s.Waivers = append(s.Waivers, Waiver{s.Members[i].Name, change})
		}
	}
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
		s.Waivers = slices.DeleteFunc(s.Waivers, func(waiver Waiver) bool { return waiver.Change == failure.Change })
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
	case seen.Phase == release.Succeeded && seen.Amended && failure.Change != "" && !seen.Skipped &&
		slices.Contains(m.Fixes, failure.Change) && before.Amended:
		// A direct fix from before this one says nothing of it either way.
	case s.speaksAgainstInput(seen):
		s.recordFailure(failure)
	case seen.Phase == release.Succeeded && !m.hasGoneBad() && m.isMeantToHave(seen):
		wasWaived := slices.Contains(s.Waivers, Waiver{m.Name, failure.Change})
		s.clearFailures(func(known Failure) bool {
			return known == failure || wasWaived && known.Change == failure.Change
		})
	}
}

// speaksAgainstInput reports whether a run has failed, or has succeeded only with help that other members will not get.
func (s *State) speaksAgainstInput(seen run.Report) bool {
	isUnknownFix := func(id string) bool { return s.fixIndex(id) < 0 }
	switch seen.Phase {
	case release.Paused:
		isInterrupted := seen.Cause != nil && seen.Cause.Reason == run.ReasonInterrupted
		isStopped := seen.ErrorCode == run.CodePaused || seen.ErrorCode == run.CodeFrozen
		return !isStopped && !seen.ErrorCode.OfTheCluster() && !isInterrupted
	case release.Refused:
		return seen.ErrorCode != run.CodeNoBundle
	case release.Succeeded:
		return seen.Skipped || seen.Amended || slices.ContainsFunc(seen.Fixes, isUnknownFix)
	default:
		return seen.Phase.Ended()
	}
}

// wouldSpread reports whether giving the member its desired input takes the change to a member that has not had it.
// A member that gets the fix with the ID cure is safe from the change.
func (s *State) wouldSpread(change, cure string, to *Member) bool {
	if change == RollbackFile || to.Goal == GoalRollback {
		return change == RollbackFile && to.Goal == GoalRollback
	}
	hasIt := to.hasThisFile() && to.Seen.Phase != release.Refused && (change == "" || to.accepted(change)) &&
		!to.isAtGate() && !to.Seen.IsHeldBack
	return !hasIt && (change == "" || slices.Contains(to.Fixes, change)) && !slices.Contains(to.Fixes, cure)
}

// cureOf is the ID of a later fix for everyone that is put to the test where the change has failed, or "". A member
// that is gone, left out or helped by a fix of its own cannot show whether that fix is about the failure at all.
func (s *State) cureOf(failure Failure, m *Member) (cure string) {
	if m == nil || m.Goal != GoalInput || m.File != failure.File || m.Seen.Amended {
		return ""
	}
	for _, fix := range s.Fixes[s.fixIndex(failure.Change)+1:] {
		switch {
		case !slices.Contains(m.Fixes, fix.ID):
		case fix.Everyone:
			cure = cmp.Or(cure, fix.ID)
		case cure == "" && m.accepted(fix.ID) && !s.hasFailed(m, fix.ID):
			return ""
		}
	}
	return cure
}

func (s *State) hasFailed(m *Member, change string) bool {
	return slices.Contains(s.Failures, Failure{Member: m.Name, File: m.File, Change: change})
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
	mayHave := map[Waiver]bool{}
	for _, failure := range s.Failures { // it has had the change already
		mayHave[Waiver{failure.Member, failure.Change}] = true
	}
	for _, waiver := range s.Waivers {
		mayHave[waiver] = true
	}
	type spread struct{ change, cure string }
	spreads := map[spread]bool{}
	byName := s.byName()
	for _, failure := range s.Failures {
		m := byName[failure.Member]
		key := spread{failure.Change, s.cureOf(failure, m)}
		if _, isKnown := spreads[key]; !isKnown {
			spreads[key] = slices.ContainsFunc(members, func(i int) bool {
				to := &s.Members[i]
				return !mayHave[Waiver{to.Name, key.change}] && s.wouldSpread(key.change, key.cure, to)
			})
		}
		switch {
		case !spreads[key]:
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

// isMeantToHave is false for a run that a person has told the fleet to take back, or to leave out.
func (m *Member) isMeantToHave(seen run.Report) bool {
	return m.Goal == GoalInput || m.Goal == GoalRollback && seen.File == RollbackFile
}

// judgeUnfinished follows an apply that drops a running member, or changes its own values, before the shared input has
// succeeded anywhere. That run's end will no longer count, and it may be the very reason for the change.
func (s *State) judgeUnfinished(earlier *State) {
	if earlier.count(earlier.everyone())[Finished] > 0 {
		return
	}
	present := s.byName()
	for _, i := range earlier.where(func(m *Member) bool { return m.hasThisFile() && m.isMoving() }) {
		was := &earlier.Members[i]
		if now := present[was.Name]; now == nil || now.File != was.File || !s.isInPlaceOf(now, earlier, was) {
			s.recordFailure(earlier.failureOf(was, was.Seen))
		}
	}
}

// mayGoAtOnce reports whether a retry may start a member out of its turn. A retry is no approval.
func (s *State) mayGoAtOnce(i int) bool {
	against := s.obstaclesTo([]int{i})
	return len(against.dismissed) == 0 && len(membersOf(against.open)) < s.Rules.MaxHeld
}
