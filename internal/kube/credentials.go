// Package kube connects to a cluster as one particular caller.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/apimachinery/pkg/runtime"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubeconfigs that name an auth provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Target selects a cluster and an identity, as Helm's --kube-* flags do.
type Target struct {
	Kubeconfig, Context string
	Server, Token       string
	CAFile, ServerName  string
	Insecure            bool
	AsUser              string
	AsGroups            []string
	// QPS above zero turns client-side throttling on.
	QPS   float32
	Burst int
}

// Credentials are a caller's access to one cluster, in a form that another process can use.
type Credentials struct {
	Format int `json:"format"`
	// Kubeconfig has one context, and no relative path.
	Kubeconfig []byte  `json:"kubeconfig"`
	Proxy      string  `json:"proxy,omitempty"`
	QPS        float32 `json:"qps,omitempty"`
	Burst      int     `json:"burst,omitempty"`
	// Env has the caller's network variables. Where a plugin must run as the caller would run it, it has all, and Dir is set too.
	Env []string `json:"env,omitempty"`
	Dir string   `json:"dir,omitempty"`
	// User is where an oidc login's new tokens are saved.
	User UserEntry `json:"user,omitzero"`
	// PostRendererArgs may hold secrets, so they travel here and not in history.
	PostRendererArgs []string `json:"postRendererArgs,omitempty"`
}

func (t Target) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = t.Kubeconfig, nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, t.overrides())
}

func (t Target) overrides() *clientcmd.ConfigOverrides {
	return &clientcmd.ConfigOverrides{
		CurrentContext: t.Context,
		ClusterInfo:    api.Cluster{Server: t.Server, CertificateAuthority: t.CAFile, TLSServerName: t.ServerName, InsecureSkipTLSVerify: t.Insecure},
		AuthInfo:       api.AuthInfo{Token: t.Token, Impersonate: t.AsUser, ImpersonateGroups: t.AsGroups},
	}
}

// Namespace is the context's namespace, or "default".
func (t Target) Namespace() string {
	namespace, _, _ := t.loader().Namespace() // Capture reports a bad kubeconfig
	return cmp.Or(namespace, "default")
}

// Capture resolves the target now, so that a later change of kube context cannot redirect a run.
func (t Target) Capture() (Credentials, error) { return t.capture(t.loader()) }

func (t Target) capture(from clientcmd.ClientConfig) (Credentials, error) {
	config, err := from.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return Credentials{}, errors.New("no kubeconfig names a cluster: set KUBECONFIG, or pass --kubeconfig")
	} else if err != nil {
		return Credentials{}, fmt.Errorf("reading the kubeconfig: %w; check --kubeconfig and --kube-context", err)
	}
	credentials := Credentials{Format: 1, QPS: t.QPS, Burst: t.Burst, Env: networkEnvironment()}
	if credentials.Proxy, err = proxyOf(config); err != nil {
		return Credentials{}, err
	}
	if config.ExecProvider != nil {
		credentials = credentials.WithEnvironment()
		// A plugin that is not found is reported when it is first needed.
		if path, err := exec.LookPath(config.ExecProvider.Command); err == nil {
			config.ExecProvider.Command, _ = filepath.Abs(path)
		}
	}
	if usesOIDC(config) {
		credentials = credentials.WithEnvironment()
		credentials.User = t.userEntry(from)
	}
	portable := portableConfig(config)
	if err := api.FlattenConfig(portable); err != nil {
		return Credentials{}, fmt.Errorf("reading the kubeconfig's certificates: %w", err)
	}
	credentials.Kubeconfig, err = clientcmd.Write(*portable)
	return credentials, err
}

func usesOIDC(config *rest.Config) bool {
	return config.AuthProvider != nil && config.AuthProvider.Name == oidcProvider
}

// userEntry finds the target's user in the files that make up the kubeconfig.
func (t Target) userEntry(from clientcmd.ClientConfig) UserEntry {
	raw, _ := from.RawConfig() // it has just been read
	context := raw.Contexts[cmp.Or(t.Context, raw.CurrentContext)]
	if context == nil || raw.AuthInfos[context.AuthInfo] == nil {
		return UserEntry{}
	}
	return UserEntry{File: absolute(raw.AuthInfos[context.AuthInfo].LocationOfOrigin), Name: context.AuthInfo}
}

func absolute(path string) string {
	if path != "" {
		path, _ = filepath.Abs(path)
	}
	return path
}

func proxyOf(config *rest.Config) (string, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return "", fmt.Errorf("the API server's address: %w", err)
	}
	proxy, err := httpproxy.FromEnvironment().ProxyFunc()(server)
	if config.Proxy != nil {
		proxy, err = config.Proxy(&http.Request{URL: server})
	}
	if err != nil || proxy == nil {
		return "", err
	}
	return proxy.String(), nil
}

func portableConfig(c *rest.Config) *api.Config {
	cluster := &api.Cluster{
		Server: c.Host, TLSServerName: c.ServerName, InsecureSkipTLSVerify: c.Insecure, DisableCompression: c.DisableCompression,
		CertificateAuthority: absolute(c.CAFile), CertificateAuthorityData: c.CAData,
	}
	if c.ExecProvider != nil && c.ExecProvider.Config != nil {
		cluster.Extensions = map[string]runtime.Object{"client.authentication.k8s.io/exec": c.ExecProvider.Config}
	}
	user := &api.AuthInfo{
		ClientCertificate: absolute(c.CertFile), ClientCertificateData: c.CertData, ClientKey: absolute(c.KeyFile), ClientKeyData: c.KeyData,
		Token: c.BearerToken, TokenFile: absolute(c.BearerTokenFile), Username: c.Username, Password: c.Password,
		Impersonate: c.Impersonate.UserName, ImpersonateUID: c.Impersonate.UID,
		ImpersonateGroups: c.Impersonate.Groups, ImpersonateUserExtra: c.Impersonate.Extra,
		AuthProvider: c.AuthProvider, Exec: c.ExecProvider,
	}
	config := api.NewConfig()
	config.Clusters["belay"], config.AuthInfos["belay"], config.CurrentContext = cluster, user, "belay"
	config.Contexts["belay"] = &api.Context{Cluster: "belay", AuthInfo: "belay"}
	return config
}

// Config is the client configuration for the credentials.
func (c Credentials) Config() (*rest.Config, error) {
	if c.Format != 1 {
		return nil, fmt.Errorf("the stored credentials have format %d, which this Belay does not know; upgrade Belay", c.Format)
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(c.Kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("reading the stored credentials: %w", err)
	}
	config.QPS, config.Burst = c.QPS, c.Burst
	var proxy *url.URL
	if c.Proxy != "" {
		if proxy, err = url.Parse(c.Proxy); err != nil {
			return nil, fmt.Errorf("the proxy's address: %w", err)
		}
	}
	config.Proxy = http.ProxyURL(proxy)
	if plugin := config.ExecProvider; plugin != nil {
		// client-go caches a plugin's answer by its configuration, so the caller's environment must be part of that.
		var env []api.ExecEnvVar
		for _, variable := range c.Env {
			name, value, _ := strings.Cut(variable, "=")
			env = append(env, api.ExecEnvVar{Name: name, Value: value})
		}
		plugin.Env = append(env, plugin.Env...)
	}
	if usesOIDC(config) {
		login := &oidcLogin{caller: c, settings: config.AuthProvider.Config}
		config.AuthProvider = nil
		config.Wrap(login.wrap)
	}
	return config, nil
}
