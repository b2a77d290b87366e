// Package journal keeps a run's state in the cluster, in a Secret beside the release's record.
// Temporal drives a run; the journal is what lets another machine go on with it.
package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzip"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/release"
)

// Format is the version of the stored form. A field may be added within a version; any other change needs a new one.
const Format = 1

const (
	// RenewEvery is how often a running owner shows that it is alive.
	RenewEvery = 3 * time.Second
	// Silence is how long it may fail to.
	Silence = 12 * time.Second

	secretType = "belay.dev/journal"
	// Owner is the value of a journal's owner label, where a record has "helm".
	Owner = "belay"
	// fieldManager writes the journal as its owner. The API server stamps its writes, so they date the last renewal.
	fieldManager = "belay"
	// visitorManager writes what others leave in the journal, which is no sign of life from the owner.
	visitorManager      = "belay-visitor"
	epochAnnotation     = "belay.dev/epoch"
	renewalsAnnotation  = "belay.dev/renewals"
	leftoversAnnotation = "belay.dev/leftovers"
	runAnnotation       = "belay.dev/run"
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
	// Requests are decisions from other machines, which the owner picks up with its next write.
	Requests []run.Command `json:"requests,omitempty"`
	// Refused are the decisions that reached no owner, as recorded by those who sent them.
	Refused []release.Decision `json:"refused,omitempty"`
	// Parts is the bundle of an uninstall, by digest, where the namespace has no room for its Secrets.
	Parts map[string][]byte `json:"parts,omitempty"`

	Logs []release.Log `json:"logs,omitempty"`
	// Changes holds plans with their diffs, by fingerprint: the run's own, and that of a fix that it may yet adopt.
	Changes map[string][]release.Change `json:"changes,omitempty"`
	Notes   string                      `json:"notes,omitempty"`
	Notify  release.Webhook             `json:"notify,omitzero"`
	// Fixes are a fleet's, kept so that it can be rebuilt.
	Fixes []fleet.Fix `json:"fixes,omitempty"`
	// Announced is the last hold or ending that people were told of.
	Announced string `json:"announced,omitempty"`

	// Renewed is the API server's time of the owner's last write.
	Renewed time.Time `json:"-"`
}

// HookRun is the intent to create a hook once, written before it is created.
type HookRun struct {
	// Stamp marks the object that this intent led to, and Object says where to look for it.
	Stamp  string     `json:"stamp"`
	Object object.Ref `json:"object"`
	// Try is the step's try in which the result was seen, and Redo is the step's Redo at the intent.
	Try  int `json:"try,omitempty"`
	Redo int `json:"redo,omitempty"`
	// SeenRunning is set once one of the hook's containers has been seen to start.
	SeenRunning bool `json:"seenRunning,omitempty"`
	// Retired is set once the hook, which never started, is being deleted for its new version.
	Retired bool `json:"retired,omitempty"`
	// Result is empty until the hook has succeeded, has failed or is gone.
	Result   run.HookProgress `json:"result,omitempty"`
	Evidence run.Evidence     `json:"evidence,omitzero"`
	Started  time.Time        `json:"started"`
	Ended    time.Time        `json:"ended,omitzero"`
}

// Progress is how far the hook was seen to get.
func (h HookRun) Progress() run.HookProgress {
	switch {
	case h.Result != "":
		return h.Result
	case h.SeenRunning:
		return run.HookStarted
	}
	return run.HookCreated
}

// NoteHook stores the entry of a step's hook.
func (j *Journal) NoteHook(step run.Step, entry HookRun) {
	if j.Hooks == nil {
		j.Hooks = map[string]HookRun{}
	}
	j.Hooks[step.HookKey()] = entry
}

// Name is the name of the journal for a revision. Creating it is what locks that revision.
func Name(release string, revision int) string {
	return fmt.Sprintf("belay.journal.%s.v%d", release, revision)
}

// OwnerLost reports whether a run that should be moving has been silent for too long, by the API server's clock.
func (j *Journal) OwnerLost(serverNow time.Time) bool {
	return j.State.Phase.Moving() && serverNow.Sub(j.Renewed) > Silence
}

// Status is the run's full status.
func (j *Journal) Status(serverNow time.Time) release.Status {
	status := j.State.Status()
	status.OwnerLost = j.OwnerLost(serverNow)
	j.Complete(&status)
	return status
}

// Complete adds to a status what only the journal has.
func (j *Journal) Complete(status *release.Status) {
	status.Decisions = j.withRefusals(status.Decisions)
	if status.Cause != nil && status.Phase != release.AwaitingApproval && (status.Phase.Held() || status.Phase.Ended()) {
		status.Logs = j.Logs
	}
	if changes := j.Changes[j.State.Plan.Fingerprint]; status.Phase == release.AwaitingApproval && len(changes) > 0 {
		status.Changes = changes
	}
	if status.Phase == release.Succeeded {
		status.Notes = j.Notes
	}
}

// KeepChanges stores a plan's diffs for whoever approves it.
func (j *Journal) KeepChanges(fingerprint string, changes []release.Change) {
	own := j.State.Plan.Fingerprint
	j.Changes = map[string][]release.Change{own: j.Changes[own]}
	j.Changes[fingerprint] = changes
}

// Decode reads a journal's Secret.
func Decode(secret *core.Secret) (*Journal, error) {
	format, err := strconv.Atoi(string(secret.Data[dataKey(secret, "format")]))
	if err == nil && format > Format {
		return nil, trouble.New(trouble.Final, "NewerJournal",
			"the journal %s has format %d, from a newer Belay; this one reads up to %d. Upgrade Belay; nothing was changed", secret.Name, format, Format)
	}
	j := &Journal{}
	if err != nil || unpack(secret.Data[dataKey(secret, "journal")], j) != nil || j.State.ID == "" {
		wayOut := "kubectl delete secret " + secret.Name
		if isRecord(secret.ObjectMeta) {
			wayOut = "kubectl annotate secret " + secret.Name + " " + lodgerRunAnnotation + "-"
		}
		return nil, trouble.New(trouble.Final, "DamagedJournal",
			"the journal %s is damaged. Restore it, or give up its run with: %s -n %s", secret.Name, wayOut, secret.Namespace)
	}
	j.State.Claim.JournalUID, j.Renewed = string(secret.UID), secret.CreationTimestamp.Time
	for _, entry := range secret.ManagedFields {
		if entry.Manager == fieldManager && entry.Time != nil {
			j.Renewed = entry.Time.Time
		}
	}
	return j, nil
}

func unpack(data []byte, into *Journal) error {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return json.NewDecoder(io.LimitReader(reader, 64<<20)).Decode(into)
}

// encode writes the journal into secret. The labels let a list of metadata answer most questions.
func (j *Journal) encode(secret *core.Secret) error {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.StatelessCompression) // a valid level, and one with no large tables to set up
	if err := json.NewEncoder(writer).Encode(j); err != nil {
		return fmt.Errorf("encoding the journal: %w", err)
	}
	_ = writer.Close() // a buffer takes every write
	s := j.State
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[dataKey(secret, "format")], secret.Data[dataKey(secret, "journal")] = []byte(strconv.Itoa(Format)), packed.Bytes()
	// The owner alone writes this field, so its manager's entry survives a visitor's write.
	meta.SetMetaDataAnnotation(&secret.ObjectMeta, renewalsAnnotation, strconv.Itoa(j.Renewals))
	if isRecord(secret.ObjectMeta) {
		meta.SetMetaDataAnnotation(&secret.ObjectMeta, lodgerPhaseAnnotation, string(s.Phase))
		meta.SetMetaDataAnnotation(&secret.ObjectMeta, lodgerRunAnnotation, s.ID)
		return nil
	}
	secret.Name, secret.Type = Name(s.Release, s.Revision), secretType
	for key, value := range map[string]string{"owner": Owner, "name": s.Release, "version": strconv.Itoa(s.Revision), "phase": string(s.Phase)} {
		meta.SetMetaDataLabel(&secret.ObjectMeta, key, value)
	}
	meta.SetMetaDataAnnotation(&secret.ObjectMeta, epochAnnotation, strconv.Itoa(s.Claim.Epoch))
	meta.SetMetaDataAnnotation(&secret.ObjectMeta, runAnnotation, s.ID)
	meta.SetMetaDataAnnotation(&secret.ObjectMeta, leftoversAnnotation, strconv.Itoa(len(j.Leftovers)))
	secret.OwnerReferences = owners(s)
	return nil
}
