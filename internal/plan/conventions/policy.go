// Package conventions passes pod templates through a cluster's convention servers, in Cartographer's protocol.
package conventions

import (
	"cmp"
	"errors"
	"net/url"
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/plan/verifyfile"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/pem"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Policy is the cluster operator's word on conventions, readiness, approvals and the console.
type Policy struct {
	OnFailure   string                  `json:"onConventionFailure"`
	Conventions []Convention            `json:"conventions"`
	Readiness   []release.ReadinessRule `json:"readiness"`
	Approval    struct {
		NotBySelf bool `json:"notBySelf"`
	} `json:"approval"`
	ConsoleURL string `json:"consoleURL"`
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
	// certificate, which only a ClusterPodConvention can have, stands in for a missing caBundle.
	certificate *certificate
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

func (s Service) port() int32 { return cmp.Or(s.Port, 443) }

// priorities are in the order in which their conventions run.
var priorities = []string{"Early", "Normal", "Late"}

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
	if err := verifyfile.CheckRules(policy.Readiness, verifyfile.At(file, "readiness")); err != nil {
		return policy, err
	}
	if policy.ConsoleURL != "" && !text.IsWebAddress(policy.ConsoleURL) {
		return policy, file.Errorf([]any{"consoleURL"}, "consoleURL must start with https:// or http://")
	}
	named := map[string]bool{}
	for i, convention := range policy.Conventions {
		if named[convention.Name] {
			return policy, file.Errorf([]any{"conventions", i, "name"}, "there are two conventions named %q",
				convention.Name)
		}
		named[convention.Name] = true
		if field, err := convention.check(); err != nil {
			return policy, file.Errorf([]any{"conventions", i, field}, "%v", err)
		}
	}
	return policy, nil
}

// ForRuns is what a run or a fleet keeps of the policy.
func (p Policy) ForRuns() run.Policy {
	return run.Policy{NotBySelf: p.Approval.NotBySelf, ConsoleURL: p.ConsoleURL}
}

// check returns the field that is wrong, and how.
func (c Convention) check() (string, error) {
	client := c.ClientConfig
	switch {
	case c.Name == "":
		return "name", errors.New("a convention needs a name")
	case c.Priority != "" && !slices.Contains(priorities, c.Priority):
		return "priority", errors.New("priority must be Early, Normal or Late")
	case !slices.Contains([]string{"", "PodTemplateSpec", "PodIntent"}, c.SelectorTarget):
		return "selectorTarget", errors.New("selectorTarget must be PodTemplateSpec or PodIntent")
	case (client.URL == "") == (client.Service == nil):
		return "clientConfig", errors.New("clientConfig needs either a url or a service")
	case client.URL != "" && !isHTTPS(client.URL):
		return "clientConfig", errors.New("the url must start with https://")
	case client.Service != nil && (client.Service.Name == "" || client.Service.Namespace == ""):
		return "clientConfig", errors.New("a service needs a namespace and a name")
	}
	if _, err := pem.Authorities(client.CABundle); err != nil {
		return "clientConfig", err
	}
	for _, selector := range c.Selectors {
		if _, err := meta.LabelSelectorAsSelector(&selector); err != nil {
			return "selectors", err
		}
	}
	return "", nil
}

func isHTTPS(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Scheme == "https" && parsed.Host != ""
}

// matches reports whether the convention selects a workload, by the labels of the object or of its pod template.
func (c Convention) matches(objectLabels, templateLabels labels.Set) bool {
	if len(c.Selectors) == 0 {
		return true
	}
	target := templateLabels
	if c.SelectorTarget == "PodIntent" {
		target = objectLabels
	}
	return slices.ContainsFunc(c.Selectors, func(wanted meta.LabelSelector) bool {
		selector, err := meta.LabelSelectorAsSelector(&wanted)
		return err != nil || selector.Matches(target) // a broken selector must fail its convention, not dodge it
	})
}
