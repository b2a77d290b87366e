package resourcefile

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/kube/yamlfile"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/manifest"
)

// part is a resource or a patch that a kustomization may have made a BelayRelease of.
type part struct {
	manifest.Document
	name, namespace, path string
}

func partOf(document manifest.Document, fields map[string]any) part {
	return part{
		Document:  document,
		name:      manifest.String(fields, "metadata", "name"),
		namespace: manifest.String(fields, "metadata", "namespace"),
		path:      manifest.String(fields, "spec", "source", "path"),
	}
}

// traceToParts gives a release that a kustomization has built the lines and the folder of the files that it came from.
// If the built one could not be decoded, it returns the error of the part that is to blame.
func (r *Release) traceToParts(written source.Written, fields map[string]any, decodeErr error) error {
	built := partOf(written.Document, fields)
	parts := partsOf(built, written.BuiltFrom)
	for _, one := range slices.Backward(parts) {
		config, err := yamlfile.Decode(one.Document, &v1alpha1.BelayRelease{})
		r.Config = config
		if decodeErr != nil {
			decodeErr = cmp.Or(err, decodeErr)
		}
	}
	if decodeErr != nil || built.path == "" || filepath.IsAbs(built.path) {
		return decodeErr
	}
	var dirs []string
	for _, one := range parts {
		if one.path == built.path && !slices.Contains(dirs, filepath.Dir(one.File)) {
			dirs = append(dirs, filepath.Dir(one.File))
		}
	}
	if len(dirs) > 1 {
		return r.Errorf([]any{"spec", "source", "path"}, "it is not clear whether the path of %s starts from %s; "+
			"give each of those files its own namespace, or apply their folders one by one",
			r.Name, strings.Join(dirs, " or "))
	}
	r.Dir = append(dirs, r.Dir)[0]
	return nil
}

// partsOf allows for a prefix, a suffix and a namespace that the kustomization has added, and prefers the parts that
// need none.
func partsOf(built part, read []manifest.Document) (parts []part) {
	here, _ := filepath.Abs(".") // failing that, paths stay as they are
	for _, document := range read {
		if relative, err := filepath.Rel(here, document.File); err == nil && !filepath.IsAbs(built.File) {
			document.File = relative
		}
		fields := fieldsOf(document)
		if one := partOf(document, fields); isMeantAsRelease(fields) && strings.Contains(built.name, one.name) {
			parts = append(parts, one)
		}
	}
	for _, isExact := range []func(part) bool{
		func(one part) bool { return one.name == built.name },
		func(one part) bool { return cmp.Or(one.namespace, built.namespace) == built.namespace },
	} {
		if slices.ContainsFunc(parts, isExact) {
			parts = slices.DeleteFunc(parts, func(one part) bool { return !isExact(one) })
		}
	}
	return parts
}
