// Package conventions passes pod templates through a cluster's convention servers, in Cartographer's protocol.
package conventions

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/parallel"
)

const (
	policyNamespace = "belay-system"
	policyName      = "belay-policy"
	policyKey       = "policy.yaml"
)

// Policy is the cluster operator's word on conventions.
type Policy struct {
	OnFailure   string       `json:"onConventionFailure"`
	Conventions []Convention `json:"conventions"`
	// Notes say what could not be read.
	Notes []string `json:"-"`
}

// Convention is one server.
type Convention struct {
	Name           string               `json:"name"`
	Priority       string               `json:"priority"`
	Selectors      []meta.LabelSelector `json:"selectors"`
	SelectorTarget string               `json:"selectorTarget"`
	ClientConfig   ClientConfig         `json:"clientConfig"`
}

// ClientConfig says how to reach a server, as in an admission webhook.
type ClientConfig struct {
	URL      string   `json:"url"`
	Service  *Service `json:"service"`
	CABundle string   `json:"caBundle"`
}

// Service is a server inside the cluster.
type Service struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Port      int32  `json:"port"`
	Path      string `json:"path"`
}

func priorities() []string { return []string{"Early", "Normal", "Late"} }

// Load reads the policy and the cluster's ClusterPodConventions, and puts the conventions in the order in which they run.
func Load(ctx context.Context, cluster *kube.Cluster) (Policy, error) {
	var policy, registered Policy
	err := parallel.Do(
		func() (err error) { policy, err = loadPolicy(ctx, cluster); return err },
		func() (err error) { registered, err = loadRegistered(ctx, cluster); return err })
	policy.Conventions, policy.Notes = append(policy.Conventions, registered.Conventions...), append(policy.Notes, registered.Notes...)
	rank := func(c Convention) int { return slices.Index(priorities(), cmp.Or(c.Priority, "Normal")) }
	slices.SortStableFunc(policy.Conventions, func(a, b Convention) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name)) })
	return policy, err
}

func loadPolicy(ctx context.Context, cluster *kube.Cluster) (Policy, error) {
	config, err := cluster.Typed.CoreV1().ConfigMaps(policyNamespace).Get(ctx, policyName, meta.GetOptions{})
	if apierrors.IsForbidden(err) {
		return Policy{Notes: []string{"this account may not read the ConfigMap belay-policy in belay-system, so any conventions in it were not applied"}}, nil
	} else if err != nil {
		return Policy{}, kube.IgnoreNotFound(err)
	}
	var policy Policy
	if text, found := config.Data[policyKey]; found {
		policy, err = ParsePolicy([]byte(text))
	} else {
		err = errors.New("it has no key " + policyKey)
	}
	if err != nil {
		t := trouble.New(trouble.Final, run.ReasonInvalidPolicy, "the ConfigMap belay-policy in belay-system is invalid: %v", err)
		t.Hint = "the cluster's operator must mend it; then retry"
		return Policy{}, t.WithFault(run.FaultPolicy)
	}
	return policy, nil
}

// ParsePolicy reads policy.yaml.
func ParsePolicy(data []byte) (Policy, error) {
	var policy Policy
	file, err := yamlfile.DecodeStrict(policyKey, data, &policy)
	if err != nil {
		return policy, err
	}
	if !slices.Contains([]string{"", "hold", "skip"}, policy.OnFailure) {
		return policy, file.Errorf([]any{"onConventionFailure"}, "onConventionFailure must be hold or skip")
	}
	for i, convention := range policy.Conventions {
		field, err := convention.check()
		if slices.ContainsFunc(policy.Conventions[:i], func(earlier Convention) bool { return earlier.Name == convention.Name }) {
			field, err = "name", fmt.Errorf("there are two conventions named %q", convention.Name)
		}
		if err != nil {
			return policy, file.Errorf([]any{"conventions", i, field}, "%v", err)
		}
	}
	return policy, nil
}

// check returns the field that is wrong, and how.
func (c Convention) check() (string, error) {
	client := c.ClientConfig
	address, err := url.Parse(client.URL)
	switch {
	case c.Name == "":
		return "name", errors.New("a convention needs a name")
	case c.Priority != "" && !slices.Contains(priorities(), c.Priority):
		return "priority", errors.New("priority must be Early, Normal or Late")
	case !slices.Contains([]string{"", "PodTemplateSpec", "PodIntent"}, c.SelectorTarget):
		return "selectorTarget", errors.New("selectorTarget must be PodTemplateSpec or PodIntent")
	case (client.URL == "") == (client.Service == nil):
		return "clientConfig", errors.New("clientConfig needs either a url or a service")
	case client.URL != "" && (err != nil || address.Scheme != "https" || address.Host == ""):
		return "clientConfig", errors.New("the url must start with https://")
	case client.Service != nil && (client.Service.Name == "" || client.Service.Namespace == ""):
		return "clientConfig", errors.New("a service needs a namespace and a name")
	}
	if _, err := client.authorities(); err != nil {
		return "clientConfig", err
	}
	for _, selector := range c.Selectors {
		if _, err := meta.LabelSelectorAsSelector(&selector); err != nil {
			return "selectors", err
		}
	}
	return "", nil
}

// authorities is the caBundle, in base64 as Kubernetes has it or as plain PEM. With none, the system's are used.
func (c ClientConfig) authorities() (*x509.CertPool, error) {
	if c.CABundle == "" {
		return nil, nil
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(c.CABundle)) && !pool.AppendCertsFromPEM(fromBase64(c.CABundle)) {
		return nil, errors.New("caBundle holds no certificate, as PEM or as PEM in base64")
	}
	return pool, nil
}

func (c Convention) matches(workload, template labels.Set) bool {
	if c.SelectorTarget == "PodIntent" {
		template = workload
	}
	return len(c.Selectors) == 0 || slices.ContainsFunc(c.Selectors, func(wanted meta.LabelSelector) bool {
		selector, err := meta.LabelSelectorAsSelector(&wanted)
		return err != nil || selector.Matches(template) // a broken selector must fail its convention, not dodge it
	})
}

func loadRegistered(ctx context.Context, cluster *kube.Cluster) (Policy, error) {
	resource := schema.GroupVersionResource{Group: "conventions.carto.run", Version: "v1alpha1", Resource: "clusterpodconventions"}
	list, err := cluster.Dynamic.Resource(resource).List(ctx, meta.ListOptions{})
	if apierrors.IsForbidden(err) { // which is also the answer where there is no such CRD
		if _, err := cluster.Typed.Discovery().ServerResourcesForGroupVersion(resource.GroupVersion().String()); err != nil {
			return Policy{}, kube.IgnoreNotFound(err)
		}
		return Policy{Notes: []string{"this account may not list ClusterPodConventions, so they were not applied"}}, nil
	} else if err != nil {
		return Policy{}, kube.IgnoreNotFound(err)
	}
	var policy Policy
	for _, item := range list.Items {
		var registration struct {
			Spec struct {
				Convention
				Webhook struct {
					ClientConfig ClientConfig `json:"clientConfig"`
				} `json:"webhook"`
			} `json:"spec"`
		}
		// One that does not decode is left without a client, and fails when it is called.
		if data, err := item.MarshalJSON(); err == nil {
			_ = json.Unmarshal(data, &registration)
		}
		convention := registration.Spec.Convention
		convention.Name, convention.ClientConfig = item.GetName(), registration.Spec.Webhook.ClientConfig
		policy.Conventions = append(policy.Conventions, convention)
	}
	return policy, nil
}
