package release

import "time"

// Action is what a person decides. Each is also the name of a signal.
type Action string

// The decisions.
const (
	ActionRetry    Action = "retry"
	ActionSkip     Action = "skip"
	ActionFix      Action = "fix"
	ActionApprove  Action = "approve"
	ActionPause    Action = "pause"
	ActionAbort    Action = "abort"
	ActionRollback Action = "rollback"
	// ActionSupersede is recorded on a run on hold that a new run has ended. It is not a signal.
	ActionSupersede Action = "supersede"
)

// Decision is the record of one decision, whether it was carried out or refused.
type Decision struct {
	Action Action    `json:"action"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Reason string    `json:"reason"`
	// Claimed marks a name that the cluster did not confirm.
	Claimed bool   `json:"claimed,omitempty"`
	Hold    string `json:"hold,omitempty"`
	// Refused says why the decision had no effect.
	Refused string `json:"refused,omitempty"`
	// Set names what a fix has given: the keys of its values, and never the values themselves. For a retry, it names
	// the options that change what is written.
	Set string `json:"set,omitempty"`
	// Overrides names the freezes that an approval has let the run through.
	Overrides string `json:"overrides,omitempty"`
	// For says which members of a fleet it has chosen, if not all.
	For string `json:"for,omitempty"`
	// Via names the fleet that has passed it on, or the team's console in which it was made.
	Via string `json:"via,omitempty"`
	// ID tells the decision from all others.
	ID string `json:"id,omitempty"`
}

// String is the decision as one sentence.
func (d Decision) String() string {
	s := string(d.Action) + " by " + d.By
	if d.Claimed {
		s += " (name not verified)"
	}
	s += " at " + d.At.UTC().Format(time.RFC3339)
	if d.For != "" {
		s += ", for " + d.For
	}
	if d.Set != "" {
		s += ", setting " + d.Set
	}
	if d.Overrides != "" {
		s += ", overriding " + d.Overrides
	}
	if d.Reason != "" {
		s += " (reason: " + d.Reason + ")"
	}
	if d.Refused != "" {
		s += "; refused: " + d.Refused
	}
	return s
}

// HookChoice says what a fix does with hooks that it changes, and that have run or may be running.
type HookChoice string

// The choices for changed hooks.
const (
	RerunHooks HookChoice = "rerun"
	KeepHooks  HookChoice = "keep"
)

// Answer is the detail of a decision, and the payload of its signal. Every field is optional.
type Answer struct {
	// Hold names the hold that is answered. Without it, the answer is for whatever is held on arrival.
	Hold   string `json:"hold,omitempty"`
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`

	// OverrideFreeze lets an approval take the run through a freeze. It needs a Reason.
	OverrideFreeze bool `json:"overrideFreeze,omitempty"`

	// For retry and fix.
	ForceConflicts bool     `json:"forceConflicts,omitempty"`
	ReplaceObjects []string `json:"replaceObjects,omitempty"`
	DeletePods     []string `json:"deletePods,omitempty"`
	TakeOwnership  bool     `json:"takeOwnership,omitempty"`
	PruneFirst     []string `json:"pruneFirst,omitempty"`

	// For fix: values on top of the run's own, and switches for the rest of the run.
	Values Values `json:"values,omitempty"`
	// Sensitive are texts among the values to mask wherever they land.
	Sensitive   []string   `json:"-"`
	Hooks       HookChoice `json:"hooks,omitempty"`
	NoPreflight bool       `json:"noPreflight,omitempty"`
	SkipCRDs    bool       `json:"skipCRDs,omitempty"`
	// For fix: these replace the run's own.
	Test      *bool           `json:"test,omitempty"`
	Soak      *Duration       `json:"soak,omitempty"`
	Checks    []Check         `json:"checks,omitzero"`
	Readiness []ReadinessRule `json:"readiness,omitzero"`

	Limits
}
