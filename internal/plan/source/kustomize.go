package source

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
)

// gitAddress matches the ways in which Kustomize names a Git repository. An http(s) address might be a chart's too, so
// it needs a sign of Git: ".git", "//" before a folder, or "ref=".
var gitAddress = regexp.MustCompile(
	`^(git::|ssh://|file://|[\w.-]+@[\w.-]+:|github\.com/[^/]+/|https?://[^?]*(\.git\b|//|/_git/|\?(.*&)?ref=))`)

func isGit(ref string) bool {
	address, _, _ := strings.Cut(ref, "?")
	isFile := isManifestName(address) || strings.HasSuffix(address, ".tgz") || strings.HasSuffix(address, ".tar.gz")
	return gitAddress.MatchString(ref) && !isFile
}

// kustomize builds a folder or a Git address, as `kubectl kustomize` does.
func kustomize(target string) (*bundle.Source, error) {
	documents, _, err := buildDocuments(target)
	if err != nil {
		return nil, err
	}
	return fromDocuments(target, documents)
}

// buildDocuments also gives the documents that the kustomization has read.
func buildDocuments(target string) (built, read []manifest.Document, _ error) {
	files := &checkedFiles{FileSystem: filesys.MakeFsOnDisk(), manifests: map[string]bool{}}
	data, err := build(target, files)
	if err != nil {
		return nil, nil, fmt.Errorf("building the kustomization in %s: %w", target, err)
	}
	origin := filepath.Join(target, "kustomization.yaml")
	if isGit(target) { // which may have a password in it
		origin = "kustomization.yaml"
	}
	built = manifest.Split(origin, string(data))
	for i := range built {
		built[i].Line = 0 // the lines of the output mean nothing to its author
	}
	return built, files.read, nil
}

var errFetchedHelm = errors.New("a kustomization that is fetched may not run Helm, " +
	"nor have plugins beside one that does; clone it, and name its folder")

// build lets Kustomize run Helm only for a kustomization on this machine. One that is fetched could otherwise run any
// program here, by way of Helm's flags.
func build(target string, files *checkedFiles) ([]byte, error) {
	options := krusty.MakeDefaultOptions()
	built, err := krusty.MakeKustomizer(options).Run(files, target)
	if err != nil && files.needHelm {
		files.helmIsOn = true
		options.PluginConfig.HelmConfig = types.HelmConfig{Enabled: true, Command: "helm"}
		built, err = krusty.MakeKustomizer(options).Run(files, target)
	}
	if err := cmp.Or(files.refusal, err); err != nil {
		return nil, err
	}
	return built.AsYaml()
}

// checkedFiles gives Kustomize the same reading of manifests as the other sources get. Any other file, such as a
// generator's input, continues byte for byte.
type checkedFiles struct {
	filesys.FileSystem
	// manifests has the paths that kustomizations have named as resources or patches.
	manifests map[string]bool
	read      []manifest.Document
	// needHelm is set once a kustomization on this machine has helmCharts.
	needHelm bool
	helmIsOn bool
	// refusal is kept since Kustomize takes a kustomization that cannot be read for a missing one.
	refusal error
}

func (f *checkedFiles) ReadFile(path string) ([]byte, error) {
	data, err := f.FileSystem.ReadFile(path)
	isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
	if err != nil || !isKustomization && !f.manifests[path] {
		return data, err
	}
	data, err = f.check(path, data, isKustomization)
	f.refusal = cmp.Or(f.refusal, err)
	return data, err
}

func (f *checkedFiles) check(path string, data []byte, isKustomization bool) ([]byte, error) {
	documents, err := yamlfile.Documents(path, data)
	if err != nil {
		return nil, err
	}
	f.read = append(f.read, documents...)
	text, err := yamlfile.Text(path, data)
	// Kustomize finds the end of a document by Unix line ends only.
	data = []byte(strings.Join(slices.Collect(manifest.Lines(text)), ""))
	var k types.Kustomization
	if err != nil || !isKustomization || k.Unmarshal(data) != nil { // Kustomize says what is wrong with one
		return data, err
	}
	k.FixKustomization()
	f.noteManifests(filepath.Dir(path), k)
	return data, f.checkHelm(filepath.Dir(path), k)
}

func (f *checkedFiles) checkHelm(dir string, k types.Kustomization) error {
	hasCharts := len(k.HelmCharts) > 0
	hasPlugins := len(k.Generators)+len(k.Transformers)+len(k.Validators) > 0 // one of which is Helm
	if isClone(dir) && (hasCharts || hasPlugins && f.helmIsOn) {
		return errFetchedHelm
	}
	f.needHelm = f.needHelm || hasCharts
	return nil
}

func (f *checkedFiles) noteManifests(dir string, k types.Kustomization) {
	names := slices.Clone(k.Resources)
	for _, patch := range k.Patches {
		names = append(names, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // people still write it
		names = append(names, string(patch))
	}
	for _, name := range names {
		if folder, file, err := f.CleanedAbs(filepath.Join(dir, name)); err == nil {
			f.manifests[folder.Join(file)] = true
		}
	}
}

var cloneName = regexp.MustCompile(`^kustomize-\d+(/|$)`)

// isClone reports whether a folder is within one that Kustomize has made for a Git repository.
func isClone(dir string) bool {
	temp, err := filepath.EvalSymlinks(os.TempDir())
	if err != nil {
		return false // then it has made none
	}
	relative, err := filepath.Rel(temp, dir)
	return err == nil && cloneName.MatchString(filepath.ToSlash(relative))
}
