package manifest

import (
	"maps"
	"slices"
)

// fieldSchema is the part of a CRD's schema for one field. The API server prunes what it does not provide for.
type fieldSchema map[string]any

const preserveUnknown = "x-kubernetes-preserve-unknown-fields"

// anything is the schema of a field that is stored as it comes.
var anything = fieldSchema{preserveUnknown: true}

func schemaOf(version map[string]any) fieldSchema {
	return Map(version, "schema", "openAPIV3Schema")
}

// field is the schema of a field within this one, or nil if such a field is pruned.
func (s fieldSchema) field(name string) fieldSchema {
	if named := Map(s, "properties", name); named != nil {
		return named
	}
	return s.otherFields()
}

// otherFields is the schema of the fields that this one does not name, or nil if they are pruned.
func (s fieldSchema) otherFields() fieldSchema {
	switch {
	case Map(s, "additionalProperties") != nil:
		return Map(s, "additionalProperties")
	case s["additionalProperties"] == true: // which keeps the field, and nothing within it
		return fieldSchema{}
	case s[preserveUnknown] == true:
		return anything
	default:
		return nil
	}
}

// items is the schema of a list's entries, or nil. They keep their unknown fields if the list does.
func (s fieldSchema) items() fieldSchema {
	if s[preserveUnknown] != true {
		return Map(s, "items")
	}
	items := maps.Clone(anything)
	maps.Copy(items, Map(s, "items"))
	return items
}

func (s fieldSchema) keepsAll() bool {
	return s[preserveUnknown] == true && s["properties"] == nil && s["items"] == nil && s["additionalProperties"] == nil
}

func (s fieldSchema) isScalar() bool {
	kind := String(s, "type")
	return kind != "" && kind != "object" && kind != "array" || s["x-kubernetes-int-or-string"] == true
}

// droppedBy lists what a value of this schema may have, and the next one prunes. path is that of the value.
func (s fieldSchema) droppedBy(next fieldSchema, path string) []string {
	switch {
	case s == nil:
		return nil
	case next == nil:
		return []string{path}
	case next.keepsAll(), next.isScalar(): // a value of the wrong type is invalid, and stays
		return nil
	case next["items"] != nil:
		return s.items().droppedBy(next.items(), path+"[]")
	}
	dropped := s.otherFields().droppedBy(next.otherFields(), path+".*")
	names := slices.Collect(maps.Keys(Map(s, "properties")))
	for _, name := range slices.AppendSeq(names, maps.Keys(Map(next, "properties"))) {
		isInEveryObject := path == "" && (name == "apiVersion" || name == "kind" || name == "metadata")
		isNewToAClosedObject := Map(s, "properties", name) == nil && next.otherFields() == nil
		if !isInEveryObject && !isNewToAClosedObject { // the latter is within ".*"
			dropped = append(dropped, s.field(name).droppedBy(next.field(name), path+"."+name)...)
		}
	}
	return dropped
}
