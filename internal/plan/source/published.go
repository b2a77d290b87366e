package source

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/registry"

	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/subprocess"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Published is a chart that someone else has named, with all that may be used to fetch it.
type Published struct {
	// Repo is the URL of a Helm repository or of an OCI registry. It is empty for an Artifact.
	Repo, Chart, Version string
	PlainHTTP            bool
	Login                Login
	Artifact             *Artifact
}

// Login has the contents of a Secret.
type Login struct {
	Username, Password string
	// DockerConfig has logins for registries. The others are PEM.
	DockerConfig, CA, Certificate, Key []byte
}

// The reasons for which a published chart cannot be had.
const (
	ReasonUnreachable = "SourceUnreachable"
	ReasonUnavailable = "ChartUnavailable"
)

// mostFetchMemory allows for the index of a very large repository.
const mostFetchMemory = 768 << 20

const fetchPublishedJob subprocess.Job = "fetch-published"

func init() {
	subprocess.ServeCall(fetchPublishedJob, func(ctx context.Context, p Published) (*bundle.Source, error) {
		subprocess.LimitMemory(mostFetchMemory)
		return p.fetchHere(ctx)
	})
}

// Fetch downloads the chart in a child process, whose home is an empty folder. It has this process's proxy and
// authorities, and none of its logins, repositories, plugins or cached charts. An error is a trouble.Trouble, which is
// transient if the server did not answer.
func (p Published) Fetch(ctx context.Context) (*bundle.Source, error) {
	home, err := os.MkdirTemp("", "belay-fetch-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	place := subprocess.Environment{Env: isolatedEnvironment(home), Dir: home}
	fetched, err := subprocess.Call[Published, *bundle.Source](ctx, fetchPublishedJob, place, p)
	if err == nil {
		return fetched, nil
	}
	if ctx.Err() != nil {
		return nil, trouble.New(trouble.Transient, ReasonUnreachable, "%s did not answer in time", p.Address())
	}
	if errors.Is(err, subprocess.ErrCrowdedOut) {
		return nil, trouble.New(trouble.Transient, ReasonUnreachable, "fetching from %s: %v", p.Address(), err)
	}
	message := text.NewMask(p.Login.Password).Line(strings.ReplaceAll(hidePasswords(err.Error()), home, ""), 1000)
	if transientError.MatchString(message) || unreachableError.MatchString(message) {
		return nil, trouble.New(trouble.Transient, ReasonUnreachable, "%s", message)
	}
	return nil, trouble.New(trouble.BadInput, ReasonUnavailable, "%s", message)
}

// Address is where the chart is fetched from.
func (p Published) Address() string {
	if p.Artifact != nil {
		return p.Artifact.URL
	}
	return p.Repo
}

func isolatedEnvironment(home string) []string {
	kept := []string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "SYSTEMROOT"}
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(kept, strings.ToUpper(name))
	})
	for _, name := range []string{"HOME", "USERPROFILE", "APPDATA", "TMPDIR", "TEMP"} {
		env = append(env, name+"="+home)
	}
	return env
}

// fetchHere runs in the child, whose working folder is its empty home.
func (p Published) fetchHere(ctx context.Context) (*bundle.Source, error) {
	if p.Artifact != nil {
		return p.Artifact.load(ctx, "artifact")
	}
	from := p.Source()
	if !IsRemote(from) {
		return nil, errors.New("a repository's address must begin with https://, http:// or oci://")
	}
	from.Fetch.Username = p.Login.Username
	from.Fetch.Password = p.Login.Password
	for _, file := range []struct {
		name    string
		content []byte
		path    *string
	}{
		{"config.json", p.Login.DockerConfig, &from.Fetch.RegistryConfig},
		{"ca.crt", p.Login.CA, &from.Fetch.CAFile},
		{"tls.crt", p.Login.Certificate, &from.Fetch.CertFile},
		{"tls.key", p.Login.Key, &from.Fetch.KeyFile},
	} {
		if len(file.content) == 0 {
			continue
		}
		*file.path = filepath.Join(os.TempDir(), file.name)
		if err := os.WriteFile(*file.path, file.content, 0o600); err != nil {
			return nil, err
		}
	}
	return downloadChart(from, settingsFor(from.Fetch))
}

// Source names the chart as Helm's command line does, without its login.
func (p Published) Source() release.Source {
	from := release.Source{Ref: p.Chart, Repo: p.Repo, Version: p.Version, PlainHTTP: p.PlainHTTP}
	if registry.IsOCI(p.Repo) {
		from.Repo = ""
		from.Ref = strings.TrimSuffix(strings.TrimSuffix(p.Repo, "/")+"/"+p.Chart, "/")
	}
	return from
}
