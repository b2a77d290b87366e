package source

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
)

const maxFiles = 50_000

func isManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// walkManifests reads a file, or the manifests in a folder and below it. Hidden files, such as editors' and macOS's, are passed over.
func walkManifests(root string) (*bundle.Source, error) {
	var documents []manifest.Document
	files, size := 0, 0
	read := func(path string) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		data, err := yamlfile.Read(path, file)
		if files, size = files+1, size+len(data); files > maxFiles || size > yamlfile.MaxSize {
			return fmt.Errorf("%s passes the limit of %d files or %d MiB", root, maxFiles, yamlfile.MaxSize>>20)
		} else if err != nil {
			return err
		}
		found, err := yamlfile.Documents(path, data)
		documents = append(documents, found...)
		return err
	}
	var err error
	if info, statErr := os.Stat(root); statErr == nil && info.IsDir() {
		err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			hidden := path != "." && err == nil && strings.HasPrefix(entry.Name(), ".")
			switch {
			case err != nil:
				return err
			case hidden && entry.IsDir():
				return fs.SkipDir
			case hidden, entry.IsDir(), !isManifestName(path):
				return nil
			}
			return read(filepath.Join(root, path))
		})
	} else {
		err = read(root)
	}
	if err != nil {
		return nil, err
	}
	return fromDocuments(root, documents)
}

func readManifests(name string, r io.Reader) (*bundle.Source, error) {
	data, err := yamlfile.Read(name, r)
	if err != nil {
		return nil, err
	}
	documents, err := yamlfile.Documents(name, data)
	if err != nil {
		return nil, err
	}
	return fromDocuments(name, documents)
}

// fromDocuments stores each object as clean YAML, named for its file and line.
func fromDocuments(name string, documents []manifest.Document) (*bundle.Source, error) {
	parsed, err := manifest.Parse(documents)
	if err != nil {
		return nil, err
	} else if len(parsed) == 0 {
		return nil, fmt.Errorf("%s:1: there are no objects here, and an empty source would prune the whole release; to remove it, use belay uninstall", name)
	}
	source := &bundle.Source{Name: "manifests"}
	for _, one := range parsed {
		forgetExport(one.Object)
		data, err := yaml.Marshal(one.Object.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", one.From.Origin(), err)
		}
		source.Files = append(source.Files, bundle.File{Name: filepath.ToSlash(one.From.Origin()), Data: data})
	}
	return source, nil
}

// forgetExport removes what `kubectl get -o yaml` shows of the cluster that an object came from.
func forgetExport(o manifest.Object) {
	metadata, ref := manifest.Map(o.Object, "metadata"), manifest.RefOf(o)
	exported := metadata["uid"] != nil || metadata["resourceVersion"] != nil
	manifest.ForgetServerFields(o)
	delete(o.Object, "status")
	annotations := manifest.Map(metadata, "annotations")
	delete(annotations, "kubectl.kubernetes.io/last-applied-configuration")
	delete(annotations, "deployment.kubernetes.io/revision")
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	spec := manifest.Map(o.Object, "spec")
	switch {
	case exported && ref.Is("", "Service") && spec["clusterIP"] != "None":
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
	case exported && ref.Is("batch", "Job") && spec["manualSelector"] != true:
		delete(spec, "selector")
		for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
			unstructured.RemoveNestedField(spec, "template", "metadata", "labels", label)
			unstructured.RemoveNestedField(metadata, "labels", label)
		}
	}
}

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
	if err != nil || !strings.Contains(text, "apiVersion") && !strings.HasPrefix(filepath.Base(path), "kustomization.") {
		return data, nil //nolint:nilerr // Kustomize judges such a file
	}
	if _, err := yamlfile.Documents(path, data); err != nil && !strings.Contains(text, "{{") {
		return nil, err
	}
	return []byte(text), nil
}
