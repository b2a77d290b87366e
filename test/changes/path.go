package changes

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/belay/belay/internal/rules/manifest"
)

// A path has the names of fields and the indexes of lists, with slashes between them.

func (s *subject) name() string { return manifest.String(s.Object, "metadata", "name") }

// get returns nil for a field that is not there.
func (s *subject) get(path string) any {
	var value any = s.Object
	for part := range strings.SplitSeq(path, "/") {
		value = child(value, part)
	}
	return value
}

func child(parent any, part string) any {
	if list, isList := parent.([]any); isList {
		if i, err := strconv.Atoi(part); err == nil && i < len(list) {
			return list[i]
		}
	}
	fields, _ := parent.(map[string]any)
	return fields[part]
}

// set gives a field a copy of the value. It makes the maps on the way there, and does nothing if a list is too short.
func (s *subject) set(path string, value any) {
	value = runtime.DeepCopyJSONValue(value)
	parentPath, last, isNested := cutLast(path)
	if !isNested {
		s.Object[last] = value
		return
	}
	i, notAnIndex := strconv.Atoi(last)
	switch parent := s.get(parentPath).(type) {
	case []any:
		if i < len(parent) {
			parent[i] = value
		}
	case map[string]any:
		parent[last] = value
	case nil:
		if notAnIndex != nil {
			s.set(parentPath, map[string]any{last: value})
		}
	}
}

func (s *subject) drop(path string) {
	fields := s.Object
	parentPath, last, isNested := cutLast(path)
	if isNested {
		fields, _ = s.get(parentPath).(map[string]any)
	}
	delete(fields, last)
}

func cutLast(path string) (parent, last string, isNested bool) {
	i := strings.LastIndex(path, "/")
	return path[:max(i, 0)], path[i+1:], i >= 0
}
