package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Order is what one member is to be given. The task's Settings have the rest.
type Order struct {
	Target Target   `json:"target"`
	Goal   Goal     `json:"goal,omitempty"`
	Fixes  []string `json:"fixes,omitempty"`
	// HadFile is set if the member has had the file's input, and no person has asked to give it that again.
	HadFile    bool           `json:"hadFile,omitempty"`
	Generation run.Generation `json:"generation"`
	// Decision, if set, is all that the order brings.
	Decision *run.Command `json:"decision,omitempty"`
	// Rollback goes with that goal, unless a release that did not keep it has set the goal.
	Rollback *Asked `json:"rollback,omitempty"`
	// Reason is recorded with a run that it starts.
	Reason string `json:"reason,omitempty"`
	// PreviewsFix is set in the plan of a fix that has not been sent, and WithIdleKeys for its first member.
	PreviewsFix  bool `json:"previewsFix,omitempty"`
	WithIdleKeys bool `json:"withIdleKeys,omitempty"`
}

// Settings is what all orders share. It is stored as an input, so that no task has to carry it.
type Settings struct {
	Source       release.Source       `json:"source,omitzero"`
	Pin          string               `json:"pin"`
	Shared       string               `json:"shared"`
	Verification release.Verification `json:"verification,omitzero"`
	Limits       release.Limits       `json:"limits,omitzero"`
	AppliedBy    run.Person           `json:"appliedBy"`
	Fixes        []Fix                `json:"fixes,omitempty"`
}

// keepSettings follows every change to a part of the Settings.
func (s *State) keepSettings() {
	data, _ := json.Marshal(Settings{ // all of it has come from JSON
		Source:       s.Source,
		Pin:          s.Pin,
		Shared:       s.Shared,
		Verification: s.Verification,
		Limits:       s.Limits,
		AppliedBy:    s.AppliedBy,
		Fixes:        s.Fixes,
	})
	if digest := fmt.Sprintf("sha256:%x", sha256.Sum256(data)); digest != s.Settings {
		s.Settings = digest
		s.KeepInput(digest, data)
	}
}

// KeepInput adds data that is to be stored beside the journal. It ignores nil.
func (s *State) KeepInput(digest string, data []byte) {
	if data == nil {
		return
	}
	if s.Inputs == nil {
		s.Inputs = map[string][]byte{}
	}
	s.Inputs[digest] = data
}

// WithoutInputs is the state once its inputs are stored. It shares all else with s.
func (s State) WithoutInputs() *State {
	s.Inputs = nil
	return &s
}

// Digests names the inputs that the members need, each once and in order. No members means all.
func (s *State) Digests(members ...int) []string {
	if len(members) == 0 {
		members = s.everyone()
	}
	digests := []string{s.Settings, s.Shared}
	for _, i := range members {
		digests = append(digests, s.Members[i].Own)
	}
	for _, fix := range s.Fixes {
		digests = append(digests, fix.Input)
	}
	slices.Sort(digests)
	return slices.DeleteFunc(slices.Compact(digests), func(digest string) bool { return digest == "" })
}

// OrderFor makes the task that brings a member its pending decision, or else its desired input.
func (s *State) OrderFor(kind TaskKind, i int) Task {
	m := &s.Members[i]
	task := s.newTask(kind, []int{i})
	task.Order = &Order{
		Target:     m.Target,
		Goal:       m.Goal,
		Fixes:      m.Fixes,
		Rollback:   m.Rollback,
		HadFile:    m.HadFile && !m.RetryAsked,
		Generation: s.Generation,
		Decision:   cmp.Or(m.Decision, m.decisionInTurn()),
	}
	if m.isApproved() {
		task.Order.Reason = m.Approval.String()
	}
	return task
}

// PlanFor makes the task that says what a member's desired input would change. It has the data of the inputs that the
// state has, since the file may never have been applied.
func (s *State) PlanFor(i int) Task {
	task := s.OrderFor(Plan, i)
	task.Inputs = map[string][]byte{}
	for _, digest := range s.Digests(i) {
		if data := s.Inputs[digest]; data != nil {
			task.Inputs[digest] = data
		}
	}
	return task
}

// Outcome is what a sync has done to a member. Its text is what people read.
type Outcome string

// The outcomes.
const (
	Unchanged       Outcome = "has this input"
	Started         Outcome = "started"
	Amended         Outcome = "fixed as a new revision"
	FixedInPlace    Outcome = "fixed in place"
	ReplacedInPlace Outcome = "given the new input in place"
	RolledBack      Outcome = "rolled back"
	NothingToUndo   Outcome = "left alone, with nothing to roll back to"
	// Deferred means that nothing was done, because the order may no longer be the fleet's latest.
	Deferred Outcome = "deferred"
)

func (s *State) finishSync(m *Member, task Task, found Observation) {
	m.Syncing = false
	if found.Outcome == Deferred {
		s.yieldTo(found.Report.Generation)
		return
	}
	s.observe(m, found)
	order := task.Order
	ordered := Member{Target: order.Target, Goal: order.Goal, Fixes: order.Fixes}
	isOutdated := ordered.desiredInput() != m.desiredInput() || found.Error != nil && task.Settings != s.Settings
	switch {
	case found.Offline: // its turn comes again when it is back
	case order.Decision != nil:
		s.finishDecision(m, *order.Decision, found.Error)
	case !isOutdated:
		m.finishTurn(found)
	}
}

func (s *State) finishDecision(m *Member, sent run.Command, refusal *release.Cause) {
	if m.Decision != nil && m.Decision.ID == sent.ID {
		m.Decision = nil
	}
	if sent.Action == release.ActionApprove && !sent.OverrideFreeze {
		m.Approval = nil
	}
	m.Thaw = nil
	m.Outcome = string(sent.Action) + " was carried out"
	isAtRestAnyway := sent.Action == release.ActionPause && !m.isMoving() // the fleet itself keeps it paused
	if refusal == nil && m.Goal == GoalRollback && m.hasDesiredInput() {
		m.Outcome = string(RolledBack)
	}
	if refusal == nil || isAtRestAnyway {
		return
	}
	m.Outcome = refusal.Message
	if sent.Action == release.ActionApprove { // it is then held, and its own cause says what it needs
		m.RefusedAt = sent.Hold
	}
	i := slices.IndexFunc(s.Decisions, func(decision release.Decision) bool { return decision.ID == sent.ID })
	if i >= 0 && sent.Stops() && m.isMoving() { // its sender must not believe that the run has stopped
		s.Decisions[i].Refused = text.Line("the run of "+m.Name+" refused it: "+refusal.Message, 500)
	}
}

func (m *Member) finishTurn(found Observation) {
	isLeftWithoutInput := found.Outcome == Unchanged && !m.hasDesiredInput()
	if isLeftWithoutInput && m.isMoving() { // it is busy with an earlier input, and keeps its turn
		return
	}
	m.RetryAsked = false
	m.Error = found.Error
	keepsTurn := m.uploadWasCutShort() || found.Outcome == Unchanged && m.runMayBeWithdrawn()
	if !keepsTurn || found.Error != nil {
		m.Sent = m.desiredInput()
	}
	if found.Outcome == NothingToUndo {
		m.Goal = GoalNone
	}
	if found.Error == nil && !isLeftWithoutInput {
		m.Outcome = string(found.Outcome)
	}
}
