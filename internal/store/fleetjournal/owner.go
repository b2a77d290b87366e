package fleetjournal

import (
	"cmp"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/manifest"
)

// Writer is the journal as its owner sees it, or one who would be that.
type Writer struct {
	Store
	// Engine is the ID of the writer's Temporal. It is empty for a command, which leaves the fleet with no owner.
	Engine string
	// Input finds the data of a layer.
	Input func(digest string) ([]byte, error)
}

// saving is one Save in progress.
type saving struct {
	Writer
	state *fleet.State
	// inputs and statePart are what has been uploaded.
	inputs, statePart part
	// before and after are the journal's as last found, and as then written.
	before, after header
	result        fleet.Saved
}

// Save writes the state, and so claims the journal or renews the claim, unless the state's claim forbids that.
func (w Writer) Save(ctx context.Context, state *fleet.State) (fleet.Saved, error) {
	s := &saving{Writer: w, state: state}
	write := func() error { return w.swap(ctx, func(j *Journal) error { return s.edit(ctx, j) }) }
	err := write()
	if apierrors.IsNotFound(err) && state.Home.CreateNamespace {
		if err := w.cluster.EnsureNamespace(ctx, w.namespace); err != nil {
			return fleet.Saved{}, err
		}
		err = write()
	}
	switch {
	case errors.Is(err, ErrMovedOn):
		w.deletePartsBut(ctx, s.before, s.inputs, s.statePart)
	case err != nil: // the write may have landed, so its parts stay
		return fleet.Saved{}, err
	default:
		w.deletePartsBut(ctx, s.after, s.before.Inputs, s.before.StatePart)
	}
	return s.result, nil
}

func (s *saving) edit(ctx context.Context, j *Journal) (err error) {
	s.before = j.header
	s.result = fleet.Saved{}
	claim := s.state.Claim
	isOwn := j.Owner.Token == claim.Token
	switch mayReplace := s.state.MayReplace(j.Owner, s.Engine); {
	case !mayReplace && isOwn:
		s.result.Later, err = s.packedState(ctx, j)
		return cmp.Or(err, ErrMovedOn)
	case !mayReplace:
		s.result.Lost = true
		return ErrMovedOn
	case claim.Blind && !isOwn:
		s.result.Replaced, err = s.packedState(ctx, j)
	}
	if err := cmp.Or(err, s.putInputs(ctx, j)); err != nil {
		return err
	}
	if err := s.putState(ctx, j); err != nil {
		return err
	}
	j.Owner = fleet.Owner{Fence: claim.Fence, Engine: s.Engine, Generation: s.state.Generation}
	j.Renewed = s.cluster.Now()
	j.Requests = slices.DeleteFunc(j.Requests, func(r request) bool { return s.state.DecisionOn(r.ID) != nil })
	for _, waiting := range j.Requests {
		waiting.Access = nil // another machine does not choose among this one's credentials
		s.result.Requests = append(s.result.Requests, waiting.Command)
	}
	s.after = j.header
	return nil
}

// putInputs uploads all layers together, unless the journal has just those.
func (s *saving) putInputs(ctx context.Context, j *Journal) error {
	digests := s.state.Digests()
	key := manifest.Digest(digests)
	if j.Inputs.Key == key {
		return nil
	}
	if s.inputs.Key != key {
		inputs := map[string][]byte{}
		for _, digest := range digests {
			data, err := s.Input(digest)
			if err != nil {
				return err
			}
			inputs[digest] = data
		}
		packed, err := pack(inputs)
		if err != nil {
			return err
		}
		s.inputs, err = s.putPart(ctx, key, packed)
		if err != nil {
			return err
		}
	}
	j.Inputs = s.inputs
	return nil
}

func (s *saving) putState(ctx context.Context, j *Journal) error {
	packed, err := s.state.AsJournaled().Pack()
	if err != nil {
		return err
	}
	if len(packed) <= mostStateBytes {
		j.packedState = packed
		j.StatePart = part{}
		return nil
	}
	if s.statePart.Chunks == 0 {
		s.statePart, err = s.putPart(ctx, "", packed)
	}
	j.packedState = nil
	j.StatePart = s.statePart
	return err
}

// Renew shows that the owner with that token lives, and reports whether commands wait for it.
func (s Store) Renew(ctx context.Context, token string) (hasRequests bool, _ error) {
	err := s.visit(ctx, func(j *Journal) error {
		if j.Owner.Token != token {
			return ErrMovedOn
		}
		j.Renewed = s.cluster.Now()
		hasRequests = len(j.Requests) > 0
		return nil
	})
	return hasRequests, err
}
