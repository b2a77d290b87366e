package source

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/getter"
	"helm.sh/helm/v4/pkg/registry"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// passing matches network faults that a second try may not meet. Helm's getters keep only the text of their errors.
var passing = regexp.MustCompile(`(?i)connection (refused|reset)|timeout|\bEOF\b|temporary failure|(: |code )(429|50[0234])\b`)

// fetch downloads a remote source. It is fetched once a run: from then on the bundle's digest pins it.
func (l Loader) fetch(ctx context.Context, from release.Source) (*bundle.Source, error) {
	settings := settingsFor(from.Fetch)
	if l.remoteOnly { // nothing of the worker's own: no repositories, no logins, no plugins, no shared cache
		scratch, err := os.MkdirTemp("", "belay-fetch-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(scratch)
		settings.RepositoryCache, settings.ContentCache, settings.PluginsDirectory = scratch, scratch, scratch
		settings.RepositoryConfig = filepath.Join(scratch, "repositories.yaml")
	}
	shown := hidePasswords(from.Ref)
	fmt.Fprintf(l.Progress, "fetching %s\n", shown)
	const tries = 4
	for try := 1; ; try++ {
		source, err := download(from, settings)
		if err == nil {
			return source, nil
		} else if try == tries || !passing.MatchString(err.Error()) {
			return nil, fmt.Errorf("fetching %s: %w", shown, err)
		}
		fmt.Fprintf(l.Progress, "fetching %s failed, and is tried again\n", shown)
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Duration(try) * 500 * time.Millisecond):
		}
	}
}

func download(from release.Source, settings *cli.EnvSettings) (*bundle.Source, error) {
	f := from.Fetch
	if address, err := url.Parse(from.Ref); err == nil && strings.HasPrefix(address.Scheme, "http") && isManifestName(address.Path) {
		return downloadManifests(from, address)
	}
	client, err := registryClient(from, settings)
	if err != nil {
		return nil, err
	}
	locator := action.NewInstall(&action.Configuration{})
	locator.ChartPathOptions = action.ChartPathOptions{
		RepoURL: from.Repo, Version: from.Version, PlainHTTP: from.PlainHTTP,
		Username: f.Username, Password: f.Password, PassCredentialsAll: f.PassCredentials,
		CaFile: f.CAFile, CertFile: f.CertFile, KeyFile: f.KeyFile, InsecureSkipTLSVerify: f.InsecureSkipTLSVerify,
		Verify: f.Verify, Keyring: f.Keyring,
	}
	locator.SetRegistryClient(client)
	path, err := locator.LocateChart(from.Ref, settings)
	if err != nil {
		return nil, err
	}
	return loadChart(path)
}

func downloadManifests(from release.Source, address *url.URL) (*bundle.Source, error) {
	f := from.Fetch
	if f.Verify {
		return nil, errors.New("--verify applies to charts, and this is a manifest")
	}
	client, err := getter.NewHTTPGetter(getter.WithURL(from.Ref), getter.WithBasicAuth(f.Username, f.Password),
		getter.WithTLSClientConfig(f.CertFile, f.KeyFile, f.CAFile), getter.WithInsecureSkipVerifyTLS(f.InsecureSkipTLSVerify))
	if err != nil {
		return nil, err
	}
	body, err := client.Get(from.Ref)
	if err != nil {
		return nil, err
	}
	return readManifests(filepath.Base(address.Path), body)
}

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
	options := []registry.ClientOption{registry.ClientOptEnableCache(true), registry.ClientOptCredentialsFile(settings.RegistryConfig)}
	host, _, _ := strings.Cut(strings.TrimPrefix(from.Ref, "oci://"), "/")
	switch {
	case f.Username == "" && f.Password == "":
	case f.PassCredentials:
		options = append(options, registry.ClientOptBasicAuthAllHosts(f.Username, f.Password))
	case registry.IsOCI(from.Ref):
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
		options = append(options, registry.ClientOptHTTPClient(&http.Client{Transport: &http.Transport{TLSClientConfig: config, Proxy: http.ProxyFromEnvironment}}))
	}
	return registry.NewClient(options...)
}

func tlsConfig(f release.Fetch) (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: f.InsecureSkipTLSVerify} //nolint:gosec // Helm's --insecure-skip-tls-verify
	if f.CAFile != "" {
		authority, err := os.ReadFile(f.CAFile)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(authority) {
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

var userinfo = regexp.MustCompile(`://[^/@\s]+@`)

func hidePasswords(s string) string { return userinfo.ReplaceAllString(s, "://***@") }

// Exact is the source with the version that it was found at, so that a constraint cannot come to mean a later one.
func Exact(from release.Source, fetched *bundle.Source) release.Source {
	untagged := registry.IsOCI(from.Ref) && !strings.ContainsAny(from.Ref[strings.LastIndex(from.Ref, "/"):], ":@")
	for _, file := range fetched.Files {
		var metadata chart.Metadata
		if file.Name == "Chart.yaml" && (from.Repo != "" || untagged) && yaml.Unmarshal(file.Data, &metadata) == nil {
			from.Version = metadata.Version
		}
	}
	return from
}
