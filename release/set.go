package release

import "time"

// SetSpec asks for a set of releases to be deployed from their BelayRelease files.
type SetSpec struct {
	// Paths are files and folders. The path "-" is standard input.
	Paths []string
	// Namespace is for the files that name none. The default is the kube context's.
	Namespace string
	// Concurrency is how many releases are worked on at once. The default is DefaultConcurrency.
	Concurrency int
	// Redeploy names releases, as NAME or NAMESPACE/NAME, that get their input even if they have had it before.
	Redeploy []string
	// LockTimeout and DecisionTimeout are as in a Spec.
	LockTimeout, DecisionTimeout Duration
	// Fetch is used for each chart whose file has no secretRef.
	Fetch Fetch

	SetOptions
}

// DefaultConcurrency is that of a SetSpec that has none.
const DefaultConcurrency = 10

// SetOptions hold for each run of a set, on top of those in its file. They mean what they mean in Options.
type SetOptions struct {
	RequireApproval   bool `json:"requireApproval,omitempty"`
	CreateNamespace   bool `json:"createNamespace,omitempty"`
	ContinueOnTimeout bool `json:"continueOnTimeout,omitempty"`
	NoLogs            bool `json:"noLogs,omitempty"`
	// Supersede ends only runs that no BelayRelease has started. One that a file has started is continued instead.
	Supersede bool `json:"supersede,omitempty"`
	// Hooks takes the place of each file's changedHooks.
	Hooks       HookChoice `json:"hooks,omitempty"`
	Description string     `json:"description,omitempty"`
	CIURL       string     `json:"ciURL,omitempty"`
	Notify      Webhook    `json:"notify,omitzero"`

	Limits
}

// The phases that only a set and its releases have.
const (
	// Pending has not been deployed yet. In a plan, it is the phase of all that would change.
	Pending Phase = "Pending"
	// Unchanged has its input already, and needs no run.
	Unchanged Phase = "Unchanged"
	// Suspended is left alone, since its file says so.
	Suspended Phase = "Suspended"
)

// SetStatus is how a set of releases stands, or what deploying it would do.
type SetStatus struct {
	// Phase is the one among the releases' that most needs a person. A plan is Pending, Unchanged or Refused.
	Phase Phase `json:"phase"`
	// Releases are in an order in which each follows those that it depends on.
	Releases []SetRelease `json:"releases"`
	// Proposal is set while a plan awaits its approval.
	Proposal *Proposal `json:"proposal,omitempty"`
	Warnings []string  `json:"warnings,omitempty"`
}

// Proposal is a set's plan that awaits one approval for all of its releases.
type Proposal struct {
	// ID changes whenever the plan does. An approval can name it as its hold.
	ID    string    `json:"id"`
	By    string    `json:"by"`
	Since time.Time `json:"since"`
	// NotApprovableBy is as in a run's Prospects.
	NotApprovableBy []string `json:"notApprovableBy,omitempty"`
	// ConsoleURL is its page, if the cluster's policy names a console.
	ConsoleURL string `json:"consoleURL,omitempty"`
}

// ProposedRelease is one release's part of a set's plan, as the cluster keeps it until a run has taken it.
type ProposedRelease struct {
	Proposal
	SetRelease
	// With has all releases of the plan in their order, as NAMESPACE/NAME.
	With []string `json:"with"`
	// KeptIn is the namespace of its Secret. That is another one if its own does not exist yet.
	KeptIn      string `json:"keptIn"`
	Description string `json:"description,omitempty"`
	CIURL       string `json:"ciURL,omitempty"`
	// Authors have shaped it, and so may not approve it under notBySelf.
	Authors []string `json:"authors"`
	// AttendedUntil is how long the command that has made it waits, to carry out an approval. After that it takes
	// Command.
	AttendedUntil time.Time `json:"attendedUntil,omitzero"`
	Command       string    `json:"command"`
	// Answer is an approval or an abort, once there is one.
	Answer *Decision `json:"answer,omitempty"`
}

// SetRelease is one release of a set.
type SetRelease struct {
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	// File is where its BelayRelease is written, with the line.
	File string `json:"file"`
	// DependsOn and WaitsFor name releases as NAMESPACE/NAME. WaitsFor has those that keep this one from its turn.
	DependsOn []string `json:"dependsOn,omitempty"`
	WaitsFor  []string `json:"waitsFor,omitempty"`
	Phase     Phase    `json:"phase"`
	// Cause is why it is paused, was refused, is not deployed again, or could not be planned yet.
	Cause *Cause `json:"cause,omitempty"`
	// Plan is what a run would do. It is set until the release has had its turn.
	Plan *Plan `json:"plan,omitempty"`
	// Status is that of its run. If Plan is set too, the plan continues that run or ends it.
	Status *Status `json:"status,omitempty"`
	// Drift is how the objects of an unchanged release differ from its record, if they do.
	Drift *Drift `json:"drift,omitempty"`
	// Managed is set in a plan if Belay's controller manages the release, which can then not be applied from here.
	Managed bool `json:"managed,omitempty"`
}
