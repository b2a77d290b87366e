// Package resourcefile reads BelayReleases from files, without a cluster. It refuses what the API server would refuse,
// and dependencies that cannot be ordered, and names the file and the line.
package resourcefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/manifest"
)

// Files are the BelayReleases in some files and folders.
type Files struct {
	// Releases are in an order in which each follows those that it depends on.
	Releases []Release

	// namespace is for the objects that name none.
	namespace string
	beside    map[besideKey][]manifest.Document
}

// Release is one BelayRelease, with its namespace filled in.
type Release struct {
	*v1alpha1.BelayRelease
	// Config names its place, and the lines of its keys.
	yamlfile.Config
	// Dir is the folder that a source.path starts from.
	Dir string
}

// Read reads the files. The path "-" is stdin. An error has all that is wrong with them.
func Read(paths []string, stdin io.Reader, namespace string) (*Files, error) {
	documents, err := source.ReadRepository(paths, stdin)
	if err != nil {
		return nil, err
	}
	files := &Files{namespace: namespace, beside: map[besideKey][]manifest.Document{}}
	var errs []error
	for _, document := range distinct(documents) {
		errs = append(errs, files.add(document))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if len(files.Releases) == 0 {
		return nil, fmt.Errorf("there is no BelayRelease in %s, outside of charts and hidden files",
			strings.Join(paths, ", "))
	}
	files.Releases, err = inOrder(files.Releases)
	return files, err
}

// distinct leaves out a document that two paths have led to.
func distinct(documents []source.Written) []source.Written {
	seen := map[manifest.Document]bool{}
	return slices.DeleteFunc(documents, func(one source.Written) bool {
		one.File, _ = filepath.Abs(one.File) // without a working folder, no relative path has been read
		isRepeated := seen[one.Document]
		seen[one.Document] = true
		return isRepeated
	})
}

// fieldsOf is nil for a document that is no map, and so no object.
func fieldsOf(document manifest.Document) (fields map[string]any) {
	_ = yaml.Unmarshal([]byte(document.Text), &fields)
	return fields
}

// isMeantAsRelease is generous, so that a misspelt kind or version is refused and not passed over.
func isMeantAsRelease(fields map[string]any) bool {
	if fields["kind"] == "Fleet" { // the only other kind in the group
		return false
	}
	for key, value := range fields {
		text, _ := value.(string)
		if strings.EqualFold(key, "kind") && strings.EqualFold(text, v1alpha1.Kind) ||
			strings.EqualFold(key, "apiVersion") && strings.HasPrefix(text, v1alpha1.GroupVersion.Group+"/") {
			return true
		}
	}
	return false
}

func (f *Files) add(written source.Written) error {
	fields := fieldsOf(written.Document)
	switch kind := manifest.String(fields, "kind"); {
	case kind == "List", kind == v1alpha1.Kind+"List":
		var errs []error
		for _, item := range manifest.Maps(fields, "items") {
			text, _ := yaml.Marshal(item) // it came from YAML
			document := manifest.Document{File: written.File, Text: string(text)}
			errs = append(errs, f.add(source.Written{Document: document}))
		}
		return errors.Join(errs...)
	case isMeantAsRelease(fields):
		return f.addRelease(written, fields)
	case fields["apiVersion"] == "v1" && (kind == "ConfigMap" || kind == "Secret"):
		f.addBeside(written.Document, fields)
	}
	return nil
}

func (f *Files) addRelease(written source.Written, fields map[string]any) error {
	r := Release{BelayRelease: &v1alpha1.BelayRelease{}, Dir: filepath.Dir(written.File)}
	var err error
	r.Config, err = yamlfile.Decode(written.Document, r.BelayRelease)
	if len(written.BuiltFrom) > 0 {
		err = r.traceToParts(written, fields, err)
	}
	if err != nil {
		return err
	}
	r.Namespace = cmp.Or(r.Namespace, f.namespace)
	f.Releases = append(f.Releases, r)
	return r.check(fields)
}

// check refuses what the CRD would, but for a local chart and a missing service account.
func (r Release) check(fields map[string]any) error {
	from, at := r.Spec.Source, []any{"spec", "source"}
	forms := slices.DeleteFunc([]bool{from.Repo != "", from.FluxRef != nil, from.Path != ""}, func(is bool) bool {
		return !is
	})
	switch {
	case r.APIVersion != v1alpha1.GroupVersion.String():
		return r.Errorf([]any{"apiVersion"}, "the apiVersion of a BelayRelease must be %s", v1alpha1.GroupVersion)
	case r.Kind != v1alpha1.Kind:
		return r.Errorf([]any{"kind"}, "the only kind in %s is %s", v1alpha1.GroupVersion, v1alpha1.Kind)
	case len(forms) != 1:
		return r.Errorf(at, "spec.source needs exactly one of repo, fluxRef and path")
	case from.Repo != "" && from.Chart == "" && !strings.HasPrefix(from.Repo, "oci://"):
		return r.Errorf(at, "a Helm repository needs the chart's name in chart")
	case from.Repo == "" && (from.Chart != "" || from.Version != "" || from.SecretRef != nil || from.PlainHTTP):
		return r.Errorf(at, "chart, version, secretRef and plainHTTP go with repo")
	}
	if err := r.checkSchema(fields); err != nil {
		return err
	}
	if _, err := resource.RunSpec(r.BelayRelease); err != nil {
		return r.Errorf(nil, "%v", err)
	}
	return nil
}
