package fleetjournal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
)

const chunkSize = 900 << 10

// errPartGone means that a part is missing, as when the journal has got a new one since it was read.
var errPartGone = errors.New("one of the Secrets that store the fleet is missing")

// part is data in Secrets of its own. Its ID is random, so that no two writers share one that either could delete.
type part struct {
	ID     string `json:"id"`
	Chunks int    `json:"chunks"`
	// Key names the content.
	Key string `json:"key,omitempty"`
}

func (s *Store) chunkNames(p part) (names []string) {
	for chunk := range p.Chunks {
		names = append(names, fmt.Sprintf("belay.fleet-part.%s.%s.%d", s.fleet, p.ID, chunk))
	}
	return names
}

func (s *Store) putPart(ctx context.Context, key string, data []byte) (part, error) {
	chunks := slices.Collect(slices.Chunk(data, chunkSize))
	p := part{ID: uuid.NewString()[:8], Chunks: len(chunks), Key: key}
	err := parallel.Each(s.chunkNames(p), func(i int, name string) error {
		labels := map[string]string{fleetLabel: s.fleet, roleLabel: "part"}
		_, err := s.secrets().Create(ctx, &core.Secret{
			ObjectMeta: meta.ObjectMeta{Name: name, Labels: labels},
			Type:       secretType,
			Immutable:  new(true),
			Data:       map[string][]byte{"data": chunks[i]},
		}, meta.CreateOptions{})
		return err
	})
	if err != nil {
		s.deletePartsBut(ctx, header{}, p)
		return part{}, err
	}
	return p, nil
}

func (s *Store) getPart(ctx context.Context, p part) ([]byte, error) {
	chunks := make([][]byte, p.Chunks)
	err := parallel.Each(s.chunkNames(p), func(i int, name string) error {
		secret, err := s.secrets().Get(ctx, name, meta.GetOptions{})
		if apierrors.IsNotFound(err) {
			return errPartGone
		}
		if err == nil {
			chunks[i] = secret.Data["data"]
		}
		return err
	})
	return slices.Concat(chunks...), err
}

// deletePartsBut deletes those of the parts that the journal does not have.
func (s *Store) deletePartsBut(ctx context.Context, kept header, parts ...part) {
	var names []string
	for _, p := range parts {
		if p != kept.Inputs && p != kept.StatePart {
			names = append(names, s.chunkNames(p)...)
		}
	}
	logs.Dropped(ctx, "deleting a part of the fleet's journal", parallel.Each(names, func(_ int, name string) error {
		return kube.IgnoreNotFound(s.secrets().Delete(ctx, name, meta.DeleteOptions{}))
	}))
}
