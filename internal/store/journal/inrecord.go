package journal

import (
	"context"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// An uninstall must work in a namespace that has no room for another Secret, since that is how people make room.
// Its journal then lives in the Secret of the record that it removes, beside Helm's data. It adds no labels,
// which Helm would hand on to later revisions.
const (
	inRecordKeyPrefix       = "belay-"
	inRecordPhaseAnnotation = "belay.dev/journal-phase"
	inRecordRunAnnotation   = "belay.dev/journal-run"
)

// InRecord reports whether the run's journal lives in a record's Secret.
func InRecord(ref run.Ref) bool { return ref.BaseUID != "" && ref.JournalUID == ref.BaseUID }

// IsRecord reports whether a Secret is a record of Helm's.
func IsRecord(secret meta.ObjectMeta) bool { return secret.Labels["owner"] == "helm" }

// HasJournal reports whether a Secret has a journal, alone or beside a record.
func HasJournal(secret meta.ObjectMeta) bool {
	return secret.Labels["owner"] == ownerLabel || IsRecord(secret) && secret.Annotations[inRecordRunAnnotation] != ""
}

// dataKey is where a Secret keeps one part of its journal.
func dataKey(secret *core.Secret, part string) string {
	if IsRecord(secret.ObjectMeta) {
		return inRecordKeyPrefix + part
	}
	return part
}

func headInRecord(secret meta.ObjectMeta) Head {
	return Head{
		Revision: record.HeadOf(secret).Revision + 1,
		Phase:    release.Phase(secret.Annotations[inRecordPhaseAnnotation]),
		UID:      secret.UID,
		Run:      secret.Annotations[inRecordRunAnnotation],
		secret:   secret.Name,
	}
}

// createInRecord writes a new journal into the record that its run starts from.
// Like a create, it succeeds for only one run.
func createInRecord(ctx context.Context, cluster *kube.Cluster, j *Journal) (*core.Secret, error) {
	secrets := cluster.Secrets(j.State.Namespace)
	name := record.Name(j.State.Release, j.State.Revision-1)
	secret, err := secrets.Get(ctx, name, meta.GetOptions{})
	if err != nil {
		return nil, err
	}
	if HasJournal(secret.ObjectMeta) || string(secret.UID) != j.State.BaseUID {
		return nil, alreadyExists(name)
	}
	if err := j.encode(secret); err != nil {
		return nil, err
	}
	written, err := secrets.Update(ctx, secret, meta.UpdateOptions{FieldManager: ownerManager})
	if apierrors.IsConflict(err) {
		return nil, alreadyExists(name)
	}
	return written, err
}

// removeFromRecord takes a journal out of a record's Secret.
func removeFromRecord(secret *core.Secret) {
	delete(secret.Data, dataKey(secret, "format"))
	delete(secret.Data, dataKey(secret, "journal"))
	delete(secret.Annotations, inRecordPhaseAnnotation)
	delete(secret.Annotations, inRecordRunAnnotation)
	delete(secret.Annotations, renewalsAnnotation)
}
