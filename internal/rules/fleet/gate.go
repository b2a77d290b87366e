package fleet

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// An approval is for one wave of one input: for the members that the gate has shown, as they stood. If one of those
// then drops out, no other takes its place.

// AtGate lists the members that await the approval of their wave.
func (s *State) AtGate(now time.Time) []int {
	if phase, _ := s.Phase(now); phase != release.AwaitingApproval {
		return nil
	}
	return s.DueInWave()
}

// DueInWave lists the members that the present wave is still to start.
func (s *State) DueInWave() []int {
	return s.among(s.membersUpTo(s.pass().Wave), func(m *Member) bool { return m.State() == Due })
}

// Gate is nil unless a wave awaits approval. Its ID is the same on every machine.
func (s *State) Gate(now time.Time) *release.FleetGate {
	if phase, _ := s.Phase(now); phase != release.AwaitingApproval {
		return nil
	}
	gate := &release.FleetGate{Members: []string{}}
	covered := sha256.New()
	fmt.Fprintln(covered, s.Rollout.ID, s.Digest, s.waveKey())
	for _, i := range s.AtGate(now) {
		m := &s.Members[i]
		gate.Members = append(gate.Members, m.Name)
		fmt.Fprintln(covered, m.Name, m.desiredInput(), m.Seen.Run, m.Seen.Revision)
	}
	gate.ID = fmt.Sprintf("%.6x", covered.Sum(nil))
	return gate
}

// waveKey names the present wave within the rollout.
func (s *State) waveKey() string {
	return fmt.Sprintf("%d/%s%s/%d", len(s.Passes), s.pass().Fix, s.Goal, s.pass().Wave)
}

// Bind ties a command to the fleet as its sender finds it: to the rollout, and an approval to the gate or to none.
func (s *State) Bind(c Command, now time.Time) Command {
	if c.Rollout == "" {
		c.Rollout = s.Rollout.ID
	}
	if c.Hold == release.NoGate {
		c.Hold = ""
		c.Early = true
	}
	if c.Action != release.ActionApprove || !c.isForEveryone() || c.Hold != "" || c.Early {
		return c
	}
	if gate := s.Gate(now); gate != nil {
		c.Hold = gate.ID
	} else {
		c.Early = true
	}
	return c
}

// checkBinding refuses a command that was meant for something else than there is now. A pause suits any rollout.
func (s *State) checkBinding(c Command, now time.Time) error {
	if c.Rollout != "" && c.Rollout != s.Rollout.ID && c.Action != release.ActionPause {
		return errors.New("another file has been applied since; see belay fleet status, and decide again")
	}
	gate := s.Gate(now)
	switch {
	case c.Early && gate != nil:
		return errors.New("no wave awaited approval when it was sent; see belay fleet status, and decide again")
	case c.Hold == "":
		return nil
	case gate == nil:
		return fmt.Errorf("gate %s is not open; see belay fleet status", text.Line(c.Hold, 40))
	case gate.ID != c.Hold:
		return fmt.Errorf("it is for gate %s, but the input, the wave or its members have changed, "+
			"and the open gate is %s; see belay fleet status, and decide again", text.Line(c.Hold, 40), gate.ID)
	default:
		return nil
	}
}

func (s *State) bindsApprovals() bool { return s.Rules.ApproveWaves && !s.HasFirstFormat() }

func (s *State) approveWave(now time.Time) {
	pass := s.pass()
	pass.Approved = slices.Concat(pass.Approved, s.AtGate(now))
	slices.Sort(pass.Approved)
	pass.NeedsApproval = false
	pass.Closed = s.bindsApprovals()
}

func (p *Pass) shutsOut(member int) bool {
	_, isApproved := slices.BinarySearch(p.Approved, member)
	return p.Closed && !isApproved
}

// gateStandIns asks for an approval before a member takes the place of one that has had its turn in the first wave.
func (s *State) gateStandIns() {
	pass := s.pass()
	if !s.bindsApprovals() || pass.Wave > 0 || pass.Closed {
		return
	}
	reached := s.among(pass.Members, func(m *Member) bool { return m.State() != Offline || m.hasDesiredInput() })
	first := reached[:min(pass.Ends[0], len(reached))]
	standsIn := func(member int) bool { return !slices.Contains(first, member) }
	pass.NeedsApproval = pass.NeedsApproval || slices.ContainsFunc(s.DueInWave(), standsIn)
}

// gateResumed is for a pass that is laid out anew when some members have its change already. Those were its first
// wave, so it must not have another one for free. If they are the file's first, it stands at the wave that it stood at.
func (s *State) gateResumed(pass *Pass) {
	done := s.count(pass.Members)[Done]
	if !s.bindsApprovals() || done == 0 || done == len(pass.Members) {
		return
	}
	pass.NeedsApproval = true
	inOrder := s.everyone()
	if len(pass.Members) < len(inOrder) || s.count(inOrder[:done])[Done] < done {
		return
	}
	pass.Members = inOrder
	pass.Ends = s.waveEnds(len(inOrder), len(inOrder))
	pass.Wave = slices.IndexFunc(pass.Ends, func(end int) bool { return end > done })
	pass.NeedsApproval = pass.Wave > 0
}
