// Package run holds a run's State and the pure rules that change it.
// The workflow keeps the State, and the journal stores that same value.
//
//	plan.go      which steps a run has
//	advance.go   what a step's verdict leads to
//	admit.go     which decisions are accepted, and when
//	decide.go    what each decision does (and approve.go, skip.go)
//	hooks.go     when a hook may run again (and hookfix.go)
package run

import (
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
	// Moves rises whenever a step begins or ends, or a decision is carried out. Whoever has fewer than the journal is
	// behind it, and writes nothing.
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

	// StarterUnverified is set if no cluster has confirmed the name in StartedBy.
	StarterUnverified bool `json:"starterUnverified,omitempty"`
	// AskedAt is when its command began, which may be long before it got the release.
	AskedAt time.Time `json:"askedAt,omitzero"`

	Claim Claim `json:"claim"`
	// BaseUID and RecordUID identify the record that the run started from, and its own.
	BaseUID   string `json:"baseUID,omitempty"`
	RecordUID string `json:"recordUID,omitempty"`
	// Input is the digest of the source and values, and Plan describes what was rendered from them.
	Input string `json:"input,omitempty"`
	Plan  Plan   `json:"plan"`
	// Approved is the fingerprint of the plan that a person approved.
	Approved string `json:"approved,omitempty"`
	// MayLose names the objects that stay in the release, and whose data a person has agreed to lose.
	MayLose []string `json:"mayLose,omitempty"`
	// KeepData is set when a person chose to keep the claims, Namespaces and CRDs that the plan would delete.
	KeepData bool `json:"keepData,omitempty"`
	// Settled is set once the plan's objects were seen ready. An apply after that does not bring back a Job that has
	// expired since.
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
	PastHolds []release.PastHold `json:"pastHolds,omitempty"`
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
	// Temporal identifies the engine or the Temporal cluster that runs the execution. Remote is set if its workers
	// reach it over a network.
	Temporal string `json:"temporal,omitempty"`
	Remote   bool   `json:"remote,omitempty"`
	// Credentials names the caller's credentials in the engine's folder. A production worker uses its own.
	Credentials string `json:"credentials,omitempty"`
	// BySignal is set while the last decision came as a signal, which brings no credentials: those of `belay ui` then
	// come first.
	BySignal bool `json:"bySignal,omitempty"`
}

// New is the state of a run that has done nothing yet.
func New(id string, spec release.Spec, by string, now time.Time) State {
	return State{
		ID:        id,
		Operation: spec.Operation,
		Release:   spec.Release,
		Namespace: spec.Namespace,
		Options:   spec.Options,
		Limits:    DefaultLimits().With(spec.Limits),
		Target:    spec.Revision,
		StartedBy: by,
		StartedAt: now,
		UpdatedAt: now,
		Phase:     release.Running,
		Steps:     firstSteps(),
	}
}

// Placement is where a new run stands among its release's revisions.
type Placement struct {
	// Operation is known even for a run that was asked to upgrade or install.
	Operation release.Operation
	Revision  int
	BaseUID   string
	LastGood  int
	Target    int
}

// Place gives a new run its place.
func (s *State) Place(p Placement) {
	if s.Operation == "" && p.Operation == release.Install {
		s.Options.ReuseName = true
	}
	s.Operation = p.Operation
	s.Revision = p.Revision
	s.BaseUID = p.BaseUID
	s.LastGood = p.LastGood
	s.Target = p.Target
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
	s.Steps = slices.Clone(s.Steps)
	s.Decisions = slices.Clone(s.Decisions)
	return s
}

// without is a copy of the list with no item that matches. Snapshots share their lists, so none is changed in place.
func without[T any](items []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), match)
}
