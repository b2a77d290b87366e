package fromflux

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
)

// fields is JSON data from which fields are taken as they are dealt with. A path is such as install.timeout.
type fields map[string]any

// take removes a field and returns it, or nil.
func (f fields) take(path string) any {
	names := strings.Split(path, ".")
	parent := map[string]any(f)
	if len(names) > 1 {
		parent = manifest.Map(f, names[:len(names)-1]...)
	}
	value := parent[names[len(names)-1]]
	delete(parent, names[len(names)-1])
	return value
}

// takeText leaves a field that is no text, so that it is named in the end.
func (f fields) takeText(path string) string {
	text := manifest.String(f, strings.Split(path, ".")...)
	if text != "" {
		f.take(path)
	}
	return text
}

func (f fields) takeList(path string) (items []fields) {
	for _, item := range manifest.Maps(f, path) {
		items = append(items, item)
	}
	if len(items) > 0 {
		f.take(path)
	}
	return items
}

// paths names what is left and sets something, each below the prefix.
func (f fields) paths(prefix string) (left []string) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if inner, isMap := f[name].(map[string]any); isMap {
			left = append(left, fields(inner).paths(prefix+"."+name)...)
		} else if isSet(f[name]) {
			left = append(left, prefix+"."+name)
		}
	}
	return left
}

// isSet is false for nil, false and whatever is empty. Zero is something.
func isSet(value any) bool {
	switch reflected := reflect.ValueOf(value); reflected.Kind() {
	case reflect.Map, reflect.Slice, reflect.String:
		return reflected.Len() > 0
	default:
		return value != nil && value != false
	}
}

// set leaves out a value that sets nothing.
func set(into map[string]any, name string, value any) {
	if isSet(value) {
		into[name] = value
	}
}
