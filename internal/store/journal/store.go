package journal

import (
	"cmp"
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
	apiwait "k8s.io/apimachinery/pkg/util/wait"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/retry"
	"github.com/belay/belay/release"
)

// ErrGone means that the journal that the run is pinned to is no longer there.
var ErrGone = errors.New("the run's stored state is gone: the run was withdrawn or replaced, " +
	"the release was uninstalled, or this is another cluster")

// mostConflicts is how often a write may lose to another before it fails.
const mostConflicts = 30

// Store is one run's journal. It is safe for concurrent use.
type Store struct {
	cluster   *kube.Cluster
	namespace string
	uid       types.UID
	// names are those of the Secrets that may have the journal. The UID tells which does.
	names []string

	mu sync.Mutex
	// cached is the Secret as last seen. A write starts from it, and reads only after a conflict.
	cached *core.Secret
	// lease is what the owner's latest write through this store has granted it.
	lease atomic.Pointer[lease]
	// written is the resource version of the latest write through this store.
	written atomic.Value
}

// route is how a write reaches the journal.
type route struct {
	secrets typedcore.SecretInterface
	manager string
	// timeout bounds each request, if it is not zero.
	timeout time.Duration
	// isPatient has a write that has timed out sent once more, with no such bound.
	isPatient bool
}

func (s *Store) asVisitor() route {
	return route{secrets: s.cluster.Secrets(s.namespace), manager: visitorManager}
}

// asOwner gives each request a deadline, since one that hangs keeps the renewals behind it waiting.
func (s *Store) asOwner(client typedcore.SecretsGetter) route {
	return route{secrets: client.Secrets(s.namespace), manager: ownerManager, timeout: ownerTimeout}
}

// asPatientOwner is for a write that must get through even if every request is slow, as behind a webhook that hangs.
func (s *Store) asPatientOwner() route {
	by := s.asOwner(s.cluster.Unthrottled)
	by.isPatient = true
	return by
}

func (r route) request(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, r.timeout)
}

// For returns the store of the run's journal. It sends no request.
func For(cluster *kube.Cluster, ref run.Ref) *Store {
	names := []string{Name(ref.Release, ref.Revision)}
	if ref.Operation == release.Uninstall {
		names = append(names, record.Name(ref.Release, ref.Revision-1))
	}
	return &Store{cluster: cluster, namespace: ref.Namespace, names: names, uid: types.UID(ref.JournalUID)}
}

// Store returns the store of the journal that the head describes. It sends no request.
func (h Head) Store(cluster *kube.Cluster, namespace string) *Store {
	return &Store{cluster: cluster, namespace: namespace, names: []string{h.secret}, uid: h.UID}
}

// Read reads the journal afresh.
func (s *Store) Read(ctx context.Context) (*Journal, error) {
	secret, err := s.get(ctx, s.asVisitor())
	if err != nil {
		return nil, err
	}
	if s.mu.TryLock() { // a write that is under way leaves a later copy
		s.cached = secret
		s.mu.Unlock()
	}
	return Decode(secret)
}

func (s *Store) get(ctx context.Context, by route) (*core.Secret, error) {
	ctx, cancel := by.request(ctx)
	defer cancel()
	for _, name := range s.names {
		secret, err := by.secrets.Get(ctx, name, meta.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("reading the run's stored state: %w", err)
		}
		if secret.UID == s.uid && HasJournal(secret.ObjectMeta) {
			return secret, nil
		}
	}
	return nil, cmp.Or(s.cluster.CheckIdentity(ctx), ErrGone) // another cluster says nothing about the journal
}

// Watch follows the journal until ctx ends, and returns the function that gives the latest copy, or nil.
// It is best effort.
func (s *Store) Watch(ctx context.Context) (latest func() *Journal) {
	var seen atomic.Pointer[core.Secret]
	const watchAgainAfter = 5 * time.Second // an API server ends every watch in time
	go apiwait.UntilWithContext(ctx, func(ctx context.Context) {
		options := meta.ListOptions{FieldSelector: "metadata.name=" + s.names[0], ResourceVersion: "0"}
		watcher, err := s.cluster.Secrets(s.namespace).Watch(ctx, options)
		if err != nil {
			logs.Dropped(ctx, "watching the journal", err)
			return
		}
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			if secret, ok := event.Object.(*core.Secret); ok && secret.UID == s.uid {
				seen.Store(secret)
			}
		}
	}, watchAgainAfter)
	return func() *Journal {
		secret := seen.Load()
		if secret == nil {
			return nil
		}
		j, _ := Decode(secret) // Read reports a bad one
		return j
	}
}

// swap edits the journal by compare-and-swap. The edit may run more than once. If it fails, nothing is written, and
// swap returns its error with the journal as the edit left it.
func (s *Store) swap(ctx context.Context, by route, edit func(*Journal) error) (*Journal, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var j *Journal
	err := retry.OnError(apiwait.Backoff{Steps: mostConflicts + 1}, isStale, func() (err error) {
		j, err = s.swapOnce(ctx, by, edit)
		if by.isPatient && by.timeout > 0 && errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			by.timeout = 0
			j, err = s.swapOnce(ctx, by, edit)
		}
		return err
	})
	return j, err
}

// errCachedCopy means that an edit has refused the cached copy. Only the cluster's own may be refused.
var errCachedCopy = errors.New("the cached journal may be out of date")

func isStale(err error) bool {
	return errors.Is(err, errCachedCopy) || apierrors.IsConflict(err) || apierrors.IsNotFound(err)
}

func (s *Store) swapOnce(ctx context.Context, by route, edit func(*Journal) error) (*Journal, error) {
	wasCached := s.cached != nil
	secret := s.cached.DeepCopy()
	s.cached = nil
	if !wasCached {
		fresh, err := s.get(ctx, by)
		if err != nil {
			return nil, err
		}
		secret = fresh
	}
	secret.ManagedFields = nil // the API server keeps them as they are
	j, err := Decode(secret)
	if err != nil {
		return nil, err
	}
	if err := edit(j); err != nil {
		if wasCached {
			return nil, errCachedCopy
		}
		return j, err
	}
	if err := j.encode(secret); err != nil {
		return nil, err
	}
	ctx, cancel := by.request(kube.Fenced(ctx, nil)) // this write is what renews a lease
	defer cancel()
	written, err := by.secrets.Update(ctx, secret, meta.UpdateOptions{FieldManager: by.manager})
	if err != nil {
		return nil, fmt.Errorf("storing the run's state: %w", err)
	}
	s.cached = written
	s.written.Store(written.ResourceVersion)
	return j, nil
}

// WrittenVersion is the resource version of the latest write through this store, or empty.
func (s *Store) WrittenVersion() string {
	version, _ := s.written.Load().(string)
	return version
}

// visit edits the journal without being its owner.
func (s *Store) visit(ctx context.Context, edit func(*Journal)) error {
	_, err := s.swap(ctx, s.asVisitor(), func(j *Journal) error {
		edit(j)
		return nil
	})
	return err
}

// note edits the journal with an owner's patience, and is no sign of life from the run. A journal that is gone needs
// no note.
func (s *Store) note(ctx context.Context, edit func(*Journal)) error {
	by := s.asPatientOwner()
	by.manager = visitorManager
	_, err := s.swap(ctx, by, func(j *Journal) error {
		edit(j)
		return nil
	})
	if errors.Is(err, ErrGone) {
		return nil
	}
	return err
}

// Delete removes the journal, and with it any bundle.
func (s *Store) Delete(ctx context.Context) error {
	return s.deleteIf(ctx, func(*core.Secret) error { return nil })
}

var (
	// ErrBegun means that a run was not withdrawn, since it has read its input and may have changed the cluster.
	ErrBegun = errors.New("the run has begun")
	// ErrStopped means that a run was not withdrawn, since that would erase a person's decision.
	ErrStopped = errors.New("someone has already paused or aborted the run")
)

// Withdraw deletes the journal of a run that has not been planned yet. Every later step begins by writing the plan to
// the journal, so such a run has changed nothing, and now never will. It fails with ErrBegun or ErrStopped.
func (s *Store) Withdraw(ctx context.Context) error {
	return s.deleteIf(ctx, func(secret *core.Secret) error {
		j, err := Decode(secret)
		switch {
		case err != nil:
			return err
		case j.State.Plan.Bundle != "":
			return ErrBegun
		case j.wasAskedToStop():
			return ErrStopped
		}
		return nil
	})
}

// deleteIf deletes the journal only as it was when it passed the check.
func (s *Store) deleteIf(ctx context.Context, check func(*core.Secret) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cached = nil
	backoff := apiwait.Backoff{Steps: mostConflicts + 1}
	err := retry.OnError(backoff, apierrors.IsConflict, func() error { return s.deleteOnce(ctx, check) })
	if errors.Is(err, ErrGone) {
		return nil
	}
	return kube.IgnoreNotFound(err)
}

func (s *Store) deleteOnce(ctx context.Context, check func(*core.Secret) error) error {
	secret, err := s.get(ctx, s.asVisitor())
	if err != nil {
		return err
	}
	if err := check(secret); err != nil {
		return err
	}
	secrets := s.cluster.Secrets(s.namespace)
	if !IsRecord(secret.ObjectMeta) {
		asRead := &meta.Preconditions{UID: &s.uid, ResourceVersion: &secret.ResourceVersion}
		return secrets.Delete(ctx, secret.Name, meta.DeleteOptions{Preconditions: asRead})
	}
	removeFromRecord(secret)
	_, err = secrets.Update(ctx, secret, meta.UpdateOptions{FieldManager: visitorManager})
	return err
}
