// Package manifest reads rendered YAML into objects, and works out their order. It does no I/O.
package manifest

import (
	"encoding/base64"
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
	mergeMetadata(o, "labels", map[string]any{managedByLabel: "Helm"})
	mergeMetadata(o, "annotations", map[string]any{releaseAnnotation: release, namespaceAnnotation: namespace})
}

// Annotate sets one annotation.
func Annotate(o Object, key, value string) {
	mergeMetadata(o, "annotations", map[string]any{key: value})
}

// mergeMetadata leaves the other entries as they are, even mistyped ones, which are the API server's to refuse.
func mergeMetadata(o Object, field string, entries map[string]any) {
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

// SecretValues lists the decoded values of the Secrets among the objects. A value in the wrong shape is a secret all
// the same.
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
