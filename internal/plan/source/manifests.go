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
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
)

const maxFiles = 50_000

func isManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// walkManifests reads a file, or the manifests in a folder and below it. Hidden files, such as editors' and macOS's,
// are passed over.
func walkManifests(root string) (*bundle.Source, error) {
	reader := &manifestReader{root: root}
	if err := reader.readAll(); err != nil {
		return nil, err
	}
	return fromDocuments(root, reader.documents)
}

// ReadObjects reads the objects in files and folders, each with its origin. The path "-" is stdin.
func ReadObjects(paths []string, stdin io.Reader) ([]manifest.Parsed, error) {
	reader := &manifestReader{}
	if err := reader.readPaths(paths, stdin); err != nil {
		return nil, err
	}
	return manifest.Parse(reader.documents)
}

// manifestReader collects the documents of many files, within the limits for one source.
type manifestReader struct {
	root      string
	documents []manifest.Document
	files     int
	size      int
	// enter, if set, is asked before each folder is read. It returns fs.SkipDir for one that is not to be. With it,
	// links to folders are followed.
	enter func(folder string) error
}

func (r *manifestReader) readPaths(paths []string, stdin io.Reader) error {
	for _, r.root = range paths {
		read := r.readAll
		if r.root == "-" && stdin != nil {
			read = func() error { return r.read("stdin", stdin) }
		}
		if err := read(); err != nil {
			return err
		}
	}
	return nil
}

func (r *manifestReader) readAll() error {
	if isFolder(r.root) {
		return fs.WalkDir(os.DirFS(r.root), ".", r.visit)
	}
	return r.readFile(r.root)
}

func (r *manifestReader) visit(path string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	hidden := path != "." && strings.HasPrefix(entry.Name(), ".")
	switch {
	case hidden && entry.IsDir():
		return fs.SkipDir
	case entry.IsDir() && r.enter != nil:
		return r.enter(filepath.Join(r.root, path))
	case !hidden && r.enter != nil && entry.Type() == fs.ModeSymlink && isFolder(filepath.Join(r.root, path)):
		defer func(root string) { r.root = root }(r.root)
		r.root = filepath.Join(r.root, path)
		return r.readAll()
	case hidden, entry.IsDir(), !isManifestName(path):
		return nil
	}
	return r.readFile(filepath.Join(r.root, path))
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (r *manifestReader) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.read(path, file)
}

func (r *manifestReader) read(path string, file io.Reader) error {
	data, err := yamlfile.Read(path, file)
	if err != nil {
		return err
	}
	r.files++
	r.size += len(data)
	if r.files > maxFiles || r.size > yamlfile.MaxSize {
		return fmt.Errorf("%s passes the limit of %d files or %d MiB", r.root, maxFiles, yamlfile.MaxSize>>20)
	}
	documents, err := yamlfile.Documents(path, data)
	if err != nil {
		return err
	}
	r.documents = append(r.documents, documents...)
	return nil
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
	}
	if len(parsed) == 0 {
		return nil, fmt.Errorf("%s:1: there are no objects here, and an empty source would prune the whole release; "+
			"to remove it, use belay uninstall", name)
	}
	source := &bundle.Source{Name: "manifests"}
	for _, one := range parsed {
		removeExportedFields(one.Object)
		data, err := yaml.Marshal(one.Object.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", one.From.Origin(), err)
		}
		source.Files = append(source.Files, bundle.File{Name: filepath.ToSlash(one.From.Origin()), Data: data})
	}
	return source, nil
}

// removeExportedFields removes what `kubectl get -o yaml` shows of the cluster that an object came from.
func removeExportedFields(o manifest.Object) {
	metadata := manifest.Map(o.Object, "metadata")
	ref := manifest.RefOf(o)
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
