package kube

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay/belay/internal/rules/manifest"
)

// WithoutUnknownFields is a copy of an object of a built-in kind without the fields that the API server drops.
// Any other object stays as it is.
func WithoutUnknownFields(o manifest.Object) manifest.Object {
	if group := o.GroupVersionKind().Group; group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io" {
		return manifest.Wrap(manifest.MapLeaves(o.Object, nilIfZero)) // the scheme lacks these
	}
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed) != nil {
		return o
	}
	known, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return o
	}
	o = o.DeepCopy()
	keepOnly(o.Object, known)
	return o
}

// keepOnly takes from a value, in place, the fields that its decoded form lacks, and gives it that form's quantities.
func keepOnly(value, known any) {
	switch value := value.(type) {
	case map[string]any:
		fields, _ := known.(map[string]any)
		for name, inner := range value {
			text, isText := fields[name].(string)
			switch {
			case isText:
				value[name] = text
			case fields[name] == nil:
				delete(value, name)
			default:
				keepOnly(inner, fields[name])
			}
		}
	case []any:
		if entries, _ := known.([]any); len(entries) == len(value) {
			for i := range value {
				keepOnly(value[i], entries[i])
			}
		}
	}
}

func nilIfZero(value any) any {
	if manifest.Contains(nil, value) {
		return nil
	}
	return value
}
