package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Pass carries one change through some members, wave by wave: the file's input, a fix or a rollback.
type Pass struct {
	// Members are in the order of their turns, and Ends says how many of them have been reached by the end of each wave.
	Members []int `json:"members"`
	Ends    []int `json:"ends"`
	Wave    int   `json:"wave,omitempty"`
	// Fix is the ID of the fix on trial, which must succeed on the whole first wave.
	Fix string `json:"fix,omitempty"`
	// Exempt is set if it was asked for, for chosen members, while the fleet was paused.
	Exempt bool `json:"exempt,omitempty"`
	// SoakUntil and Gated keep the present wave from starting.
	SoakUntil time.Time `json:"soakUntil,omitzero"`
	Gated     bool      `json:"gated,omitempty"`
}

// newPass lays waves out over some members. Those that have nothing to gain ride along in the last wave, so that none of them passes for a canary.
func (s *State) newPass(members []int, fix string) Pass {
	rank := func(i int) int {
		m := &s.Members[i]
		standing := m.standing()
		return slices.Index([]bool{
			standing != done && m.arrived(),                      // it is having its turn
			m.Seen.Phase.Held() && m.Seen.File != "",             // it has least to lose
			m.Seen.Phase == release.Refused,                      // so has this one
			standing != done && !m.strayed() && m.Trouble == nil, // the rest, in the file's order
			standing != done, true,
		}, true)
	}
	pass, reached := Pass{Members: slices.Clone(members), Fix: fix}, 0
	slices.SortStableFunc(pass.Members, func(a, b int) int { return rank(a) - rank(b) })
	changing := len(members) - s.count(members)[done]
	for _, wave := range s.Rules.Waves {
		if end := wave.Of(changing); end > reached && end < changing {
			pass.Ends, reached = append(pass.Ends, end), end
		}
	}
	pass.Ends = append(pass.Ends, len(members))
	return pass
}

func (s *State) push(members []int, fix string) {
	if len(members) > 0 {
		s.Passes = append(s.Passes, s.newPass(members, fix))
		s.pass().Exempt = s.Paused != ""
	}
}

func (s *State) pass() *Pass { return &s.Passes[len(s.Passes)-1] }

// reach lists the members of the waves up to the given one. One that is offline or left out gives its place to the next,
// or a first wave could pass with nobody in it. So does one that came through only with a fix that the others do not get.
func (s *State) reach(wave int) (members []int) {
	p, places := s.pass(), 0
	private := s.Fixes[1+slices.IndexFunc(s.Fixes, func(fix Fix) bool { return fix.ID == p.Fix }):]
	for _, i := range p.Members {
		m := &s.Members[i]
		standing := m.standing()
		if places == p.Ends[wave] || standing == offline || standing == leftOut {
			continue
		}
		helped := m.Seen.Amended || slices.ContainsFunc(private, func(fix Fix) bool { return !fix.Everyone && slices.Contains(m.Seen.Fixes, fix.ID) })
		if members = append(members, i); standing != done || !helped {
			places++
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

func (s *State) everyone() []int { return s.indexes(func(*Member) bool { return true }) }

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
	case s.harm() != "", len(reached) == 0 && s.count(p.Members)[offline] > 0:
		return false
	case p.Wave < len(p.Ends)-1:
	case len(s.Passes) > 1:
		s.Passes = s.Passes[:len(s.Passes)-1]
		return true
	default:
		return false
	}
	p.Wave, p.Gated, p.SoakUntil = p.Wave+1, false, time.Time{}
	if s.count(s.reach(p.Wave))[due] > 0 {
		p.Gated, p.SoakUntil = s.Rules.ApproveWaves, now.Add(s.Rules.Soak)
	}
	return true
}

// withdrawIfRefused takes back a fix that its whole first wave has refused, which leaves the fleet as it was.
func (s *State) withdrawIfRefused(firstWave []int) bool {
	id := s.pass().Fix
	took := func(m *Member) bool { return m.took(id) }
	if id == "" || s.pass().Wave > 0 || len(firstWave) == 0 || len(s.indexes(took)) > 0 {
		return false
	}
	first := &s.Members[firstWave[0]]
	if i := slices.IndexFunc(s.Decisions, func(d Decision) bool { return d.ID == id }); i >= 0 && first.cause() != nil {
		s.Decisions[i].Refused = text.Cap(first.Name+": "+strings.TrimPrefix(first.cause().String(), "fix was refused: the fix was not applied: "), 2000)
	}
	for _, i := range firstWave {
		s.Members[i].Trouble, s.Members[i].Outcome = nil, "refused a fix"
	}
	s.withdraw()
	s.Fixes = slices.DeleteFunc(s.Fixes, func(fix Fix) bool { return fix.ID == id })
	return true
}

// withdraw ends the present pass, and takes its fix from the members that have not had it.
func (s *State) withdraw() {
	id := s.pass().Fix
	for i := range s.Members {
		if m := &s.Members[i]; !m.took(id) {
			m.Fixes = slices.DeleteFunc(slices.Clone(m.Fixes), func(other string) bool { return other == id })
		}
	}
	for i := range s.Fixes {
		s.Fixes[i].Everyone = s.Fixes[i].Everyone && s.Fixes[i].ID != id
	}
	s.Passes = s.Passes[:len(s.Passes)-1]
}

func (m *Member) took(fix string) bool {
	return slices.Contains(m.Seen.Fixes, fix) && m.Seen.Phase != release.Refused
}

// failedTrial lists the members on which the present pass's fix has failed its first wave.
func (s *State) failedTrial() []int {
	if p := s.pass(); p.Fix == "" || p.Wave > 0 {
		return nil
	}
	return slices.DeleteFunc(s.reach(0), func(i int) bool { return s.Members[i].standing() != held })
}

func (s *State) harm() string {
	p := s.pass()
	switch harmed := s.count(p.Members)[held]; {
	case len(s.failedTrial()) > 0:
		return "the fix did not succeed on its first wave, and goes no further"
	case harmed >= s.Rules.MaxHeld:
		return fmt.Sprintf("%s held, and maxHeld is %d", membersAre(harmed), s.Rules.MaxHeld)
	}
	return ""
}

// halt says why no further member may start, or returns "".
func (s *State) halt() string {
	switch away := s.count(s.pass().Members)[offline]; {
	case s.Paused != "" && !s.pass().Exempt:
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
	t, p := s.count(s.everyone()), s.pass()
	switch why := s.halt(); {
	case s.Aborted:
		return release.Aborted, "it was aborted; its members' runs are as they were"
	case !s.Surveyed:
		return release.Running, ""
	case t[busy] > 0:
		return release.Running, why
	case t[due]+t[held]+t[offline] == 0 && s.Undone:
		return release.Aborted, "it was rolled back"
	case t[due]+t[held]+t[offline] == 0 && !slices.ContainsFunc(s.Members, func(m Member) bool { return m.Goal == GoalInput }):
		return release.Aborted, "every member was rolled back or left out"
	case t[due]+t[held]+t[offline] == 0:
		return release.Succeeded, ""
	case why != "":
		return release.Paused, why
	case t[due] > 0 && p.Gated && s.Wakes(now).IsZero():
		return release.AwaitingApproval, fmt.Sprintf("wave %d needs approval", p.Wave+1)
	case s.count(p.Members)[due] > 0:
		return release.Running, ""
	case t[held] > 0:
		return release.Paused, membersAre(t[held]) + " held"
	}
	return release.Retrying, membersAre(t[offline]) + " unreachable, and will catch up"
}
