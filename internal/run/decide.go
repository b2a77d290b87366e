package run

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/release"
)

// mostRefusals bounds what a storm of bad signals can add to the journal. Decisions that took effect are all kept.
const mostRefusals = 50

// Admit says why a command cannot be carried out now, or returns nil.
// A command is judged on arrival and never waits for a later hold.
func (s *State) Admit(c Command) error {
	stops := c.Action == release.ActionPause || c.Action == release.ActionAbort
	switch {
	case c.Malformed != "":
		return errors.New("its payload is malformed: " + c.Malformed)
	case s.Phase.Ended():
		return fmt.Errorf("the run has ended as %s", s.Phase)
	case s.Hold == nil && c.Hold != "":
		return fmt.Errorf("hold %s is not open: the run is %s", text.Line(c.Hold, 40), s.Phase)
	case s.Hold == nil && stops:
		return nil
	case s.Hold == nil:
		return fmt.Errorf("nothing is held: the run is %s", s.Phase)
	case c.Hold != "" && c.Hold != s.Hold.ID:
		return fmt.Errorf("it answers hold %s, but the open hold is %s", text.Line(c.Hold, 40), s.Hold.ID)
	case c.Action == release.ActionPause:
		return errors.New("the run is already held")
	case c.Action == release.ActionSupersede:
		return s.admitSupersede()
	case c.Action == release.ActionSkip && slices.Contains([]string{ReasonConvention, ReasonInvalidPolicy}, s.Evidence.Cause().Reason):
		return errors.New("a convention cannot be skipped for one release; only the cluster's operator can, with onConventionFailure: skip in the ConfigMap belay-policy in belay-system")
	case !slices.Contains(s.Hold.Choices, c.Action):
		return fmt.Errorf("%s is not a choice at %s; the choices are %s", text.Line(string(c.Action), 40), s.Hold.Step, text.List(s.Hold.Choices, 10))
	}
	return s.admitDetails(c)
}

func (s *State) admitSupersede() error {
	if cause := s.Evidence.Cause(); cause.Reason == ReasonPaused {
		return fmt.Errorf("a person is holding the run (%s), so it is not superseded; retry or abort it first", cause.Message)
	}
	return nil
}

func (s *State) admitDetails(c Command) error {
	fix := c.Action == release.ActionFix
	repairs := c.ForceConflicts || len(c.ReplaceObjects) > 0
	switch {
	case c.Hooks != "" && c.Hooks != release.RerunHooks && c.Hooks != release.KeepHooks:
		return errors.New(`hooks must be "rerun" or "keep"`)
	case fix && c.Input == "" && len(c.Values) == 0 && !repairs:
		return errors.New("a fix needs values or a new source; to try again unchanged, use retry")
	case !fix && (len(c.Values) > 0 || c.Hooks != ""):
		return errors.New("only fix takes values and hooks")
	case !fix && c.Action != release.ActionRetry && (repairs || len(c.DeletePods) > 0):
		return errors.New("only retry and fix take forceConflicts, replaceObjects and deletePods")
	case len(c.DeletePods) > 0 && (fix || s.Step(s.Hold.Step).Kind != KindWait):
		return errors.New("pods can be deleted only by a retry of a wait")
	}
	for _, pod := range c.DeletePods {
		// The wait checks that the pod is the workload's own. This catches a slip while the hold and its evidence still stand.
		if !slices.ContainsFunc(s.Late, func(late object.Ref) bool { return strings.Contains(pod, late.Name[:min(len(late.Name), 40)]) }) {
			return fmt.Errorf("%s is not a pod of %s", text.Line(pod, 100), text.List(object.Labels(s.Late, s.Namespace), 5))
		}
	}
	return c.Validate()
}

// Record adds a command to the run's decisions, with the refusal if there is one.
func (s *State) Record(c Command, refusal error, now time.Time) {
	decision := release.Decision{
		Action: release.Action(text.Line(string(c.Action), 40)), At: now, Claimed: !c.Confirmed,
		By: text.Line(cmp.Or(c.By, "unknown"), 200), Reason: text.Line(c.Reason, 500), Hold: text.Line(c.Hold, 40),
	}
	if refusal != nil {
		decision.Refused = text.Line(refusal.Error(), 500)
	} else if s.Hold != nil {
		decision.Hold = s.Hold.ID
	}
	s.Decisions = append(slices.Clone(s.Decisions), decision)
	var refused []int
	for i, earlier := range s.Decisions {
		if earlier.Refused != "" {
			refused = append(refused, i)
		}
	}
	if len(refused) > mostRefusals {
		s.Decisions = slices.Delete(s.Decisions, refused[0], refused[0]+1)
	}
	if c.ID != "" {
		s.Answered = append(slices.Clone(s.Answered[max(0, len(s.Answered)-20):]), c.ID)
	}
}

// Decide records and carries out an admitted command, other than a fix. No step may be in flight.
func (s *State) Decide(c Command, now time.Time) {
	s.Record(c, nil, now)
	s.take(c)
	switch c.Action {
	case release.ActionPause:
		if s.Hold == nil {
			s.pause(s.Current(), pausedBy(s.Decisions[len(s.Decisions)-1], c.Interrupted), now)
		}
	case release.ActionAbort, release.ActionRollback:
		s.end(release.Aborted)
	case release.ActionSupersede:
		s.end(release.Superseded)
	case release.ActionApprove:
		s.Approved = s.Plan.Fingerprint
		s.resume()
	case release.ActionSkip:
		s.skip()
	case release.ActionRetry:
		s.retry(c)
	}
}

// Fix records and carries out a fix that was prepared well. If it returns an error, the hold is as it was.
func (s *State) Fix(c Command, prepared Outcome, now time.Time) error {
	if changed := s.changedHooks(*prepared.Plan); len(changed) > 0 && c.Hooks == "" {
		return fmt.Errorf("the fix changes %s, which has run or is running: choose --rerun-hooks to run the new version, or --keep-hooks not to",
			text.List(changed, 5))
	}
	s.Record(c, nil, now)
	s.take(c)
	s.Input, s.Accepted, s.KeepData, s.Warnings = prepared.Input, nil, false, nil
	s.adopt(*prepared.Plan, c.Hooks)
	s.resume()
	return nil
}

// ForFix is the state from which a fix is prepared.
func (s State) ForFix(c Command) State {
	s = s.Snapshot()
	s.take(c)
	return s
}

// take keeps what a command says for the rest of the run.
func (s *State) take(c Command) {
	s.Limits = s.Limits.With(c.Limits)
	s.Claim.Credentials, s.Claim.BySignal = cmp.Or(c.Credentials, s.Claim.Credentials), c.ID == ""
	s.Options.ForceConflicts = s.Options.ForceConflicts || c.ForceConflicts
	s.Options.ReplaceObjects = slices.Concat(s.Options.ReplaceObjects, c.ReplaceObjects)
	if s.Fleet != nil && c.Action == release.ActionFix {
		membership := *cmp.Or(c.Fleet, s.Fleet)
		membership.Amended, s.Fleet = c.Fleet == nil, &membership
	}
}

func pausedBy(decision release.Decision, interrupted bool) release.Cause {
	cause := release.Cause{Reason: ReasonPaused, Message: "paused by " + decision.By}
	if interrupted {
		cause.Reason = ReasonInterrupted
	}
	if decision.Reason != "" {
		cause.Message += ": " + decision.Reason
	}
	return cause
}

func (s *State) skip() {
	held := s.Step(s.Hold.Step)
	if s.Phase == release.AwaitingApproval {
		s.KeepData = true
		s.resume()
		return
	}
	s.Accepted = slices.Concat(s.Accepted, s.Late)
	s.resume()
	held.State = release.StepSkipped
}

func (s *State) retry(c Command) {
	held := s.Step(s.Hold.Step)
	held.Try++
	s.DeletePods = c.DeletePods
	if held.Kind == KindHook && slices.ContainsFunc(c.ReplaceObjects, func(label string) bool {
		return strings.EqualFold(held.ID, held.Event+"/"+label)
	}) {
		held.Redo++
	}
	// A wait cannot bring an object back, nor force or replace one, so those retries start at the apply before it.
	gone := slices.Contains([]string{ReasonMissing, ReasonJobFailed, ReasonPodFailed}, s.Evidence.Cause().Reason)
	if held.Kind == KindWait && (gone || c.ForceConflicts || len(c.ReplaceObjects) > 0) {
		s.Step("apply").State = release.StepPending
	}
	s.resume()
}

// resume ends the hold. The waves after the first unfinished one run again, since they left out what depended on late objects.
func (s *State) resume() {
	reopen := false
	for i, step := range s.Steps {
		if step.State == release.StepHeld || reopen && step.inWaves() {
			s.Steps[i].State = release.StepPending
		}
		reopen = reopen || step.inWaves() && !step.finished()
	}
	s.Phase, s.Hold = release.Running, nil
	if next := s.Current(); next.inWaves() || !s.wentOnLate() {
		s.Late, s.Evidence = nil, Evidence{}
	}
}

// wentOnLate reports whether the run passed a timeout under --on-timeout continue, so that it must still report what was late.
func (s *State) wentOnLate() bool {
	return s.Options.ContinueOnTimeout && len(s.Accepted) == 0 &&
		s.find(func(step Step) bool { return step.Kind == KindWait && step.State == release.StepSkipped }) != nil
}
