package fleetjournal

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwait "k8s.io/apimachinery/pkg/util/wait"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/util/retry"
)

const (
	// answerTimeout is how long a home may take to answer before it counts as out of reach.
	answerTimeout = 5 * time.Second
	// mostConflicts is how often a write may lose to another before it fails.
	mostConflicts = 30
)

// ErrMovedOn means that the journal is gone, or is no longer as it was expected to be.
var ErrMovedOn = errors.New("the fleet's journal has moved on")

// Store is one fleet's journal. It is safe for concurrent use.
type Store struct {
	cluster          *kube.Cluster
	namespace, fleet string
	// last is the Secret as this Store has last seen it, which spares the owner a read before each save.
	last atomic.Pointer[core.Secret]
}

// For returns the store of a fleet's journal. It sends no request.
func For(cluster *kube.Cluster, namespace, fleetName string) *Store {
	return &Store{cluster: cluster, namespace: namespace, fleet: fleetName}
}

func (s *Store) secrets() typedcore.SecretInterface { return s.cluster.Secrets(s.namespace) }

// Place is where a journal was found.
type Place struct{ Namespace, Fleet string }

// List finds the journals of a namespace, or of all if that is empty.
func List(ctx context.Context, cluster *kube.Cluster, namespace string) (places []Place, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 2*answerTimeout)
	defer cancel()
	secrets, err := cluster.SecretMetadata(ctx, namespace, roleLabel+"=journal")
	for _, secret := range secrets {
		places = append(places, Place{secret.Namespace, secret.Labels[fleetLabel]})
	}
	return places, err
}

// get returns nil if there is no journal.
func (s *Store) get(ctx context.Context) (*core.Secret, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	secret, err := s.secrets().Get(ctx, Name(s.fleet), meta.GetOptions{})
	if err != nil {
		secret = nil
	}
	s.last.Store(secret)
	return secret, kube.IgnoreNotFound(err)
}

// read passes the journal on as it is now. It does so again if another writer has just replaced one of its parts.
func (s *Store) read(ctx context.Context, use func(*contents) error) error {
	isGone := func(err error) bool { return errors.Is(err, errPartGone) }
	err := retry.OnError(apiwait.Backoff{Steps: 5}, isGone, func() error {
		secret, err := s.get(ctx)
		if err != nil {
			return err
		}
		j, err := decode(secret)
		if err != nil {
			return err
		}
		return use(j)
	})
	if isGone(err) {
		return damaged(s.namespace, s.fleet)
	}
	return err
}

// Read returns the journal. The reply has no state if there is none.
func (s *Store) Read(ctx context.Context, withDiffs bool) (reply fleet.Reply, err error) {
	err = s.read(ctx, func(j *contents) (err error) {
		reply = j.reply(s.cluster.Now())
		if withDiffs && unpack(j.packedDiffs, &reply.Diffs.Diffs) == nil {
			reply.Diffs.Gate = j.DiffsOf
		}
		reply.Packed.State, err = s.stateIn(ctx, j)
		return err
	})
	return reply, err
}

// stateIn returns nil if there is no journal.
func (s *Store) stateIn(ctx context.Context, j *contents) (_ *fleet.State, err error) {
	if !j.exists() {
		return nil, nil
	}
	packed := j.packedState
	if j.StatePart.Chunks > 0 {
		packed, err = s.getPart(ctx, j.StatePart)
		if err != nil {
			return nil, err
		}
	}
	state, err := fleet.Unpack(packed)
	switch {
	case errors.Is(err, fleet.ErrNotAState), err == nil && state.Name != s.fleet:
		return nil, damaged(s.namespace, s.fleet)
	case err != nil:
		return nil, UnreadableError(err.Error())
	}
	state.Home.Namespace = s.namespace // it may have been restored there from another
	return state, nil
}

// Inputs returns the data of all the fleet's inputs, by digest. There are none if someone has deleted their Secrets.
func (s *Store) Inputs(ctx context.Context) (inputs map[string][]byte, err error) {
	var isGone bool
	err = s.read(ctx, func(j *contents) (err error) {
		inputs, err = s.inputsIn(ctx, j)
		isGone = errors.Is(err, errPartGone)
		return err
	})
	if isGone {
		return nil, nil
	}
	return inputs, err
}

func (s *Store) inputsIn(ctx context.Context, j *contents) (inputs map[string][]byte, _ error) {
	if j.Inputs.Chunks == 0 {
		return nil, nil
	}
	data, err := s.getPart(ctx, j.Inputs)
	if err == nil && unpack(data, &inputs) != nil {
		return nil, damaged(s.namespace, s.fleet)
	}
	return inputs, err
}

// CheckFence fails with ErrMovedOn unless the journal has the fencing token. It reads only metadata.
func (s *Store) CheckFence(ctx context.Context, fence fleet.Fence) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	secrets := s.cluster.Metadata.Resource(core.SchemeGroupVersion.WithResource("secrets")).Namespace(s.namespace)
	found, err := secrets.Get(ctx, Name(s.fleet), meta.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && found.Annotations[fenceAnnotation] != fenceText(fence) {
		return ErrMovedOn
	}
	return err
}

// Forget deletes the journal and its parts.
func (s *Store) Forget(ctx context.Context) error {
	return s.read(ctx, func(j *contents) error {
		if err := kube.IgnoreNotFound(s.secrets().Delete(ctx, Name(s.fleet), meta.DeleteOptions{})); err != nil {
			return err
		}
		s.deletePartsBut(ctx, header{}, j.Inputs, j.StatePart)
		return nil
	})
}
