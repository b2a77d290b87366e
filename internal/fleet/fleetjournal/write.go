package fleetjournal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/retry"
)

// RenewEvery is how often an owner writes the journal while the fleet moves.
const RenewEvery = 3 * time.Second

// Edit makes a person's change, and creates the journal if there is none. next may be called more than once. It gets
// nil if there is no journal, and nothing is written if it fails.
func (s *Store) Edit(
	ctx context.Context, next func(stored *fleet.State) (*fleet.State, error),
) (reply fleet.Reply, _ error) {
	err := s.swap(ctx, nil, func(j *contents) error {
		stored, err := s.stateIn(ctx, j)
		if err != nil {
			return err
		}
		state, err := next(stored)
		reply.Packed.State = state
		if err != nil {
			return err
		}
		j.Unread = j.Unread || stored == nil || state.Changes != stored.Changes
		j.Rests = j.Rests || state.Owner == fleet.Owner{}
		if err := s.put(ctx, j, state); err != nil {
			return err
		}
		reply = j.reply(s.cluster.Now())
		reply.Packed.State = state.WithoutInputs()
		return nil
	})
	return reply, err
}

// Save writes the owner's next state. If the journal no longer has the stamp, it returns the journal instead.
func (s *Store) Save(ctx context.Context, state *fleet.State, stamp string) (reply fleet.Reply, _ error) {
	err := s.swap(ctx, s.last.Load(), func(j *contents) error {
		if j.stamp() != stamp {
			return ErrMovedOn
		}
		j.Renewed = s.cluster.Now()
		j.Rests = !state.LastPhase.Moving()
		j.Unread = false
		if err := s.put(ctx, j, state); err != nil {
			return err
		}
		reply = j.reply(j.Renewed)
		reply.Saved = true
		return nil
	})
	if errors.Is(err, ErrMovedOn) {
		return s.Read(ctx, false)
	}
	return reply, err
}

// put gives the journal a state, and uploads the parts that this takes.
func (s *Store) put(ctx context.Context, j *contents, state *fleet.State) error {
	j.Owner = lease{
		Token:      state.Owner.Token,
		Changes:    state.Changes,
		Temporal:   cmp.Or(state.Owner.Temporal, j.Owner.Temporal),
		Generation: state.Generation,
	}
	if err := s.putInputs(ctx, j, state); err != nil {
		return err
	}
	packed, err := state.WithoutInputs().Pack()
	j.packedState, j.StatePart = packed, part{}
	if err == nil && len(packed) > mostStateBytes {
		j.packedState = nil
		j.StatePart, err = s.putPart(ctx, "", packed)
	}
	return err
}

// putInputs uploads all that the state needs as one part, unless the journal has just that.
func (s *Store) putInputs(ctx context.Context, j *contents, state *fleet.State) error {
	digests := state.Digests()
	key := manifest.Digest(digests)
	if len(state.Inputs) == 0 && (j.Inputs.Key == key || j.Inputs.Key == "") {
		return nil
	}
	// If the part is gone, an apply brings it back. If another writer has just replaced it, this write fails anyway.
	stored, err := s.inputsIn(ctx, j)
	if err != nil && !errors.Is(err, errPartGone) || err == nil && j.Inputs.Key == key {
		return err
	}
	inputs := map[string][]byte{}
	for _, digest := range digests { // one that is nowhere to be had fails only the members that need it
		if data, isNew := state.Inputs[digest]; isNew {
			inputs[digest] = data
		} else if data, isStored := stored[digest]; isStored {
			inputs[digest] = data
		}
	}
	if len(inputs) < len(digests) {
		key = "" // so that the next apply brings the rest
	}
	packed, err := pack(inputs)
	if err != nil {
		return err
	}
	j.Inputs, err = s.putPart(ctx, key, packed)
	return err
}

// Renew shows that the owner with that token lives. It fails with ErrMovedOn if the owner must read the journal.
func (s *Store) Renew(ctx context.Context, token string) error {
	errIsFresh := errors.New("the lease is fresh")
	err := s.swap(ctx, nil, func(j *contents) error {
		switch {
		case j.Owner.Token != token, j.Unread:
			return ErrMovedOn
		case s.cluster.Now().Sub(j.Renewed) < RenewEvery:
			return errIsFresh
		}
		j.Renewed = s.cluster.Now()
		return nil
	})
	if errors.Is(err, errIsFresh) {
		return nil
	}
	return err
}

// KeepDiffs stores those of a gate, so that the next person who looks need not plan them.
func (s *Store) KeepDiffs(ctx context.Context, diffs fleet.GateDiffs) error {
	packed, err := pack(diffs.Diffs)
	if err != nil {
		return err
	}
	if len(packed) > mostDiffBytes {
		return fmt.Errorf("they take %d bytes, which is too many", len(packed))
	}
	return s.swap(ctx, nil, func(j *contents) error {
		if !j.exists() {
			return ErrMovedOn
		}
		j.DiffsOf = diffs.Gate
		j.packedDiffs = packed
		return nil
	})
}

// swap edits the journal by compare-and-swap. The first try is on the guess, unless that is nil.
func (s *Store) swap(ctx context.Context, guess *core.Secret, edit func(*contents) error) error {
	if guess != nil {
		if err := s.trySwap(ctx, guess, edit); !lostRace(err) && !errors.Is(err, ErrMovedOn) {
			return err
		}
	}
	err := retry.OnError(apiwait.Backoff{Steps: mostConflicts + 1}, lostRace, func() error {
		secret, err := s.get(ctx)
		if err != nil {
			return err
		}
		return s.trySwap(ctx, secret, edit)
	})
	if errors.Is(err, errPartGone) {
		return damaged(s.namespace, s.fleet)
	}
	return err
}

func lostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, errPartGone)
}

// trySwap creates the Secret if that is nil. Afterwards it deletes the parts that the journal is known not to have.
func (s *Store) trySwap(ctx context.Context, secret *core.Secret, edit func(*contents) error) error {
	j, err := decode(secret)
	if err != nil {
		return err
	}
	before := j.header
	editErr := edit(j)
	if editErr == nil {
		err = s.write(ctx, j, secret)
	}
	switch {
	case editErr != nil, lostRace(err), apierrors.IsForbidden(err), errors.Is(err, ErrMovedOn):
		s.deletePartsBut(ctx, before, j.Inputs, j.StatePart)
	case err == nil:
		s.deletePartsBut(ctx, j.header, before.Inputs, before.StatePart)
	} // otherwise the write may have landed, so all parts stay
	return cmp.Or(editErr, err)
}

func (s *Store) write(ctx context.Context, j *contents, before *core.Secret) error {
	ctx, cancel := context.WithTimeout(ctx, 2*answerTimeout)
	defer cancel()
	secret := &core.Secret{}
	if before != nil {
		secret.ObjectMeta = *before.ObjectMeta.DeepCopy()
	}
	err := j.encode(s.fleet, secret)
	switch {
	case err != nil:
	case before == nil:
		secret, err = s.secrets().Create(ctx, secret, meta.CreateOptions{})
	default:
		secret, err = s.secrets().Update(ctx, secret, meta.UpdateOptions{})
		if apierrors.IsNotFound(err) {
			err = ErrMovedOn
		}
	}
	if err == nil {
		s.last.Store(secret)
	}
	return err
}
