package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const mostDecisions = 100

// Decide carries out a command or refuses it, and records which. The command must have an ID.
func (s *State) Decide(c Command, now time.Time) {
	if slices.ContainsFunc(s.Decisions, func(d Decision) bool { return d.ID == c.ID }) {
		return
	}
	decision := Decision{c.ID, release.Decision{
		Action: release.Action(text.Line(string(c.Action), 40)), At: now, Claimed: !c.Confirmed, By: text.Line(cmp.Or(c.By, "unknown"), 200), Reason: text.Line(c.Reason, 500),
	}}
	if err := s.decide(c, decision, now); err != nil {
		decision.Refused = text.Line(err.Error(), 500)
	}
	s.Decisions = append(s.Decisions[max(0, len(s.Decisions)-mostDecisions):], decision)
}

func (s *State) decide(c Command, decision Decision, now time.Time) error {
	chosen, err := s.choose(c, now)
	if err = cmp.Or(c.check(), err); err != nil {
		return err
	}
	everyone := len(c.Only) == 0 && c.Cause == ""
	phase, _ := s.Phase(now)
	switch {
	case c.Action == release.ActionRollback:
		err = s.rollBack(chosen, everyone)
	case phase == release.Aborted:
		err = errors.New("the rollout has ended; belay fleet apply starts a new one")
	case c.Action == release.ActionFix:
		err = s.fix(c, chosen, everyone)
	case c.Action == release.ActionApprove && everyone && phase == release.AwaitingApproval:
		s.pass().Gated = false
	case phase == release.Succeeded:
		err = errors.New("nothing is held or running: the fleet has succeeded")
	case c.Action == release.ActionPause && everyone:
		s.Interrupted = c.Interrupted && (s.Paused == "" || s.Interrupted)
		for i := range s.Passes {
			s.Passes[i].Exempt = false
		}
		s.Paused = strings.TrimSuffix("paused by "+decision.By+": "+decision.Reason, ": ")
	case c.Action == release.ActionAbort && everyone:
		s.Aborted = true
	default:
		err = s.ask(c, chosen, everyone)
	}
	if err == nil {
		s.Dormant = false
		s.Limits = release.Limits{
			Timeout: cmp.Or(c.Timeout, s.Limits.Timeout), Grace: cmp.Or(c.Grace, s.Limits.Grace),
			Settle: cmp.Or(c.Settle, s.Limits.Settle), MaxAttempts: cmp.Or(c.MaxAttempts, s.Limits.MaxAttempts),
		}
	}
	return err
}

func (c Command) check() error {
	values := len(c.Values) > 0 || c.Fix.Digest != ""
	switch fix := c.Action == release.ActionFix; {
	case c.Malformed != "":
		return errors.New("its payload is malformed: " + c.Malformed)
	case fix && !values:
		return errors.New("a fix needs values; for a new source, change the file and apply it")
	case !fix && (values || c.Hooks != ""):
		return errors.New("only fix takes values and hooks")
	case c.Hold != "" || len(c.DeletePods) > 0:
		return errors.New("hold and deletePods are for one member's own run")
	}
	return c.Validate()
}

// choose lists the members that a command is for.
func (s *State) choose(c Command, now time.Time) ([]int, error) {
	status, chosen := s.Status(now), map[string]bool{}
	if err := status.Narrow(c.FleetAnswer); err != nil {
		return nil, err
	}
	for _, member := range status.Members {
		chosen[member.Name] = true
	}
	return s.indexes(func(m *Member) bool { return chosen[m.Name] }), nil
}

func (s *State) fix(c Command, chosen []int, everyone bool) error {
	if !slices.ContainsFunc(chosen, func(i int) bool { return s.Members[i].Goal == GoalInput }) {
		return errors.New("those members were rolled back or left out; belay fleet apply takes them in again")
	}
	// Mending only those on which a fix failed says that it was wrong, and must not let it through to the rest.
	if !everyone && slices.ContainsFunc(s.failedTrial(), func(i int) bool { return slices.Contains(chosen, i) }) {
		s.withdraw()
	}
	fix := Fix{ID: c.ID, Layer: c.Fix, Everyone: everyone, Answer: c.Answer}
	fix.Values, fix.Answer.Values = c.Values, nil
	// The same fix given twice, as by a pipeline that is run again, must not make a second revision.
	if n := len(s.Fixes); n > 0 && fix.Digest != "" && s.Fixes[n-1].Digest == fix.Digest {
		fix.ID, fix.Everyone, s.Fixes = s.Fixes[n-1].ID, everyone || s.Fixes[n-1].Everyone, s.Fixes[:n-1]
	}
	if s.Fixes = append(s.Fixes, fix); everyone {
		s.Paused = ""
	}
	for _, i := range chosen {
		m := &s.Members[i]
		if !slices.Contains(m.Fixes, fix.ID) {
			m.Fixes = append(slices.Clone(m.Fixes), fix.ID)
		} else if !m.arrived() {
			m.Tried = ""
		}
	}
	// Choosing a member that has not started does not take it out of its wave.
	s.push(slices.DeleteFunc(chosen, func(i int) bool {
		m := &s.Members[i]
		return m.Goal != GoalInput || !everyone && m.Tried == "" && m.Seen.File != m.File && m.Trouble == nil && m.Seen.Phase != release.Refused
	}), fix.ID)
	return nil
}

func (s *State) rollBack(chosen []int, everyone bool) error {
	if !slices.ContainsFunc(chosen, func(i int) bool { m := &s.Members[i]; return m.Seen.File == m.File && m.Seen.Before > 0 }) {
		return errors.New("none of those members has this file's input and an earlier revision to go back to")
	}
	for _, i := range chosen {
		m := &s.Members[i]
		if m.Ask, m.Again = nil, false; m.Seen.File == m.File || m.Seen.File == Undoing || m.Visiting {
			m.Goal = GoalRollback
		} else {
			m.Goal, m.Outcome = GoalNone, string(NothingToUndo)
		}
	}
	if everyone {
		s.Paused, s.Undone, s.Passes = "", true, s.Passes[:1]
	} else if s.Aborted { // the rest stay as the abort left them
		for _, i := range s.indexes(func(m *Member) bool { return m.Goal == GoalInput }) {
			s.Members[i].Goal = GoalNone
		}
		s.Undone = true
	}
	s.Aborted = false
	s.push(chosen, "")
	return nil
}

// ask passes a decision on to those of the chosen members that it fits.
func (s *State) ask(c Command, chosen []int, everyone bool) error {
	fitted := c.Action == release.ActionRetry && (s.Paused != "" || s.Dormant) && everyone
	if fitted {
		s.Paused = ""
	}
	for _, i := range chosen {
		m := &s.Members[i]
		open := m.Seen.File != "" && !m.Seen.Phase.Ended()
		switch c.Action {
		case release.ActionRetry:
			if m.Goal == GoalNone && len(c.Only) > 0 {
				m.Goal, m.Again, fitted = GoalInput, true, true
				continue
			} else if !m.arrived() && m.standing() == held {
				m.Again, fitted = true, true
				continue
			}
			open = open && m.Seen.Phase == release.Paused && m.Goal != GoalNone
		case release.ActionSkip:
			open = open && m.Seen.Phase == release.Paused
		case release.ActionApprove:
			open = open && m.Seen.Phase == release.AwaitingApproval
		case release.ActionPause:
			open = m.Moving()
		case release.ActionAbort:
			if m.standing() != done {
				m.Goal, m.Outcome, m.Again, fitted = GoalNone, "left out", false, true
			}
		default:
			return fmt.Errorf("%.40q is not a decision", c.Action)
		}
		if open {
			m.Ask, fitted = &run.Command{ID: c.ID, Action: c.Action, Answer: c.Answer}, true
			m.Ask.Hold = m.Seen.Hold
		}
	}
	if !fitted {
		return fmt.Errorf("%s fits none of those members as they stand; see belay fleet status", c.Action)
	}
	return nil
}

// Renew takes in the credentials that came with a command. A context never moves to another cluster.
func (s *State) Renew(access map[string]Access) {
	for i := range s.Members {
		context := s.Members[i].Context
		if fresh, given := access[context]; given && fresh.Server == s.Access[context].Server {
			s.Access[context] = fresh
		}
	}
}
