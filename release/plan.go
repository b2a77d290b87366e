package release

import "time"

// Plan is what a run would do.
type Plan struct {
	Release   string    `json:"release"`
	Namespace string    `json:"namespace"`
	Revision  int       `json:"revision"`
	Operation Operation `json:"operation"`
	// Target is the revision that a rollback restores.
	Target int `json:"target,omitempty"`
	// Held is the status of the release's open run, if that waits for a person or has lost its owner.
	Held *Status `json:"held,omitempty"`
	// Refused says why the run would be refused. The changes are then as far as they could be worked out.
	Refused string `json:"refused,omitempty"`
	Steps   []Step `json:"steps"`
	// Changes leaves out the objects and hooks that stay as they are.
	Changes   []Change `json:"changes"`
	Unchanged int      `json:"unchanged"`
	Warnings  []string `json:"warnings,omitempty"`
	// NotDryRun says which objects the cluster could not check yet, and why.
	NotDryRun []string `json:"notDryRun,omitempty"`
	// IdleKeys are those among a fix's values that change nothing in what is rendered.
	IdleKeys []string `json:"idleKeys,omitempty"`
}

// ShownValues are those of a run, as YAML with secrets masked.
type ShownValues struct {
	// Given has what the run was started with and all that fixes have set. Defaults are the chart's own.
	Given    string `json:"given,omitempty"`
	Defaults string `json:"defaults,omitempty"`
}

// Effect is what happens to one object.
type Effect string

// The effects of a plan.
const (
	Create  Effect = "create"
	Update  Effect = "update"
	Replace Effect = "replace"
	Delete  Effect = "delete"
)

// Change is a plan's effect on one object.
type Change struct {
	Object string `json:"object"`
	Action Effect `json:"action"`
	// Hook is set for a change to a hook, and lists its events. Its diff is against the last revision's hook.
	Hook string `json:"hook,omitempty"`
	// NeedsApproval marks the deletion of a claim, a Namespace or a CRD.
	NeedsApproval bool `json:"needsApproval,omitempty"`
	// NoEffect says why the cluster does not get this change: the hook does not run, or the object is kept.
	NoEffect string `json:"noEffect,omitempty"`
	// Fields names the first of those that an update changes, without their values.
	Fields string `json:"fields,omitempty"`
	// Diff is a unified diff against the live object, with secrets masked.
	Diff string `json:"diff,omitempty"`
}

// Diff is what has changed from one revision to another, by their records.
type Diff struct {
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	// From is zero if there is no earlier revision.
	From    int      `json:"from"`
	To      int      `json:"to"`
	Changes []Change `json:"changes"`
}

// Drift is how a release's live objects differ from its record.
type Drift struct {
	Release     string       `json:"release"`
	Namespace   string       `json:"namespace"`
	Revision    int          `json:"revision"`
	Differences []Difference `json:"differences"`
	// Unread says what could not be compared, and why.
	Unread []string `json:"unread,omitempty"`
	// After a correction, Corrected has the differences that are gone, and Left says why others remain.
	Corrected []Difference `json:"corrected,omitempty"`
	Left      []string     `json:"left,omitempty"`
}

// Difference is one field that was added, changed or deleted, or a whole object.
type Difference struct {
	Object string `json:"object"`
	// Field is such as .spec.replicas, and is empty for a whole object.
	Field string `json:"field,omitempty"`
	// Action is Create, Update or Delete. Before and After are in JSON, with secrets masked.
	Action Effect `json:"action"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// By is the field manager that has written it, and At the time of that manager's last write to the object.
	// The cluster does not keep those for a deletion.
	By string    `json:"by,omitempty"`
	At time.Time `json:"at,omitzero"`
}
