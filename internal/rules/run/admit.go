package run

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// mostRefusals bounds what a storm of bad signals can add to the journal. Decisions that took effect are all kept.
const mostRefusals = 50

// Admit says why a command cannot be carried out now, or returns nil.
// A command is judged on arrival and never waits for a later hold.
func (s *State) Admit(c Command) error {
	switch {
	case c.Malformed != "":
		return errors.New("its payload is malformed: " + c.Malformed)
	case s.Phase.Ended():
		return fmt.Errorf("the run has ended as %s", s.Phase)
	case c.Stale:
		return errors.New("the run stopped before it arrived; see belay status, and decide again")
	case s.resumes(c):
		return s.admitDetails(c)
	case s.Hold == nil && c.Hold != "":
		return fmt.Errorf("hold %s is not open: the run is %s", text.Line(c.Hold, 40), s.Phase)
	case c.Stops() && (s.Hold == nil || c.Early):
		return nil
	case s.Hold == nil:
		return fmt.Errorf("nothing is held: the run is %s", s.Phase)
	case c.Early:
		return errors.New("nothing was held when it arrived")
	}
	return s.admitAnswer(c)
}

// resumes reports whether the command is a retry of a run whose owner did turn out to be lost.
func (s *State) resumes(c Command) bool {
	return c.Action == release.ActionRetry && c.Resume != nil && (c.Resume.OwnerLost || c.Resume.Epoch < s.Claim.Epoch)
}

// admitAnswer judges a command as the answer to the open hold.
func (s *State) admitAnswer(c Command) error {
	skips := c.Action == release.ActionSkip
	switch {
	case c.Hold != "" && c.Hold != s.Hold.ID:
		return fmt.Errorf("it answers hold %s, but the open hold is %s", text.Line(c.Hold, 40), s.Hold.ID)
	case c.Action == release.ActionPause:
		return errors.New("the run is already held")
	case c.Action == release.ActionSupersede && s.Evidence.Fault == FaultPaused:
		return fmt.Errorf("a person is holding the run (%s), so it is not superseded; retry or abort it first", s.Evidence.Cause().Message)
	case c.Action == release.ActionSupersede:
		return nil
	case skips && s.Evidence.Fault == FaultPolicy:
		return errors.New("a convention cannot be skipped for one release; only the cluster's operator can, " +
			"with onConventionFailure: skip in the ConfigMap belay-policy in belay-system")
	case skips && s.Step(s.Hold.Step).writesObjects() && !s.canSkip(*s.Step(s.Hold.Step)):
		return fmt.Errorf("skip leaves out only objects that failed, and at %s none is known to have; retry goes on, and names any that fails", s.Hold.Step)
	case !slices.Contains(s.Hold.Choices, c.Action):
		return fmt.Errorf("%s is not a choice at %s; the choices are %s", text.Line(string(c.Action), 40), s.Hold.Step, text.List(s.Hold.Choices, 10))
	}
	return s.admitDetails(c)
}

func (s *State) admitDetails(c Command) error {
	fix, retry := c.Action == release.ActionFix, c.Action == release.ActionRetry
	retriesWait := retry && c.Resume == nil && s.Step(s.Hold.Step).Kind == KindWait
	switch {
	case c.Hooks != "" && c.Hooks != release.RerunHooks && c.Hooks != release.KeepHooks:
		return errors.New(`hooks must be "rerun" or "keep"`)
	case fix && c.Input == "" && len(c.Values) == 0 && !c.repairs():
		return errors.New("a fix needs values or a new source; to try again unchanged, use retry")
	case !fix && (len(c.Values) > 0 || c.Hooks != ""):
		return errors.New("only fix takes values and hooks")
	case !fix && !retry && (c.repairs() || len(c.DeletePods) > 0):
		return errors.New("only retry and fix take forceConflicts, replaceObjects and deletePods")
	case len(c.DeletePods) > 0 && !retriesWait:
		return errors.New("pods can be deleted only by a retry of a wait")
	case c.Resume != nil && s.Hold != nil && c.repairs():
		return errors.New("the run has paused meanwhile; see belay status, and decide again")
	}
	for _, pod := range c.DeletePods {
		// The wait checks that the pod is the workload's own. This catches a slip while the hold and its evidence still stand.
		owns := func(late object.Ref) bool { return strings.Contains(pod, late.Name[:min(len(late.Name), 40)]) }
		if !slices.ContainsFunc(s.Late, owns) {
			return fmt.Errorf("%s is not a pod of %s", text.Line(pod, 100), text.List(object.Labels(s.Late, s.Namespace), 5))
		}
	}
	if retry && !s.hasFirstRules() {
		if err := checkReplacedHooks(s.Steps, c.ReplaceObjects); err != nil {
			return err
		}
	}
	return c.Validate()
}

// Decision is the record of the command, with the refusal if there is one.
func (c Command) Decision(refusal error, now time.Time) release.Decision {
	decision := release.Decision{
		ID: c.ID, Action: release.Action(text.Line(string(c.Action), 40)), At: now, Claimed: !c.Confirmed,
		By: text.Line(cmp.Or(c.By, "unknown"), 200), Reason: text.Line(c.Reason, 500), Hold: text.Line(c.Hold, 40),
	}
	if refusal != nil {
		decision.Refused = text.Line(refusal.Error(), 500)
	}
	return decision
}

// Record adds a command to the run's decisions, with the refusal if there is one.
func (s *State) Record(c Command, refusal error, now time.Time) {
	decision := c.Decision(refusal, now)
	if refusal == nil && s.Hold != nil && !c.Early {
		decision.Hold = s.Hold.ID
	}
	s.Decisions = AddDecision(s.Decisions, decision)
}

// AddDecision returns a new list that ends in the decision. Beyond the limit, it drops the oldest refusal.
func AddDecision(decisions []release.Decision, decision release.Decision) []release.Decision {
	decisions = append(slices.Clone(decisions), decision)
	var refused []int
	for i, earlier := range decisions {
		if earlier.Refused != "" {
			refused = append(refused, i)
		}
	}
	if len(refused) > mostRefusals {
		return slices.Delete(decisions, refused[0], refused[0]+1)
	}
	return decisions
}

// AnswerTo finds what became of the command with that ID, so that one which is delivered twice acts once.
func (s *State) AnswerTo(id string) (release.Decision, bool) {
	at := slices.IndexFunc(s.Decisions, func(decision release.Decision) bool { return decision.ID == id })
	if id != "" && at >= 0 {
		return s.Decisions[at], true
	}
	return release.Decision{}, slices.Contains(s.Answered, id)
}
