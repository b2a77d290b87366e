package conventions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
)

const (
	policyNamespace = "belay-system"
	policyName      = "belay-policy"
	policyKey       = "policy.yaml"
)

// Load reads the policy and the cluster's ClusterPodConventions, and puts the conventions in the order in which they
// run. Beside an error, it returns what it could read.
func Load(ctx context.Context, cluster *kube.Cluster) (Policy, error) {
	listRegistered := parallel.Begin(func() ([]Convention, error) { return loadRegistered(ctx, cluster) })
	policy, policyErr := LoadPolicy(ctx, cluster)
	registered, err := listRegistered()
	if errors.Is(err, errMayNotListConventions) && policy.OnFailure == "skip" {
		policy.Notes = append(policy.Notes, mayNotListConventions+", and the cluster's policy lets them be skipped")
		err = nil
	}
	policy.Conventions = append(policy.Conventions, registered...)
	slices.SortStableFunc(policy.Conventions, byPriorityAndName)
	return policy, cmp.Or(policyErr, err)
}

// IsOfThePolicy reports whether an error lies in the cluster's policy or conventions, and not in reaching the cluster.
func IsOfThePolicy(err error) bool {
	return err != nil && slices.ContainsFunc(trouble.All(err), func(t trouble.Trouble) bool {
		return t.ErrorCode == run.CodePolicy
	})
}

// LoadForApproval reads who may approve. A policy that is invalid, or that this account may not read, could have
// notBySelf, and so counts as if it had.
func LoadForApproval(ctx context.Context, cluster *kube.Cluster) (run.Policy, error) {
	policy, err := LoadPolicy(ctx, cluster)
	if IsOfThePolicy(err) {
		return run.Policy{NotBySelf: true}, nil
	}
	return policy.ForRuns(), err
}

func byPriorityAndName(a, b Convention) int {
	rank := func(c Convention) int { return slices.Index(priorities, cmp.Or(c.Priority, "Normal")) }
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name))
}

// LoadPolicy reads the policy alone.
func LoadPolicy(ctx context.Context, cluster *kube.Cluster) (Policy, error) {
	config, err := cluster.Typed.CoreV1().ConfigMaps(policyNamespace).Get(ctx, policyName, meta.GetOptions{})
	if apierrors.IsForbidden(err) {
		// The answer is the same where there is no policy, and most clusters have none.
		mayHaveOne, err := servesAny(ctx, cluster, belayGroup, clusterPodConventions.Group)
		if mayHaveOne {
			return Policy{}, unreadable(mayNotReadPolicy)
		}
		return Policy{Notes: []string{policyNotApplied}}, err
	}
	if err != nil {
		return Policy{}, kube.IgnoreNotFound(err)
	}
	text, found := config.Data[policyKey]
	if !found {
		return Policy{}, invalidPolicy(errors.New("it has no key " + policyKey))
	}
	policy, err := ParsePolicy([]byte(text))
	if err != nil {
		return Policy{}, invalidPolicy(err)
	}
	return policy, nil
}

// belayGroup is in API discovery once a cluster has one of Belay's CRDs.
const belayGroup = "belay.dev"

// servesAny asks API discovery, which every account may read.
func servesAny(ctx context.Context, cluster *kube.Cluster, groups ...string) (bool, error) {
	catalog, err := cluster.Discover(ctx)
	return err == nil && slices.ContainsFunc(groups, catalog.HasGroup), err
}

func unreadable(message string) trouble.Trouble {
	t := trouble.New(trouble.Final, "PolicyUnreadable", "%s", message)
	t.Hint = "the cluster's operator must apply Belay's deploy/policy-reader.yaml; then retry"
	return t.WithCode(run.CodePolicy)
}

func invalidPolicy(err error) error {
	t := trouble.New(trouble.Final, run.ReasonInvalidPolicy,
		"the ConfigMap belay-policy in belay-system is invalid: %v", err)
	t.Hint = "the cluster's operator must mend it; then retry"
	return t.WithCode(run.CodePolicy)
}

var clusterPodConventions = schema.GroupVersionResource{
	Group:    "conventions.carto.run",
	Version:  "v1alpha1",
	Resource: "clusterpodconventions",
}

// loadRegistered reads the cluster's ClusterPodConventions.
func loadRegistered(ctx context.Context, cluster *kube.Cluster) (registered []Convention, _ error) {
	list, err := cluster.Dynamic.Resource(clusterPodConventions).List(ctx, meta.ListOptions{})
	if apierrors.IsForbidden(err) { // which is also the answer where there is no such CRD
		isServed, err := servesAny(ctx, cluster, clusterPodConventions.Group)
		if isServed {
			return nil, errMayNotListConventions
		}
		return nil, err
	}
	if err != nil {
		return nil, kube.IgnoreNotFound(err)
	}
	for _, item := range list.Items {
		registered = append(registered, decodeRegistration(ctx, &item))
	}
	return registered, nil
}

// decodeRegistration reads a ClusterPodConvention. One that does not decode is left without a client, and fails when it
// is called.
func decodeRegistration(ctx context.Context, o manifest.Object) Convention {
	var registration struct {
		Spec struct {
			Convention
			Webhook struct {
				ClientConfig ClientConfig `json:"clientConfig"`
				Certificate  *certificate `json:"certificate"`
			} `json:"webhook"`
		} `json:"spec"`
	}
	data, _ := o.MarshalJSON() // it came from JSON
	err := json.Unmarshal(data, &registration)
	logs.Dropped(ctx, "decoding a ClusterPodConvention", err)

	convention := registration.Spec.Convention
	convention.Name = o.GetName()
	convention.ClientConfig = registration.Spec.Webhook.ClientConfig
	convention.certificate = registration.Spec.Webhook.Certificate
	return convention
}

const (
	mayNotReadPolicy      = "this account may not read the ConfigMap belay-policy in belay-system"
	mayNotListConventions = "this account may not list the cluster's ClusterPodConventions"
	policyNotApplied      = mayNotReadPolicy + ", so any conventions in it were not applied"
)

var errMayNotListConventions = unreadable(mayNotListConventions)

// IsAboutRights reports whether a note says only that the account may not read the cluster's policy.
func IsAboutRights(note string) bool { return note == policyNotApplied }
