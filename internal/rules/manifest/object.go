// Package manifest reads rendered YAML into objects, and works out their order. It does no I/O.
package manifest

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/rules/object"
)

// Helm's marks of ownership.
const (
	ManagedBySelector   = "app.kubernetes.io/managed-by=Helm"
	managedByLabel      = "app.kubernetes.io/managed-by"
	releaseAnnotation   = "meta.helm.sh/release-name"
	namespaceAnnotation = "meta.helm.sh/release-namespace"
)

// Object is a Kubernetes object of any kind.
type Object = *unstructured.Unstructured

// Wrap makes an object of its fields, without copying them.
func Wrap(fields map[string]any) Object { return &unstructured.Unstructured{Object: fields} }

// RefOf points at the object.
func RefOf(o Object) object.Ref {
	return object.Ref{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Refs points at each object.
func Refs(objects []Object) []object.Ref {
	refs := make([]object.Ref, len(objects))
	for i, o := range objects {
		refs[i] = RefOf(o)
	}
	return refs
}

// Mark gives the object Helm's marks of ownership.
func Mark(o Object, release, namespace string) {
	put(o, "labels", map[string]any{managedByLabel: "Helm"})
	put(o, "annotations", map[string]any{releaseAnnotation: release, namespaceAnnotation: namespace})
}

// Annotate sets one annotation.
func Annotate(o Object, key, value string) { put(o, "annotations", map[string]any{key: value}) }

// put leaves the other entries as they are, even mistyped ones, which are the API server's to refuse.
func put(o Object, field string, entries map[string]any) {
	merged := maps.Clone(Map(o.Object, "metadata", field))
	if merged == nil {
		merged = map[string]any{}
	}
	maps.Copy(merged, entries)
	Map(o.Object, "metadata")[field] = merged
}

// Annotation reads one annotation.
func Annotation(o Object, key string) string { return String(o.Object, "metadata", "annotations", key) }

// Owner is the release that the object's marks name, as namespace/name, or "".
func Owner(o Object) string {
	if Annotation(o, releaseAnnotation) == "" {
		return ""
	}
	return Annotation(o, namespaceAnnotation) + "/" + Annotation(o, releaseAnnotation)
}

// Kept reports whether the object asks never to be deleted.
func Kept(o Object) bool { return Annotation(o, "helm.sh/resource-policy") == "keep" }

// Map is the map at a path, not copied, or nil.
func Map(fields map[string]any, path ...string) map[string]any {
	return at[map[string]any](fields, path)
}

// String is the string at a path, or "".
func String(fields map[string]any, path ...string) string { return at[string](fields, path) }

// Maps is the maps in the list at a path, not copied.
func Maps(fields map[string]any, path ...string) []map[string]any {
	var items []map[string]any
	for _, item := range at[[]any](fields, path) {
		if entry, ok := item.(map[string]any); ok {
			items = append(items, entry)
		}
	}
	return items
}

func at[T any](fields map[string]any, path []string) T {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	typed, _ := value.(T)
	return typed
}

// PodTemplate is the object's pod template, not copied, or nil. A Pod is its own.
func PodTemplate(o Object) map[string]any {
	if RefOf(o).Is("", "Pod") {
		return o.Object
	}
	for _, path := range [][]string{{"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}} {
		if template := Map(o.Object, path...); len(Maps(template, "spec", "containers")) > 0 {
			return template
		}
	}
	return nil
}

// SecretValues lists the decoded values of the Secrets among the objects. A value in the wrong shape is a secret all the same.
func SecretValues(objects []Object) []string {
	var values []string
	for _, o := range objects {
		if o == nil || !RefOf(o).Is("", "Secret") {
			continue
		}
		values = append(values, Scalars(o.Object["stringData"])...)
		for _, value := range Scalars(o.Object["data"]) {
			if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
				value = string(decoded)
			}
			values = append(values, value)
		}
	}
	return values
}

// Scalars lists the strings and numbers in JSON data, as text.
func Scalars(data any) []string {
	var scalars []string
	switch data := data.(type) {
	case nil:
	case map[string]any:
		for _, value := range data {
			scalars = append(scalars, Scalars(value)...)
		}
	case []any:
		for _, item := range data {
			scalars = append(scalars, Scalars(item)...)
		}
	default:
		scalars = []string{fmt.Sprint(data)}
	}
	return scalars
}

// Digest identifies JSON data.
func Digest(values ...any) string {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(values); err != nil {
		panic(fmt.Sprintf("digest of something that is not JSON data: %v", err))
	}
	return hex.EncodeToString(hash.Sum(nil))[:32]
}

// MapLeaves copies JSON data deeply, passing each scalar through change.
func MapLeaves(values map[string]any, change func(any) any) map[string]any {
	var walk func(any) any
	walk = func(value any) any {
		switch value := value.(type) {
		case map[string]any:
			return MapLeaves(value, change)
		case []any:
			copied := make([]any, len(value))
			for i, item := range value {
				copied[i] = walk(item)
			}
			return copied
		}
		return change(value)
	}
	copied := make(map[string]any, len(values))
	for key, value := range values {
		copied[key] = walk(value)
	}
	return copied
}
