package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/kube"
)

// ListRevisions lists a release's records and journals, in one request.
func ListRevisions(ctx context.Context, cluster *kube.Cluster, namespace, name string) (RevisionIndex, error) {
	secrets, err := cluster.SecretMetadata(ctx, namespace, Selector+",name="+name)
	if err != nil {
		return RevisionIndex{}, fmt.Errorf("looking for release %s: %w", name, err)
	}
	var index RevisionIndex
	for _, secret := range secrets {
		index.Add(secret.ObjectMeta)
	}
	return index, nil
}

// OpenSelector matches the journals of the runs that have not ended.
const OpenSelector = "owner=" + ownerLabel + ",phase in (Running,Retrying,AwaitingApproval,Paused)"

// ReadCurrent reads the journal that speaks for the release. It returns nil if there is none, as after a revision by
// Helm.
func (x RevisionIndex) ReadCurrent(ctx context.Context, cluster *kube.Cluster, namespace string) (*Journal, error) {
	head, isCurrent := x.LastJournal()
	if !isCurrent {
		return nil, nil
	}
	j, err := head.Store(cluster, namespace).Read(ctx)
	if errors.Is(err, ErrGone) {
		return nil, nil
	}
	if err != nil || !x.AgreesWith(j) {
		return nil, err
	}
	return j, nil
}

// Find is ListRevisions and ReadCurrent together.
func Find(ctx context.Context, cluster *kube.Cluster, namespace, name string) (*Journal, RevisionIndex, error) {
	index, err := ListRevisions(ctx, cluster, namespace, name)
	if err != nil {
		return nil, index, err
	}
	j, err := index.ReadCurrent(ctx, cluster, namespace)
	return j, index, err
}
