package proposal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

// Format is the version of the stored form.
const Format = 1

const label = "belay.dev/proposal"

// ErrChanged means that nothing was written, since another command has changed the proposal after it was read.
var ErrChanged = errors.New("another command has changed the plan meanwhile")

// Store has the proposals of one cluster.
type Store struct{ Cluster *kube.Cluster }

const prefix = "belay.proposal."

// SecretName is the name of the Secret that has it.
func (p *Proposal) SecretName() string { return prefix + p.Namespace + "." + p.Release }

// List reads the wanted ones among those that are kept in a namespace, or in all if that is empty. Beside an error for
// one that cannot be decoded, it returns the others.
func (s Store) List(
	ctx context.Context, home string, isWanted func(namespace, name string) bool,
) (all []*Proposal, _ error) {
	list, err := s.Cluster.Secrets(home).List(ctx, kube.Listing(ctx, label))
	if err != nil {
		return nil, fmt.Errorf("listing the plans that await approval: %w", err)
	}
	var errs []error
	for _, secret := range list.Items {
		namespace, name, _ := strings.Cut(strings.TrimPrefix(secret.Name, prefix), ".")
		if !isWanted(namespace, name) {
			continue
		}
		p, err := decode(&secret)
		if errs = append(errs, err); err == nil {
			all = append(all, p)
		}
	}
	return all, errors.Join(errs...)
}

// Reread gives the proposal as it is now, or nil if it is gone.
func (s Store) Reread(ctx context.Context, p *Proposal) (*Proposal, error) {
	secret, err := s.Cluster.Secrets(p.Home).Get(ctx, p.SecretName(), meta.GetOptions{})
	if err != nil {
		return nil, kube.IgnoreNotFound(err)
	}
	return decode(secret)
}

// Create stores a new one in its release's namespace. If that does not exist yet, it takes the first of the others that
// it may write to, and leaves out the webhook, whose address is often a secret.
func (s Store) Create(ctx context.Context, p *Proposal, others ...string) error {
	p.Home = p.Namespace
	for {
		err := s.write(p, func(secret *core.Secret) (*core.Secret, error) {
			return s.Cluster.Secrets(p.Home).Create(ctx, secret, meta.CreateOptions{})
		})
		isNoHome := apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && p.Home != p.Namespace
		if !isNoHome || len(others) == 0 {
			return err
		}
		p.Home, others = others[0], others[1:]
	}
}

// Update writes a proposal that was read, and has been edited since.
func (s Store) Update(ctx context.Context, p *Proposal) error {
	err := s.write(p, func(secret *core.Secret) (*core.Secret, error) {
		return s.Cluster.Secrets(p.Home).Update(ctx, secret, meta.UpdateOptions{})
	})
	if apierrors.IsNotFound(err) {
		return ErrChanged
	}
	return err
}

func (s Store) write(p *Proposal, send func(*core.Secret) (*core.Secret, error)) error {
	secret, err := encode(*p)
	if err == nil {
		secret, err = send(secret)
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return ErrChanged
	case err != nil:
		return fmt.Errorf("storing the plan of %s in the namespace %s: %w", p.Release, p.Home, err)
	}
	p.version = secret.ResourceVersion
	return nil
}

// Delete removes a proposal, unless it has changed since it was read.
func (s Store) Delete(ctx context.Context, p *Proposal) error {
	unchanged := meta.DeleteOptions{Preconditions: &meta.Preconditions{ResourceVersion: &p.version}}
	err := s.Cluster.Secrets(p.Home).Delete(ctx, p.SecretName(), unchanged)
	if apierrors.IsConflict(err) {
		return ErrChanged
	}
	return kube.IgnoreNotFound(err)
}

func encode(p Proposal) (*core.Secret, error) {
	if p.Home != p.Namespace {
		p.Options.Notify = release.Webhook{}
	}
	p.Shown.Status = nil // it is in the journal
	if p.Shown.Plan != nil {
		p.Shown.Plan = new(*p.Shown.Plan)
		p.Shown.Plan.Changes = journal.CutDiffs(p.Shown.Plan.Changes)
	}
	data, err := json.Marshal(p)
	return &core.Secret{
		ObjectMeta: meta.ObjectMeta{
			Name: p.SecretName(), Labels: map[string]string{label: p.ID}, ResourceVersion: p.version,
		},
		Type: label,
		Data: map[string][]byte{"format": []byte(strconv.Itoa(Format)), "proposal": data},
	}, err
}

func decode(secret *core.Secret) (*Proposal, error) {
	where := fmt.Sprintf("the Secret %s in the namespace %s", secret.Name, secret.Namespace)
	if format, _ := strconv.Atoi(string(secret.Data["format"])); format > Format {
		return nil, trouble.Bad("%s has a plan of format %d, from a newer Belay; upgrade Belay", where, format)
	}
	p := &Proposal{Home: secret.Namespace, version: secret.ResourceVersion}
	err := json.Unmarshal(secret.Data["proposal"], p)
	if err != nil || len(p.Authors) == 0 || p.SecretName() != secret.Name {
		return nil, trouble.Bad("%s is damaged; delete it, and have the plan made again", where)
	}
	return p, nil
}
