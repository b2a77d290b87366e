package run

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// A freeze keeps a run from making its first change. The step before that, which writes Helm's record, looks for
// freezes each time that it begins, so nothing that was approved or planned earlier gets past one.

const freezeStep = "freeze"

const freezeHint = "retry once the freeze has ended, or let this run through with " +
	"belay approve --override-freeze --reason TEXT"

// HasChanged reports whether the run may have run a hook or written an object.
func (s *State) HasChanged() bool {
	hasBegun := func(step Step) bool { return (step.writesObjects() || step.Kind == KindHook) && step.Attempts > 0 }
	return s.RecordUID != "" && (len(s.Dropped) > 0 || slices.ContainsFunc(s.Steps, hasBegun))
}

// HeedsFreezes reports whether a freeze would stop the run. One that has changed something may finish.
func (s *State) HeedsFreezes() bool { return !s.HasChanged() && !s.Plan.Recovers }

// lookForFreezesAgain follows a hold that has come between the record and the first change, as that of an uninstall
// which would destroy data does.
func (s *State) lookForFreezesAgain() {
	if record := s.Step("record"); record != nil && s.HeedsFreezes() {
		record.State = release.StepPending
	}
}

// IsFrozen reports whether the run is on hold for a freeze, which may have ended since.
func (s *State) IsFrozen() bool { return s.Hold != nil && s.Evidence.ErrorCode == CodeFrozen }

// MustRereadPolicy is false for a run that heeds no freeze, and for one that has just been planned under a policy with
// none, as in a cluster with no policy.
func (s *State) MustRereadPolicy(now time.Time) bool {
	const justNow = 10 * time.Second
	mayBeStale := s.Holds > 0 || now.Sub(s.Step("prepare").StartedAt) > justNow
	return s.HeedsFreezes() && (s.Plan.Policy.HasFreezes || mayBeStale)
}

// MeetRules takes the freezes that are in force, and whether the policy by now requires an approval. The outcome has a
// result if those stop the run. Otherwise it has only warnings, of the freezes that a person has overridden.
func (s *State) MeetRules(inForce []release.Freeze, requiresApproval bool) (outcome Outcome) {
	switch {
	case !s.HeedsFreezes():
		return outcome
	case requiresApproval && s.Approved != s.Plan.Fingerprint && s.RecordUID == "":
		return Outcome{Result: PlanAgain}
	}
	if slices.ContainsFunc(inForce, func(f release.Freeze) bool { return !s.Override.covers(f) }) {
		evidence := Because(ReasonFrozen, DescribeFreezes(inForce))
		evidence.Causes[0].Hint = freezeHint
		evidence.ErrorCode, evidence.Freezes = CodeFrozen, inForce
		return Outcome{Result: Frozen, Evidence: evidence}
	}
	for _, f := range inForce {
		outcome.Warnings = append(outcome.Warnings, "an override has let the run through "+f.Title())
	}
	return outcome
}

// DescribeFreezes says which they are, and until when each lasts.
func DescribeFreezes(freezes []release.Freeze) string {
	var each []string
	for _, f := range freezes {
		each = append(each, f.String())
	}
	return text.Line(strings.Join(each, ", and "), 2000)
}

// waitForFreeze holds the run at a step of its own, in front of the one that has met the freeze.
func (s *State) waitForFreeze(stopped *Step, why Evidence, now time.Time) {
	stopped.State, stopped.StartedAt, stopped.EndedAt = release.StepPending, time.Time{}, time.Time{}
	stopped.Idle = 0
	if s.Step(freezeStep) == nil {
		at := slices.IndexFunc(s.Steps, func(step Step) bool { return step.ID == stopped.ID })
		s.Steps = slices.Insert(s.Steps, at, newStep(KindFreeze, freezeStep))
	}
	step := s.Step(freezeStep)
	step.noteStart(now)
	s.Evidence = why
	s.hold(step, release.Paused, now)
}

// Override is a person's decision to let the run through freezes.
type Override struct {
	// Freezes are the titles of those that the hold has shown. There are none if the person has approved the plan, and
	// the override is then for whichever the run is about to meet.
	Freezes []string `json:"freezes,omitempty"`
}

// overrideBy is the one that an answer to the open hold gives, or nil.
func (s *State) overrideBy(c Command) *Override {
	if !c.OverrideFreeze || !s.HeedsFreezes() {
		return nil
	}
	override := &Override{}
	for _, f := range s.Evidence.Freezes {
		override.Freezes = append(override.Freezes, f.Title())
	}
	return override
}

func (o *Override) covers(f release.Freeze) bool {
	return o != nil && (len(o.Freezes) == 0 || slices.Contains(o.Freezes, f.Title()))
}

// String names what it covers. It is empty for nil.
func (o *Override) String() string {
	if o == nil {
		return ""
	}
	return cmp.Or(text.List(o.Freezes, 5), "any freeze in force")
}

// CheckOverride refuses an override that has no reason, or that comes with anything but an approval.
func CheckOverride(action release.Action, answer release.Answer) error {
	switch {
	case !answer.OverrideFreeze:
		return nil
	case action != release.ActionApprove:
		return errors.New("only approve can override a freeze")
	case text.Line(answer.Reason, 500) == "":
		return errors.New("an override of a freeze needs a reason, which is recorded")
	default:
		return nil
	}
}
