package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Pass carries one change through some members, wave by wave: the file's input, a fix or a rollback.
//
// With ten members and the waves [1, 50%], Ends is [1, 5, 10]: one member goes first, then four more, then the rest.
// A wave is over once none of its members is due or in progress. The next then begins, after any soak and approval,
// unless too many are held. A fix or a rollback is a new pass on top, and the one below continues when that is through.
type Pass struct {
	// Members are in the order of their turns.
	Members []int `json:"members"`
	// Ends says how many of them have had their turn by the end of each wave.
	Ends []int `json:"ends"`
	// Wave is the one in progress, from 0.
	Wave int `json:"wave,omitempty"`
	// Fix is the ID of the fix on trial, which must succeed on the whole first wave.
	Fix string `json:"fix,omitempty"`
	// IgnoresPause is set if it was asked for, for chosen members, while the fleet was paused.
	IgnoresPause bool `json:"exempt,omitempty"`
	// SoakUntil and NeedsApproval keep the present wave from starting.
	SoakUntil     time.Time `json:"soakUntil,omitzero"`
	NeedsApproval bool      `json:"gated,omitempty"`
	// Approved lists, in order, the members that its gates have shown. No other may start in a wave that is Closed.
	Approved []int `json:"approved,omitempty"`
	Closed   bool  `json:"closed,omitempty"`
	// IsRollback is set if it takes its members back.
	IsRollback bool `json:"isRollback,omitempty"`
	// IsProvisional is set until its members have been looked at, and the waves are laid out over those that need them.
	IsProvisional bool `json:"isProvisional,omitempty"`
	// Resumes is set in provisional waves if the file may have been rolled out in part already.
	Resumes bool `json:"resumes,omitempty"`
	// WatchUntil is set until the wave starts: the members that are done must be seen well up to then, and since Began.
	WatchUntil time.Time `json:"watchUntil,omitzero"`
	Began      time.Time `json:"began,omitzero"`
}

// pass is the one that moves.
func (s *State) pass() *Pass { return &s.Passes[len(s.Passes)-1] }

func (s *State) pushPass(members []int, fix string) {
	if len(members) == 0 {
		return
	}
	pass := s.newPass(members, fix)
	pass.IgnoresPause = s.isPaused()
	s.gateResumed(&pass)
	s.Passes = append(s.Passes, pass)
}

func (s *State) popPass() { s.Passes = s.Passes[:len(s.Passes)-1] }

// newPass lays waves out over some members. The waves count only those that will change.
func (s *State) newPass(members []int, fix string) Pass {
	pass := Pass{Members: slices.Clone(members), Fix: fix}
	slices.SortStableFunc(pass.Members, func(a, b int) int {
		return cmp.Compare(s.Members[a].turn(), s.Members[b].turn())
	})
	states := s.count(members)
	pass.Ends = s.waveEnds(len(members)-states[Finished]-states[LeftOut], len(members))
	return pass
}

func (s *State) waveEnds(changing, total int) (ends []int) {
	lastEnd := 0
	for _, wave := range s.Rules.Waves {
		if end := wave.Of(changing); end > lastEnd && end < changing {
			ends = append(ends, end)
			lastEnd = end
		}
	}
	return append(ends, total)
}

// turn orders the members of a new pass. Those of one turn keep the file's order.
type turn int

const (
	// turnBegun is for a member that has the change already, and has not got through with it.
	turnBegun turn = iota
	// Held and refused members have the least to lose.
	turnHeld
	turnRefused
	turnOrdinary
	// turnUnlikely is for a member that may well not take the change, and so makes a poor canary.
	turnUnlikely
	// turnNothingToGain rides along in the last wave, so that it does not pass for a canary.
	turnNothingToGain
)

func (m *Member) turn() turn {
	switch {
	case m.State() == Finished:
		return turnNothingToGain
	case m.Seen.IsHeldBack: // it has not begun, and is likely the one that must not go first
		return turnOrdinary
	case m.hasDesiredInput():
		return turnBegun
	case m.hasFleetRun() && m.Seen.Phase.Held(),
		m.hasGoneBad(),
		m.Goal == GoalRollback && m.Seen.Phase == release.Aborted:
		return turnHeld
	case m.Seen.Phase == release.Refused && !m.uploadWasCutShort():
		return turnRefused
	case m.changedOutside(), m.Error != nil:
		return turnUnlikely
	default:
		return turnOrdinary
	}
}

// membersUpTo lists the members of the present pass's waves, up to and including the given one.
//
// A member that proves nothing gives its place to the next, or a first wave could pass with nobody in it. That is one
// which is offline, left out or rolled back, or which came through only with a fix that the others do not get.
func (s *State) membersUpTo(wave int) []int {
	pass := s.pass()
	places := pass.Ends[wave]
	var members []int
	for _, i := range pass.Members {
		if places == 0 {
			break
		}
		m := &s.Members[i]
		state := m.State()
		if state == Offline || state == LeftOut || state == Due && wave <= pass.Wave && pass.shutsOut(i) {
			continue
		}
		members = append(members, i)
		if state != Finished || !s.hasPrivateFix(m) && (m.Goal == GoalRollback) == pass.IsRollback {
			places--
		}
	}
	return members
}

// hasPrivateFix reports whether the member has a fix that the others in the present pass do not get.
func (s *State) hasPrivateFix(m *Member) bool {
	fixes := s.Fixes
	if own := s.fixIndex(s.pass().Fix); own >= 0 && !fixes[own].Everyone { // its members were chosen as they are
		fixes = fixes[own+1:]
	}
	isPrivate := func(fix Fix) bool { return !fix.Everyone && slices.Contains(m.Seen.Fixes, fix.ID) }
	return m.Seen.Amended || slices.ContainsFunc(fixes, isPrivate)
}

// advance moves on through the waves that are over.
func (s *State) advance(now time.Time) {
	if !s.Exists() || s.isCalledOff() || s.hasStaleMember() {
		return
	}
	for _, i := range s.where(func(m *Member) bool { return m.RetryAsked && !m.Syncing }) {
		s.Members[i].RetryAsked = s.mayGoAtOnce(i) // the input may have failed elsewhere since
	}
	s.layOutWaves()
	s.judgeUnseen()
	s.replaceCanaries()
	for moved := true; moved; {
		moved = s.endWave(now)
	}
	s.gateStandIns()
	if s.Rules.Soak > 0 && s.pass().Began.IsZero() {
		s.pass().Began = now
	}
}

// layOutWaves replaces the file's provisional waves, now that it is known which members need them.
func (s *State) layOutWaves() {
	pass := &s.Passes[0]
	if !pass.IsProvisional {
		return
	}
	laidOut := s.newPass(s.everyone(), "")
	pass.Members = laidOut.Members
	pass.Ends = laidOut.Ends
	if pass.Resumes {
		s.gateResumed(pass)
	}
	pass.IsProvisional = false
	pass.Resumes = false
}

func (s *State) waveMayStart(now time.Time) bool {
	isFree := !s.isCalledOff() && !s.hasStaleMember() && s.whyStopped() == ""
	return isFree && !s.needsApproval() && s.soakIsOver(now)
}

func (s *State) soakIsOver(now time.Time) bool {
	return s.soakEnd(now).IsZero() && len(s.unwatched()) == 0
}

// endWave ends the present wave if it is over and did no more harm than is allowed. It reports whether it did.
func (s *State) endWave(now time.Time) bool {
	pass := s.pass()
	members := s.membersUpTo(pass.Wave)
	states := s.count(members)
	allOffline := len(members) == 0 && s.count(pass.Members)[Offline] > 0
	switch {
	case states[Due] > 0, states[InProgress] > 0:
		return false
	case s.fixWasRefused(members):
		s.dropRefusedFix(members)
	case s.harm() != "", allOffline:
		return false
	case pass.Wave < len(pass.Ends)-1:
		s.beginNextWave(now)
	case pass.Closed && s.count(pass.Members)[Due] > 0: // one is back that no approval covers
		pass.Closed = false
		pass.NeedsApproval = true
	case len(s.Passes) > 1:
		s.popPass()
		s.soakAgain(now)
		s.replaceCanaries()
	default: // the file's last wave stays, for members that catch up
		return false
	}
	return true
}

// beginNextWave asks for a soak and an approval only if the wave has a member to start.
func (s *State) beginNextWave(now time.Time) {
	pass := s.pass()
	pass.Wave++
	pass.NeedsApproval = false
	pass.Closed = false
	pass.endSoak()
	if s.count(s.membersUpTo(pass.Wave))[Due] > 0 {
		pass.NeedsApproval = s.Rules.ApproveWaves
		s.beginSoak(now)
	} else {
		pass.Closed = s.Rules.ApproveWaves // nobody has approved its members that are offline
	}
}

func (s *State) beginSoak(now time.Time) {
	pass := s.pass()
	pass.SoakUntil = now.Add(s.Rules.Soak)
	if s.Rules.Soak > 0 {
		pass.WatchUntil = pass.SoakUntil
	}
}

// harm says how the present pass has done more harm than is allowed, or returns "".
func (s *State) harm() string {
	if bad := s.goneBad(); bad != "" {
		return bad
	}
	if len(s.failedTrial()) > 0 {
		return "the fix did not succeed on its first wave, and goes no further"
	}
	if held := s.count(s.pass().Members)[Held]; held >= s.Rules.MaxHeld {
		return fmt.Sprintf("%s on hold, and maxHeld is %d", membersAre(held), s.Rules.MaxHeld)
	}
	return ""
}

// whyStopped says why no further member may start, or returns "".
func (s *State) whyStopped() string {
	if s.isPaused() && !s.pass().IgnoresPause {
		return s.PausedBy
	}
	if harm := s.harm(); harm != "" {
		return harm
	}
	if len(s.Failures) > 0 {
		if failed := membersOf(s.obstaclesTo(s.DueInWave()).open); len(failed) >= s.Rules.MaxHeld {
			return "this change has failed on " + text.List(failed, 5) + ", and has not succeeded there since"
		}
	}
	if offline := s.count(s.pass().Members)[Offline]; offline > s.Rules.MaxUnreachable {
		return fmt.Sprintf("%s unreachable, and maxUnreachable is %d", membersAre(offline), s.Rules.MaxUnreachable)
	}
	return ""
}

// soakEnd is the end of a soak that is under way, or the zero time.
func (s *State) soakEnd(now time.Time) time.Time {
	if until := s.pass().SoakUntil; now.Before(until) {
		return until
	}
	return time.Time{}
}
