package source

import (
	"context"
	"errors"
	"fmt"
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
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// transientError matches network errors that a second try may not meet. Helm's getters keep only the text of their
// errors.
var transientError = regexp.MustCompile(
	`(?i)connection (refused|reset)|timeout|\bEOF\b|temporary failure|(: |code )(429|50[0234])\b`)

// unreachableError matches those that may pass too, but hardly within seconds.
var unreachableError = regexp.MustCompile(`(?i)dial tcp|no such host|unreachable|deadline exceeded|stream error`)

// fetchBackoff allows four tries within about three seconds.
var fetchBackoff = wait.Backoff{Steps: 4, Duration: 500 * time.Millisecond, Factor: 1.8}

// fetch downloads a remote source. It is fetched once a run: from then on the bundle's digest pins it.
func (l Loader) fetch(ctx context.Context, from release.Source) (*bundle.Source, error) {
	settings := settingsFor(from.Fetch)
	if l.remoteOnly { // nothing of the worker's own: no repositories, no logins, no plugins, no shared cache
		scratch, err := os.MkdirTemp("", "belay-fetch-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(scratch)
		settings.RepositoryCache = scratch
		settings.ContentCache = scratch
		settings.PluginsDirectory = scratch
		settings.RepositoryConfig = filepath.Join(scratch, "repositories.yaml")
	}
	return l.downloadWithRetries(ctx, from, settings)
}

func (l Loader) downloadWithRetries(
	ctx context.Context, from release.Source, settings *cli.EnvSettings,
) (*bundle.Source, error) {
	shown := hidePasswords(from.Ref)
	fmt.Fprintf(l.Progress, "fetching %s\n", shown)
	var source *bundle.Source
	tries := 0
	err := wait.ExponentialBackoffWithContext(ctx, fetchBackoff, func(context.Context) (done bool, err error) {
		tries++
		source, err = download(from, settings)
		if err == nil {
			return true, nil
		}
		if tries == fetchBackoff.Steps || !transientError.MatchString(err.Error()) {
			return false, fmt.Errorf("fetching %s: %w", shown, err)
		}
		fmt.Fprintf(l.Progress, "fetching %s failed, and is tried again\n", shown)
		return false, nil
	})
	return source, err
}

func download(from release.Source, settings *cli.EnvSettings) (*bundle.Source, error) {
	if address := manifestURL(from.Ref); address != nil {
		return downloadManifests(from, address)
	}
	return downloadChart(from, settings)
}

// manifestURL is nil unless the reference is the URL of a YAML or JSON file.
func manifestURL(ref string) *url.URL {
	address, err := url.Parse(ref)
	if err != nil || !strings.HasPrefix(address.Scheme, "http") || !isManifestName(address.Path) {
		return nil
	}
	return address
}

func downloadChart(from release.Source, settings *cli.EnvSettings) (*bundle.Source, error) {
	from, err := Pinned(from)
	if err != nil {
		return nil, err
	}
	f := from.Fetch
	client, err := registryClient(from, settings)
	if err != nil {
		return nil, err
	}
	locator := action.NewInstall(&action.Configuration{})
	locator.ChartPathOptions = action.ChartPathOptions{
		RepoURL:               from.Repo,
		Version:               from.Version,
		PlainHTTP:             from.PlainHTTP,
		Username:              f.Username,
		Password:              f.Password,
		PassCredentialsAll:    f.PassCredentials,
		CaFile:                f.CAFile,
		CertFile:              f.CertFile,
		KeyFile:               f.KeyFile,
		InsecureSkipTLSVerify: f.InsecureSkipTLSVerify,
		Verify:                f.Verify,
		Keyring:               f.Keyring,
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
	client, err := getter.NewHTTPGetter(
		getter.WithURL(from.Ref),
		getter.WithBasicAuth(f.Username, f.Password),
		getter.WithTLSClientConfig(f.CertFile, f.KeyFile, f.CAFile),
		getter.WithInsecureSkipVerifyTLS(f.InsecureSkipTLSVerify),
	)
	if err != nil {
		return nil, err
	}
	body, err := client.Get(from.Ref)
	if err != nil {
		return nil, err
	}
	return readManifests(filepath.Base(address.Path), body)
}

var userinfo = regexp.MustCompile(`://[^/@\s]+@`)

func hidePasswords(s string) string { return userinfo.ReplaceAllString(s, "://***@") }

// Exact is the source with the version that it was found at, so that a constraint cannot come to mean a later one.
func Exact(from release.Source, fetched *bundle.Source) release.Source {
	if from.Repo == "" && !isUntaggedOCI(from.Ref) {
		return from // the reference alone says what is meant
	}
	for _, file := range fetched.Files {
		if file.Name != "Chart.yaml" {
			continue
		}
		var metadata chart.Metadata
		if err := yaml.Unmarshal(file.Data, &metadata); err == nil {
			from.Version = metadata.Version
		}
	}
	return from
}

func isUntaggedOCI(ref string) bool {
	if !registry.IsOCI(ref) {
		return false
	}
	name := ref[strings.LastIndex(ref, "/"):]
	return !strings.ContainsAny(name, ":@")
}
