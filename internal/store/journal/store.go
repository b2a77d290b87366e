package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

var (
	// ErrLost means that another execution has claimed the run.
	ErrLost = errors.New("another machine has taken the run over")
	// ErrBehind means that the journal has a later state than the writer, as after Temporal's data was restored from a backup.
	ErrBehind = errors.New("the run has gone past this execution, so nothing was written; belay status shows where it stands")
	// ErrGone means that the journal that the run is pinned to is no longer there.
	ErrGone = errors.New("the run's journal is gone: the release was uninstalled, or this is another cluster")
)

// Store is one run's journal. It is safe for concurrent use.
type Store struct {
	cluster   *kube.Cluster
	namespace string
	uid       types.UID
	// names are those of the Secrets that may have the journal. The UID tells which does.
	names []string

	mu sync.Mutex
	// last is the Secret as last seen. A write starts from it, and reads only after a conflict.
	last *core.Secret
}

// For returns the store of the run's journal. It sends no request.
func For(cluster *kube.Cluster, s run.State) *Store {
	names := []string{Name(s.Release, s.Revision)}
	if s.Operation == release.Uninstall {
		names = append(names, record.Name(s.Release, s.Revision-1))
	}
	return &Store{cluster: cluster, namespace: s.Namespace, names: names, uid: types.UID(s.Claim.JournalUID)}
}

// owners ties the journal to a record, so that `helm uninstall` and history limits clear it.
// An uninstall's journal must outlive the records.
func owners(s run.State) []meta.OwnerReference {
	revision, uid := s.Revision, s.RecordUID
	if uid == "" {
		revision, uid = s.Revision-1, s.BaseUID
	}
	if uid == "" || s.Operation == release.Uninstall && !s.Phase.Ended() {
		return nil
	}
	if s.Operation == release.Uninstall {
		revision = s.Revision - 1
	}
	return []meta.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: record.Name(s.Release, revision), UID: types.UID(uid)}}
}

// Read reads the journal afresh.
func (s *Store) Read(ctx context.Context) (*Journal, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	return Decode(s.last)
}

// Watch follows the journal until ctx ends, and returns the function that gives the latest copy, or nil. It is best effort, and only saves a Read.
func (s *Store) Watch(ctx context.Context) (latest func() *Journal) {
	var seen atomic.Pointer[core.Secret]
	go func() {
		watcher, err := s.cluster.Secrets(s.namespace).Watch(ctx, meta.ListOptions{FieldSelector: "metadata.name=" + s.names[0], ResourceVersion: "0"})
		if err != nil {
			return
		}
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			if secret, ok := event.Object.(*core.Secret); ok && secret.UID == s.uid {
				seen.Store(secret)
			}
		}
	}()
	return func() (j *Journal) {
		if secret := seen.Load(); secret != nil {
			j, _ = Decode(secret) // Read reports a bad one
		}
		return j
	}
}

func (s *Store) refresh(ctx context.Context) error {
	for _, name := range s.names {
		secret, err := s.cluster.Secrets(s.namespace).Get(ctx, name, meta.GetOptions{})
		if kube.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading the journal: %w", err)
		}
		if err == nil && secret.UID == s.uid && IsIn(secret.ObjectMeta) {
			s.last = secret
			return nil
		}
	}
	return ErrGone
}

// swap edits the journal by compare-and-swap. The edit may run more than once.
func (s *Store) swap(ctx context.Context, manager string, edit func(*Journal) error) (*Journal, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	const mostConflicts = 30
	for conflicts := 0; ; conflicts++ {
		cached := s.last != nil
		if !cached {
			if err := s.refresh(ctx); err != nil {
				return nil, err
			}
		}
		secret := s.last.DeepCopy()
		s.last, secret.ManagedFields = nil, nil
		j, err := Decode(secret)
		if err != nil {
			return nil, err
		}
		if err := edit(j); err != nil && cached {
			continue // only the cluster's own copy may refuse
		} else if err != nil {
			return j, err
		}
		if err := j.encode(secret); err != nil {
			return nil, err
		}
		written, err := s.cluster.Secrets(s.namespace).Update(ctx, secret, meta.UpdateOptions{FieldManager: manager})
		if err == nil {
			s.last = written
			return j, nil
		}
		if stale := apierrors.IsConflict(err) || apierrors.IsNotFound(err); !stale || conflicts == mostConflicts {
			return nil, fmt.Errorf("writing the journal: %w", err)
		}
	}
}

// Update edits the journal as its owner, whose state is given, and so renews the claim.
// The write is what checks the ownership: the API server takes it only if the journal is still as it was judged.
func (s *Store) Update(ctx context.Context, owner run.State, edit func(*Journal)) (*Journal, error) {
	return s.swap(ctx, fieldManager, func(j *Journal) error {
		if err := j.checkOwner(owner); err != nil {
			return err
		}
		j.Renewals++
		edit(j)
		return nil
	})
}

// checkOwner fails unless whoever has that state still speaks for the run.
func (j *Journal) checkOwner(owner run.State) error {
	claim := j.State.Claim
	if owner.Claim.Epoch != claim.Epoch || owner.Claim.Execution != claim.Execution {
		return ErrLost
	}
	for _, refused := range j.Refused {
		// The sender has been told that it had no effect, so it must have none.
		if answer, known := owner.AnswerTo(refused.ID); known && answer.Refused == "" {
			return ErrLost
		}
	}
	if owner.Moves > 0 && owner.Moves < j.State.Moves { // a step that an earlier release scheduled has no count
		return ErrBehind
	}
	return nil
}

// Set stores the state, unless a later one is there already.
func (j *Journal) Set(state run.State) {
	if state.Moves > j.State.Moves || state.Seq >= j.State.Seq {
		j.State = state
	}
	j.dropAnsweredRequests()
}

// KeepFixes stores the fixes that a fleet is about to give to the run.
func (s *Store) KeepFixes(ctx context.Context, fixes []fleet.Fix) error {
	_, err := s.swap(ctx, visitorManager, func(j *Journal) error {
		j.Fixes = fixes
		return nil
	})
	return err
}

// Claim makes an execution the run's owner. A run that is held, new, or left by the vacant epoch is claimed at once.
// For any other, Claim waits out the owner's silence on its own clock, and fails with ErrLost at any sign of life.
func (s *Store) Claim(ctx context.Context, claim run.Claim, vacant int) (*Journal, error) {
	errWaiting := errors.New("the owner has not been silent for long enough")
	var silentSince time.Time
	var renewals int
	for {
		j, err := s.swap(ctx, fieldManager, func(j *Journal) error {
			owner := j.State.Claim
			switch {
			case owner.Execution == claim.Execution:
				return nil
			case j.State.Phase.Ended():
				return ErrLost
			case owner.Epoch == 0, owner.Epoch == vacant, j.State.Phase.Held():
			case silentSince.IsZero():
				silentSince, renewals = time.Now(), j.Renewals
				return errWaiting
			case j.Renewals != renewals:
				return ErrLost
			case time.Since(silentSince) < Silence:
				return errWaiting
			}
			claim.JournalUID, claim.Epoch = owner.JournalUID, owner.Epoch+1
			j.State.Claim = claim
			j.Renewals++
			return nil
		})
		if !errors.Is(err, errWaiting) {
			return j, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// Delete removes the journal, and with it any bundle.
func (s *Store) Delete(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	secrets := s.cluster.Secrets(s.namespace)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if err := s.refresh(ctx); err != nil {
			return err
		}
		secret := s.last
		s.last = nil
		if !isRecord(secret.ObjectMeta) {
			return secrets.Delete(ctx, secret.Name, *meta.NewPreconditionDeleteOptions(string(s.uid)))
		}
		evict(secret)
		_, err := secrets.Update(ctx, secret, meta.UpdateOptions{FieldManager: visitorManager})
		return err
	})
	if errors.Is(err, ErrGone) {
		return nil
	}
	return kube.IgnoreNotFound(err)
}
