package resourcefile

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/deploy"
	"github.com/belay/belay/internal/rules/manifest"
)

type schema = map[string]any

// Schema is the JSON schema of a file. It is the CRD's, but needs no service account, and knows no other keys.
func Schema() map[string]any {
	var crd schema
	if err := yaml.Unmarshal(deploy.CRD, &crd); err != nil {
		panic(err)
	}
	root := manifest.Map(manifest.Maps(crd, "spec", "versions")[0], "schema", "openAPIV3Schema")
	top := manifest.Map(root, "properties")
	top["status"] = schema{"type": "object"}
	toJSONSchema(root)
	root["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	root["title"] = v1alpha1.Kind
	root["required"] = []any{"apiVersion", "kind", "metadata", "spec"}
	top["apiVersion"] = schema{"const": v1alpha1.GroupVersion.String()}
	top["kind"] = schema{"const": v1alpha1.Kind}
	top["metadata"] = schema{"type": "object", "required": []any{"name"}, "properties": schema{
		"name":      schema{"type": "string", "maxLength": 53, "description": "name is the release's."},
		"namespace": schema{"type": "string", "description": "namespace is the release's. The default is that of -n."},
	}}
	manifest.Map(top, "spec")["required"] = []any{"source"}
	manifest.Map(top, "spec", "properties", "source")["oneOf"] = []any{
		schema{"required": []any{"repo"}}, schema{"required": []any{"fluxRef"}}, schema{"required": []any{"path"}},
	}
	return root
}

func toJSONSchema(node schema) {
	maps.DeleteFunc(node, func(key string, _ any) bool { return key == "format" || strings.HasPrefix(key, "x-") })
	for _, property := range manifest.Map(node, "properties") {
		toJSONSchema(property.(schema))
		node["additionalProperties"] = false
	}
	if items := manifest.Map(node, "items"); items != nil {
		toJSONSchema(items)
	}
}

var compiled = sync.OnceValue(func() *jsonschema.Schema {
	const address = "urn:belay:belayrelease"
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(address, Schema()); err != nil {
		panic(err)
	}
	return compiler.MustCompile(address)
})

func (r Release) checkSchema(fields map[string]any) error {
	dropNulls(fields)
	invalid, isInvalid := errors.AsType[*jsonschema.ValidationError](compiled().Validate(fields))
	if !isInvalid {
		return nil
	}
	for len(invalid.Causes) > 0 {
		invalid = slices.MinFunc(invalid.Causes, func(a, b *jsonschema.ValidationError) int {
			return slices.Compare(a.InstanceLocation, b.InstanceLocation)
		})
	}
	var path []any
	for _, step := range invalid.InstanceLocation {
		if index, err := strconv.Atoi(step); err == nil {
			path = append(path, index)
		} else {
			path = append(path, step)
		}
	}
	why := invalid.ErrorKind.LocalizedString(message.NewPrinter(language.English))
	if pattern, isPattern := invalid.ErrorKind.(*kind.Pattern); isPattern { // the text may be a URL with a password
		why = formOf(pattern.Want)
	}
	return r.Errorf(path, "%s is not valid: %s", cmp.Or(strings.Join(invalid.InstanceLocation, "."), "it"), why)
}

// dropNulls does as the API server does with a key that has no value.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, inner any) bool { return inner == nil })
		for _, inner := range value {
			dropNulls(inner)
		}
	case []any:
		for _, inner := range value {
			dropNulls(inner)
		}
	}
}

// formOf puts the CRD's patterns into words.
func formOf(pattern string) string {
	switch {
	case strings.Contains(pattern, "(ms|s|m|h)"):
		return "it must be a duration, such as 90s or 5m"
	case strings.Contains(pattern, "oci"):
		return "it must begin with https://, http:// or oci://, and a login belongs in secretRef"
	case strings.HasPrefix(pattern, "^[a-z0-9]"):
		return "it must be a name of lower-case letters, digits, '-' and '.'"
	default:
		return "it must match " + pattern
	}
}
