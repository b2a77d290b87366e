// Package journal stores the state of a run in a Secret next to Helm's release Secret. Temporal drives a run, but it is
// the journal that lets another machine continue it.
package journal

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Journal is a run's state, and what goes with it but must stay out of Temporal's history.
type Journal struct {
	Format int       `json:"format"`
	State  run.State `json:"state"`
	// Renewals rises with each write by the owner.
	Renewals int `json:"renewals"`
	// Hooks has an entry for each hook that the run has meant to create, by its key.
	Hooks map[string]HookRun `json:"hooks,omitempty"`
	// Leftovers belong to the release, are in no current manifest, and have not been pruned yet.
	Leftovers []object.Ref `json:"leftovers,omitempty"`
	// Inbox has the commands that have not been answered yet. Each of the owner's writes brings them back to it.
	Inbox []run.Command `json:"inbox,omitempty"`
	// Attended is set while a command waits at the run's hold, and passes approvals from the inbox on to the owner.
	Attended Attendance `json:"attended,omitzero"`
	// SuccessorOpened is set once the state's Successor has a journal of its own. SuccessorNotify is that run's
	// webhook, if it was given one.
	SuccessorOpened bool            `json:"successorOpened,omitempty"`
	SuccessorNotify release.Webhook `json:"successorNotify,omitzero"`
	// Refused are the decisions that reached no owner, as recorded by those who sent them.
	Refused []release.Decision `json:"refused,omitempty"`
	// BundleParts is the bundle of an uninstall, by digest, where the namespace has no room for its Secrets.
	BundleParts map[string][]byte `json:"parts,omitempty"`

	// Soak is how far the soak has got.
	Soak SoakProgress `json:"soak,omitzero"`

	// Logs and Changed explain the latest trouble, and HoldEvidence has the same of the latest holds.
	Logs         []release.Log        `json:"logs,omitempty"`
	Changed      []release.Difference `json:"changed,omitempty"`
	HoldEvidence []release.PastHold   `json:"holdEvidence,omitempty"`
	// Replaced are the runs that had this one's number before it.
	Replaced []release.Revision `json:"replaced,omitempty"`
	// Output is the latest of what hooks have logged.
	Output []release.Output `json:"output,omitempty"`
	// Sensitive are the texts among the revision's values that must be masked for as long as it is kept.
	Sensitive []string `json:"sensitive,omitempty"`
	// ConfirmedAt is when a command was last given that found this revision to be what it asked for.
	ConfirmedAt time.Time `json:"confirmedAt,omitzero"`
	// Changes holds plans with their diffs, by fingerprint: the run's own, and that of a fix that it may yet adopt.
	Changes map[string][]release.Change `json:"changes,omitempty"`
	// Fixed is by the digest of an input: the run's own, and that of a fix that it may yet adopt.
	Fixed map[string]Fixed `json:"fixed,omitempty"`
	// Notes is the chart's NOTES.txt as Helm prints it. A status has MaskedNotes, or a reader masks Notes itself.
	Notes       string          `json:"notes,omitempty"`
	MaskedNotes string          `json:"maskedNotes,omitempty"`
	Notify      release.Webhook `json:"notify,omitzero"`
	// Undelivered are the holds and the ending of which the webhook has not been told, with the latest reason of each.
	Undelivered map[string]string `json:"undelivered,omitempty"`
	// Announced is the last hold or ending that people were told of.
	Announced string `json:"announced,omitempty"`
	// Carried are the audit entries of the runs that had this one's number, where the audit trail lacked them.
	Carried []release.AuditEntry `json:"carried,omitempty"`
	// Audited identifies the entries that the audit trail has been given. AuditFailure is why it lacks later ones.
	Audited      string `json:"audited,omitempty"`
	AuditFailure string `json:"auditFailure,omitempty"`

	// Renewed is the API server's time of the owner's last write.
	Renewed time.Time `json:"-"`
}

// SoakProgress is what a soak keeps for a worker that takes it over.
type SoakProgress struct {
	// Holds is the run's count. After a hold, a soak begins again.
	Holds    int             `json:"holds"`
	Progress json.RawMessage `json:"progress"`
}

// OwnerLost reports whether a run that should be moving has been silent for too long, by the API server's clock.
func (j *Journal) OwnerLost(serverNow time.Time) bool {
	return j.State.Phase.Moving() && serverNow.Sub(j.Renewed) > Silence
}

// Status is the run's full status.
func (j *Journal) Status(serverNow time.Time) release.Status {
	status := j.State.Status()
	status.OwnerLost = j.OwnerLost(serverNow)
	if j.PendingSuccessor() != nil {
		status.Warnings = append(status.Warnings, "its rollback has not begun yet; belay watch starts it")
	}
	j.Complete(&status)
	return status
}

// Complete adds to a status what only the journal has.
func (j *Journal) Complete(status *release.Status) {
	status.Decisions = j.withRefusals(status.Decisions)
	if status.Cause != nil && (status.Phase == release.Paused || status.Phase.Ended()) {
		status.Logs = secrets.Withhold(j.logsOfTrouble())
		status.Changed = j.changedOfCauses()
	}
	status.Holds = j.withEvidence(status.Holds)
	status.Output = j.outputByAttempt()
	status.Checks = j.checkSeries()
	status.Replaced = j.Replaced
	status.ToCommit = j.Fixed[j.State.Input].ToCommit
	status.Warnings = slices.Concat(status.Warnings, j.undeliveredWarnings(), j.auditWarnings())
	status.HookLogs = nil
	for _, step := range j.State.Steps {
		entry := j.Hooks[step.HookKey()]
		status.HookLogs = append(status.HookLogs, secrets.Withhold(ofAttempt(entry.Logs, entry.Reruns+1))...)
	}
	changes := j.Changes[j.State.Plan.Fingerprint]
	if status.Phase == release.AwaitingApproval && len(changes) > 0 {
		status.Changes = changes
	}
	if status.Phase == release.Succeeded {
		status.Notes = j.MaskedNotes
		status.UnmaskedNotes = j.Notes
	}
}

// KeepChanges stores a plan's diffs for whoever approves it, cut down to what a journal can hold.
func (j *Journal) KeepChanges(fingerprint string, changes []release.Change) {
	own := j.State.Plan.Fingerprint
	j.Changes = map[string][]release.Change{own: j.Changes[own]}
	j.Changes[fingerprint] = CutDiffs(changes)
}

// CutDiffs gives the changes with no more of their diffs than a Secret has room for.
func CutDiffs(changes []release.Change) []release.Change {
	const mostForOne, mostForAll, leastForOne = 32 << 10, 256 << 10, 10
	changes = slices.Clone(changes)
	room := mostForAll
	for i, change := range changes {
		changes[i].Diff = text.Cap(change.Diff, min(mostForOne, max(room, leastForOne)))
		room -= len(changes[i].Diff)
	}
	return changes
}

// Set stores the state, unless a later one is there already. One with fewer Moves never gets here: the check of its
// owner has refused it. Among those with the same Moves, Seq tells which is later.
func (j *Journal) Set(state run.State) {
	if state.Moves > j.State.Moves || state.Seq >= j.State.Seq {
		j.State = state
		j.keepHoldEvidence()
	}
	j.dropAnswered()
}
