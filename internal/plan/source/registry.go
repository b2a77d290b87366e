package source

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"

	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/registry"

	"github.com/belay/belay/release"
)

func settingsFor(f release.Fetch) *cli.EnvSettings {
	settings := cli.New()
	settings.RepositoryConfig = cmp.Or(f.RepositoryConfig, settings.RepositoryConfig)
	settings.RepositoryCache = cmp.Or(f.RepositoryCache, settings.RepositoryCache)
	settings.RegistryConfig = cmp.Or(f.RegistryConfig, settings.RegistryConfig)
	settings.ContentCache = cmp.Or(f.ContentCache, settings.ContentCache)
	return settings
}

func registryClient(from release.Source, settings *cli.EnvSettings) (*registry.Client, error) {
	f := from.Fetch
	options := []registry.ClientOption{
		registry.ClientOptEnableCache(true),
		registry.ClientOptCredentialsFile(settings.RegistryConfig),
	}
	switch {
	case f.Username == "" && f.Password == "": // the logins in the credentials file apply
	case f.PassCredentials:
		options = append(options, registry.ClientOptBasicAuthAllHosts(f.Username, f.Password))
	case registry.IsOCI(from.Ref):
		host, _, _ := strings.Cut(strings.TrimPrefix(from.Ref, "oci://"), "/")
		options = append(options, registry.ClientOptBasicAuthForHost(host, f.Username, f.Password))
	}
	if from.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	if f.CAFile != "" || f.CertFile != "" || f.InsecureSkipTLSVerify {
		config, err := tlsConfig(f)
		if err != nil {
			return nil, err
		}
		transport := &http.Transport{TLSClientConfig: config, Proxy: http.ProxyFromEnvironment}
		options = append(options, registry.ClientOptHTTPClient(&http.Client{Transport: transport}))
	}
	return registry.NewClient(options...)
}

func tlsConfig(f release.Fetch) (*tls.Config, error) {
	//nolint:gosec // Helm's --insecure-skip-tls-verify
	config := &tls.Config{InsecureSkipVerify: f.InsecureSkipTLSVerify}
	if f.CAFile != "" {
		authority, err := os.ReadFile(f.CAFile)
		config.RootCAs = x509.NewCertPool()
		if err != nil || !config.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("--ca-file %s holds no readable certificate", f.CAFile)
		}
	}
	if f.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(f.CertFile, f.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("reading --cert-file and --key-file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
