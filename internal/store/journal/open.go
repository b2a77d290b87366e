package journal

import (
	"cmp"
	"context"
	"fmt"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/retry"
	"github.com/belay/belay/release"
)

// BusyError means that the release already has an open run.
type BusyError struct{ Journal *Journal }

func (e BusyError) Error() string {
	s := e.Journal.State
	return fmt.Sprintf("%s already has an unfinished run: the %s to revision %d that %s started at %s is %s",
		s.Release, s.Operation, s.Revision, s.StartedBy, s.StartedAt.UTC().Format(time.RFC3339), s.Phase)
}

// Open writes the journal of a new run, with no owner yet. Of two that open at once, one gets a BusyError.
// Opening the same run again returns its journal. index is a recent one, which is listed again after a lost race.
// The run gives way to any that was asked for later.
func Open(
	ctx context.Context, cluster *kube.Cluster, index RevisionIndex, draft Journal, turn Turn,
) (*Journal, error) {
	try := func(index RevisionIndex) (*Journal, error) {
		if err := cmp.Or(index.CheckNoneNewer(turn), index.CheckGeneration(draft.State.Membership)); err != nil {
			return nil, err
		}
		return tryOpen(ctx, cluster, index, draft)
	}
	opened, err := try(index)
	if !apierrors.IsAlreadyExists(err) {
		return opened, err
	}
	err = retry.OnError(apiwait.Backoff{Steps: 3}, apierrors.IsAlreadyExists, func() error {
		index, err := ListRevisions(ctx, cluster, draft.State.Namespace, draft.State.Release)
		if err != nil {
			return err
		}
		opened, err = try(index)
		return err
	})
	return opened, err
}

// alreadyExists is the error of a lost race for a revision.
func alreadyExists(secret string) error {
	return apierrors.NewAlreadyExists(core.Resource("secrets"), secret)
}

func tryOpen(ctx context.Context, cluster *kube.Cluster, index RevisionIndex, j Journal) (*Journal, error) {
	state := &j.State
	open, err := openRun(ctx, cluster, index, state.Namespace)
	switch {
	case err != nil:
		return nil, err
	case open == nil:
	case open.State.ID == state.ID:
		return open, nil
	case open.State.Phase.Ended(): // it has ended since the index was listed
		return nil, alreadyExists(Name(state.Release, open.State.Revision))
	default:
		return nil, BusyError{open}
	}
	place, err := index.Place(release.Spec{
		Operation: state.Operation,
		Release:   state.Release,
		Namespace: state.Namespace,
		Revision:  state.Target,
		Options:   state.Options,
	})
	if err != nil {
		return nil, err
	}
	state.Place(place)
	j.inherit(ctx, cluster, index)
	if err := clearJournalsFrom(ctx, cluster, index, state.Ref()); err != nil {
		return nil, err
	}
	j.Format = Format
	created, err := create(ctx, cluster, &j)
	if err != nil {
		return nil, err
	}
	return Decode(created)
}

// openRun reads the journal of the run that the index shows as open, or returns nil.
func openRun(ctx context.Context, cluster *kube.Cluster, index RevisionIndex, namespace string) (*Journal, error) {
	if head, _ := index.LastJournal(); head.Phase.Ended() {
		return nil, nil
	}
	return index.ReadCurrent(ctx, cluster, namespace)
}

// clearJournalsFrom frees the run's revision. A run that never wrote a record leaves its journal there,
// and Helm's uninstall may leave later ones.
func clearJournalsFrom(ctx context.Context, cluster *kube.Cluster, index RevisionIndex, ref run.Ref) error {
	for _, head := range index.Journals {
		if head.Revision < ref.Revision {
			continue
		}
		if err := head.Store(cluster, ref.Namespace).Delete(ctx); err != nil {
			return fmt.Errorf("clearing an ended run's journal: %w", err)
		}
	}
	return nil
}

func create(ctx context.Context, cluster *kube.Cluster, j *Journal) (*core.Secret, error) {
	state := j.State
	created, err := createSecret(ctx, cluster, j)
	if apierrors.IsNotFound(err) {
		if !state.Options.CreateNamespace {
			return nil, trouble.Bad("namespace %s does not exist; add --create-namespace, or choose another with -n",
				state.Namespace)
		}
		if err := cluster.EnsureNamespace(ctx, state.Namespace); err != nil {
			return nil, err
		}
		created, err = createSecret(ctx, cluster, j)
	}
	noRoom := err != nil && trouble.Classify(err).ErrorCode == run.CodeQuota
	if noRoom && state.Operation == release.Uninstall && state.BaseUID != "" {
		return createInRecord(ctx, cluster, j)
	}
	return created, err
}

func createSecret(ctx context.Context, cluster *kube.Cluster, j *Journal) (*core.Secret, error) {
	secret := &core.Secret{}
	if err := j.encode(secret); err != nil {
		return nil, err
	}
	return cluster.Secrets(j.State.Namespace).Create(ctx, secret, meta.CreateOptions{FieldManager: ownerManager})
}
