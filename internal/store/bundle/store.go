package bundle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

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
var ErrMissing = trouble.New(trouble.BadInput, run.ReasonBadInput,
	"the run's chart and values are missing from the cluster, perhaps because the command was killed while it "+
		"uploaded them; start the run again",
).WithCode(run.CodeNoBundle)

// Store is the bundle of one run.
type Store struct {
	Cluster *kube.Cluster
	Run     run.Ref
	// Owner is needed where a part has to go into the journal.
	Owner run.Owner
}

// For returns the store of the run's bundle. It sends no request.
func For(cluster *kube.Cluster, ref run.Ref, owner run.Owner) Store {
	return Store{Cluster: cluster, Run: ref, Owner: owner}
}

func (s Store) chunkName(digest string, chunk int) string {
	sum := strings.TrimPrefix(digest, "sha256:")
	return fmt.Sprintf("belay.bundle.%s.%.8s.%.16s.%d", s.Run.Release, s.Run.ID, sum, chunk)
}

// Upload packs a part and stores it, and returns its digest.
func Upload[T Input | Rendered](ctx context.Context, s Store, part *T) (digest string, _ error) {
	packed, err := Pack(part)
	if err != nil {
		return "", err
	}
	return packed.Digest, s.Put(ctx, packed)
}

// Put stores a part. That of an uninstall goes into the journal itself if the namespace has no room for it.
func (s Store) Put(ctx context.Context, packed Packed) error {
	if len(packed.Data) == 0 {
		return nil
	}
	if journal.InRecord(s.Run) {
		return s.putInJournal(ctx, packed)
	}
	chunks := slices.Collect(slices.Chunk(packed.Data, chunkSize))
	err := parallel.Each(chunks, func(i int, chunk []byte) error {
		return s.putChunk(ctx, s.chunkName(packed.Digest, i), chunk, len(chunks))
	})
	noRoom := err != nil && trouble.Classify(err).ErrorCode == run.CodeQuota
	if noRoom && s.Run.Operation == release.Uninstall {
		return s.putInJournal(ctx, packed)
	}
	return err
}

// putChunk writes a Secret that the journal owns, so that it never outlives that.
func (s Store) putChunk(ctx context.Context, name string, data []byte, chunks int) error {
	owner := meta.OwnerReference{
		APIVersion: "v1",
		Kind:       "Secret",
		Name:       journal.Name(s.Run.Release, s.Run.Revision),
		UID:        types.UID(s.Run.JournalUID),
	}
	secret := &core.Secret{
		ObjectMeta: meta.ObjectMeta{
			Name:            name,
			Labels:          map[string]string{runLabel: s.Run.ID},
			OwnerReferences: []meta.OwnerReference{owner},
		},
		Type:      "belay.dev/bundle",
		Immutable: new(true),
		Data: map[string][]byte{
			"format": []byte(strconv.Itoa(Format)),
			"chunks": []byte(strconv.Itoa(chunks)),
			"data":   data,
		},
	}
	_, err := s.Cluster.Secrets(s.Run.Namespace).Create(ctx, secret, meta.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("storing the chart and values in the cluster: %w", err)
	}
	return nil
}

func (s Store) putInJournal(ctx context.Context, packed Packed) error {
	writer := journal.Writer{Store: journal.For(s.Cluster, s.Run), Owner: s.Owner}
	_, err := writer.Update(ctx, func(j *journal.Journal) {
		j.BundleParts = map[string][]byte{packed.Digest: packed.Data}
	})
	return err
}

// Get reads a part.
func Get[T Input | Rendered](ctx context.Context, s Store, digest string) (*T, error) {
	data, err := s.getChunks(ctx, digest)
	if errors.Is(err, ErrMissing) && s.Run.Operation == release.Uninstall {
		data, err = s.getFromJournal(ctx, digest)
	}
	if err != nil {
		return nil, err
	}
	return Unpack[T](Packed{Digest: digest, Data: data})
}

func (s Store) getChunks(ctx context.Context, digest string) ([]byte, error) {
	var data []byte
	chunks := 1 // until the first one says
	for i := 0; i < chunks; i++ {
		secret, err := s.Cluster.Secrets(s.Run.Namespace).Get(ctx, s.chunkName(digest, i), meta.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, ErrMissing
		}
		if err != nil {
			return nil, fmt.Errorf("reading the run's chart and values: %w", err)
		}
		if format := string(secret.Data["format"]); format != strconv.Itoa(Format) {
			return nil, trouble.New(trouble.Final, "NewerBundle",
				"the run's chart and values are stored in format %.10q, from a newer Belay; upgrade Belay", format)
		}
		chunks, _ = strconv.Atoi(string(secret.Data["chunks"])) // the digest catches a wrong count
		data = append(data, secret.Data["data"]...)
	}
	return data, nil
}

func (s Store) getFromJournal(ctx context.Context, digest string) ([]byte, error) {
	j, err := journal.For(s.Cluster, s.Run).Read(ctx)
	if err != nil {
		return nil, err
	}
	if j.BundleParts[digest] == nil {
		return nil, ErrMissing
	}
	return j.BundleParts[digest], nil
}

// Chunks lists the Secrets of every part.
func (s Store) Chunks(ctx context.Context) ([]meta.PartialObjectMetadata, error) {
	return s.Cluster.SecretMetadata(ctx, s.Run.Namespace, runLabel+"="+s.Run.ID)
}

// Delete removes chunks.
func (s Store) Delete(ctx context.Context, chunks []meta.PartialObjectMetadata) error {
	return parallel.Each(chunks, func(_ int, chunk meta.PartialObjectMetadata) error {
		return kube.IgnoreNotFound(s.Cluster.Secrets(s.Run.Namespace).Delete(ctx, chunk.Name, meta.DeleteOptions{}))
	})
}
