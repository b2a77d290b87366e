// Package kube connects to a cluster with the credentials of one caller. It has the reads and writes that the other
// packages share.
package kube

import (
	"fmt"
	"net/http"
	"net/url"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubeconfigs that name an auth provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/belay/belay/internal/rules/clusterid"
)

// credentialsFormat is the version of the stored form of Credentials.
const credentialsFormat = 1

// Credentials are a caller's access to one cluster, in a form that another process can use.
type Credentials struct {
	Format int `json:"format"`
	// Kubeconfig has one context, and no relative path.
	Kubeconfig []byte `json:"kubeconfig"`
	// Context is what the caller's own kubeconfig calls that.
	Context string  `json:"context,omitempty"`
	Proxy   string  `json:"proxy,omitempty"`
	QPS     float32 `json:"qps,omitempty"`
	Burst   int     `json:"burst,omitempty"`
	// Cluster, if it is known, is the only one that the credentials are to be used with.
	Cluster clusterid.ID `json:"cluster,omitzero"`
	// Env has the caller's network variables. Where a plugin must run as the caller would run it, it has all, and Dir
	// is set too.
	Env []string `json:"env,omitempty"`
	Dir string   `json:"dir,omitempty"`
	// User is where an oidc login's new tokens are saved.
	User UserEntry `json:"user,omitzero"`
	// PostRendererArgs may hold secrets, so they travel here and not in history.
	PostRendererArgs []string `json:"postRendererArgs,omitempty"`
}

// Config is the client configuration for the credentials.
func (c Credentials) Config() (*rest.Config, error) {
	if c.Format != credentialsFormat {
		return nil, fmt.Errorf("the stored credentials have format %d, which this Belay does not know; upgrade Belay",
			c.Format)
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(c.Kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("reading the stored credentials: %w", err)
	}
	config.QPS = c.QPS
	config.Burst = c.Burst
	var proxy *url.URL
	if c.Proxy != "" {
		proxy, err = url.Parse(c.Proxy)
		if err != nil {
			return nil, fmt.Errorf("the proxy's address: %w", err)
		}
	}
	config.Proxy = http.ProxyURL(proxy)
	if plugin := config.ExecProvider; plugin != nil {
		// client-go caches a plugin's answer by its configuration, so the caller's environment must be part of that.
		plugin.Env = append(c.pluginEnv(), plugin.Env...)
	}
	if usesOIDC(config) {
		login := &oidcLogin{caller: c, settings: config.AuthProvider.Config}
		config.AuthProvider = nil
		config.Wrap(login.wrap)
	}
	return config, nil
}

// Connect reaches the cluster from the caller's own process, where a plugin may prompt.
func (c Credentials) Connect() (*Cluster, error) {
	config, err := c.Config()
	if err != nil {
		return nil, err
	}
	return c.connect(config)
}

// ConnectOnBehalf reaches the cluster from the engine, as the caller's own process would.
func (c Credentials) ConnectOnBehalf() (*Cluster, error) {
	config, err := c.Config()
	if err != nil {
		return nil, err
	}
	if config.ExecProvider != nil {
		if err := c.runAsCaller(config.ExecProvider); err != nil {
			return nil, err
		}
	}
	if len(config.CAData) == 0 && !config.Insecure {
		config.CAData = c.authorities()
	}
	return c.connect(config)
}

func (c Credentials) connect(config *rest.Config) (*Cluster, error) {
	cluster, err := Connect(config)
	if err != nil {
		return nil, err
	}
	cluster.Caller = &c
	return cluster, nil
}
