package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"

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

func (t Target) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = t.Kubeconfig
	rules.MigrationRules = nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, t.overrides())
}

func (t Target) overrides() *clientcmd.ConfigOverrides {
	return &clientcmd.ConfigOverrides{
		CurrentContext: t.Context,
		ClusterInfo: api.Cluster{
			Server:                t.Server,
			CertificateAuthority:  t.CAFile,
			TLSServerName:         t.ServerName,
			InsecureSkipTLSVerify: t.Insecure,
		},
		AuthInfo: api.AuthInfo{Token: t.Token, Impersonate: t.AsUser, ImpersonateGroups: t.AsGroups},
	}
}

// ServiceAccountUser is the name under which a service account is impersonated.
func ServiceAccountUser(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

// Namespace is the context's namespace, or "default".
func (t Target) Namespace() string {
	namespace, _, _ := t.loader().Namespace() // Capture reports a bad kubeconfig
	return cmp.Or(namespace, "default")
}

// Capture resolves the target now, so that a later change of kube context cannot redirect a run.
func (t Target) Capture() (Credentials, error) { return t.capture(t.loader()) }

// InPod is the pod's own configuration with the target's flags on top, unless there is no pod, or a kubeconfig or
// a server is named: the pod's token must go to no other. It reads that token afresh.
func (t Target) InPod() (_ *rest.Config, isPod bool) {
	if cmp.Or(t.Kubeconfig, t.Context, t.Server, os.Getenv(clientcmd.RecommendedConfigPathEnvVar)) != "" {
		return nil, false
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, false
	}
	config.CAFile = cmp.Or(t.CAFile, config.CAFile)
	config.ServerName = t.ServerName
	config.Impersonate = rest.ImpersonationConfig{UserName: t.AsUser, Groups: t.AsGroups}
	if t.Insecure {
		config.TLSClientConfig = rest.TLSClientConfig{Insecure: true, ServerName: t.ServerName}
	}
	if t.Token != "" {
		config.BearerToken = t.Token
		config.BearerTokenFile = ""
	}
	return config, true
}

func (t Target) capture(from clientcmd.ClientConfig) (Credentials, error) {
	config, err := from.ClientConfig()
	if own, isPod := t.InPod(); isPod && isEmpty(from) { // client-go would pass over most of the flags
		config, err = own, nil
	}
	if clientcmd.IsEmptyConfig(err) {
		return Credentials{}, errors.New("no kubeconfig names a cluster: set KUBECONFIG, or pass --kubeconfig")
	}
	if err != nil {
		return Credentials{}, fmt.Errorf("reading the kubeconfig: %w; check --kubeconfig and --kube-context", err)
	}
	if t.AsUser != "" { // client-go also falls back on the pod's configuration for a kubeconfig that names no cluster
		config.Impersonate = rest.ImpersonationConfig{UserName: t.AsUser, Groups: t.AsGroups}
	}
	credentials := Credentials{Format: credentialsFormat, QPS: t.QPS, Burst: t.Burst, Env: networkEnvironment()}
	if raw, err := from.RawConfig(); err == nil && t.Server == "" {
		credentials.Context = cmp.Or(t.Context, raw.CurrentContext)
	}
	credentials.Proxy, err = proxyOf(config)
	if err != nil {
		return Credentials{}, err
	}
	if config.ExecProvider != nil {
		credentials = credentials.WithEnvironment()
		config.ExecProvider.Command = locate(config.ExecProvider.Command)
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

func isEmpty(from clientcmd.ClientConfig) bool {
	raw, err := from.RawConfig()
	return err == nil && api.IsConfigEmpty(&raw)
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

// locate is a plugin's absolute path. One that is not found keeps its name, and is reported when it is first needed.
func locate(command string) string {
	path, err := exec.LookPath(command)
	if err != nil {
		return command
	}
	return absolute(path)
}

// absolute leaves an empty path empty.
func absolute(path string) string {
	if path == "" {
		return ""
	}
	resolved, _ := filepath.Abs(path) // it fails only in a working folder that was deleted
	return resolved
}

// proxyOf is the address of the proxy in front of the API server: the kubeconfig's, or else the environment's.
func proxyOf(config *rest.Config) (string, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return "", fmt.Errorf("the API server's address: %w", err)
	}
	var proxy *url.URL
	if config.Proxy != nil {
		proxy, err = config.Proxy(&http.Request{URL: server})
	} else {
		proxy, err = httpproxy.FromEnvironment().ProxyFunc()(server)
	}
	if err != nil || proxy == nil {
		return "", err
	}
	return proxy.String(), nil
}

// portableConfig is a kubeconfig with one context, that does not depend on the working folder.
func portableConfig(c *rest.Config) *api.Config {
	cluster := &api.Cluster{
		Server:                   c.Host,
		TLSServerName:            c.ServerName,
		InsecureSkipTLSVerify:    c.Insecure,
		DisableCompression:       c.DisableCompression,
		CertificateAuthority:     absolute(c.CAFile),
		CertificateAuthorityData: c.CAData,
	}
	if c.ExecProvider != nil && c.ExecProvider.Config != nil {
		cluster.Extensions = map[string]runtime.Object{"client.authentication.k8s.io/exec": c.ExecProvider.Config}
	}
	user := &api.AuthInfo{
		ClientCertificate:     absolute(c.CertFile),
		ClientCertificateData: c.CertData,
		ClientKey:             absolute(c.KeyFile),
		ClientKeyData:         c.KeyData,
		Token:                 c.BearerToken,
		TokenFile:             absolute(c.BearerTokenFile),
		Username:              c.Username,
		Password:              c.Password,
		Impersonate:           c.Impersonate.UserName,
		ImpersonateUID:        c.Impersonate.UID,
		ImpersonateGroups:     c.Impersonate.Groups,
		ImpersonateUserExtra:  c.Impersonate.Extra,
		AuthProvider:          c.AuthProvider,
		Exec:                  c.ExecProvider,
	}
	config := api.NewConfig()
	config.Clusters["belay"] = cluster
	config.AuthInfos["belay"] = user
	config.CurrentContext = "belay"
	config.Contexts["belay"] = &api.Context{Cluster: "belay", AuthInfo: "belay"}
	return config
}
