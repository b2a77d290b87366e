package resourcefile

import (
	"cmp"

	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
)

// A commit changes a BelayRelease and its valuesFrom together. So a ConfigMap or a Secret among the files takes the
// place of the cluster's, or a plan would show the values from before the commit. It is only read, and never applied.

type besideKey struct{ kind, namespace, name string }

func (f *Files) addBeside(document manifest.Document, fields map[string]any) {
	if fields["sops"] != nil { // only the cluster has it decrypted
		return
	}
	key := besideKey{
		kind:      manifest.String(fields, "kind"),
		namespace: cmp.Or(manifest.String(fields, "metadata", "namespace"), f.namespace),
		name:      manifest.String(fields, "metadata", "name"),
	}
	f.beside[key] = append(f.beside[key], document)
}

// Beside gives the keys of a ConfigMap or a Secret among the files, or nil if there is no such object.
func (f *Files) Beside(kind, namespace, name string) (map[string][]byte, error) {
	documents := f.beside[besideKey{kind, namespace, name}]
	switch {
	case len(documents) == 0:
		return nil, nil
	case len(documents) > 1:
		return nil, trouble.Bad("%s/%s is defined twice, in %s and in %s",
			kind, name, documents[0].Origin(), documents[1].Origin())
	}
	keys, err := resource.KeysOf(fieldsOf(documents[0]))
	if err != nil {
		return nil, trouble.Bad("%s: %v", documents[0].Origin(), err)
	}
	return keys, nil
}

// Digest covers all that the files say of a release's run: its source, values, dependencies and options, and the
// objects beside it that it refers to. chartPin counts only for a local chart, whose path does not.
func (f *Files) Digest(r Release, chartPin string) string {
	from := r.Spec.Source
	if from.Path != "" {
		from.Path = chartPin
	}
	var beside []map[string][]byte
	for _, named := range r.Spec.ValuesFrom {
		keys, _ := f.Beside(named.Kind, r.Namespace, string(named.Name)) // reading the values reports it
		beside = append(beside, keys)
	}
	spec := r.Spec
	return manifest.Digest(
		from, spec.Values, spec.ValuesFrom, beside, spec.DependsOn, spec.ChangedHooks, spec.RunOptions)
}
