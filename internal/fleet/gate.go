package fleet

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// An approval is for one wave of one input: for the members that the gate has shown, as they stood. If one of those
// then drops out, no other takes its place.

// DueInWave lists the members that the present wave is still to start.
func (s *State) DueInWave() []int {
	return s.among(s.membersUpTo(s.pass().Wave), func(m *Member) bool { return m.State() == Due })
}

// Gate is nil unless a wave awaits approval. Its ID is the same on every machine.
func (s *State) Gate(now time.Time) *release.FleetGate {
	if phase, _ := s.Phase(now); phase != release.AwaitingApproval {
		return nil
	}
	due := s.DueInWave()
	gate := &release.FleetGate{Members: []string{}, FailedOn: membersOf(s.obstaclesTo(due).dismissed)}
	gate.NotApprovableBy = s.Policy.Barred(s.Authors())
	covered := sha256.New()
	fmt.Fprintln(covered, s.RolloutID, s.Digest, s.waveKey()+strings.Join(gate.FailedOn, " "))
	for _, i := range due {
		m := &s.Members[i]
		gate.Members = append(gate.Members, m.Name)
		fmt.Fprintln(covered, m.Name, m.desiredInput(), m.Seen.Run, m.Seen.Revision)
	}
	gate.ID = fmt.Sprintf("%.6x", covered.Sum(nil))
	return gate
}

func (s *State) needsApproval() bool {
	return s.pass().NeedsApproval || len(s.unapproved()) > 0 ||
		len(s.Failures) > 0 && len(s.obstaclesTo(s.DueInWave()).dismissed) > 0
}

// waveKey names the present wave within the rollout.
func (s *State) waveKey() string {
	return fmt.Sprintf("%d/%s/%d", len(s.Passes), s.pass().Fix, s.pass().Wave)
}

// Bind ties a command to the fleet as its sender finds it: to the rollout, and an approval to the gate or to none.
func (s *State) Bind(c Command, now time.Time) Command {
	c.Rollout = cmp.Or(c.Rollout, s.RolloutID)
	if c.isForGate() && c.Hold == "" {
		c.Hold = cmp.Or(s.Gate(now), &release.FleetGate{ID: release.NoGate}).ID
	}
	return c
}

// checkBinding refuses a command that was meant for something else than there is now. A pause suits any rollout.
func (s *State) checkBinding(c Command, now time.Time) error {
	isOtherFile := c.File != "" && c.File != s.Digest
	isEarlierFile := slices.ContainsFunc(s.Earlier, func(row release.FleetRollout) bool { return row.Input == c.File })
	gate := s.Gate(now)
	switch {
	case c.Action == release.ActionPause:
		return nil
	case c.Rollout != "" && c.Rollout != s.RolloutID, isOtherFile && isEarlierFile:
		return fmt.Errorf("%s has applied another file since; see belay fleet status %s, and decide again",
			cmp.Or(s.StartedBy.Name, "someone"), s.Name)
	case isOtherFile && c.Action == release.ActionApprove:
		return fmt.Errorf("that file is not the one that is being rolled out; apply it first, "+
			"or see belay fleet status %s and approve the fleet by its name", s.Name)
	case c.After != "" && c.After != release.LastDecision(s.Decisions):
		return errors.New("someone else has decided since; see belay fleet status, and decide again")
	case c.Hold == release.NoGate && gate != nil:
		return errors.New("no wave awaited approval when it was sent; see belay fleet status, and decide again")
	case c.Hold == "", c.Hold == release.NoGate:
		return nil
	case gate == nil:
		return fmt.Errorf("no wave awaits approval with the ID %s; see belay fleet status", text.Line(c.Hold, 40))
	case gate.ID != c.Hold:
		return fmt.Errorf("it is for the ID %s, but the chart, the values, the wave or its members have changed, "+
			"and the ID is now %s; see belay fleet status, and decide again", text.Line(c.Hold, 40), gate.ID)
	default:
		return nil
	}
}

// approveWave lets the members at the gate start, in spite of the failures that the gate has named.
func (s *State) approveWave(c Command, now time.Time) error {
	if err := s.Policy.AdmitApproval(run.Person{Name: c.By, Confirmed: c.Confirmed}, s.Authors()); err != nil {
		return err
	}
	due := s.DueInWave()
	s.keepApproval(c, due, now)
	s.waive(due)
	pass := s.pass()
	pass.Approved = slices.Sorted(slices.Values(slices.Concat(pass.Approved, due)))
	pass.NeedsApproval = false
	pass.Closed = s.Rules.ApproveWaves
	return nil
}

func (p *Pass) shutsOut(member int) bool {
	_, isApproved := slices.BinarySearch(p.Approved, member)
	return p.Closed && !isApproved
}

// gateStandIns asks for an approval before a member takes the place of one that has had its turn in the first wave.
func (s *State) gateStandIns() {
	pass := s.pass()
	if !s.Rules.ApproveWaves || pass.Wave > 0 || pass.Closed {
		return
	}
	reached := s.among(pass.Members, func(m *Member) bool { return m.State() != Offline || m.hasDesiredInput() })
	first := reached[:min(pass.Ends[0], len(reached))]
	standsIn := func(member int) bool { return !slices.Contains(first, member) }
	pass.NeedsApproval = pass.NeedsApproval || slices.ContainsFunc(s.DueInWave(), standsIn)
}

// gateResumed is for a pass that is laid out again when some members have its change already. Those were its first
// wave, so it must not have another one for free. If they are the file's first, it stands at the wave that it stood at.
func (s *State) gateResumed(pass *Pass) {
	done := s.count(pass.Members)[Finished]
	if !s.Rules.ApproveWaves || done == 0 || done == len(pass.Members) {
		return
	}
	pass.NeedsApproval = true
	inOrder := s.everyone()
	if len(pass.Members) < len(inOrder) || s.count(inOrder[:done])[Finished] < done {
		return
	}
	pass.Members = inOrder
	pass.Ends = s.waveEnds(len(inOrder), len(inOrder))
	pass.Wave = slices.IndexFunc(pass.Ends, func(end int) bool { return end > done })
	pass.NeedsApproval = pass.Wave > 0
}
