package diff

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Fields lists the fields in which two manifests of one object differ, those of its metadata last. They have no Object.
func Fields(before, after manifest.Object, mask text.Mask) []release.Difference {
	var inMetadata, others []release.Difference
	visit := func(field string, was, is any) {
		difference := Field(after, field, was, is, mask)
		if strings.Contains(field, ".metadata.") {
			inMetadata = append(inMetadata, difference)
		} else {
			others = append(others, difference)
		}
	}
	walk("", comparableFields(before), comparableFields(after), visit)
	return append(others, inMetadata...)
}

// walk visits the smallest parts in which two JSON values differ.
func walk(field string, was, is any, visit func(field string, was, is any)) {
	if reflect.DeepEqual(was, is) {
		return
	}
	wasParts := partsOf(was)
	isParts := partsOf(is)
	if wasParts == nil || isParts == nil {
		visit(field, was, is)
		return
	}
	both := maps.Clone(wasParts)
	maps.Copy(both, isParts)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		walk(field+name, wasParts[name], isParts[name], visit)
	}
}

// partsOf takes a map apart by its keys, and a list of named entries by their names. Any other value has none.
func partsOf(value any) map[string]any {
	parts := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			parts["."+key] = inner
		}
		return parts
	case []any:
		for _, entry := range value {
			if fields, _ := entry.(map[string]any); fields["name"] != nil {
				parts[fmt.Sprintf("[name=%q]", fmt.Sprint(fields["name"]))] = entry
			}
		}
		if len(parts) == len(value) {
			return parts
		}
	}
	return nil
}

// Field words one field of an object that was something and is another, either of which may be nil.
// A Secret's data never shows in it.
func Field(of manifest.Object, field string, was, is any, mask text.Mask) release.Difference {
	const longest = 300
	isData := isSecret(of) && (strings.HasPrefix(field, ".data") || strings.HasPrefix(field, ".stringData"))
	show := func(value any) string {
		switch {
		case value == nil:
			return ""
		case isData:
			return text.Masked
		}
		var written strings.Builder
		encoder := json.NewEncoder(&written)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(masked(map[string]any{"": value}, mask)[""]) // it came from JSON
		return text.Line(written.String(), longest)
	}
	difference := release.Difference{Field: mask.Line(field, longest), Before: show(was), After: show(is)}
	switch {
	case was == nil:
		difference.Action = release.Create
	case is == nil:
		difference.Action = release.Delete
	default:
		difference.Action = release.Update
	}
	return difference
}
