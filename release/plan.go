package release

// Plan is what a run would do.
type Plan struct {
	Release   string    `json:"release"`
	Namespace string    `json:"namespace"`
	Revision  int       `json:"revision"`
	Operation Operation `json:"operation"`
	Steps     []Step    `json:"steps"`
	// Changes leaves out the objects that stay as they are.
	Changes   []Change `json:"changes"`
	Unchanged int      `json:"unchanged"`
	Warnings  []string `json:"warnings,omitempty"`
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
	// NeedsApproval marks the deletion of a claim, a Namespace or a CRD.
	NeedsApproval bool `json:"needsApproval,omitempty"`
	// Diff is a unified diff against the live object, with secrets masked.
	Diff string `json:"diff,omitempty"`
}
