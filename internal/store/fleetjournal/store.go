package fleetjournal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwait "k8s.io/apimachinery/pkg/util/wait"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/retry"
	"github.com/belay/belay/release"
)

const (
	// answerTimeout is how long a home may take to answer before it counts as out of reach.
	answerTimeout = 5 * time.Second
	// mostConflicts is how often a write may lose to another before it fails.
	mostConflicts = 30
)

// ErrMovedOn means that the journal is gone, or no longer has the fence that it was expected to have.
var ErrMovedOn = errors.New("the fleet's journal has moved on")

// Store is one fleet's journal. It is safe for concurrent use.
type Store struct {
	cluster          *kube.Cluster
	namespace, fleet string
}

// For returns the store of a fleet's journal. It sends no request.
func For(cluster *kube.Cluster, namespace, fleetName string) Store {
	return Store{cluster, namespace, fleetName}
}

func (s Store) secrets() typedcore.SecretInterface { return s.cluster.Secrets(s.namespace) }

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

// get returns an empty journal and no Secret if there is none.
func (s Store) get(ctx context.Context) (*Journal, *core.Secret, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	secret, err := s.secrets().Get(ctx, Name(s.fleet), meta.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &Journal{}, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	j, err := decode(secret)
	return j, secret, err
}

// Read returns the journal with its state, or nil if there is none.
func (s Store) Read(ctx context.Context) (*Journal, error) {
	var found *Journal
	err := s.readingParts(func() error {
		j, secret, err := s.get(ctx)
		if secret == nil || err != nil {
			return err
		}
		packed, err := s.packedState(ctx, j)
		if err != nil {
			return err
		}
		j.State, err = fleet.Unpack(packed)
		switch {
		case errors.Is(err, fleet.ErrNotAState):
			return damaged(s.namespace, s.fleet)
		case err != nil:
			return UnreadableError(err.Error())
		}
		found = j
		return nil
	})
	if err != nil {
		return nil, err
	}
	if found != nil && found.State.Name != s.fleet {
		return nil, damaged(s.namespace, s.fleet)
	}
	return found, nil
}

func (s Store) packedState(ctx context.Context, j *Journal) ([]byte, error) {
	if j.StatePart.Chunks == 0 {
		return j.packedState, nil
	}
	return s.getPart(ctx, j.StatePart)
}

// ReadInputs returns the data of the layers of the fleet as it is by now, by digest.
func (s Store) ReadInputs(ctx context.Context) (inputs map[string][]byte, _ error) {
	err := s.readingParts(func() error {
		j, secret, err := s.get(ctx)
		if secret == nil || err != nil {
			return err
		}
		data, err := s.getPart(ctx, j.Inputs)
		if err == nil && unpack(data, &inputs) != nil {
			return damaged(s.namespace, s.fleet)
		}
		return err
	})
	return inputs, err
}

// readingParts repeats a read whose part the owner has just replaced.
func (s Store) readingParts(read func() error) error {
	isGone := func(err error) bool { return errors.Is(err, errPartGone) }
	err := retry.OnError(apiwait.Backoff{Steps: 5}, isGone, read)
	if isGone(err) {
		return damaged(s.namespace, s.fleet)
	}
	return err
}

// CheckFence fails with ErrMovedOn unless the journal has the fence. It reads only metadata.
func (s Store) CheckFence(ctx context.Context, fence fleet.Fence) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	secrets := s.cluster.Metadata.Resource(core.SchemeGroupVersion.WithResource("secrets")).Namespace(s.namespace)
	found, err := secrets.Get(ctx, Name(s.fleet), meta.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && found.Annotations[fenceAnnotation] != fenceText(fence) {
		return ErrMovedOn
	}
	return err
}

// CheckWritable tries, by a dry run, whether the namespace takes the journal, or is one that Save would create.
func (s Store) CheckWritable(ctx context.Context, createsNamespace bool) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	secret := &core.Secret{ObjectMeta: meta.ObjectMeta{Name: Name(s.fleet)}, Type: secretType}
	_, err := s.secrets().Create(ctx, secret, meta.CreateOptions{DryRun: []string{meta.DryRunAll}})
	if apierrors.IsAlreadyExists(err) || createsNamespace && apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// swap edits the journal by compare-and-swap. The edit may run more than once, and gets an empty journal if there is
// none. If it fails, nothing is written.
func (s Store) swap(ctx context.Context, edit func(*Journal) error) error {
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(apiwait.Backoff{Steps: mostConflicts + 1}, lostRace, func() error {
		j, secret, err := s.get(ctx)
		if err != nil {
			return err
		}
		j.dropExpiredRequests(s.cluster.Now())
		if err := edit(j); err != nil {
			return err
		}
		return s.write(ctx, j, secret)
	})
}

// write creates the Secret if it is nil.
func (s Store) write(ctx context.Context, j *Journal, secret *core.Secret) error {
	ctx, cancel := context.WithTimeout(ctx, 2*answerTimeout)
	defer cancel()
	isNew := secret == nil
	if isNew {
		secret = &core.Secret{}
	}
	err := j.encode(s.fleet, secret)
	switch {
	case err != nil:
	case isNew:
		_, err = s.secrets().Create(ctx, secret, meta.CreateOptions{})
	default:
		_, err = s.secrets().Update(ctx, secret, meta.UpdateOptions{})
	}
	return err
}

// visit is swap for one who does not own the journal, and so never creates it.
func (s Store) visit(ctx context.Context, edit func(*Journal) error) error {
	return s.swap(ctx, func(j *Journal) error {
		if j.Owner.Token == "" {
			return ErrMovedOn
		}
		return edit(j)
	})
}

// Request leaves a command for the owner, who looks every few seconds while the fleet moves.
func (s Store) Request(ctx context.Context, command fleet.Command) error {
	return s.visit(ctx, func(j *Journal) error {
		j.withdraw(command.ID)
		j.Requests = append(j.Requests, request{command, s.cluster.Now()})
		encoded, err := json.Marshal(j.Requests)
		if len(encoded) > mostRequestBytes {
			return trouble.Bad("the journal has no room for this decision while another machine moves the fleet; " +
				"pause the fleet first, or put large values in the file")
		}
		return err
	})
}

// Withdraw takes a command back. The owner may have it already.
func (s Store) Withdraw(ctx context.Context, id string) error {
	return s.visit(ctx, func(j *Journal) error {
		j.withdraw(id)
		return nil
	})
}

func (j *Journal) withdraw(id string) {
	j.Requests = slices.DeleteFunc(j.Requests, func(r request) bool { return r.ID == id })
}

// KeepDiffs stores those of a gate, so that the next one who looks need not plan them.
func (s Store) KeepDiffs(ctx context.Context, gate string, diffs []release.FleetDiff) error {
	packed, err := pack(diffs)
	if err != nil {
		return err
	}
	if len(packed) > mostDiffBytes {
		return fmt.Errorf("they take %d bytes, which is too many", len(packed))
	}
	return s.visit(ctx, func(j *Journal) error {
		j.DiffsOf = gate
		j.packedDiffs = packed
		return nil
	})
}
