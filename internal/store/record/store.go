package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
)

// ErrReplaced means that a record is no longer the one that the run wrote or started from.
var ErrReplaced = errors.New("the release Secret was removed or replaced")

// Store is the records of one release.
type Store struct {
	Cluster            *kube.Cluster
	Namespace, Release string
}

// For returns the store of the run's release. It sends no request.
func For(cluster *kube.Cluster, ref run.Ref) Store {
	return Store{Cluster: cluster, Namespace: ref.Namespace, Release: ref.Release}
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

// Marks are what a run notes on its record, beside the content.
type Marks struct {
	Run, ChartDigest string
	FromHelm3        bool
}

// Put writes the run's record, or writes it again after a fix or a lost reply.
func (s Store) Put(ctx context.Context, content *Release, marks Marks) (*core.Secret, error) {
	secret := &core.Secret{
		Type: secretType,
		ObjectMeta: meta.ObjectMeta{
			Name:        Name(s.Release, content.Version),
			Annotations: map[string]string{runAnnotation: marks.Run},
			Labels:      map[string]string{"createdAt": unixNow()},
		},
	}
	if marks.ChartDigest != "" {
		secret.Annotations[chartAnnotation] = marks.ChartDigest
	}
	if marks.FromHelm3 {
		secret.Annotations[helm3Annotation] = "true"
	}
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
	if existing.Annotations[runAnnotation] != marks.Run {
		return nil, ErrReplaced
	}
	secret.UID = existing.UID
	secret.ResourceVersion = existing.ResourceVersion
	return secrets.Update(ctx, secret, meta.UpdateOptions{})
}

// Draft is a record that was read in order to be changed.
type Draft struct {
	Content *Release
	secret  *core.Secret
}

// Open reads the record that head describes, provided that it is still that very object.
func (s Store) Open(ctx context.Context, head Head) (Draft, error) {
	secret, content, err := s.read(ctx, head.Revision)
	if apierrors.IsNotFound(err) || err == nil && secret.UID != head.UID {
		return Draft{}, ErrReplaced
	}
	return Draft{Content: content, secret: secret}, err
}

// Save writes a draft, provided that its record has not changed since it was read.
func (s Store) Save(ctx context.Context, draft Draft) error {
	draft.secret.Labels["modifiedAt"] = unixNow()
	if err := fill(draft.secret, draft.Content); err != nil {
		return err
	}
	_, err := s.Cluster.Secrets(s.Namespace).Update(ctx, draft.secret, meta.UpdateOptions{})
	return err
}

// Replace writes new content over the record, provided that it has not changed since head was listed.
func (s Store) Replace(ctx context.Context, head Head, content *Release) error {
	secret := &core.Secret{Type: secretType, ObjectMeta: *head.metadata.DeepCopy()}
	return s.Save(ctx, Draft{Content: content, secret: secret})
}

// Mark sets a record's status, and its description unless that is empty.
func (s Store) Mark(ctx context.Context, head Head, status Status, description string) error {
	draft, err := s.Open(ctx, head)
	if err != nil {
		return err
	}
	info := draft.Content.Info
	info.Status = status
	info.Description = cmp.Or(description, info.Description)
	if status == Uninstalled {
		info.Deleted = time.Now()
	}
	return s.Save(ctx, draft)
}

// Delete removes a record.
func (s Store) Delete(ctx context.Context, head Head) error {
	options := meta.NewPreconditionDeleteOptions(string(head.UID))
	err := s.Cluster.Secrets(s.Namespace).Delete(ctx, Name(s.Release, head.Revision), *options)
	return kube.IgnoreNotFound(err)
}

func unixNow() string { return strconv.FormatInt(time.Now().Unix(), 10) }
