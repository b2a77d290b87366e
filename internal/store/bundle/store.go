package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/klauspost/compress/gzip"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// Format is the version of the stored form.
const Format = 1

const (
	chunkSize = 900 << 10
	runLabel  = "belay.dev/bundle-of"
)

// ErrMissing means that a part is not in the cluster.
var ErrMissing = trouble.Bad("the run's bundle is missing, as after a command that was killed while it uploaded; start the run again")

// Packed is a part of a bundle, ready to store.
type Packed struct {
	Digest string
	Data   []byte
}

// Pack encodes an Input or a Rendered.
func Pack[T Input | Rendered](part *T) (Packed, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if err := json.NewEncoder(writer).Encode(part); err != nil {
		return Packed{}, trouble.Bad("the values cannot be stored as JSON: %v", err)
	}
	_ = writer.Close() // a buffer takes every write
	return Packed{Digest: digest(packed.Bytes()), Data: packed.Bytes()}, nil
}

// Unpack decodes an Input or a Rendered.
func Unpack[T Input | Rendered](packed Packed) (*T, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed.Data))
	if err != nil || digest(packed.Data) != packed.Digest {
		return nil, trouble.New(trouble.Final, "DamagedBundle", "the run's bundle does not match its digest; abort the run and start again")
	}
	part := new(T)
	decoder := json.NewDecoder(reader)
	decoder.UseNumber()
	if err := decoder.Decode(part); err != nil {
		return nil, fmt.Errorf("decoding the run's bundle: %w", err)
	}
	if input, ok := any(part).(*Input); ok {
		input.restoreNumbers()
	}
	return part, nil
}

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// Store is the bundle of one run.
type Store struct {
	Cluster *kube.Cluster
	State   run.State
}

func (s Store) name(digest string, chunk int) string {
	return fmt.Sprintf("belay.bundle.%s.%.8s.%.16s.%d", s.State.Release, s.State.ID, digest[min(len(digest), len("sha256:")):], chunk)
}

// Put stores a part. That of an uninstall goes into the journal itself if the namespace has no room for it.
func (s Store) Put(ctx context.Context, packed Packed) error {
	if len(packed.Data) == 0 {
		return nil
	}
	if !journal.InRecord(s.State) {
		err := s.putChunks(ctx, packed)
		if err == nil || s.State.Operation != release.Uninstall || trouble.Classify(err).Fault != run.FaultQuota {
			return err
		}
	}
	_, err := journal.For(s.Cluster, s.State).Update(ctx, s.State, func(j *journal.Journal) {
		j.Parts = map[string][]byte{packed.Digest: packed.Data}
	})
	return err
}

// putChunks writes Secrets that the journal owns, so that they never outlive it.
func (s Store) putChunks(ctx context.Context, packed Packed) error {
	chunks := slices.Collect(slices.Chunk(packed.Data, chunkSize))
	return parallel.Each(chunks, func(i int, chunk []byte) error {
		_, err := s.Cluster.Secrets(s.State.Namespace).Create(ctx, &core.Secret{
			ObjectMeta: meta.ObjectMeta{
				Name: s.name(packed.Digest, i), Labels: map[string]string{runLabel: s.State.ID},
				OwnerReferences: []meta.OwnerReference{{
					APIVersion: "v1", Kind: "Secret", Name: journal.Name(s.State.Release, s.State.Revision), UID: types.UID(s.State.Claim.JournalUID),
				}},
			},
			Type: "belay.dev/bundle", Immutable: new(true),
			Data: map[string][]byte{"format": []byte(strconv.Itoa(Format)), "chunks": []byte(strconv.Itoa(len(chunks))), "data": chunk},
		}, meta.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("storing the bundle: %w", err)
		}
		return nil
	})
}

// Get reads a part.
func Get[T Input | Rendered](ctx context.Context, s Store, digest string) (*T, error) {
	packed := Packed{Digest: digest}
	for i, chunks := 0, 1; i < chunks; i++ {
		secret, err := s.Cluster.Secrets(s.State.Namespace).Get(ctx, s.name(digest, i), meta.GetOptions{})
		if apierrors.IsNotFound(err) {
			return fromJournal[T](ctx, s, digest)
		} else if err != nil {
			return nil, fmt.Errorf("reading the bundle: %w", err)
		}
		if format := string(secret.Data["format"]); format != strconv.Itoa(Format) {
			return nil, trouble.New(trouble.Final, "NewerBundle", "the run's bundle has format %.10q, from a newer Belay; upgrade Belay", format)
		}
		chunks, _ = strconv.Atoi(string(secret.Data["chunks"])) // the digest catches a wrong count
		packed.Data = append(packed.Data, secret.Data["data"]...)
	}
	return Unpack[T](packed)
}

func fromJournal[T Input | Rendered](ctx context.Context, s Store, digest string) (*T, error) {
	if s.State.Operation != release.Uninstall {
		return nil, ErrMissing
	}
	j, err := journal.For(s.Cluster, s.State).Read(ctx)
	if err != nil {
		return nil, err
	}
	if j.Parts[digest] == nil {
		return nil, ErrMissing
	}
	return Unpack[T](Packed{Digest: digest, Data: j.Parts[digest]})
}

// Chunks lists the Secrets of every part.
func (s Store) Chunks(ctx context.Context) ([]meta.PartialObjectMetadata, error) {
	return s.Cluster.SecretHeads(ctx, s.State.Namespace, runLabel+"="+s.State.ID)
}

// Delete removes chunks.
func (s Store) Delete(ctx context.Context, chunks []meta.PartialObjectMetadata) error {
	return parallel.Each(chunks, func(_ int, chunk meta.PartialObjectMetadata) error {
		return kube.IgnoreNotFound(s.Cluster.Secrets(s.State.Namespace).Delete(ctx, chunk.Name, meta.DeleteOptions{}))
	})
}
