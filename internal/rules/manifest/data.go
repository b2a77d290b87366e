package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Map is the map at a path, not copied, or nil.
func Map(fields map[string]any, path ...string) map[string]any {
	return valueAt[map[string]any](fields, path)
}

// String is the string at a path, or "".
func String(fields map[string]any, path ...string) string { return valueAt[string](fields, path) }

// Maps is the maps in the list at a path, not copied.
func Maps(fields map[string]any, path ...string) []map[string]any {
	var items []map[string]any
	for _, item := range valueAt[[]any](fields, path) {
		if entry, ok := item.(map[string]any); ok {
			items = append(items, entry)
		}
	}
	return items
}

// valueAt is the value at a path, or the zero value if there is none of that type.
func valueAt[T any](fields map[string]any, path []string) T {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	typed, _ := value.(T)
	return typed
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
	copied := make(map[string]any, len(values))
	for key, value := range values {
		copied[key] = mapValue(value, change)
	}
	return copied
}

func mapValue(value any, change func(any) any) any {
	switch value := value.(type) {
	case map[string]any:
		return MapLeaves(value, change)
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = mapValue(item, change)
		}
		return copied
	}
	return change(value)
}

// Contains reports whether a live JSON value has all that a rendered one sets. The API server leaves out empty values.
func Contains(live, rendered any) bool {
	switch rendered := rendered.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := live.(map[string]any)
		for name, value := range rendered {
			if !Contains(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		return slices.EqualFunc(items, rendered, Contains)
	}
	return live == rendered || live == nil && reflect.ValueOf(rendered).IsZero()
}
