package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzip"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// Format is the version of the stored form. A field may be added within a version; any other change needs a new one,
// and a case in migrate.
const Format = 2

const (
	secretType = "belay.dev/journal"
	// ownerLabel is the value of a journal's owner label, where a record has "helm".
	ownerLabel = "belay"
	// ownerManager writes the journal as its owner. The API server stamps its writes, so they date the last renewal.
	ownerManager = "belay"
	// visitorManager writes what others leave in the journal, which is no sign of life from the owner.
	visitorManager = "belay-visitor"

	epochAnnotation     = "belay.dev/epoch"
	renewalsAnnotation  = "belay.dev/renewals"
	leftoversAnnotation = "belay.dev/leftovers"
	askedAnnotation     = "belay.dev/asked-at"
	sensitiveAnnotation = "belay.dev/sensitive"
	overridesAnnotation = "belay.dev/overrides"
	runAnnotation       = "belay.dev/run"

	largestUnpacked = 64 << 20
)

// Name is the name of the journal for a revision. Creating it is what locks that revision.
func Name(release string, revision int) string {
	return fmt.Sprintf("belay.journal.%s.v%d", release, revision)
}

// Decode reads the journal in a Secret.
func Decode(secret *core.Secret) (*Journal, error) {
	format, err := strconv.Atoi(string(secret.Data[dataKey(secret, "format")]))
	if err != nil {
		return nil, damaged(secret)
	}
	if format > Format {
		return nil, trouble.New(trouble.Final, "NewerJournal",
			"the Secret %s has format %d, from a newer Belay; this one reads up to %d. Upgrade Belay; "+
				"nothing was changed", secret.Name, format, Format)
	}
	j, err := unpack(format, secret.Data[dataKey(secret, "journal")])
	if err != nil || j.State.ID == "" {
		return nil, damaged(secret)
	}
	j.State.Lease.JournalUID = string(secret.UID)
	j.State.Namespace = cmp.Or(secret.Namespace, j.State.Namespace) // it speaks for no other
	j.Renewed = lastRenewal(secret)
	return j, nil
}

func damaged(secret *core.Secret) error {
	wayOut := "kubectl delete secret " + secret.Name
	if IsRecord(secret.ObjectMeta) {
		wayOut = "kubectl annotate secret " + secret.Name + " " + inRecordRunAnnotation + "-"
	}
	return trouble.New(trouble.Final, "DamagedJournal",
		"the Secret %s, which stores a run, is damaged. Restore it, or give up its run with: %s -n %s",
		secret.Name, wayOut, secret.Namespace)
}

func lastRenewal(secret *core.Secret) time.Time {
	renewed := secret.CreationTimestamp.Time
	for _, entry := range secret.ManagedFields {
		if entry.Manager == ownerManager && entry.Time != nil {
			renewed = entry.Time.Time
		}
	}
	return renewed
}

func unpack(format int, data []byte) (*Journal, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(reader, largestUnpacked))
	if err != nil {
		return nil, err
	}
	if format < Format {
		return migrate(plain)
	}
	j := &Journal{}
	return j, json.Unmarshal(plain, j)
}

func (j *Journal) pack() ([]byte, error) {
	var packed bytes.Buffer
	// The level is valid, and has no large tables to set up.
	writer, _ := gzip.NewWriterLevel(&packed, gzip.StatelessCompression)
	if err := json.NewEncoder(writer).Encode(j); err != nil {
		return nil, fmt.Errorf("encoding the journal: %w", err)
	}
	err := writer.Close()
	return packed.Bytes(), err
}

// encode writes the journal into the Secret, with the metadata that lets a list answer most questions.
func (j *Journal) encode(secret *core.Secret) error {
	packed, err := j.pack()
	if err != nil {
		return err
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[dataKey(secret, "format")] = []byte(strconv.Itoa(Format))
	secret.Data[dataKey(secret, "journal")] = packed

	state := j.State
	metadata := &secret.ObjectMeta
	// The owner alone writes this field, so its manager's entry survives a visitor's write.
	meta.SetMetaDataAnnotation(metadata, renewalsAnnotation, strconv.Itoa(j.Renewals))
	if IsRecord(*metadata) {
		meta.SetMetaDataAnnotation(metadata, inRecordPhaseAnnotation, string(state.Phase))
		meta.SetMetaDataAnnotation(metadata, inRecordRunAnnotation, state.ID)
		return nil
	}
	secret.Name = Name(state.Release, state.Revision)
	secret.Type = secretType
	secret.OwnerReferences = ownerReferences(state.Ref(), state.Phase)
	meta.SetMetaDataLabel(metadata, "owner", ownerLabel)
	meta.SetMetaDataLabel(metadata, "name", state.Release)
	meta.SetMetaDataLabel(metadata, "version", strconv.Itoa(state.Revision))
	meta.SetMetaDataLabel(metadata, "phase", string(state.Phase))
	meta.SetMetaDataLabel(metadata, auditedLabel, strconv.FormatBool(j.IsAudited()))
	meta.SetMetaDataAnnotation(metadata, epochAnnotation, strconv.Itoa(state.Lease.Epoch))
	meta.SetMetaDataAnnotation(metadata, runAnnotation, state.ID)
	meta.SetMetaDataAnnotation(metadata, leftoversAnnotation, strconv.Itoa(len(j.Leftovers)))
	meta.SetMetaDataAnnotation(metadata, askedAnnotation, j.LastAskedAt().Format(time.RFC3339Nano))
	meta.SetMetaDataAnnotation(metadata, sensitiveAnnotation, strconv.FormatBool(len(j.Sensitive) > 0))
	meta.SetMetaDataAnnotation(metadata, overridesAnnotation, strconv.FormatBool(len(j.Overrides()) > 0))
	OriginOf(state).WriteTo(metadata)
	if fleet := state.Membership; fleet.IsOfFleet() {
		meta.SetMetaDataAnnotation(metadata, generationAnnotation, fleetOrder{fleet.Name, fleet.Generation}.String())
	}
	return nil
}

// ownerReferences ties the journal to a record, so that `helm uninstall` and history limits clear it.
func ownerReferences(ref run.Ref, phase release.Phase) []meta.OwnerReference {
	uninstalling := ref.Operation == release.Uninstall
	uid := cmp.Or(ref.RecordUID, ref.BaseUID)
	if uid == "" || uninstalling && !phase.Ended() { // an uninstall's journal must outlive the records
		return nil
	}
	revision := ref.Revision
	if uninstalling || ref.RecordUID == "" {
		revision--
	}
	name := record.Name(ref.Release, revision)
	return []meta.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: name, UID: types.UID(uid)}}
}
