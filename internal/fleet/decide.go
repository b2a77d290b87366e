package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// mostDecisions is how many earlier decisions a fleet keeps.
const mostDecisions = 100

// Command is a person's decision on a fleet. It is an Event.
type Command struct {
	ID     string         `json:"id"`
	Action release.Action `json:"action"`
	release.FleetAnswer
	// Confirmed is set when an API server has confirmed the name in By.
	Confirmed bool `json:"confirmed,omitempty"`
	// Via is as in a Decision.
	Via string `json:"via,omitempty"`
	// Input and Data are a fix's packed values, and Set names their keys. A signal has its values in the answer.
	Input string `json:"input,omitempty"`
	Data  []byte `json:"data,omitempty"`
	Set   string `json:"set,omitempty"`
	// File is the digest of the file by which the sender has named the fleet, if it has.
	File string `json:"file,omitempty"`
	// Interrupted marks a pause that comes from a cancelled pipeline, which the next apply ends.
	Interrupted bool `json:"interrupted,omitempty"`
	// Malformed says why a signal's payload could not be read.
	Malformed string `json:"malformed,omitempty"`
}

// decide carries out a command or refuses it, and records which.
func (s *State) decide(c Command, now time.Time) {
	if s.DecisionOn(c.ID) != nil {
		return
	}
	decision := c.Decision(now)
	decision.For = text.Line(cmp.Or(s.nameChosen(c, now), decision.For), 500)
	if err := s.carryOut(c, now); err != nil {
		decision.Refused = text.Line(err.Error(), 500)
	} else {
		s.Changes++
		s.Limits = c.Or(s.Limits)
		s.keepSettings()
		s.lookAgain(now)
	}
	s.record(decision)
}

// nameChosen names the members that an approval of a wave, or a decision on a cause, is for. It is empty for any other.
func (s *State) nameChosen(c Command, now time.Time) string {
	const most = 10
	if c.isForGate() {
		if gate := s.Gate(now); gate != nil && gate.ID == c.Hold {
			return fmt.Sprintf("wave %d (%s)", s.pass().Wave+1, text.List(gate.Members, most))
		}
	}
	if c.Cause == "" {
		return ""
	}
	status := s.Status(now)
	if status.Narrow(c.FleetAnswer) != nil {
		return ""
	}
	return fmt.Sprintf("the cause %s (%s)", text.Line(c.Cause, 40), text.List(Names(status.Members), most))
}

func (s *State) record(decision release.Decision) {
	if known := s.DecisionOn(decision.ID); known == nil {
		s.Decisions = append(s.Decisions[max(0, len(s.Decisions)-mostDecisions):], decision)
	}
}

// Decision is the record of the command.
func (c Command) Decision(now time.Time) release.Decision {
	decision := run.Command{ID: c.ID, Action: c.Action, Answer: c.Answer, Confirmed: c.Confirmed}.Decision(nil, now)
	decision.Set, decision.Via = text.Line(c.Set, 200), text.Line(c.Via, 200)
	decision.For = text.Line(text.List(c.Only, 5), 200)
	if c.Cause != "" {
		decision.For = "the cause " + text.Line(c.Cause, 40)
	}
	return decision
}

// Stops reports whether the command only keeps things from happening.
func (c Command) Stops() bool {
	return c.Action == release.ActionPause || c.Action == release.ActionAbort
}

// isForEveryone reports whether the command is for the fleet as a whole, and not for chosen members.
func (c Command) isForEveryone() bool { return len(c.Only) == 0 && c.Cause == "" }

// isForGate reports whether the command can only mean the fleet's own gate.
func (c Command) isForGate() bool {
	return c.Action == release.ActionApprove && c.isForEveryone() && !c.OverrideFreeze
}

func (s *State) check(c Command) error {
	isFix := c.Action == release.ActionFix
	hasValues := len(c.Values) > 0 || c.Input != ""
	switch {
	case c.Malformed != "":
		return errors.New("its payload is malformed: " + c.Malformed)
	case isFix && !hasValues:
		return errors.New("a fix needs values; for a new source, change the file and apply it")
	case !isFix && (hasValues || c.Hooks != ""):
		return errors.New("only fix takes values and hooks")
	case c.Hooks != "" && c.Hooks != release.RerunHooks && c.Hooks != release.KeepHooks:
		return errors.New(`hooks must be "rerun" or "keep"`)
	case c.Hold != "" && !c.isForGate(), len(c.DeletePods) > 0:
		return errors.New("deletePods works only for the run of one member, and hold works only for that or to " +
			"approve a wave")
	case s.Mode == Superseded:
		return errors.New(whySuperseded)
	}
	return cmp.Or(run.DottedKey(c.Values, nil), run.CheckOverride(c.Action, c.Answer), c.Validate())
}

func (s *State) carryOut(c Command, now time.Time) error {
	if err := cmp.Or(s.check(c), s.checkBinding(c, now)); err != nil {
		return err
	}
	chosen, err := s.choose(c, now)
	if err != nil {
		return err
	}
	everyone := c.isForEveryone()
	isRetry := c.Action == release.ActionRetry
	phase, _ := s.Phase(now)
	switch {
	case c.Action == release.ActionRollback:
		return s.rollBack(chosen, everyone, c.Decision(now))
	case isRetry && everyone && phase == release.Aborted:
		s.restart()
	case s.Mode == Aborted, phase == release.Aborted && !isRetry:
		return errors.New("the rollout has ended; belay fleet retry starts it again, and so does a changed file")
	case c.Action == release.ActionFix:
		return s.fix(c, chosen)
	case phase == release.Succeeded && (everyone || !isRetry):
		return errors.New("no member is on hold or running: the fleet has succeeded")
	case c.isForGate() && phase == release.AwaitingApproval:
		return s.approveWave(c, now)
	case c.Action == release.ActionPause && everyone:
		s.pause(c, now)
	case c.Action == release.ActionAbort && everyone:
		s.abort()
	default:
		return s.passOn(c, chosen, now)
	}
	return nil
}

// choose lists the members that a command is for.
func (s *State) choose(c Command, now time.Time) ([]int, error) {
	status := s.Status(now)
	if err := status.Narrow(c.FleetAnswer); err != nil {
		return nil, err
	}
	chosen := map[string]bool{}
	for _, member := range status.Members {
		chosen[member.Name] = true
	}
	return s.where(func(m *Member) bool { return chosen[m.Name] }), nil
}

func (c Command) pausedBy(now time.Time) string {
	decision := c.Decision(now)
	return strings.TrimSuffix("paused by "+decision.By+": "+decision.Reason, ": ")
}

func (s *State) pause(c Command, now time.Time) {
	switch {
	case !c.Interrupted:
		s.setMode(Paused, c.pausedBy(now))
	case s.Mode == Active:
		s.setMode(Interrupted, c.pausedBy(now))
	}
	for i := range s.Passes {
		s.Passes[i].IgnoresPause = false
	}
	for i := range s.Members { // one that has not started yet waits for its wave
		s.Members[i].RetryAsked = false
	}
}

// abort ends the rollout. Of the decisions that have not reached their members, only those that stop a run still do.
func (s *State) abort() {
	s.setMode(Aborted, "")
	for i := range s.Members {
		m := &s.Members[i]
		m.RetryAsked = false
		if m.Decision != nil && !m.Decision.Stops() {
			m.Decision = nil
		}
	}
}

// restart continues a rollout that was aborted. One that was rolled back, or has left every member out, begins again.
func (s *State) restart() {
	s.setMode(Active, "")
	s.Announced = nil
	if len(s.StayingOut()) < len(s.Members) {
		return
	}
	for i := range s.Members {
		s.include(&s.Members[i])
	}
	s.Generation.Fix++
	s.Passes = nil
	s.pushPass(s.everyone(), "")
}

// rollBack starts a pass that takes the chosen members back to the revision that they had before this file.
func (s *State) rollBack(chosen []int, everyone bool, decision release.Decision) error {
	if len(s.among(chosen, func(m *Member) bool { return m.hasThisFile() && m.Seen.Before > 0 })) == 0 {
		return errors.New("none of those members has been deployed from this file and has an earlier " +
			"revision to restore")
	}
	if everyone { // the fixes are dropped, so the failures below are recorded against the file itself
		s.Fixes = nil
		s.Passes = s.Passes[:1]
	}
	if s.Mode == Aborted { // the others stay as the abort has left them
		for _, i := range s.where(func(m *Member) bool { return m.Goal == GoalInput }) {
			s.Members[i].Goal = GoalNone
		}
	}
	if everyone || s.Mode == Aborted {
		s.setMode(Active, "")
	}
	asked := &Asked{By: run.Person{Name: decision.By, Confirmed: !decision.Claimed}, Reason: decision.Reason}
	for _, i := range chosen {
		m := &s.Members[i]
		m.forgetDecisions()
		m.Goal, m.Rollback = GoalRollback, asked
		switch {
		case m.hasThisFile():
			s.recordFailure(s.failureOf(m, m.Seen))
		case m.Seen.File != RollbackFile && !m.Syncing:
			m.Goal = GoalNone
			m.Outcome = string(NothingToUndo)
		}
	}
	s.Generation.Fix++
	s.pushPass(chosen, "")
	s.pass().IsRollback = true
	return nil
}
