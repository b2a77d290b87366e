// Package manifest reads rendered YAML into objects, and works out their order. It does no I/O.
package manifest

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/rules/object"
)

// Belay's own annotations, which no manifest has.
const (
	// ReplacedAnnotation marks an object that a run has replaced, so that a retry does not replace it again.
	ReplacedAnnotation = "belay.dev/replaced-by"
	// StampAnnotation marks a hook with the intent that it was created by.
	StampAnnotation = "belay.dev/hook-run"
	// TTLAnnotation holds a Job's ttlSecondsAfterFinished for as long as the run needs the Job's result.
	TTLAnnotation = "belay.dev/ttl"
)

// Helm's marks of ownership.
const (
	ManagedBySelector   = "app.kubernetes.io/managed-by=Helm"
	managedByLabel      = "app.kubernetes.io/managed-by"
	ReleaseAnnotation   = "meta.helm.sh/release-name"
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

// Stub stands in for an object of which only the reference is known.
func Stub(ref object.Ref) Object {
	o := Wrap(map[string]any{"apiVersion": ref.APIVersion, "kind": ref.Kind})
	o.SetNamespace(ref.Namespace)
	o.SetName(ref.Name)
	return o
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
	mergeMetadata(o, "annotations", map[string]any{ReleaseAnnotation: release, namespaceAnnotation: namespace})
}

// Annotate sets one annotation.
func Annotate(o Object, key, value string) {
	mergeMetadata(o, "annotations", map[string]any{key: value})
}

// mergeMetadata leaves the other entries as they are, even mistyped ones, which are the API server's to refuse.
// As in Helm, one that is null becomes empty.
func mergeMetadata(o Object, field string, entries map[string]any) {
	merged := map[string]any{}
	for key, value := range Map(o.Object, "metadata", field) {
		merged[key] = value
		if value == nil {
			merged[key] = ""
		}
	}
	maps.Copy(merged, entries)
	Map(o.Object, "metadata")[field] = merged
}

// Annotation reads one annotation.
func Annotation(o Object, key string) string { return String(o.Object, "metadata", "annotations", key) }

// Owner is the release that the object's marks name, as namespace/name, or "".
func Owner(o Object) string {
	if Annotation(o, ReleaseAnnotation) == "" {
		return ""
	}
	return Annotation(o, namespaceAnnotation) + "/" + Annotation(o, ReleaseAnnotation)
}

const resourcePolicy = "helm.sh/resource-policy"

// Kept reports whether a live object asks never to be deleted.
func Kept(o Object) bool { return Annotation(o, resourcePolicy) == "keep" }

// KeptByUninstall reports whether Helm's uninstall leaves an object of the record, as it does for any resource policy.
func KeptByUninstall(o Object) bool {
	_, hasPolicy := Map(o.Object, "metadata", "annotations")[resourcePolicy]
	return hasPolicy
}

// Keep gives an object the resource policy that keeps it.
func Keep(o Object) { Annotate(o, resourcePolicy, "keep") }

// HasCondition reports whether a condition of the object's status is true.
func HasCondition(o Object, name string) bool {
	return slices.ContainsFunc(Maps(o.Object, "status", "conditions"), func(condition map[string]any) bool {
		return condition["type"] == name && condition["status"] == "True"
	})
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
