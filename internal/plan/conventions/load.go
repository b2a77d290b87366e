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
// run.
func Load(ctx context.Context, cluster *kube.Cluster) (Policy, error) {
	var policy, registered Policy
	err := parallel.Do(
		func() (err error) {
			policy, err = LoadPolicy(ctx, cluster)
			return err
		},
		func() (err error) {
			registered, err = loadRegistered(ctx, cluster)
			return err
		})
	policy.Conventions = append(policy.Conventions, registered.Conventions...)
	policy.Notes = append(policy.Notes, registered.Notes...)
	slices.SortStableFunc(policy.Conventions, byPriorityAndName)
	return policy, err
}

func byPriorityAndName(a, b Convention) int {
	rank := func(c Convention) int { return slices.Index(priorities, cmp.Or(c.Priority, "Normal")) }
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name))
}

// LoadPolicy reads the policy alone.
func LoadPolicy(ctx context.Context, cluster *kube.Cluster) (Policy, error) {
	config, err := cluster.Typed.CoreV1().ConfigMaps(policyNamespace).Get(ctx, policyName, meta.GetOptions{})
	if apierrors.IsForbidden(err) {
		return Policy{Notes: []string{mayNotReadPolicy}}, nil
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

func invalidPolicy(err error) error {
	t := trouble.New(trouble.Final, run.ReasonInvalidPolicy,
		"the ConfigMap belay-policy in belay-system is invalid: %v", err)
	t.Hint = "the cluster's operator must mend it; then retry"
	return t.WithFault(run.FaultPolicy)
}

var clusterPodConventions = schema.GroupVersionResource{
	Group:    "conventions.carto.run",
	Version:  "v1alpha1",
	Resource: "clusterpodconventions",
}

// loadRegistered reads the cluster's ClusterPodConventions.
func loadRegistered(ctx context.Context, cluster *kube.Cluster) (Policy, error) {
	list, err := cluster.Dynamic.Resource(clusterPodConventions).List(ctx, meta.ListOptions{})
	if apierrors.IsForbidden(err) { // which is also the answer where there is no such CRD
		groupVersion := clusterPodConventions.GroupVersion().String()
		if _, err := cluster.Typed.Discovery().ServerResourcesForGroupVersion(groupVersion); err != nil {
			return Policy{}, kube.IgnoreNotFound(err)
		}
		return Policy{Notes: []string{mayNotListConventions}}, nil
	}
	if err != nil {
		return Policy{}, kube.IgnoreNotFound(err)
	}
	var policy Policy
	for _, item := range list.Items {
		policy.Conventions = append(policy.Conventions, decodeRegistration(ctx, &item))
	}
	return policy, nil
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
	mayNotReadPolicy = "this account may not read the ConfigMap belay-policy in belay-system, " +
		"so any conventions in it were not applied"
	mayNotListConventions = "this account may not list ClusterPodConventions, so they were not applied"
)

// IsAboutRights reports whether a note says only that the account may not read the cluster's conventions.
func IsAboutRights(note string) bool {
	return note == mayNotReadPolicy || note == mayNotListConventions
}
