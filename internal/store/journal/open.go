package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// ErrNoRelease means that there is no such release.
var ErrNoRelease = errors.New("release not found")

// NoRelease is ErrNoRelease for one name.
func NoRelease(namespace, name string) error {
	return fmt.Errorf("%w: there is no %s in namespace %s", ErrNoRelease, name, namespace)
}

// BusyError means that the release already has an open run.
type BusyError struct{ Journal *Journal }

func (e BusyError) Error() string {
	s := e.Journal.State
	return fmt.Sprintf("%s already has an open run: the %s to revision %d that %s started at %s is %s",
		s.Release, s.Operation, s.Revision, s.StartedBy, s.StartedAt.UTC().Format(time.RFC3339), s.Phase)
}

// Current reads the journal that speaks for the release. It returns nil if there is none, as after a revision by Helm.
func (s RevisionIndex) Current(ctx context.Context, cluster *kube.Cluster, namespace, name string) (*Journal, error) {
	head, found := s.Latest()
	if !found {
		return nil, nil
	}
	j, err := head.Store(cluster, namespace).Read(ctx)
	if errors.Is(err, ErrGone) || err == nil && !s.AgreesWith(j) {
		return nil, nil
	}
	return j, err
}

// AgreesWith reports whether the records still agree with the newest journal.
func (s RevisionIndex) AgreesWith(j *Journal) bool {
	// The journal may have been read after the shelf, and know of a record that the shelf does not have yet.
	early := j.State.RecordUID != "" && string(s.Last().UID) == j.State.BaseUID && !j.State.Phase.Held()
	return early || s.Overtaken(j.State) == ""
}

// AssignRevision works out a new run's operation and revision, or refuses it. It does no I/O.
func (s RevisionIndex) AssignRevision(state *run.State) error {
	last, name := s.Last(), state.Release
	absent := last.UID == "" || last.Status == record.Uninstalled
	if state.Operation == "" {
		state.Operation = release.Upgrade
		if absent {
			state.Operation, state.Options.ReuseName = release.Install, true
		}
	}
	reusable := state.Options.ReuseName && (absent || last.Status == record.Failed)
	switch op := state.Operation; {
	case op == release.Upgrade && absent:
		return fmt.Errorf("%w; to install it if it is missing, add --install", NoRelease(state.Namespace, name))
	case op == release.Uninstall && len(s.Journals) > 0: // a first install that ended before its record has left a journal
	case op != release.Install && last.UID == "":
		return NoRelease(state.Namespace, name)
	case last.Status.IsPending() && (op == release.Install || op == release.Upgrade) && !state.Options.Supersede:
		return trouble.Bad("revision %d of %s has been %s since %s, outside Belay. If the Helm that wrote it is dead, take over with: belay upgrade --supersede",
			last.Revision, name, last.Status, last.Modified.UTC().Format(time.RFC3339))
	case op == release.Install && last.UID != "" && !reusable:
		return trouble.Bad("the name %s is taken in namespace %s, by a release that is %s at revision %d; use belay upgrade --install, or another name",
			name, state.Namespace, last.Status, last.Revision)
	}
	state.Revision, state.BaseUID = last.Revision+1, string(last.UID)
	state.LastGood = s.LastGood(state.Revision)
	if state.Operation != release.Rollback {
		return nil
	}
	if state.Target == 0 && last.Status == record.Deployed {
		state.Target = s.LastGood(last.Revision)
	} else if state.Target == 0 {
		state.Target = state.LastGood
	}
	if state.Target == 0 {
		return trouble.Bad("%s has no earlier revision that succeeded; name a revision, or uninstall it", name)
	} else if s.Record(state.Target).UID == "" {
		return trouble.Bad("%s has no revision %d; belay history lists those that are kept", name, state.Target)
	}
	return nil
}

// Open writes the journal of a new run, with no owner yet. Of two that open at once, one gets a BusyError.
// Opening the same run again returns its journal.
func Open(ctx context.Context, cluster *kube.Cluster, shelf RevisionIndex, j Journal) (*Journal, error) {
	const mostRaces = 3
	for races := 0; ; races++ {
		opened, err := open(ctx, cluster, shelf, j)
		if !apierrors.IsAlreadyExists(err) || races == mostRaces {
			return opened, err
		}
		if shelf, err = ListRevisions(ctx, cluster, j.State.Namespace, j.State.Release); err != nil {
			return nil, err
		}
	}
}

func open(ctx context.Context, cluster *kube.Cluster, shelf RevisionIndex, j Journal) (*Journal, error) {
	state := &j.State
	if head, found := shelf.Latest(); found && !head.Phase.Ended() {
		switch current, err := shelf.Current(ctx, cluster, state.Namespace, state.Release); {
		case err != nil:
			return nil, err
		case current != nil && current.State.ID == state.ID:
			return current, nil
		case current != nil && !current.State.Phase.Ended():
			return nil, BusyError{current}
		case current != nil: // it has ended since the shelf was listed
			return nil, apierrors.NewAlreadyExists(core.Resource("secrets"), Name(state.Release, head.Revision))
		}
	}
	if err := shelf.AssignRevision(state); err != nil {
		return nil, err
	}
	// A run that never wrote a record leaves its journal at this revision, and Helm's uninstall may leave later ones.
	for _, head := range shelf.Journals {
		if head.Revision >= state.Revision {
			if err := head.Store(cluster, state.Namespace).Delete(ctx); err != nil {
				return nil, fmt.Errorf("clearing an ended run's journal: %w", err)
			}
		}
	}
	j.Format = Format
	secret := &core.Secret{}
	if err := j.encode(secret); err != nil {
		return nil, err
	}
	created, err := create(ctx, cluster, secret, *state)
	if err != nil && trouble.Classify(err).Fault == run.FaultQuota && state.Operation == release.Uninstall && state.BaseUID != "" {
		created, err = lodge(ctx, cluster, &j)
	}
	if err != nil {
		return nil, err
	}
	return Decode(created)
}

func create(ctx context.Context, cluster *kube.Cluster, secret *core.Secret, state run.State) (*core.Secret, error) {
	write := func() (*core.Secret, error) {
		return cluster.Secrets(state.Namespace).Create(ctx, secret, meta.CreateOptions{FieldManager: fieldManager})
	}
	created, err := write()
	if !apierrors.IsNotFound(err) {
		return created, err
	}
	if !state.Options.CreateNamespace {
		return nil, trouble.Bad("namespace %s does not exist; add --create-namespace, or choose another with -n", state.Namespace)
	}
	if err := cluster.EnsureNamespace(ctx, state.Namespace); err != nil {
		return nil, err
	}
	return write()
}
