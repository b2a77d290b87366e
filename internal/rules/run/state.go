// Package run has the State of a run, and the pure rules that change it. The workflow keeps the State in memory, and
// the journal stores the same value.
//
//	plan.go      which steps a run has
//	advance.go   what a step's result leads to
//	objects.go   what has become of single objects
//	command.go   an entry of the inbox, and what its sender expects
//	admit.go     which decisions are accepted, and when
//	decide.go    what each decision does (and approve.go, skip.go)
//	freeze.go    how a run waits for a freeze
//	audit.go     the run as entries of the audit trail
//	hooks.go     when a hook may run again (and hookfix.go)
package run

import (
	"slices"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// State is all that is needed to continue a run on any machine. It holds digests, never values or manifests.
// Its parts are grouped by how long they last.
type State struct {
	Identity `json:"identity"`
	Settings `json:"settings"`
	Lease    Lease `json:"claim"`
	Planned  `json:"planned"`
	Position `json:"position"`
	Timeline `json:"timeline"`
}

// Identity is set when the run is opened, and never changes.
type Identity struct {
	ID        string            `json:"id"`
	Operation release.Operation `json:"operation"`
	Release   string            `json:"release"`
	Namespace string            `json:"namespace"`
	Revision  int               `json:"revision"`
	// LastGood is the last revision that succeeded, and Target is the one that a rollback restores.
	LastGood int `json:"lastGood,omitempty"`
	Target   int `json:"target,omitempty"`
	// BaseUID identifies Helm's release Secret that the run started from.
	BaseUID   string `json:"baseUID,omitempty"`
	StartedBy string `json:"startedBy,omitempty"`
	// StarterUnverified is set if no cluster has confirmed the name in StartedBy.
	StarterUnverified bool      `json:"starterUnverified,omitempty"`
	StartedAt         time.Time `json:"startedAt"`
	// Reason is why its starter has asked for it.
	Reason string `json:"reason,omitempty"`
	// AskedAt is when its command began, which may be long before it got the release.
	AskedAt time.Time `json:"askedAt,omitzero"`
	// Amends is set if the run only adds a fix to what an earlier run has deployed.
	Amends *Amendment `json:"amends,omitempty"`
}

// Settings last for the whole run, unless a decision changes them.
type Settings struct {
	Options release.Options `json:"options"`
	Limits  Limits          `json:"limits"`
	// Membership is set on the runs of a fleet or a BelayRelease.
	Membership *Membership `json:"fleet,omitempty"`
	// Via is that of the latest decision, or else of the start. A team's console continues the runs that have its name.
	Via string `json:"via,omitempty"`
}

// Planned is a plan with all that was decided and seen under it. It lasts until a fix replaces the plan.
type Planned struct {
	// Input is the digest of the source and values, and Plan describes what was rendered from them.
	Input   string  `json:"input,omitempty"`
	Plan    Plan    `json:"plan"`
	Steps   []Step  `json:"steps"`
	Objects Objects `json:"objects,omitempty"`
	// Approved is the fingerprint of the plan that a person approved. It also covers a fix that changes nothing.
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
	Warnings        []string  `json:"warnings,omitempty"`
}

// Position says where the run stands now. It lasts until the next step ends or the next decision is made.
type Position struct {
	Phase    release.Phase `json:"phase"`
	Evidence Evidence      `json:"evidence"`
	Hold     *release.Hold `json:"hold,omitempty"`
	// Offered is a new input that the hold has refused, only because nobody had said what becomes of changed hooks.
	// It stays if a person ends the run instead.
	Offered *Command `json:"offered,omitempty"`
	// Override lets the run through freezes. It ends with the next hold, so that it is never for a later day.
	Override *Override `json:"override,omitempty"`
	// Successor is the rollback that has ended the run.
	Successor *Successor `json:"successor,omitempty"`
}

// Timeline is what has happened so far. It only grows.
type Timeline struct {
	// Seq rises with every change, so that a delayed write never replaces a newer one.
	Seq int `json:"seq"`
	// Moves rises whenever a step begins or ends, or a decision is carried out. A writer with fewer than the journal is
	// out of date, and writes nothing.
	Moves     int       `json:"moves,omitempty"`
	UpdatedAt time.Time `json:"updatedAt"`
	// RecordUID identifies Helm's release Secret that the run writes to.
	RecordUID string `json:"recordUID,omitempty"`
	// Dropped are the hooks that a fix has taken out of the plan.
	Dropped   []Step             `json:"dropped,omitempty"`
	Holds     int                `json:"holds,omitempty"`
	PastHolds []release.PastHold `json:"pastHolds,omitempty"`
	Decisions []release.Decision `json:"decisions,omitempty"`
	// FormerCharts are those that fixes have replaced.
	FormerCharts []FormerChart `json:"formerCharts,omitempty"`
}

// Lease is one execution's right to act for the run. It lasts until another execution takes the run over.
type Lease struct {
	// JournalUID pins the run to one journal, and so to one cluster.
	JournalUID string `json:"journalUID,omitempty"`
	// Epoch is zero until the run has an owner. Only its newest epoch may write.
	Epoch      int    `json:"epoch,omitempty"`
	WorkflowID string `json:"workflowId,omitempty"`
	Execution  string `json:"execution,omitempty"`
	// Temporal identifies the engine or the Temporal cluster that runs the execution. Remote is set if its workers
	// reach it over a network.
	Temporal string `json:"temporal,omitempty"`
	Remote   bool   `json:"remote,omitempty"`
	// Credentials names the caller's credentials in the engine's folder. A production worker uses its own.
	Credentials string `json:"credentials,omitempty"`
	// Account is set while Belay's controller carries the run out, as the service account of this name.
	Account string `json:"account,omitempty"`
	// BySignal is set while the last decision came as a signal, which brings no credentials: those of `belay ui` then
	// come first.
	BySignal bool `json:"bySignal,omitempty"`
}

// New is the state of a run that has done nothing yet.
func New(id string, spec release.Spec, by string, now time.Time) State {
	return State{
		Identity: Identity{
			ID:        id,
			Operation: spec.Operation,
			Release:   spec.Release,
			Namespace: spec.Namespace,
			Target:    spec.Revision,
			StartedBy: by,
			Reason:    text.Line(spec.Reason, 500),
			StartedAt: now,
		},
		Settings: Settings{Options: spec.Options, Limits: DefaultLimits().With(spec.Limits)},
		Planned:  Planned{Steps: firstSteps()},
		Position: Position{Phase: release.Running},
		Timeline: Timeline{UpdatedAt: now},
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
func without[S ~[]T, T any](items S, match func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(items), match)
}
