package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/release"
)

// Pass carries one change through some members, wave by wave: the file's input, a fix or a rollback.
type Pass struct {
	// Order lists the members, and Ends says how many of them have been reached by the end of each wave.
	Order []int `json:"order"`
	Ends  []int `json:"ends"`
	Wave  int   `json:"wave,omitempty"`
	// Fix is the ID of the fix on trial, which must succeed on the whole first wave.
	Fix string `json:"fix,omitempty"`
	// SoakUntil and Gated keep the present wave from starting.
	SoakUntil time.Time `json:"soakUntil,omitzero"`
	Gated     bool      `json:"gated,omitempty"`
}

func (s *State) newPass(order []int) Pass {
	pass, reached := Pass{Order: order}, 0
	for _, wave := range append(slices.Clone(s.Rules.Waves), Amount{N: len(order)}) {
		if end := min(wave.Of(len(order)), len(order)); end > reached {
			pass.Ends, reached = append(pass.Ends, end), end
		}
	}
	return pass
}

func (s *State) pass() *Pass { return &s.Passes[len(s.Passes)-1] }

// reach lists the members of the waves up to the given one. One that is offline or left out gives its place to the next,
// or a first wave could pass with nobody in it.
func (s *State) reach(wave int) (members []int) {
	p := s.pass()
	for _, i := range p.Order {
		if standing := s.Members[i].standing(); wave >= 0 && len(members) < p.Ends[wave] && standing != offline && standing != leftOut {
			members = append(members, i)
		}
	}
	return members
}

type tally [standings]int

func (s *State) count(members []int) (t tally) {
	for _, i := range members {
		t[s.Members[i].standing()]++
	}
	return t
}

func (s *State) countAll() tally { return s.count(s.Passes[0].Order) }

// Advance moves on through the waves that are over, and returns the members to visit now.
func (s *State) Advance(now time.Time) (visits []int) {
	if !s.Surveyed || s.Aborted {
		return nil
	}
	for s.nextWave(now) { //nolint:revive // the condition does the work
	}
	room := s.Rules.MaxParallel - len(s.indexes(func(m *Member) bool { return m.Offline == nil && (m.Visiting || m.Moving()) }))
	for _, i := range s.indexes(func(m *Member) bool { return (m.Ask != nil || m.Again) && !m.Visiting && m.Offline == nil }) {
		if s.Members[i].Moving() || room > 0 { // a pause must not wait for the run that it is to stop
			visits, room = append(visits, i), room-1
		}
	}
	if p := s.pass(); s.halt() == "" && !p.Gated && !now.Before(p.SoakUntil) {
		for _, i := range s.reach(p.Wave) {
			if room > 0 && s.Members[i].standing() == due {
				visits, room = append(visits, i), room-1
			}
		}
	}
	return visits
}

// nextWave ends the present wave if it is over and did no more harm than is allowed.
func (s *State) nextWave(now time.Time) bool {
	p := s.pass()
	reached := s.reach(p.Wave)
	switch t := s.count(reached); {
	case t[due]+t[busy] > 0:
		return false
	case s.withdrawIfRefused(reached):
		return true
	case s.harm() != "", len(reached) == 0 && s.count(p.Order)[offline] > 0:
		return false
	case p.Wave < len(p.Ends)-1:
	case len(s.Passes) > 1:
		s.Passes = s.Passes[:len(s.Passes)-1]
		return true
	default:
		return false
	}
	p.Wave, p.Gated, p.SoakUntil = p.Wave+1, false, time.Time{}
	// A wave that some member has entered was let through before, as in a rollout that is being rebuilt.
	if next := s.reach(p.Wave)[len(reached):]; len(next) > 0 && s.count(next)[due] == len(next) {
		p.Gated, p.SoakUntil = s.Rules.ApproveWaves, now.Add(s.Rules.Soak)
	}
	return true
}

// withdrawIfRefused takes back a fix that its whole first wave has refused, which leaves the fleet as it was.
func (s *State) withdrawIfRefused(firstWave []int) bool {
	id := s.pass().Fix
	took := func(m *Member) bool { return slices.Contains(m.Seen.Fixes, id) && m.Seen.Phase != release.Refused }
	if id == "" || s.pass().Wave > 0 || len(firstWave) == 0 || len(s.indexes(took)) > 0 {
		return false
	}
	first := &s.Members[firstWave[0]]
	if i := slices.IndexFunc(s.Decisions, func(d Decision) bool { return d.ID == id }); i >= 0 && first.cause() != nil {
		s.Decisions[i].Refused = text.Cap(first.Name+": "+first.cause().String(), 2000)
	}
	for _, i := range firstWave {
		s.Members[i].Trouble, s.Members[i].Outcome = nil, "refused a fix"
	}
	for i := range s.Members {
		s.Members[i].Fixes = slices.DeleteFunc(slices.Clone(s.Members[i].Fixes), func(other string) bool { return other == id })
	}
	s.Fixes = slices.DeleteFunc(s.Fixes, func(fix Fix) bool { return fix.ID == id })
	s.Passes = s.Passes[:len(s.Passes)-1]
	return true
}

func (s *State) harm() string {
	p := s.pass()
	switch harmed := s.count(p.Order)[held]; {
	case p.Fix != "" && p.Wave == 0 && harmed > 0:
		return "the fix did not succeed on its first wave, and goes no further"
	case harmed >= s.Rules.MaxHeld:
		return fmt.Sprintf("%s held, and maxHeld is %d", membersAre(harmed), s.Rules.MaxHeld)
	}
	return ""
}

// halt says why no further member may start, or returns "".
func (s *State) halt() string {
	switch away := s.count(s.pass().Order)[offline]; {
	case s.Paused != "":
		return s.Paused
	case s.harm() != "":
		return s.harm()
	case away > s.Rules.MaxUnreachable:
		return fmt.Sprintf("%s unreachable, and maxUnreachable is %d", membersAre(away), s.Rules.MaxUnreachable)
	}
	return ""
}

func membersAre(n int) string {
	if n == 1 {
		return "1 member is"
	}
	return fmt.Sprintf("%d members are", n)
}

// Wakes is the end of a soak that is under way, or the zero time.
func (s *State) Wakes(now time.Time) time.Time {
	if until := s.pass().SoakUntil; now.Before(until) {
		return until
	}
	return time.Time{}
}

// Phase says where the fleet stands, and what keeps it there.
func (s *State) Phase(now time.Time) (release.Phase, string) {
	t, p := s.countAll(), s.pass()
	switch why := s.halt(); {
	case s.Aborted:
		return release.Aborted, "it was aborted; its members' runs are as they were"
	case !s.Surveyed:
		return release.Running, ""
	case t[busy] > 0:
		return release.Running, why
	case t[due]+t[held]+t[offline] == 0 && s.Undone:
		return release.Aborted, "it was rolled back"
	case t[due]+t[held]+t[offline] == 0:
		return release.Succeeded, ""
	case why != "":
		return release.Paused, why
	case t[due] > 0 && p.Gated && s.Wakes(now).IsZero():
		return release.AwaitingApproval, fmt.Sprintf("wave %d needs approval", p.Wave+1)
	case s.count(p.Order)[due] > 0:
		return release.Running, ""
	case t[held] > 0:
		return release.Paused, membersAre(t[held]) + " held"
	}
	return release.Retrying, membersAre(t[offline]) + " unreachable, and will catch up"
}
