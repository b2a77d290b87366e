package run

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Admit says why a command cannot be carried out now, or returns nil. A command never waits for a later hold.
func (s *State) Admit(c Command) error {
	c = s.Bind(c, s.Hold)
	// The controller's next process stands in for its last, and so takes what people have left for that.
	hasNewOwner := s.Lease.Epoch > max(c.Expects.Epoch, 1) && s.Lease.Account == ""
	switch {
	case c.Malformed != "":
		return errors.New("its payload is malformed: " + c.Malformed)
	case s.Phase.Ended():
		return fmt.Errorf("the run has ended as %s", s.Phase)
	case c.Expects.Run != s.ID:
		return errors.New("it was sent to an earlier run; see belay status, and decide again")
	case s.Hold != nil && hasNewOwner: // what an earlier owner has left unanswered must not act on a later day
		return errors.New("the run stopped before it arrived; see belay status, and decide again")
	case s.Hold == nil && c.Hold != "":
		return fmt.Errorf("the run is not on hold with the ID %s: it is %s", text.Line(c.Hold, 40), s.Phase)
	case c.Hold != "":
		return s.admitAnswer(c)
	case c.Stops():
		return nil
	case c.Action == release.ActionRetry && (c.Expects.OwnerLost || c.Expects.Epoch < s.Lease.Epoch):
		return s.admitOptions(c) // it resumes a run whose owner was lost
	case s.Hold == nil:
		return fmt.Errorf("the run is not on hold: it is %s", s.Phase)
	default:
		return errors.New("the run was not on hold when the decision arrived")
	}
}

// admitAnswer judges a command as the answer to the open hold.
func (s *State) admitAnswer(c Command) error {
	if c.Hold != s.Hold.ID {
		return fmt.Errorf("it is for the ID %s, "+
			"but the run is now on hold with the ID %s", text.Line(c.Hold, 40), s.Hold.ID)
	}
	switch c.Action {
	case release.ActionPause:
		return errors.New("the run is already on hold")
	case release.ActionSupersede:
		return s.admitSupersede()
	case release.ActionSkip:
		if err := s.admitSkip(); err != nil {
			return err
		}
	}
	approvesFreeze := c.Action == release.ActionApprove && s.IsFrozen()
	if approvesFreeze && !c.OverrideFreeze {
		return errors.New("an approval alone does not override a freeze; " + freezeHint)
	}
	if !slices.Contains(s.Hold.Choices, c.Action) && !approvesFreeze {
		state := "is paused at " + s.Hold.Step
		if s.Phase == release.AwaitingApproval {
			state = "awaits approval"
		}
		return fmt.Errorf("%s is not a choice while the run %s; the choices are %s",
			text.Line(string(c.Action), 40), state, text.List(s.Hold.Choices, 10))
	}
	if c.Action == release.ActionApprove {
		if err := s.Plan.Policy.AdmitApproval(c.Sender(), s.Authors()); err != nil {
			return err
		}
	}
	return s.admitOptions(c)
}

func (s *State) admitSupersede() error {
	if s.Evidence.ErrorCode == CodePaused {
		return fmt.Errorf("a person has paused the run (%s), so it cannot be superseded; retry or abort it first",
			s.Evidence.Cause().Message)
	}
	return nil
}

// CheckPauseIsNamed refuses a command that would end a person's pause without naming it. It is for commands whose
// sender may not have looked at the run.
func (s *State) CheckPauseIsNamed(c Command) error {
	if s.Hold == nil || s.Evidence.ErrorCode != CodePaused || c.Hold != "" || c.Action == release.ActionPause {
		return nil
	}
	return fmt.Errorf("a person has paused the run (%s); to end their pause, add --hold %s",
		s.Evidence.Cause().Message, s.Hold.ID)
}

func (s *State) admitSkip() error {
	if s.Evidence.ErrorCode == CodePolicy && s.Evidence.Cause().Reason != ReasonInvalidPolicy {
		return errors.New("a convention cannot be skipped for one release; only the cluster's administrator can " +
			"allow that, with onConventionFailure: skip in the ConfigMap belay-policy in belay-system")
	}
	if held := *s.Step(s.Hold.Step); held.writesObjects() && !s.canSkip(held) {
		return fmt.Errorf("there is nothing to skip, because no object is known to have failed at %s; use retry, "+
			"which names any object that fails", held.ID)
	}
	return nil
}

// admitOptions refuses an option that the command's action would not act on.
func (s *State) admitOptions(c Command) error {
	c = s.WithOffered(c)
	fix := c.Action == release.ActionFix
	retry := c.Action == release.ActionRetry
	retriesWait := retry && !c.ExpectsNoHold() && s.Step(s.Hold.Step).Kind == KindWait
	switch {
	case c.Hooks != "" && c.Hooks != release.RerunHooks && c.Hooks != release.KeepHooks:
		return errors.New(`hooks must be "rerun" or "keep"`)
	case fix && c.Input == "" && len(c.Values) == 0 && !c.repairs() && !c.changesPlanning() && !c.Withdraws:
		return errors.New("a fix needs values or a new source; to try again unchanged, use retry")
	case !fix && (len(c.Values) > 0 || c.Hooks != ""):
		return errors.New("only fix takes values and hooks")
	case !fix && c.changesPlanning():
		return errors.New("only fix takes noPreflight, skipCRDs, test, soak, checks and readiness")
	case c.Soak != nil && *c.Soak < 0:
		return errors.New("the soak cannot be negative")
	case !fix && !retry && (c.repairs() || len(c.DeletePods) > 0):
		return errors.New("only retry and fix take forceConflicts, replaceObjects and deletePods, " +
			"or takeOwnership and pruneFirst")
	case len(c.DeletePods) > 0 && !retriesWait:
		return errors.New("pods can be deleted only by a retry of a wait")
	case c.ExpectsNoHold() && s.Hold != nil && c.repairs():
		return errors.New("the run has paused meanwhile; see belay status, and decide again")
	}
	if err := s.checkPodNames(c.DeletePods); err != nil {
		return err
	}
	if retry {
		if err := checkReplacedHooks(s.Steps, c.ReplaceObjects); err != nil {
			return err
		}
	}
	return cmp.Or(CheckOverride(c.Action, c.Answer), c.Validate())
}

// checkPodNames catches a slip while the hold and its evidence still stand. The wait checks who really owns each pod.
func (s *State) checkPodNames(pods []string) error {
	const prefix = 40 // Kubernetes shortens a long name when it makes a pod's from it
	for _, pod := range pods {
		mayOwn := func(late object.Ref) bool { return strings.Contains(pod, late.Name[:min(len(late.Name), prefix)]) }
		if !slices.ContainsFunc(s.Objects.Late(), mayOwn) {
			late := text.List(object.Labels(s.Objects.Late(), s.Namespace), 5)
			return fmt.Errorf("%s is not a pod of %s", text.Line(pod, 100), late)
		}
	}
	return nil
}
