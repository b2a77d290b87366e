package source

import (
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/belay/belay/internal/rules/manifest"
)

// Written is a document of a Git repository.
type Written struct {
	manifest.Document
	// BuiltFrom are the documents that a kustomization has read, if it has built this one.
	BuiltFrom []manifest.Document
}

// ReadRepository reads files and folders as a tool that deploys from Git does: it passes over charts, and builds each
// folder that has a kustomization. The path "-" is stdin.
func ReadRepository(paths []string, stdin io.Reader) (written []Written, _ error) {
	names := konfig.RecognizedKustomizationFileNames()
	paths = slices.Clone(paths)
	for i, path := range paths {
		if slices.Contains(names, filepath.Base(path)) {
			paths[i] = filepath.Dir(path)
		}
	}
	isRead := map[string]bool{}
	reader := &manifestReader{enter: func(folder string) error {
		resolved, err := filepath.EvalSymlinks(folder)
		if err != nil {
			return err
		}
		if resolved, _ = filepath.Abs(resolved); isRead[resolved] || hasAny(folder, "Chart.yaml") {
			return fs.SkipDir
		}
		isRead[resolved] = true
		if !hasAny(folder, names...) {
			return nil
		}
		built, read, err := buildDocuments(folder)
		if err != nil {
			return err
		}
		for _, document := range built {
			written = append(written, Written{Document: document, BuiltFrom: read})
		}
		return fs.SkipDir
	}}
	if err := reader.readPaths(paths, stdin); err != nil {
		return nil, err
	}
	for _, document := range reader.documents {
		written = append(written, Written{Document: document})
	}
	return written, nil
}
