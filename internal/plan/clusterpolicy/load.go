package clusterpolicy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/conventions"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// belayGroup is in API discovery once a cluster has one of Belay's CRDs.
const belayGroup = "belay.dev"

const (
	mayNotReadPolicy      = "this account may not read the ConfigMap belay-policy in belay-system"
	mayNotListConventions = "this account may not list the cluster's ClusterPodConventions"
	policyNotApplied      = mayNotReadPolicy + ", so any rules and conventions in it were not applied"
)

// Load reads the policy, in one request.
func Load(ctx context.Context, cluster *kube.Cluster) (Policy, error) {
	config, err := cluster.Typed.CoreV1().ConfigMaps(namespace).Get(ctx, name, meta.GetOptions{})
	if apierrors.IsForbidden(err) {
		// The answer is the same where there is no policy, and most clusters have none.
		mayHaveOne, err := servesAny(ctx, cluster, belayGroup, conventions.Group)
		if mayHaveOne {
			return Policy{}, unreadable(mayNotReadPolicy)
		}
		return Policy{Notes: []string{policyNotApplied}}, err
	}
	if err != nil {
		return Policy{}, kube.IgnoreNotFound(err)
	}
	text, found := config.Data[key]
	if !found {
		return Policy{}, invalid(errors.New("it has no key " + key))
	}
	p, err := parse(key, []byte(text))
	if err != nil {
		return Policy{}, invalid(err)
	}
	return p, nil
}

// LoadWithRegistered also reads the cluster's ClusterPodConventions. Beside an error, it returns what it could read.
func LoadWithRegistered(ctx context.Context, cluster *kube.Cluster) (Policy, error) {
	list := parallel.Begin(func() ([]conventions.Convention, error) { return conventions.Registered(ctx, cluster) })
	p, policyErr := Load(ctx, cluster)
	registered, err := list()
	if apierrors.IsForbidden(err) { // which is also the answer where there is no such CRD
		var isServed bool
		switch isServed, err = servesAny(ctx, cluster, conventions.Group); {
		case isServed && p.OnFailure == "skip":
			p.Notes = append(p.Notes, mayNotListConventions+", and the cluster's policy lets them be skipped")
		case isServed:
			err = unreadable(mayNotListConventions)
		}
	}
	p.Add(registered)
	return p, cmp.Or(policyErr, err)
}

// LoadForApproval reads who may approve. A policy that is invalid, or that this account may not read, could have
// notBySelf, and so counts as if it had.
func LoadForApproval(ctx context.Context, cluster *kube.Cluster) (run.Policy, error) {
	p, err := Load(ctx, cluster)
	if IsAtFault(err) {
		return run.Policy{NotBySelf: true}, nil
	}
	return p.ForRuns(), err
}

// FreezesNow lists all that are in force for a release, given a recent index of it. It goes by the API server's clock.
func (p Policy) FreezesNow(cluster *kube.Cluster, namespace string, index journal.RevisionIndex) []release.Freeze {
	return slices.Concat(index.Freezes, p.FreezesAt(namespace, cluster.Now()))
}

// LoadFreezes is Load and FreezesNow together.
func LoadFreezes(
	ctx context.Context, cluster *kube.Cluster, namespace string, index journal.RevisionIndex,
) ([]release.Freeze, error) {
	p, err := Load(ctx, cluster)
	return p.FreezesNow(cluster, namespace, index), err
}

// IsAtFault reports whether an error lies in the cluster's policy or conventions, and not in reaching the cluster.
func IsAtFault(err error) bool {
	return err != nil && slices.ContainsFunc(trouble.All(err), func(t trouble.Trouble) bool {
		return t.ErrorCode == run.CodePolicy
	})
}

// IsAboutRights reports whether a note says only that the account may not read the cluster's policy.
func IsAboutRights(note string) bool { return strings.HasPrefix(note, mayNotReadPolicy+", so any ") }

// servesAny asks API discovery, which every account may read.
func servesAny(ctx context.Context, cluster *kube.Cluster, groups ...string) (bool, error) {
	catalog, err := cluster.Discover(ctx)
	return err == nil && slices.ContainsFunc(groups, catalog.HasGroup), err
}

func unreadable(message string) error {
	t := trouble.New(trouble.Final, "PolicyUnreadable", "%s", message)
	t.Hint = "the cluster's administrator must apply Belay's deploy/policy-reader.yaml; then retry"
	return t.WithCode(run.CodePolicy)
}

func invalid(err error) error {
	t := trouble.New(trouble.Final, run.ReasonInvalidPolicy,
		"the ConfigMap belay-policy in belay-system is invalid: %v", err)
	t.Hint = "the cluster's administrator must correct it; then retry"
	return t.WithCode(run.CodePolicy)
}
