package source

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
)

func kustomize(dir string) (*bundle.Source, error) {
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(checkedFiles{filesys.MakeFsOnDisk()}, dir)
	if err != nil {
		return nil, fmt.Errorf("building the kustomization in %s: %w", dir, err)
	}
	data, err := built.AsYaml()
	if err != nil {
		return nil, fmt.Errorf("building the kustomization in %s: %w", dir, err)
	}
	documents := manifest.Split(filepath.Join(dir, "kustomization.yaml"), string(data))
	for i := range documents {
		documents[i].Line = 0 // the lines of the output mean nothing to its author
	}
	return fromDocuments(dir, documents)
}

// checkedFiles gives Kustomize the same reading of YAML files as the other sources get.
type checkedFiles struct{ filesys.FileSystem }

func (f checkedFiles) ReadFile(path string) ([]byte, error) {
	data, err := f.FileSystem.ReadFile(path)
	if err != nil || !isManifestName(path) {
		return data, err
	}
	// A generator's input may be named .yaml and hold anything, so only what reads as objects is touched.
	text, err := yamlfile.Text(path, data)
	holdsObjects := strings.Contains(text, "apiVersion") || strings.HasPrefix(filepath.Base(path), "kustomization.")
	if err != nil || !holdsObjects {
		return data, nil //nolint:nilerr // Kustomize judges such a file
	}
	_, err = yamlfile.Documents(path, data)
	isTemplate := strings.Contains(text, "{{")
	switch {
	case err != nil && !isTemplate:
		return nil, err
	case err != nil && strings.ContainsRune(text, utf8.RuneError):
		return data, nil //nolint:nilerr // decoding may have changed a value, so the bytes go on as they are
	}
	// Kustomize finds the end of a document by Unix line ends only.
	lines := slices.Collect(manifest.Lines(text))
	return []byte(strings.Join(lines, "")), nil
}
