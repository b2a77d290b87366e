package resourcefile

import (
	"cmp"
	"maps"

	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/kube/yamlfile"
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
	case kind == "Secret":
		var secret core.Secret
		if _, err := yamlfile.Decode(documents[0], &secret); err != nil { // its error can quote a value
			return nil, trouble.Bad("%s: this is not a valid Secret", documents[0].Origin())
		}
		return keysOf(secret.Data, secret.StringData), nil
	}
	var config core.ConfigMap
	if _, err := yamlfile.Decode(documents[0], &config); err != nil {
		return nil, trouble.Bad("%v", err)
	}
	return keysOf(config.BinaryData, config.Data), nil
}

func keysOf(binary map[string][]byte, texts map[string]string) map[string][]byte {
	keys := map[string][]byte{}
	maps.Copy(keys, binary)
	for key, text := range texts {
		keys[key] = []byte(text)
	}
	return keys
}
