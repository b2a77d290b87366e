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
	"github.com/belay/belay/internal/util/pem"
)

// Set is a cluster's conventions, as its policy has them.
type Set struct {
	OnFailure   string       `json:"onConventionFailure"`
	Conventions []Convention `json:"conventions"`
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

// Check reports the first thing that is wrong, with its line in the file.
func (s Set) Check(file yamlfile.Config) error {
	if !slices.Contains([]string{"", "hold", "skip"}, s.OnFailure) {
		return file.Errorf([]any{"onConventionFailure"}, "onConventionFailure must be hold or skip")
	}
	named := map[string]bool{}
	for i, convention := range s.Conventions {
		if named[convention.Name] {
			return file.Errorf([]any{"conventions", i, "name"}, "there are two conventions named %q", convention.Name)
		}
		named[convention.Name] = true
		if field, err := convention.check(); err != nil {
			return file.Errorf([]any{"conventions", i, field}, "%v", err)
		}
	}
	return nil
}

// Add takes more conventions in, and puts all in the order in which they run.
func (s *Set) Add(more []Convention) {
	rank := func(c Convention) int { return slices.Index(priorities, cmp.Or(c.Priority, "Normal")) }
	s.Conventions = append(s.Conventions, more...)
	slices.SortStableFunc(s.Conventions, func(a, b Convention) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name))
	})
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
