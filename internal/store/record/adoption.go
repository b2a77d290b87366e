package record

import (
	"context"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
)

// Helm drops the Origin of an adopted record when it supersedes that. A caller with no memory of its own therefore
// keeps a copy in a Secret, which goes with the record.

func (s Store) adoptionName() string { return "belay.adopted." + s.Release }

// KeepAdoption notes that the revision has the input, in place of any earlier note.
func (s Store) KeepAdoption(ctx context.Context, adopted Head, input string) error {
	owner := meta.OwnerReference{
		APIVersion: "v1", Kind: "Secret", Name: Name(s.Release, adopted.Revision), UID: adopted.UID,
	}
	secret := &core.Secret{
		ObjectMeta: meta.ObjectMeta{Name: s.adoptionName(), OwnerReferences: []meta.OwnerReference{owner}},
		Type:       "belay.dev/adoption",
		StringData: map[string]string{"input": input},
	}
	_, err := s.Cluster.Secrets(s.Namespace).Create(ctx, secret, meta.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = s.Cluster.Secrets(s.Namespace).Update(ctx, secret, meta.UpdateOptions{})
	}
	return err
}

// ReadAdoption gives the revision 0 unless one of the records has been noted.
func (s Store) ReadAdoption(ctx context.Context, records []Head) (revision int, input string, _ error) {
	secret, err := s.Cluster.Secrets(s.Namespace).Get(ctx, s.adoptionName(), meta.GetOptions{})
	if err != nil {
		return 0, "", kube.IgnoreNotFound(err)
	}
	for _, head := range records {
		if len(secret.OwnerReferences) > 0 && secret.OwnerReferences[0].UID == head.UID {
			return head.Revision, string(secret.Data["input"]), nil
		}
	}
	return 0, "", nil
}
