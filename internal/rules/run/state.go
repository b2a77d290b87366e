// Package run holds a run's State and the pure rules that change it.
// The workflow keeps the State, and the journal stores that same value.
package run

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/release"
)

// State is all that is needed to go on with a run, on any machine. It holds digests, never values or manifests.
type State struct {
	ID string `json:"id"`
	// Seq rises with every change, so that a delayed write never replaces a newer one.
	Seq int `json:"seq"`
	// Moves rises whenever a step begins or ends, or a decision is carried out. Whoever has fewer than the journal is behind it, and writes nothing.
	Moves int `json:"moves,omitempty"`

	Operation release.Operation `json:"operation"`
	Release   string            `json:"release"`
	Namespace string            `json:"namespace"`
	Options   release.Options   `json:"options"`
	Limits    Limits            `json:"limits"`
	Revision  int               `json:"revision"`
	// LastGood is the last revision that succeeded, and Target is the one that a rollback restores.
	LastGood  int       `json:"lastGood,omitempty"`
	Target    int       `json:"target,omitempty"`
	StartedBy string    `json:"startedBy,omitempty"`
	StartedAt time.Time `json:"startedAt"`
	UpdatedAt time.Time `json:"updatedAt"`

	Claim Claim `json:"claim"`
	// BaseUID and RecordUID identify the record that the run started from, and its own.
	BaseUID   string `json:"baseUID,omitempty"`
	RecordUID string `json:"recordUID,omitempty"`
	// Input is the digest of the source and values, and Plan describes what was rendered from them.
	Input string `json:"input,omitempty"`
	Plan  Plan   `json:"plan"`
	// Approved is the fingerprint of the plan that a person approved.
	Approved string `json:"approved,omitempty"`
	// KeepData is set when a person chose to keep the claims, Namespaces and CRDs that the plan would delete.
	KeepData bool `json:"keepData,omitempty"`
	// Settled is set once the plan's objects were seen ready. An apply after that does not bring back a Job that has expired since.
	Settled bool `json:"settled,omitempty"`
	// DeletePods are the pods that a person asked to delete, and that no wait has dealt with yet.
	DeletePods      []string  `json:"deletePods,omitempty"`
	DeletePodsAsked time.Time `json:"deletePodsAsked,omitzero"`
	// Accepted are late objects that a person chose not to wait for.
	Accepted []object.Ref `json:"accepted,omitempty"`
	// Fleet is set on the runs that a fleet starts.
	Fleet *Membership `json:"fleet,omitempty"`

	// Dropped are the hooks that a fix has taken out of the plan.
	Dropped []Step `json:"dropped,omitempty"`
	// Failed are the objects that the held step failed on.
	Failed []object.Ref `json:"failed,omitempty"`

	Phase     release.Phase      `json:"phase"`
	Steps     []Step             `json:"steps"`
	Late      []object.Ref       `json:"late,omitempty"`
	Evidence  Evidence           `json:"evidence"`
	Hold      *release.Hold      `json:"hold,omitempty"`
	Holds     int                `json:"holds,omitempty"`
	Decisions []release.Decision `json:"decisions,omitempty"`
	// Answered holds the IDs of commands whose decisions were stored without them. It is only read.
	Answered []string `json:"answered,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Claim is one execution's right to act for the run.
type Claim struct {
	// JournalUID pins the run to one journal, and so to one cluster.
	JournalUID string `json:"journalUID,omitempty"`
	// Epoch is zero until the journal is claimed. Only its newest epoch may write.
	Epoch      int    `json:"epoch,omitempty"`
	WorkflowID string `json:"workflowId,omitempty"`
	Execution  string `json:"execution,omitempty"`
	// Rules is the version of the rules by which the execution acts.
	Rules Rules `json:"rules,omitempty"`
	// Temporal identifies the engine or the Temporal cluster that runs the execution. Remote is set if its workers reach it over a network.
	Temporal string `json:"temporal,omitempty"`
	Remote   bool   `json:"remote,omitempty"`
	// Credentials names the caller's credentials in the engine's folder. A production worker uses its own.
	Credentials string `json:"credentials,omitempty"`
	// BySignal is set while the last decision came as a signal, which brings no credentials: those of `belay ui` then come first.
	BySignal bool `json:"bySignal,omitempty"`
}

// Membership records which input of a fleet a member was given.
type Membership struct {
	Name string `json:"name"`
	// File is the digest of the member's share of the fleet file, and Fixes are the IDs of the fixes on top.
	File  string   `json:"file"`
	Fixes []string `json:"fixes,omitempty"`
	// Amended is set once a person has fixed the run directly.
	Amended bool `json:"amended,omitempty"`
	// Before is the last revision that succeeded before the file's input came, to which a rollback of the fleet returns.
	Before int `json:"before,omitempty"`
	// Watcher is the workflow to tell when the run holds, goes on or ends, and Member is the run's name there.
	Watcher string `json:"watcher,omitempty"`
	Member  string `json:"member"`
}

// Evidence explains trouble. It is masked and capped before it leaves an activity.
type Evidence struct {
	Causes  []release.Cause `json:"causes,omitempty"`
	Events  []release.Event `json:"events,omitempty"`
	Serving string          `json:"serving,omitempty"`
	// Fault is the leading cause's. It is always written, so that it can be told from evidence that was stored without one.
	Fault Fault `json:"fault"`
	// InInput is set if the leading cause lies in the source or the values, so that a fix is the likely way out.
	InInput bool `json:"inInput,omitempty"`
}

// Because is evidence that consists of one cause.
func Because(reason, message string) Evidence {
	return Evidence{Causes: []release.Cause{{Reason: reason, Message: message}}}
}

// Cause is the leading cause, or the zero Cause.
func (e Evidence) Cause() release.Cause {
	if len(e.Causes) == 0 {
		return release.Cause{}
	}
	return e.Causes[0]
}

// Limits are release.Limits with every default filled in.
type Limits struct {
	Timeout     time.Duration `json:"timeout"`
	Grace       time.Duration `json:"grace"`
	Settle      time.Duration `json:"settle"`
	MaxAttempts int           `json:"maxAttempts"`
}

// DefaultHistoryMax is how many revisions the command line and a fleet keep. It is Helm's default.
const DefaultHistoryMax = 10

// DefaultLimits apply where a run sets none.
func DefaultLimits() Limits {
	return Limits{Timeout: 5 * time.Minute, Grace: 30 * time.Second, Settle: 2 * time.Second, MaxAttempts: 5}
}

// With returns the limits, changed where given says so.
func (l Limits) With(given release.Limits) Limits {
	if given.Timeout != nil {
		l.Timeout = time.Duration(*given.Timeout)
	}
	if given.Grace != nil {
		l.Grace = time.Duration(*given.Grace)
	}
	if given.Settle != nil {
		l.Settle = time.Duration(*given.Settle)
	}
	if given.MaxAttempts != nil {
		l.MaxAttempts = *given.MaxAttempts
	}
	return l
}

// New is the state of a run that has done nothing yet.
func New(id string, spec release.Spec, by string, now time.Time) State {
	return State{
		ID: id, Operation: spec.Operation, Release: spec.Release, Namespace: spec.Namespace,
		Options: spec.Options, Limits: DefaultLimits().With(spec.Limits), Target: spec.Revision,
		StartedBy: by, StartedAt: now, UpdatedAt: now, Phase: release.Running,
		Steps: []Step{newStep(KindClaim, "claim"), newStep(KindPrepare, "prepare")},
	}
}

// Current is the step to do next, or the one that is being done. It is nil once all are over.
func (s *State) Current() *Step {
	return s.find(func(step Step) bool { return !step.finished() && step.State != release.StepHeld })
}

// Step returns the step with that ID, or nil.
func (s *State) Step(id string) *Step {
	return s.find(func(step Step) bool { return step.ID == id })
}

func (s *State) find(match func(Step) bool) *Step {
	if i := slices.IndexFunc(s.Steps, match); i >= 0 {
		return &s.Steps[i]
	}
	return nil
}

// Warn adds warnings that are not there yet, up to a number that a person would read.
func (s *State) Warn(warnings ...string) {
	const most = 30
	for _, warning := range warnings {
		if len(s.Warnings) < most && !slices.Contains(s.Warnings, warning) {
			s.Warnings = append(s.Warnings, warning)
		}
	}
}

// Touch marks the state as changed.
func (s *State) Touch(now time.Time) {
	s.Seq++
	s.UpdatedAt = now
}

// Snapshot is a copy that later changes to s do not reach.
func (s State) Snapshot() State {
	s.Steps, s.Decisions = slices.Clone(s.Steps), slices.Clone(s.Decisions)
	return s
}

// Status is the public view of the state. The journal adds what history must not carry: logs, diffs and notes.
func (s State) Status() release.Status {
	status := release.Status{
		Release: s.Release, Namespace: s.Namespace, Revision: s.Revision, Operation: s.Operation,
		Chart: s.Plan.Chart, Phase: s.Phase, StartedBy: s.StartedBy, StartedAt: s.StartedAt, UpdatedAt: s.UpdatedAt,
		Late: object.Labels(s.Late, s.Namespace), Steps: PublicSteps(s.Steps),
		Serving: s.Evidence.Serving, Hold: s.Hold, Warnings: slices.Concat(s.Plan.Warnings, s.Warnings),
		Events:     append([]release.Event{}, s.Evidence.Events...),
		Decisions:  append([]release.Decision{}, s.Decisions...),
		LeftOut:    s.Omissions(),
		WorkflowID: s.Claim.WorkflowID,
	}
	for _, step := range s.Steps {
		if step.Kept {
			status.Warnings = append(status.Warnings, "a fix changed the hook "+step.ID+", and its new version was not run")
		}
	}
	if causes := s.Evidence.Causes; len(causes) > 0 {
		status.Cause, status.OtherCauses = new(causes[0]), causes[1:]
	}
	if s.Phase == release.AwaitingApproval {
		status.Changes = s.Plan.Changes
	}
	return status
}

// Description is the line that Helm shows for the run's record while it is held or aborted.
func (s State) Description() string {
	switch {
	case s.Phase == release.AwaitingApproval:
		return fmt.Sprintf("Belay paused for approval at %s: %s", s.Hold.Step, s.Evidence.Cause().Message)
	case s.Phase == release.Paused:
		return fmt.Sprintf("Belay paused at %s: %s", s.Hold.Step, s.Evidence.Cause().Message)
	case s.Phase == release.Aborted && s.Operation == release.Uninstall:
		return "Its uninstall was aborted in Belay"
	case s.Phase == release.Aborted:
		return "Aborted in Belay; nothing was rolled back"
	case s.Phase.Ended():
		return "Ended by a later run"
	}
	return fmt.Sprintf("Belay %s in progress", s.Operation)
}
