package journal

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/freeze"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// Owners are the values that the owner label has on records, journals and freezes. Selector matches all of those.
const (
	Owners   = "helm," + ownerLabel + "," + freeze.Owner
	Selector = "owner in (" + Owners + ")"
)

// RevisionIndex is one consistent list of a release's records and journals, oldest first, without their contents.
type RevisionIndex struct {
	Records  []record.Head
	Journals []Head
	// Freezes has the one that a person has set for the release, if there is one.
	Freezes []release.Freeze
}

// Head is what a journal's metadata says.
type Head struct {
	Revision int
	Phase    release.Phase
	UID      types.UID
	// Run is the run's ID.
	Run          string
	HasLeftovers bool
	Origin       record.Origin
	// IsAudited is set if the audit trail has all of the journal's entries.
	IsAudited    bool
	hasSensitive bool
	hasOverrides bool
	// askedAt is when its run was asked for, or the latest command that found nothing to change in it.
	askedAt time.Time
	order   fleetOrder
	// secret is the name of the Secret that has the journal.
	secret string
}

// HeadOf reads the metadata of a Secret that has a journal.
func HeadOf(secret meta.ObjectMeta) Head {
	if IsRecord(secret) {
		return headInRecord(secret)
	}
	revision, _ := strconv.Atoi(secret.Labels["version"])                           // encode always writes a number
	askedAt, _ := time.Parse(time.RFC3339Nano, secret.Annotations[askedAnnotation]) // an earlier Belay wrote none
	return Head{
		askedAt:      askedAt,
		order:        parseFleetOrder(secret.Annotations[generationAnnotation]),
		hasSensitive: secret.Annotations[sensitiveAnnotation] == "true",
		hasOverrides: secret.Annotations[overridesAnnotation] == "true",
		IsAudited:    secret.Labels[auditedLabel] == "true",
		Origin:       record.OriginOf(secret),
		Revision:     revision,
		Phase:        release.Phase(secret.Labels["phase"]),
		UID:          secret.UID,
		Run:          secret.Annotations[runAnnotation],
		HasLeftovers: secret.Annotations[leftoversAnnotation] != "0",
		secret:       secret.Name,
	}
}

// Add puts a record, a journal or a freeze in its place.
func (x *RevisionIndex) Add(secret meta.ObjectMeta) {
	if freeze.Is(secret) {
		x.Freezes = append(x.Freezes, freeze.Of(secret))
	}
	if IsRecord(secret) {
		x.Records = append(x.Records, record.HeadOf(secret))
		slices.SortFunc(x.Records, func(a, b record.Head) int { return a.Revision - b.Revision })
	}
	if HasJournal(secret) {
		x.Journals = append(x.Journals, HeadOf(secret))
		slices.SortFunc(x.Journals, func(a, b Head) int { return a.Revision - b.Revision })
	}
}

// LastRecord is the newest record, or the zero Head.
func (x RevisionIndex) LastRecord() record.Head {
	return x.newestRecord(func(record.Head) bool { return true })
}

// Record is a revision's record, or the zero Head.
func (x RevisionIndex) Record(revision int) record.Head {
	return x.newestRecord(func(head record.Head) bool { return head.Revision == revision })
}

// Deployed is the newest revision that is deployed, or 0.
func (x RevisionIndex) Deployed() int {
	return x.newestRecord(func(head record.Head) bool { return head.Status == record.Deployed }).Revision
}

// LastGood is the newest revision below the given one that succeeded, or 0.
func (x RevisionIndex) LastGood(below int) int {
	return x.newestRecord(func(head record.Head) bool { return head.Revision < below && x.succeeded(head) }).Revision
}

func (x RevisionIndex) succeeded(head record.Head) bool {
	if head.Status == record.Deployed || head.Status == record.Superseded {
		return true
	}
	// An uninstall overwrites a record's status, and then only the journal can tell.
	for _, j := range x.Journals {
		if j.Run == head.Run {
			return j.Phase == release.Succeeded
		}
	}
	return head.Status == record.Uninstalled
}

func (x RevisionIndex) newestRecord(match func(record.Head) bool) record.Head {
	for _, head := range slices.Backward(x.Records) {
		if match(head) {
			return head
		}
	}
	return record.Head{}
}

// LastJournal is the journal of the newest run, or the zero Head.
// isCurrent is false if there is none, or if a later revision came from Helm.
func (x RevisionIndex) LastJournal() (_ Head, isCurrent bool) {
	if len(x.Journals) == 0 {
		return Head{}, false
	}
	head := x.Journals[len(x.Journals)-1]
	return head, head.Revision >= x.LastRecord().Revision
}

// OwnRecord is the record that a run writes to: its own, or for an uninstall the one that it removes.
// It is the zero Head until the run has written to it, and once a later one is there.
func (x RevisionIndex) OwnRecord(ref run.Ref) record.Head {
	last := x.LastRecord()
	if last.Run == ref.ID || ref.RecordUID != "" && string(last.UID) == ref.RecordUID {
		return last
	}
	return record.Head{}
}

// OvertakenError means that the release has moved on without the run.
type OvertakenError string

func (e OvertakenError) Error() string { return string(e) }

// CheckNotOvertaken returns an OvertakenError if something other than the run has written to the release.
func (x RevisionIndex) CheckNotOvertaken(ref run.Ref) error {
	last := x.LastRecord()
	uninstalling := ref.Operation == release.Uninstall
	removed := last.Status == record.Uninstalled || last.Status == record.Uninstalling
	switch {
	case x.OwnRecord(ref).Exists() && (uninstalling || !removed):
		return nil
	case ref.RecordUID == "" && string(last.UID) == ref.BaseUID:
		return nil // the release is as the run found it
	case uninstalling && !last.Exists() && ref.RecordUID != "":
		return nil // the run's own last step removes the records
	case !last.Exists() || removed:
		return OvertakenError("the release was uninstalled outside this run; nothing further was applied")
	default:
		return OvertakenError(fmt.Sprintf(
			"revision %d was written outside this run, as by Helm; nothing further was applied", last.Revision))
	}
}

// AgreesWith reports whether the records still agree with the newest journal.
func (x RevisionIndex) AgreesWith(j *Journal) bool {
	ref := j.State.Ref()
	// The journal may have been read after the index, and know of a record that the index does not have yet.
	indexIsBehind := ref.RecordUID != "" && string(x.LastRecord().UID) == ref.BaseUID && !j.State.Phase.Held()
	return indexIsBehind || x.CheckNotOvertaken(ref) == nil
}
