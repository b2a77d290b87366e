package fleet

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// mostDecisions is how many earlier decisions a fleet keeps.
const mostDecisions = 100

// Queue keeps a command for its turn, unless it has come before.
func (s *State) Queue(c Command) {
	isIt := func(queued Command) bool { return queued.ID == c.ID }
	if s.DecisionOn(c.ID) == nil && !slices.ContainsFunc(s.Requests, isIt) {
		s.Requests = append(s.Requests, c)
	}
}

// Decide carries out a command or refuses it, and records which. The command must have an ID.
func (s *State) Decide(c Command, now time.Time) {
	if s.DecisionOn(c.ID) != nil {
		return
	}
	s.RenewAccess(c.Access)
	decision := c.decision(now)
	if err := s.carryOut(c, now); err != nil {
		decision.Refused = text.Line(err.Error(), 500)
	} else {
		s.OnlyToDecide = false
		s.keepLimits(c.Limits)
		s.lookAgain(now)
	}
	kept := s.Decisions[max(0, len(s.Decisions)-mostDecisions):]
	s.Decisions = append(kept, decision)
}

func (c Command) decision(now time.Time) release.Decision {
	decision := run.Command{ID: c.ID, Action: c.Action, Answer: c.Answer, Confirmed: c.Confirmed}.Decision(nil, now)
	decision.Set = text.Line(c.Set, 200)
	decision.For = text.Line(text.List(c.Only, 5), 200)
	if c.Cause != "" {
		decision.For = "the cause " + text.Line(c.Cause, 40)
	}
	return decision
}

// isForEveryone reports whether the command is for the fleet as a whole, and not for chosen members.
func (c Command) isForEveryone() bool { return len(c.Only) == 0 && c.Cause == "" }

func (s *State) check(c Command) error {
	approvesGate := c.Action == release.ActionApprove && c.isForEveryone() && !s.HasFirstFormat()
	isFix := c.Action == release.ActionFix
	hasValues := len(c.Values) > 0 || c.Fix.Digest != ""
	switch {
	case c.Malformed != "":
		return errors.New("its payload is malformed: " + c.Malformed)
	case isFix && !hasValues:
		return errors.New("a fix needs values; for a new source, change the file and apply it")
	case !isFix && (hasValues || c.Hooks != ""):
		return errors.New("only fix takes values and hooks")
	case c.Hold != "" && !approvesGate, len(c.DeletePods) > 0:
		return errors.New("deletePods is for one member's own run, and so is hold, except to approve a wave")
	case !s.HasFirstFormat() && len(c.Fix.Data) > 0 && s.InputBytes()+len(c.Fix.Data) > MostInputBytes:
		return errors.New("with it, the fleet's values would pass 1 MiB compressed, which is more than " +
			"Temporal can carry; put them in the file, or in Secrets for valuesFrom")
	case !s.HasFirstFormat() && run.DottedKey(c.Values, nil) != nil:
		return run.DottedKey(c.Values, nil)
	case s.Mode == Superseded:
		return errors.New(whySuperseded)
	}
	return c.Validate()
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
	phase, _ := s.Phase(now)
	switch {
	case c.Action == release.ActionRollback:
		return s.rollBack(chosen, everyone)
	case phase == release.Aborted:
		return errors.New("the rollout has ended; belay fleet apply starts a new one")
	case c.Action == release.ActionFix:
		return s.fix(c, chosen)
	case phase == release.Succeeded:
		return errors.New("nothing is held or running: the fleet has succeeded")
	case c.Action == release.ActionApprove && everyone && phase == release.AwaitingApproval:
		// Only the CLI and the SDK bring a confirmed name, and they have checked it against all the authors.
		starters := run.Namesakes(c.By, s.Rollout.By, s.By)
		if err := s.Policy.AdmitApproval(run.Person{Name: c.By, Confirmed: c.Confirmed}, starters); err != nil {
			return err
		}
		s.approveWave(now)
	case c.Action == release.ActionPause && everyone:
		s.pause(c, now)
	case c.Action == release.ActionAbort && everyone:
		s.on(aborted)
	default:
		return s.passOn(c, chosen, now)
	}
	return nil
}

func (s *State) keepLimits(given release.Limits) {
	s.Limits = release.Limits{
		Timeout:     cmp.Or(given.Timeout, s.Limits.Timeout),
		Grace:       cmp.Or(given.Grace, s.Limits.Grace),
		Settle:      cmp.Or(given.Settle, s.Limits.Settle),
		MaxAttempts: cmp.Or(given.MaxAttempts, s.Limits.MaxAttempts),
	}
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

func (s *State) pause(c Command, now time.Time) {
	if c.Interrupted {
		s.on(pipelineCancelled)
	} else {
		s.on(personPaused)
	}
	decision := c.decision(now)
	s.PausedBy = strings.TrimSuffix("paused by "+decision.By+": "+decision.Reason, ": ")
	for i := range s.Passes {
		s.Passes[i].IgnoresPause = false
	}
}

// fix adds values to the chosen members' desired input, and starts a pass that brings them.
func (s *State) fix(c Command, chosen []int) error {
	takers := s.among(chosen, func(m *Member) bool { return m.Goal == GoalInput })
	if len(takers) == 0 {
		return errors.New("those members were rolled back or left out; belay fleet apply takes them in again")
	}
	// Mending only those on which a fix failed says that it was wrong, and must not let it through to the rest.
	isChosen := func(i int) bool { return slices.Contains(chosen, i) }
	if !c.isForEveryone() && slices.ContainsFunc(s.failedTrial(), isChosen) {
		s.withdrawFix()
	}
	id := s.keepFix(c)
	s.Generation.Fix++
	for _, i := range chosen {
		m := &s.Members[i]
		if slices.Contains(m.Fixes, id) && !m.hasDesiredInput() {
			m.LastSent = "" // the same fix again is another try at it
		}
		m.addFix(id)
	}
	if c.isForEveryone() {
		s.on(resumed)
	} else { // choosing a member that has not started does not take it out of its wave
		takers = s.among(takers, (*Member).hasHadATurn)
	}
	s.pushPass(takers, id)
	return nil
}

func (m *Member) hasHadATurn() bool {
	return m.LastSent != "" || m.hasThisFile() || m.Trouble != nil || m.Seen.Phase == release.Refused
}

// keepFix stores the command's fix, and returns its ID. The same fix given twice in a row, as by a pipeline that is run
// again, keeps its first ID, so that it makes no second revision.
func (s *State) keepFix(c Command) string {
	fix := run.FleetFix{ID: c.ID, InputLayer: c.Fix, Everyone: c.isForEveryone(), Answer: c.Answer}
	fix.Confirmed = c.Confirmed
	fix.Values = c.Values
	fix.Answer.Values = nil
	s.KeepInput(&fix.InputLayer)
	if n := len(s.Fixes); n > 0 && fix.Digest != "" && s.Fixes[n-1].Digest == fix.Digest {
		same := s.Fixes[n-1]
		fix.ID = same.ID
		fix.Everyone = fix.Everyone || same.Everyone
		s.Fixes = s.Fixes[:n-1]
	}
	s.Fixes = append(s.Fixes, fix)
	return fix.ID
}

// rollBack starts a pass that takes the chosen members back to the revision that they had before this file.
func (s *State) rollBack(chosen []int, everyone bool) error {
	if len(s.among(chosen, func(m *Member) bool { return m.hasThisFile() && m.Seen.Before > 0 })) == 0 {
		return errors.New("none of those members has this file's input and an earlier revision to go back to")
	}
	for _, i := range chosen {
		m := &s.Members[i]
		m.PendingDecision = nil
		if m.hasThisFile() || m.Seen.File == RollbackFile || m.Sync.InFlight() {
			m.on(rollbackAsked)
		} else {
			m.on(leftOut)
			m.Outcome = string(NothingToUndo)
		}
	}
	switch {
	case everyone:
		s.on(resumed)
		s.Goal = GoalRollback
		s.Passes = s.Passes[:1]
	case s.Mode == Aborted: // the rest stay as the abort left them
		for _, i := range s.where(func(m *Member) bool { return m.Goal == GoalInput }) {
			s.Members[i].on(passedOver)
		}
		s.Goal = GoalRollback
	}
	s.on(revivedByRollback)
	s.Generation.Fix++
	s.pushPass(chosen, "")
	return nil
}
