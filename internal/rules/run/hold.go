package run

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/release"
)

// Interrupt holds a run that has no step in flight, because its execution is going away.
func (s *State) Interrupt(why string, now time.Time) {
	if step := s.Current(); step != nil && s.Hold == nil && !s.Phase.Ended() {
		s.Moves++
		s.pause(step, Because(ReasonInterrupted, why), now)
	}
}

// pause holds the run for a cause from outside, and keeps what was known of any trouble.
func (s *State) pause(step *Step, why Evidence, now time.Time) {
	s.Evidence.Causes = slices.Concat(why.Causes, s.Evidence.Causes)
	s.Evidence.ErrorCode = why.ErrorCode
	s.Evidence.InInput = false
	s.hold(step, release.Paused, now)
}

// Overtake ends a run whose release has moved on without it.
func (s *State) Overtake(why string) {
	s.Moves++
	s.Evidence = Because(ReasonOvertaken, why)
	s.end(release.Superseded)
}

func (s *State) hold(step *Step, phase release.Phase, now time.Time) {
	s.Holds++
	s.Phase = phase
	s.Override = nil
	step.State = release.StepHeld
	s.Hold = &release.Hold{
		ID:      fmt.Sprintf("%.8s-%d", s.ID, s.Holds),
		Step:    step.ID,
		Since:   now,
		Choices: s.choices(*step),
	}
	s.recordHold(step, now)
	if s.Evidence.InInput && slices.Contains(s.Hold.Choices, release.ActionFix) {
		s.Hold.Suggested = release.ActionFix
	}
}

// choices lists the decisions that a hold at the step offers, the usual one first.
func (s *State) choices(step Step) []release.Action {
	choices := []release.Action{release.ActionRetry}
	if s.Phase == release.AwaitingApproval {
		choices = []release.Action{release.ActionApprove}
	}
	if s.canSkip(step) {
		choices = append(choices, release.ActionSkip)
	}
	hasInput := s.Operation == release.Install || s.Operation == release.Upgrade
	if hasInput && step.Kind != KindClaim && step.Kind != KindFinish {
		choices = append(choices, release.ActionFix)
	}
	if s.LastGood > 0 && s.RecordUID != "" {
		choices = append(choices, release.ActionRollback)
	}
	return append(choices, release.ActionAbort)
}

func (s *State) end(phase release.Phase) {
	s.Phase = phase
	s.Hold = nil
	for i, step := range s.Steps {
		if step.inFlight() {
			s.Steps[i].State = release.StepPending
		}
	}
}
