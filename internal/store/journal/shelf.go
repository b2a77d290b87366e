package journal

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// Selector matches records and journals.
const Selector = "owner in (helm," + Owner + ")"

// RevisionIndex is one consistent look at a release's records and journals, oldest first, without their contents.
type RevisionIndex struct {
	Records  []record.Head
	Journals []Head
}

// Head is what a journal's metadata says.
type Head struct {
	Revision     int
	Phase        release.Phase
	UID          types.UID
	Run          string
	HasLeftovers bool
	// secret is the name of the Secret that has the journal.
	secret string
}

// ListRevisions lists a release's records and journals, in one request.
func ListRevisions(ctx context.Context, cluster *kube.Cluster, namespace, name string) (RevisionIndex, error) {
	secrets, err := cluster.SecretHeads(ctx, namespace, Selector+",name="+name)
	if err != nil {
		return RevisionIndex{}, fmt.Errorf("looking for release %s: %w", name, err)
	}
	var shelf RevisionIndex
	for _, secret := range secrets {
		shelf.Add(secret.ObjectMeta)
	}
	return shelf, nil
}

// Add puts a record or a journal in its place.
func (s *RevisionIndex) Add(secret meta.ObjectMeta) {
	if isRecord(secret) {
		s.Records = append(s.Records, record.HeadOf(secret))
		slices.SortFunc(s.Records, func(a, b record.Head) int { return a.Revision - b.Revision })
	}
	if IsIn(secret) {
		s.Journals = append(s.Journals, HeadOf(secret))
		slices.SortFunc(s.Journals, func(a, b Head) int { return a.Revision - b.Revision })
	}
}

// HeadOf reads the metadata of a Secret that has a journal.
func HeadOf(secret meta.ObjectMeta) Head {
	if isRecord(secret) {
		return lodgerHead(secret)
	}
	head := Head{Phase: release.Phase(secret.Labels["phase"]), UID: secret.UID, Run: secret.Annotations[runAnnotation], secret: secret.Name}
	head.Revision, _ = strconv.Atoi(secret.Labels["version"]) // encode always writes a number
	head.HasLeftovers = secret.Annotations[leftoversAnnotation] != "0"
	return head
}

// Last is the newest record, or the zero Head.
func (s RevisionIndex) Last() record.Head {
	if len(s.Records) == 0 {
		return record.Head{}
	}
	return s.Records[len(s.Records)-1]
}

// Record is a revision's record, or the zero Head.
func (s RevisionIndex) Record(revision int) record.Head {
	if i := slices.IndexFunc(s.Records, func(head record.Head) bool { return head.Revision == revision }); i >= 0 {
		return s.Records[i]
	}
	return record.Head{}
}

// Deployed is the newest revision that is deployed, or 0.
func (s RevisionIndex) Deployed() int {
	return s.newest(func(head record.Head) bool { return head.Status == record.Deployed })
}

// LastGood is the newest revision below the given one that succeeded, or 0.
func (s RevisionIndex) LastGood(below int) int {
	return s.newest(func(head record.Head) bool {
		// An uninstall overwrites a record's status, and then only the journal can tell.
		i := slices.IndexFunc(s.Journals, func(j Head) bool { return j.Run == head.Run })
		succeeded := i >= 0 && s.Journals[i].Phase == release.Succeeded || i < 0 && head.Status == record.Uninstalled
		return head.Revision < below && (head.Status == record.Deployed || head.Status == record.Superseded || succeeded)
	})
}

func (s RevisionIndex) newest(match func(record.Head) bool) int {
	for _, head := range slices.Backward(s.Records) {
		if match(head) {
			return head.Revision
		}
	}
	return 0
}

// Latest is the journal of the newest run, unless a later revision came from Helm.
func (s RevisionIndex) Latest() (Head, bool) {
	if len(s.Journals) == 0 {
		return Head{}, false
	}
	head := s.Journals[len(s.Journals)-1]
	return head, head.Revision >= s.Last().Revision
}

// Store opens the journal that head describes.
func (h Head) Store(cluster *kube.Cluster, namespace string) *Store {
	return &Store{cluster: cluster, namespace: namespace, names: []string{h.secret}, uid: h.UID}
}

// Own is the record that a run writes to: its own, or for an uninstall the one that it removes. It is the zero Head until then.
func (s RevisionIndex) Own(state run.State) record.Head {
	last := s.Last()
	if last.Run == state.ID || state.RecordUID != "" && string(last.UID) == state.RecordUID {
		return last
	}
	return record.Head{}
}

// Overtaken says how the release has moved on without the run, or returns "".
func (s RevisionIndex) Overtaken(state run.State) string {
	last, own := s.Last(), s.Own(state)
	uninstalling := state.Operation == release.Uninstall
	removed := last.Status == record.Uninstalled || last.Status == record.Uninstalling
	switch {
	case own.UID != "" && (uninstalling || !removed):
		return ""
	case state.RecordUID == "" && string(last.UID) == state.BaseUID:
		return ""
	case uninstalling && last.UID == "" && state.RecordUID != "":
		return "" // the run's own last step removes the records
	case last.UID == "" || removed:
		return "the release was uninstalled outside this run; nothing further was applied"
	}
	return fmt.Sprintf("revision %d was written outside this run, as by Helm; nothing further was applied", last.Revision)
}
