package journal

import (
	"context"
	"strconv"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// An uninstall must work in a namespace that has no room for another Secret, since that is how people make room.
// Its journal then lodges in the Secret of the record that it removes, beside Helm's data. It adds no labels,
// which Helm would hand on to later revisions.
const (
	lodgerKeyPrefix       = "belay-"
	lodgerPhaseAnnotation = "belay.dev/journal-phase"
	lodgerRunAnnotation   = "belay.dev/journal-run"
)

// InRecord reports whether the run's journal lives in a record's Secret.
func InRecord(s run.State) bool { return s.BaseUID != "" && s.Claim.JournalUID == s.BaseUID }

// IsIn reports whether a Secret has a journal, as its own content or as a lodger.
func IsIn(secret meta.ObjectMeta) bool {
	return !isRecord(secret) || secret.Annotations[lodgerRunAnnotation] != ""
}

func isRecord(secret meta.ObjectMeta) bool { return secret.Labels["owner"] == "helm" }

// dataKey is where a Secret keeps one part of its journal.
func dataKey(secret *core.Secret, part string) string {
	if isRecord(secret.ObjectMeta) {
		return lodgerKeyPrefix + part
	}
	return part
}

func lodgerHead(host meta.ObjectMeta) Head {
	revision, _ := strconv.Atoi(host.Labels["version"]) // Helm always writes a number
	return Head{
		Revision: revision + 1, UID: host.UID, secret: host.Name,
		Phase: release.Phase(host.Annotations[lodgerPhaseAnnotation]), Run: host.Annotations[lodgerRunAnnotation],
	}
}

// lodge writes a new journal into the record that its run starts from. Like a create, it succeeds for only one run.
func lodge(ctx context.Context, cluster *kube.Cluster, j *Journal) (*core.Secret, error) {
	secrets, name := cluster.Secrets(j.State.Namespace), record.Name(j.State.Release, j.State.Revision-1)
	taken := apierrors.NewAlreadyExists(core.Resource("secrets"), name)
	host, err := secrets.Get(ctx, name, meta.GetOptions{})
	if err != nil {
		return nil, err
	}
	if IsIn(host.ObjectMeta) || string(host.UID) != j.State.BaseUID {
		return nil, taken
	}
	if err := j.encode(host); err != nil {
		return nil, err
	}
	written, err := secrets.Update(ctx, host, meta.UpdateOptions{FieldManager: fieldManager})
	if apierrors.IsConflict(err) {
		return nil, taken
	}
	return written, err
}

// evict takes a journal out of a record's Secret.
func evict(host *core.Secret) {
	delete(host.Data, dataKey(host, "format"))
	delete(host.Data, dataKey(host, "journal"))
	delete(host.Annotations, lodgerPhaseAnnotation)
	delete(host.Annotations, lodgerRunAnnotation)
	delete(host.Annotations, renewalsAnnotation)
}
