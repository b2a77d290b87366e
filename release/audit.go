package release

import "time"

// AuditEntry is one thing that was done to a release: the start or the end of a run, a decision, a freeze or a
// correction of drift. It has no values.
type AuditEntry struct {
	At        time.Time `json:"at"`
	Namespace string    `json:"namespace"`
	Release   string    `json:"release"`
	Revision  int       `json:"revision,omitempty"`
	// Action is a run's Operation, a decision's Action, or one of the three below.
	Action string `json:"action"`
	// Result is AuditStarted or the last Phase for a run, and AuditDone or Refused for anything else.
	Result string `json:"result"`
	By     string `json:"by"`
	// Claimed marks a name that the cluster did not confirm.
	Claimed bool `json:"claimed,omitempty"`
	// Reason is what the person has given, and Detail is what Belay adds, such as the keys that a fix has set.
	Reason string `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Chart has the chart's name and version, and ChartDigest is a digest of its files.
	Chart       string `json:"chart,omitempty"`
	ChartDigest string `json:"chartDigest,omitempty"`
	// CIURL is the job that has started the run. Source is its BelayRelease or its fleet, or Helm.
	CIURL  string `json:"ciURL,omitempty"`
	Source string `json:"source,omitempty"`
	// Run is the same for all entries of one run, and ID tells an entry from all others.
	Run string `json:"run,omitempty"`
	ID  string `json:"id"`
	// RecordUID identifies Helm's release Secret that the run had made by then.
	RecordUID string `json:"recordUID,omitempty"`
}

// The actions of audit entries that belong to no run.
const (
	AuditFreeze       = "freeze"
	AuditUnfreeze     = "unfreeze"
	AuditCorrectDrift = "correct-drift"
)

// The results of audit entries that are not phases.
const (
	AuditStarted = "Started"
	AuditDone    = "Done"
)

// AuditQuery chooses audit entries. An empty Release means all releases, and a zero Since means all times.
type AuditQuery struct {
	Namespace, Release string
	Since              time.Time
	// Overlooks, if set, is asked about each namespace that has a damaged Secret. It reports whether the caller has no
	// use for that namespace's entries, so that their lack is no error.
	Overlooks func(namespace string) bool
}
