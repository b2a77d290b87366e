package kube

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/util/text"
)

// Contexts is a kubeconfig that is read once, for a fleet that may name thousands of its contexts.
type Contexts struct {
	target Target
	raw    api.Config
}

// Contexts reads the kubeconfig.
func (t Target) Contexts() (Contexts, error) {
	raw, err := t.loader().RawConfig()
	if err != nil {
		return Contexts{}, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return Contexts{t, raw}, nil
}

// Current is the context that a command would use.
func (c Contexts) Current() string { return cmp.Or(c.target.Context, c.raw.CurrentContext) }

// Has reports whether Connect knows the context. With no kubeconfig, the one of a pod or of flags has no name.
func (c Contexts) Has(name string) bool { return name == "" || c.raw.Contexts[name] != nil }

// WithServer lists the contexts whose cluster has that Name, in order.
func (c Contexts) WithServer(server string) (names []string) {
	for name, context := range c.raw.Contexts {
		if cluster := c.raw.Clusters[context.Cluster]; cluster != nil && serverName(cluster.Server) == server {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Namespace is a context's namespace, or "default".
func (c Contexts) Namespace(name string) string {
	context := c.raw.Contexts[name]
	if context == nil || context.Namespace == "" {
		return "default"
	}
	return context.Namespace
}

// Connect builds the clients for one context. It sends no request.
func (c Contexts) Connect(name string) (*Cluster, error) {
	if !c.Has(name) {
		known := slices.Sorted(maps.Keys(c.raw.Contexts))
		return nil, fmt.Errorf("unknown context %.80q; the kubeconfig has [%s]", name, text.List(known, 10))
	}
	target := c.target
	target.Context = name
	var from clientcmd.ClientConfig = clientcmd.NewNonInteractiveClientConfig(c.raw, name, target.overrides(), nil)
	if name == "" {
		from = target.loader()
	}
	credentials, err := target.capture(from)
	if err != nil {
		return nil, err
	}
	return credentials.Connect()
}
