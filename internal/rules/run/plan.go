package run

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/release"
)

// Kind is the sort of work that a step does. It is also the name of the step's activity.
type Kind string

// The kinds of step.
const (
	KindClaim    Kind = "Claim"
	KindPrepare  Kind = "Prepare"
	KindApproval Kind = "Approval"
	KindFreeze   Kind = "Freeze"
	KindRecord   Kind = "Record"
	KindCRDs     Kind = "CRDs"
	KindHook     Kind = "Hook"
	KindCleanup  Kind = "Cleanup"
	KindApply    Kind = "Apply"
	KindWait     Kind = "Wait"
	KindPrune    Kind = "Prune"
	KindSoak     Kind = "Soak"
	KindFinish   Kind = "Finish"
)

// EventTest is the Helm event of a chart's tests.
const EventTest = "test"

// Step is a release.Step with what its activity needs to know.
type Step struct {
	release.Step
	Kind Kind `json:"kind"`
	// Wave is the wave that an apply or a wait is for, from 0.
	Wave int `json:"wave,omitempty"`
	// Event and Digest are a hook's Helm event and the digest of its manifest.
	Event  string `json:"event,omitempty"`
	Digest string `json:"digest,omitempty"`
	// Identity is what the hook was first called in the run, if a fix has renamed it.
	Identity string `json:"identity,omitempty"`
	// Retries counts a person's retries and fixes. Each makes a wait count failures afresh.
	Retries int `json:"try,omitempty"`
	// Reruns counts the times that the hook was allowed to run again, and RerunMode says how, the last time.
	Reruns    int       `json:"redo,omitempty"`
	RerunMode RerunMode `json:"rerun,omitempty"`
	// Kept marks a hook that a fix has changed, and whose new version is not run.
	Kept bool `json:"kept,omitempty"`

	// Applied marks an apply that has been done, even if it is to be done again.
	Applied bool `json:"applied,omitempty"`
	// Unchecked are the objects whose status a wait could not judge.
	Unchecked []object.Ref `json:"unchecked,omitempty"`
	// Partial marks a wait that was skipped for its late objects, and that is done again for the others.
	Partial bool `json:"partial,omitempty"`
	// Recheck marks a last wait that had passed before a hold. It only checks that the objects are still as they were
	// applied.
	Recheck bool `json:"recheck,omitempty"`
}

func newStep(kind Kind, id string) Step {
	return Step{Step: release.Step{ID: id, State: release.StepPending}, Kind: kind}
}

// HookAttempt counts the times that a hook has been created, or is now to be. It is zero for any other step.
func (s Step) HookAttempt() int {
	if s.Kind != KindHook {
		return 0
	}
	return s.Reruns + 1
}

func (s Step) finished() bool { return s.State == release.StepDone || s.State == release.StepSkipped }

func (s Step) inFlight() bool {
	return s.State == release.StepRunning || s.State == release.StepRetrying
}

func (s Step) judgesObjects() bool { return s.Kind == KindWait || s.Kind == KindSoak }

func (s Step) inWaves() bool { return s.Kind == KindApply || s.Kind == KindWait }

// PublicSteps is the steps as a status shows them.
func PublicSteps(steps []Step) []release.Step {
	public := make([]release.Step, len(steps))
	for i, step := range steps {
		public[i] = step.Step
	}
	return public
}

// Plan outlines a rendered release: enough to lay out its steps, and nothing of its contents.
type Plan struct {
	// Bundle is the digest of what was rendered.
	Bundle string `json:"bundle,omitempty"`
	// Fingerprint covers all that the run would do. An approval is for one fingerprint.
	Fingerprint string `json:"fingerprint,omitempty"`
	Chart       string `json:"chart,omitempty"`
	ChartDigest string `json:"chartDigest,omitempty"`
	// TakesNoValues is set if the source is not a chart.
	TakesNoValues bool   `json:"takesNoValues,omitempty"`
	Summary       string `json:"summary,omitempty"`
	CRDs          int    `json:"crds,omitempty"`
	Pre           Hooks  `json:"pre,omitzero"`
	Post          Hooks  `json:"post,omitzero"`
	Tests         Hooks  `json:"tests,omitzero"`
	Waves         int    `json:"waves,omitempty"`
	Stale         int    `json:"stale,omitempty"`
	// AwaitsNothing is set if no object has a readiness.
	AwaitsNothing bool `json:"awaitsNothing,omitempty"`
	// Data names the stale objects that hold data, and Losses the others whose data the run would destroy.
	Data   []string `json:"data,omitempty"`
	Losses []string `json:"losses,omitempty"`
	// Concerns are the reasons for which the plan needs an approval, whatever the run's options.
	Concerns []string `json:"concerns,omitempty"`
	// Approval is one that was given beforehand, for a plan that covers this one.
	Approval *release.Decision `json:"approval,omitempty"`
	// Replaces names the objects to replace, since a fix has asked to run them again.
	Replaces []string `json:"replaces,omitempty"`
	// Changes are the first of the changes, without their diffs.
	Changes  []release.Change `json:"changes,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
	Policy   Policy           `json:"policy,omitzero"`
	// RestoresLastGood marks a rollback to the last good revision, which goes ahead under a broken policy. Recovers is
	// set too if the newest revision has failed, and the rollback then waits for no freeze.
	RestoresLastGood bool `json:"restoresLastGood,omitempty"`
	Recovers         bool `json:"recovers,omitempty"`
}

// Hooks are the hooks of one Helm event, in the order in which they run.
type Hooks struct {
	Event string `json:"event"`
	List  []Hook `json:"list,omitempty"`
	// Cleanup is set if a hook has a delete policy or a TTL to honour after the event.
	Cleanup bool `json:"cleanup,omitempty"`
}

// Hook outlines one hook.
type Hook struct {
	ID       string `json:"id"`
	Identity string `json:"identity,omitempty"`
	Digest   string `json:"digest"`
	Runs     bool   `json:"runs,omitempty"`
	// Finished is set if the run that this one amends has finished the hook.
	Finished *FinishedHook `json:"finished,omitempty"`
}

// ApprovalStep is the ID of the step at which a plan awaits its approval.
const ApprovalStep = "approval"

// Steps lays a plan out:
//
//	claim → prepare → [approval] → record → crds → pre hooks → (apply → wait)… → prune
//	      → post hooks → [tests] → [soak or recheck] → finish
//
// Each group of hooks ends with a cleanup step if it needs one. A run that meets a freeze gets a step for that too.
func Steps(plan Plan, options release.Options) []Step {
	steps := firstSteps()
	if options.RequireApproval || len(plan.Concerns) > 0 {
		steps = append(steps, newStep(KindApproval, ApprovalStep))
	}
	steps = append(steps, newStep(KindRecord, "record"))
	if plan.CRDs > 0 {
		steps = append(steps, newStep(KindCRDs, "crds"))
	}
	steps = append(steps, hookSteps(plan.Pre)...)
	for wave := range plan.Waves {
		steps = append(steps, waveStep(KindApply, "apply", wave))
		// The waits between waves are for dependencies, so --wait=hookOnly drops only the last.
		if wave < plan.Waves-1 || !options.WaitForHooksOnly {
			steps = append(steps, waveStep(KindWait, "wait", wave))
		}
	}
	if plan.Stale > 0 {
		steps = append(steps, newStep(KindPrune, "prune"))
	}
	steps = append(steps, hookSteps(plan.Post)...)
	steps = append(steps, hookSteps(plan.Tests)...)
	if options.Soak > 0 {
		steps = append(steps, newStep(KindSoak, "soak"))
	} else if needsRecheck(plan, options) {
		steps = append(steps, newStep(KindSoak, recheckStep))
	}
	return append(steps, newStep(KindFinish, "finish"))
}

// AddRecheck gives a run that was planned without a recheck the one that its plan calls for, unless it is finishing.
func (s *State) AddRecheck() {
	hasSoak := slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Kind == KindSoak })
	finish := s.Step("finish")
	if finish != nil && finish.Attempts == 0 && !hasSoak && needsRecheck(s.Plan, s.Options) {
		s.Steps = slices.Insert(s.Steps, len(s.Steps)-1, newStep(KindSoak, recheckStep))
	}
}

// recheckStep is a soak of no length. It sees what the post hooks and the tests have done to the release, and what has
// happened to it while they ran.
const recheckStep = "recheck"

func needsRecheck(plan Plan, options release.Options) bool {
	postHookRuns := plan.Waves > 0 && slices.ContainsFunc(plan.Post.List, func(hook Hook) bool { return hook.Runs })
	return (postHookRuns || len(plan.Tests.List) > 0) && !options.WaitForHooksOnly
}

// firstSteps are those that are known before there is a plan.
func firstSteps() []Step {
	return []Step{newStep(KindClaim, "claim"), newStep(KindPrepare, "prepare")}
}

func waveStep(kind Kind, id string, wave int) Step {
	if wave > 0 {
		id = fmt.Sprintf("%s-%d", id, wave+1)
	}
	step := newStep(kind, id)
	step.Wave = wave
	return step
}

func hookSteps(hooks Hooks) []Step {
	var steps []Step
	for _, hook := range hooks.List {
		step := newStep(KindHook, hook.ID)
		step.Event = hooks.Event
		step.Digest = hook.Digest
		step.Runs = hook.Runs
		step.Identity = hook.Identity
		if earlier := hook.Finished; earlier != nil {
			step.State = release.StepDone
			step.Detail = "it has run for an earlier revision"
			step.Kept = earlier.Kept
			if earlier.Skipped {
				step.State = release.StepSkipped
				step.Detail = "it was skipped in an earlier revision"
			}
		}
		steps = append(steps, step)
	}
	if hooks.Cleanup {
		step := newStep(KindCleanup, hooks.Event+"/cleanup")
		step.Event = hooks.Event
		steps = append(steps, step)
	}
	return steps
}

// stepsFor lays out a plan that has just been prepared. Its steps count on from the run's own.
func (s *State) stepsFor(plan Plan, options release.Options) []Step {
	steps := Steps(plan, options)
	for i := range steps {
		step := &steps[i]
		if old := s.Step(step.ID); old != nil && step.Kind != KindHook {
			step.Attempts = old.Attempts
			step.Retries = old.Retries + 1
			step.keepTimesOf(*old)
		}
	}
	claim, prepare := &steps[0], &steps[1]
	claim.State = release.StepDone
	prepare.State = release.StepDone
	prepare.Detail = plan.Summary
	return steps
}
