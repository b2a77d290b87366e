package fields

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/belay/belay/internal/rules/manifest"
)

// valueAt finds a managed field in JSON data.
func valueAt(data any, path fieldpath.Path) (_ any, found bool) {
	for _, element := range path {
		data, found = child(data, element)
		if !found {
			return nil, false
		}
	}
	return data, true
}

func has(o manifest.Object, path fieldpath.Path) bool {
	_, found := valueAt(o.Object, path)
	return found
}

// firstMissing is the shortest beginning of the path that the object does not have, or nil.
func firstMissing(o manifest.Object, path fieldpath.Path) fieldpath.Path {
	for length := 1; length <= len(path); length++ {
		if !has(o, path[:length]) {
			return path[:length]
		}
	}
	return nil
}

func child(data any, element fieldpath.PathElement) (_ any, found bool) {
	if element.FieldName != nil {
		fields, _ := data.(map[string]any)
		field, found := fields[*element.FieldName]
		return field, found
	}
	list, _ := data.([]any)
	if i := indexOf(list, element); i >= 0 {
		return list[i], true
	}
	return nil, false
}

// indexOf finds an entry of a list, or returns -1.
func indexOf(list []any, element fieldpath.PathElement) int {
	return slices.IndexFunc(list, func(entry any) bool {
		if element.Value != nil {
			return value.Equals(*element.Value, value.NewValueInterface(entry))
		}
		return element.Key != nil && hasKey(entry, *element.Key)
	})
}

// hasKey allows for a manifest that leaves a part of the key, such as a port's protocol, to its default.
func hasKey(entry any, key value.FieldList) bool {
	fields, _ := entry.(map[string]any)
	for _, part := range key {
		given := fields[part.Name]
		if given != nil && !value.Equals(part.Value, value.NewValueInterface(given)) {
			return false
		}
	}
	return true
}

// remove takes a managed field out of JSON data, in place, and returns the data.
func remove(data any, path fieldpath.Path) any {
	element, rest := path[0], path[1:]
	inner, found := child(data, element)
	if !found {
		return data
	}
	if fields, isMap := data.(map[string]any); isMap {
		if len(rest) == 0 {
			delete(fields, *element.FieldName)
		} else {
			fields[*element.FieldName] = remove(inner, rest)
		}
		return fields
	}
	list := data.([]any)
	i := indexOf(list, element)
	if len(rest) == 0 {
		return slices.Delete(list, i, i+1)
	}
	list[i] = remove(inner, rest)
	return list
}

// insert adds a managed field to JSON data that has its parent, in place, and returns the data.
func insert(data any, path fieldpath.Path, added any) any {
	element, rest := path[0], path[1:]
	if len(rest) > 0 {
		inner, _ := child(data, element)
		added = insert(inner, rest, added)
	}
	switch data := data.(type) {
	case map[string]any:
		if element.FieldName != nil {
			data[*element.FieldName] = added
		}
	case []any:
		if len(rest) == 0 {
			return append(data, added)
		}
		data[indexOf(data, element)] = added
	}
	return data
}

// paths lists the set's fields. Unlike those of its iterator, they may be kept.
func paths(set *fieldpath.Set) []fieldpath.Path {
	var all []fieldpath.Path
	for path := range set.All() {
		all = append(all, path.Copy())
	}
	return all
}
