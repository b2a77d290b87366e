// Package record reads and writes Helm's own release records. Unlike Helm's driver, it writes by compare-and-swap.
package record

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzip"
	"helm.sh/helm/v4/pkg/release/common"
	helm "helm.sh/helm/v4/pkg/release/v1"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/kube"
)

// Release is a record's content.
type Release = helm.Release

// Status is Helm's word for where a record stands.
type Status = common.Status

// The statuses that Belay writes.
const (
	Deployed     = common.StatusDeployed
	Failed       = common.StatusFailed
	Superseded   = common.StatusSuperseded
	Uninstalling = common.StatusUninstalling
	Uninstalled  = common.StatusUninstalled
)

const secretType = "helm.sh/release.v1"

// runAnnotation names the run that made a record. It is no label, because Helm hands labels on to later revisions.
const runAnnotation = "belay.dev/run"

// ErrReplaced means that a record is no longer the one that the run wrote or started from.
var ErrReplaced = errors.New("the release's record was removed or replaced")

// SystemLabels are the labels that Helm keeps for itself.
func SystemLabels() []string {
	return []string{"name", "owner", "status", "version", "createdAt", "modifiedAt"}
}

// Head is what a record's metadata says.
type Head struct {
	Release, Namespace string
	Revision           int
	Status             Status
	UID                types.UID
	Run                string
	// metadata is as it was listed, so that Replace can write without reading first.
	metadata meta.ObjectMeta
	Modified time.Time
}

// HeadOf reads a record's metadata.
func HeadOf(secret meta.ObjectMeta) Head {
	head := Head{
		Release: secret.Labels["name"], Namespace: secret.Namespace, Status: Status(secret.Labels["status"]),
		UID: secret.UID, Run: secret.Annotations[runAnnotation], Modified: secret.CreationTimestamp.Time, metadata: secret,
	}
	head.Revision, _ = strconv.Atoi(secret.Labels["version"]) // Helm always writes a number
	if seconds, err := strconv.ParseInt(secret.Labels["modifiedAt"], 10, 64); err == nil {
		head.Modified = time.Unix(seconds, 0)
	}
	return head
}

// Name is the name of a record's Secret.
func Name(release string, revision int) string {
	return fmt.Sprintf("sh.helm.release.v1.%s.v%d", release, revision)
}

// Store is the records of one release.
type Store struct {
	Cluster            *kube.Cluster
	Namespace, Release string
}

// Get reads one revision.
func (s Store) Get(ctx context.Context, revision int) (*Release, error) {
	_, content, err := s.read(ctx, revision)
	return content, err
}

func (s Store) read(ctx context.Context, revision int) (*core.Secret, *Release, error) {
	secret, err := s.Cluster.Secrets(s.Namespace).Get(ctx, Name(s.Release, revision), meta.GetOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("reading revision %d: %w", revision, err)
	}
	content, err := Decode(secret)
	return secret, content, err
}

// Put writes the run's record, or writes it again after a fix or a lost reply.
func (s Store) Put(ctx context.Context, content *Release, runID string) (*core.Secret, error) {
	secret := &core.Secret{Type: secretType, ObjectMeta: meta.ObjectMeta{
		Name: Name(s.Release, content.Version), Annotations: map[string]string{runAnnotation: runID},
		Labels: map[string]string{"createdAt": strconv.FormatInt(time.Now().Unix(), 10)},
	}}
	if err := fill(secret, content); err != nil {
		return nil, err
	}
	secrets := s.Cluster.Secrets(s.Namespace)
	created, err := secrets.Create(ctx, secret, meta.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		return created, err
	}
	existing, err := secrets.Get(ctx, secret.Name, meta.GetOptions{})
	if err != nil {
		return nil, err
	}
	if existing.Annotations[runAnnotation] != runID {
		return nil, ErrReplaced
	}
	secret.UID, secret.ResourceVersion = existing.UID, existing.ResourceVersion
	return secrets.Update(ctx, secret, meta.UpdateOptions{})
}

// Edit reads the record that head describes, and returns the write that changes it, provided that it is still that very object.
func (s Store) Edit(ctx context.Context, head Head, edit func(*Release)) (write func() error) {
	secret, content, err := s.read(ctx, head.Revision)
	if apierrors.IsNotFound(err) || err == nil && secret.UID != head.UID {
		err = ErrReplaced
	}
	if err != nil {
		return func() error { return err }
	}
	edit(content)
	return func() error { return s.write(ctx, secret, content) }
}

// Change is Edit and its write.
func (s Store) Change(ctx context.Context, head Head, edit func(*Release)) error {
	return s.Edit(ctx, head, edit)()
}

// Replace writes new content over the record, provided that it has not changed since head was listed.
func (s Store) Replace(ctx context.Context, head Head, content *Release) error {
	return s.write(ctx, &core.Secret{Type: secretType, ObjectMeta: *head.metadata.DeepCopy()}, content)
}

func (s Store) write(ctx context.Context, secret *core.Secret, content *Release) error {
	secret.Labels["modifiedAt"] = strconv.FormatInt(time.Now().Unix(), 10)
	if err := fill(secret, content); err != nil {
		return err
	}
	_, err := s.Cluster.Secrets(s.Namespace).Update(ctx, secret, meta.UpdateOptions{})
	return err
}

// Mark sets a record's status, and its description unless that is empty.
func (s Store) Mark(ctx context.Context, head Head, status Status, description string) error {
	return s.Change(ctx, head, func(content *Release) {
		content.Info.Status = status
		if description != "" {
			content.Info.Description = description
		}
	})
}

// Delete removes a record.
func (s Store) Delete(ctx context.Context, head Head) error {
	return kube.IgnoreNotFound(s.Cluster.Secrets(s.Namespace).Delete(ctx, Name(s.Release, head.Revision), *meta.NewPreconditionDeleteOptions(string(head.UID))))
}

func fill(secret *core.Secret, content *Release) error {
	data, err := Encode(content)
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data["release"] = data // a journal may lodge beside it
	maps.Copy(secret.Labels, content.Labels)
	maps.Copy(secret.Labels, map[string]string{
		"name": content.Name, "owner": "helm", "status": content.Info.Status.String(), "version": strconv.Itoa(content.Version),
	})
	return err
}

// Encode writes Helm's format: JSON, gzip, base64. It spends time on compression only where the record needs it to fit.
func Encode(content *Release) ([]byte, error) {
	plain, err := json.Marshal(content)
	if err != nil {
		return nil, fmt.Errorf("encoding the record: %w", err)
	}
	var encoded []byte
	for _, level := range []int{gzip.DefaultCompression, gzip.BestCompression} {
		var packed bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&packed, level) // the level is valid, and a buffer takes every write
		_, _ = writer.Write(plain)
		_ = writer.Close()
		if encoded = base64.StdEncoding.AppendEncode(nil, packed.Bytes()); len(encoded) < core.MaxSecretSize*9/10 {
			break
		}
	}
	return encoded, nil
}

// Decode reads a record's Secret.
func Decode(secret *core.Secret) (*Release, error) {
	content := &Release{}
	if err := decode(secret.Data["release"], content); err != nil || content.Info == nil {
		return nil, fmt.Errorf("the Secret %s is not a readable Helm record; restore it or delete it", secret.Name)
	}
	content.Labels = maps.Clone(secret.Labels)
	for _, label := range SystemLabels() {
		delete(content.Labels, label)
	}
	return content, nil
}

func decode(data []byte, into *Release) error {
	data, err := base64.StdEncoding.AppendDecode(nil, data)
	if err != nil {
		return err
	}
	if reader, err := gzip.NewReader(bytes.NewReader(data)); err == nil { // very old records are not compressed
		if data, err = io.ReadAll(reader); err != nil {
			return err
		}
	}
	return json.Unmarshal(data, into)
}

// Chart names a record's chart as Helm does.
func Chart(content *Release) string {
	if content.Chart == nil || content.Chart.Metadata == nil {
		return ""
	}
	return content.Chart.Metadata.Name + "-" + content.Chart.Metadata.Version
}
