package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// approve agrees to what the held step has shown, and no more: the data that a write would destroy, the whole plan, or
// the data to prune. At a freeze, it agrees to nothing but the override.
func (s *State) approve(c Command) {
	s.Override = s.overrideBy(c)
	switch {
	case s.IsFrozen():
	case s.Evidence.ErrorCode == CodeLosesData:
		s.MayLose = slices.Concat(s.MayLose, object.Labels(s.Objects.Blamed(), s.Namespace))
	case s.Step(s.Hold.Step).Kind == KindApproval:
		s.approvePlan()
	default:
		s.Approved = s.Plan.Fingerprint
	}
	s.resume()
}

func (s *State) approvePlan() {
	s.Approved = s.Plan.Fingerprint
	s.MayLose = slices.Concat(s.MayLose, s.Plan.Losses)
}

// takeEarlierApproval follows a new plan. An approval that has come with it is judged and recorded like any other.
func (s *State) takeEarlierApproval() {
	if s.Plan.Approval == nil {
		return
	}
	decision := *s.Plan.Approval
	approver := Person{Name: decision.By, Confirmed: !decision.Claimed}
	if err := s.Plan.Policy.AdmitApproval(approver, s.Authors()); err != nil {
		decision.Refused = err.Error()
	} else {
		s.approvePlan()
	}
	s.Decisions = AddDecision(s.Decisions, decision)
}

// withdrawApproval is for objects that are to be replaced once more: what they hold by now was never given up.
func (s *State) withdrawApproval(labels []string) {
	s.MayLose = without(s.MayLose, func(approved string) bool {
		return slices.ContainsFunc(labels, func(label string) bool { return strings.EqualFold(label, approved) })
	})
}

// whyApproval says all that an approval of the plan agrees to.
func (p Plan) whyApproval() Evidence {
	why := "the plan needs approval: " + p.Summary
	if len(p.Concerns) > 0 {
		why = fmt.Sprintf("the plan needs approval, since %s (%s)", strings.Join(p.Concerns, ", and "), p.Summary)
	}
	if losses := slices.Concat(p.Losses, p.Data); len(losses) > 0 {
		return Because(ReasonApproval, why+"; it may destroy the data of "+text.List(losses, 20))
	}
	evidence := Because(ReasonApproval, why)
	if slices.Equal(p.Concerns, []string{RequiredByPolicy}) {
		evidence.ErrorCode = CodeApprovalRequired
	}
	return evidence
}

// DeletionsAreApproved reports whether the starter has approved the loss of data beforehand, and may.
func (s *State) DeletionsAreApproved() bool {
	return s.Options.ApproveDeletions && !s.Plan.Policy.NotBySelf
}

// TakesApproval reports whether the run is at a hold that an approval can end, if only with an override.
func (s *State) TakesApproval() bool { return s.Phase == release.AwaitingApproval || s.IsFrozen() }
