package run

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Rules is a version of the rules that decide what a run or a fleet does next.
//
// Temporal replays an execution's history through today's code, which must then ask for the same activities in the same
// order. So an execution keeps the version that it began with. To change which step follows which, or which decisions
// are accepted, add a version and keep the former rule in this file. The same goes for a step's Reruns, which the
// journal compares with its own.
type Rules int

// The versions.
const (
	// FirstRules are those of executions whose history names no version.
	FirstRules Rules = iota
	// TypedRules judge a hook by what the journal says of it, and let skip leave out only what failed.
	TypedRules
	// SafeRules look at the release again after its post hooks, and let nobody approve a plan that they have shaped.
	SafeRules

	// LatestRules are those of a new execution.
	LatestRules = SafeRules
)

func (s *State) hasFirstRules() bool { return s.Claim.Rules == FirstRules }

// authorsByItsRules has only the starter, and only as the approver spells that name, where the execution is from before
// SafeRules.
func (s *State) authorsByItsRules(approver string) []Person {
	if s.Claim.Rules < SafeRules {
		return Namesakes(approver, s.StartedBy)
	}
	return s.Authors()
}

// Namesakes picks the starters whose name is exactly the approver's.
func Namesakes(approver string, starters ...string) []Person {
	if name := text.Line(approver, 200); slices.Contains(starters, name) {
		return []Person{{Name: name, Confirmed: true}}
	}
	return nil
}

// withItsRecheck gives a run's steps the recheck that the execution's rules call for. Before SafeRules, only tests were
// followed by one.
func (s *State) withItsRecheck(steps []Step, plan Plan, options release.Options) []Step {
	isSoak := func(step Step) bool { return step.Kind == KindSoak }
	finish := len(steps) - 1
	switch {
	case s.Claim.Rules < SafeRules && len(plan.Tests.List) == 0:
		return without(steps, func(step Step) bool { return step.ID == recheckStep })
	case needsRecheck(plan, options) && !slices.ContainsFunc(steps, isSoak) && steps[finish].Attempts == 0:
		return slices.Insert(slices.Clone(steps), finish, newStep(KindSoak, recheckStep))
	default:
		return steps
	}
}

// firstRulesFate guesses from the held run's cause whether a hook has run.
func (s *State) firstRulesFate(old Step, changed bool, choice release.HookChoice) hookFate {
	held := old.State == release.StepHeld && old.Runs && old.Attempts > 0
	mayBeRunning := []string{ReasonTimeout, ReasonPaused, ReasonInterrupted, ReasonUnreachable}
	hasRun := old.State == release.StepDone || held && slices.Contains(mayBeRunning, s.Evidence.Cause().Reason)
	switch {
	case !changed:
		return leaveAsIs
	case choice == release.RerunHooks, held && s.Evidence.Fault == FaultTaskFailed:
		return rerunNow
	case !hasRun:
		return rerunIfNeverStarted
	case choice == release.KeepHooks:
		return keepOldVersion
	}
	return needsChoice
}

// firstRulesRepair acts on a retry's options only at the held step.
func (s *State) firstRulesRepair(c Command) {
	if s.Hold == nil {
		return
	}
	held := s.Step(s.Hold.Step)
	namesHeld := func(label string) bool { return strings.EqualFold(held.ID, held.Event+"/"+label) }
	switch {
	case held.Kind == KindHook && slices.ContainsFunc(c.ReplaceObjects, namesHeld):
		held.allowRerun(RerunNow)
	case held.Kind == KindWait && c.repairs():
		s.applyAgain()
	}
}

// firstRulesMayRunAgain reports whether a retry or a fix has come since the hook ended badly.
func (s Step) firstRulesMayRunAgain(last LastHookRun) bool {
	return last.Retries < s.Retries && (last.Progress == HookFailed || last.Progress == HookUnknown)
}

// firstRulesSkip passes over the whole held step.
func (s *State) firstRulesSkip(held *Step) {
	s.Accepted = slices.Concat(s.Accepted, s.Late)
	s.resume()
	held.State = release.StepSkipped
}

// firstRulesStayLate reports whether the late objects outlast the hold that has just ended.
func (s *State) firstRulesStayLate() bool {
	timedOut := s.find(func(step Step) bool { return step.Kind == KindWait && step.State == release.StepSkipped })
	return !s.Current().inWaves() && s.Options.ContinueOnTimeout && len(s.Accepted) == 0 && timedOut != nil
}

// storedFault is the fault that was stored with a cause. What was stored under the first rules has only the cause's
// reason.
func storedFault(stored *Fault, cause release.Cause) Fault {
	if stored != nil {
		return *stored
	}
	switch cause.Reason {
	case ReasonPaused:
		return FaultPaused
	case ReasonUnreachable:
		return FaultOutage
	case ReasonConvention, ReasonInvalidPolicy:
		return FaultPolicy
	case ReasonMissing:
		return FaultMissing
	case ReasonJobFailed, ReasonPodFailed:
		return FaultTaskFailed
	case ReasonUnknown:
		return FaultOutcomeUnknown
	}
	return ""
}

// UnmarshalJSON gives a fault to evidence that was stored without one.
func (e *Evidence) UnmarshalJSON(data []byte) error {
	type plain Evidence
	stored := struct {
		*plain
		Fault *Fault `json:"fault"`
	}{plain: (*plain)(e)}
	err := json.Unmarshal(data, &stored)
	e.Fault = storedFault(stored.Fault, e.Cause())
	return err
}

// UnmarshalJSON gives a fault to a report that was stored without one.
func (r *Report) UnmarshalJSON(data []byte) error {
	type plain Report
	stored := struct {
		*plain
		Fault *Fault `json:"fault"`
	}{plain: (*plain)(r)}
	err := json.Unmarshal(data, &stored)
	if r.Cause != nil {
		r.Fault = storedFault(stored.Fault, *r.Cause)
	}
	return err
}
