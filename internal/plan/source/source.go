// Package source loads what a user names, which is a chart, a Kustomize folder or YAML, as the files that package
// bundle stores.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/subprocess"
	"github.com/belay/belay/release"
)

// Loader fetches sources.
type Loader struct {
	Stdin io.Reader
	// Progress takes a line for each download.
	Progress io.Writer
	// remoteOnly is for a worker, which must read no local file that a run's input names.
	remoteOnly bool
}

const fetchJob subprocess.Job = "fetch"

func init() { subprocess.ServeCall(fetchJob, Loader{remoteOnly: true}.Load) }

// FetchRemote is how a worker loads a source. It does so in a child process, since Helm takes proxies and logins from
// its process.
func FetchRemote(ctx context.Context, place subprocess.Environment, from release.Source) (*bundle.Source, error) {
	source, err := subprocess.Call[release.Source, *bundle.Source](ctx, fetchJob, place, from)
	if errors.Is(err, subprocess.ErrCrowdedOut) {
		return nil, trouble.New(trouble.MayHeal, "Failed", "fetching the chart: %v", err)
	}
	if err != nil && ctx.Err() == nil {
		return nil, trouble.Bad("%v", err)
	}
	return source, err
}

// Load fetches the source. Any error is bad input.
func (l Loader) Load(ctx context.Context, from release.Source) (*bundle.Source, error) {
	l.Progress = cmp.Or(l.Progress, io.Discard)
	source, err := l.load(ctx, from)
	if err != nil {
		return nil, trouble.Bad("%s", hidePasswords(ExplainRefusal(err.Error(), from.Fetch.Username != "")))
	}
	return source, nil
}

// IsRemote reports whether any machine can fetch the source.
func IsRemote(from release.Source) bool {
	isURL := func(s string) bool { return strings.HasPrefix(s, "https://") || strings.HasPrefix(s, "http://") }
	if from.Repo != "" {
		return isURL(from.Repo)
	}
	return isURL(from.Ref) && !isGit(from.Ref) || strings.HasPrefix(from.Ref, "oci://")
}

func (l Loader) load(ctx context.Context, from release.Source) (*bundle.Source, error) {
	if IsRemote(from) {
		return l.fetch(ctx, from)
	}
	if l.remoteOnly {
		return nil, fmt.Errorf(
			"a worker fetches only charts and YAML at oci:// and http(s):// addresses, and %q is neither; "+
				"for a local source or Git, use the CLI",
			from.Ref,
		)
	}
	if isPluginURL(from.Ref) {
		return l.fetch(ctx, from)
	}
	if from.Ref == "-" && l.Stdin != nil {
		return readManifests("stdin", l.Stdin)
	}
	info, err := os.Stat(from.Ref)
	missing := err != nil
	if missing && from.Repo == "" && isGit(from.Ref) {
		fmt.Fprintf(l.Progress, "fetching %s\n", hidePasswords(from.Ref))
		return kustomize(from.Ref)
	}
	if from.Repo != "" || (missing && namesRepository(from.Ref)) {
		return l.fetch(ctx, from)
	}
	if missing {
		return nil, fmt.Errorf("no chart, folder or file is at %s; a chart in a repository is named REPO/NAME",
			from.Ref)
	}
	return l.loadLocal(from, info)
}

// loadLocal tells a chart, a kustomization and plain manifests apart by what is on the disk.
func (l Loader) loadLocal(from release.Source, info os.FileInfo) (*bundle.Source, error) {
	switch {
	case isChart(from.Ref, info):
		return l.localChart(from, info.IsDir())
	case from.Fetch.Verify, from.Version != "":
		return nil, fmt.Errorf("--verify and --version apply to charts, and %s is not one", from.Ref)
	case info.IsDir() && hasAny(from.Ref, konfig.RecognizedKustomizationFileNames()...):
		return kustomize(from.Ref)
	case slices.Contains(konfig.RecognizedKustomizationFileNames(), info.Name()):
		return kustomize(filepath.Dir(from.Ref))
	}
	return walkManifests(from.Ref)
}

func isChart(path string, info os.FileInfo) bool {
	return info.IsDir() && hasAny(path, "Chart.yaml") || isArchive(path, info)
}

// IsYAML reports whether the source is Kustomize or plain YAML, and so no chart. It fetches nothing.
func IsYAML(from release.Source) bool {
	if from.Repo != "" || isPluginURL(from.Ref) {
		return false
	}
	if info, err := os.Stat(from.Ref); err == nil {
		return !isChart(from.Ref, info)
	}
	return from.Ref == "-" || isGit(from.Ref) || manifestURL(from.Ref) != nil
}

// namesRepository reports whether the reference looks like REPO/NAME, and not like a mistyped path.
func namesRepository(ref string) bool {
	repo, name, _ := strings.Cut(ref, "/")
	twoParts := repo != "" && name != "" && !strings.Contains(name, "/")
	likeAPath := strings.HasPrefix(ref, ".") || isManifestName(ref) || filepath.Ext(ref) == ".tgz"
	return twoParts && !likeAPath
}

func hasAny(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

const gzipMagic = "\x1f\x8b"

// isArchive goes by the extension, or else by gzip's magic number. It leaves a pipe alone, which can be read only once.
func isArchive(path string, info os.FileInfo) bool {
	if !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	if filepath.Ext(path) == ".tgz" {
		return true
	}
	magic := make([]byte, len(gzipMagic))
	_, err = io.ReadFull(file, magic)
	return err == nil && string(magic) == gzipMagic
}
