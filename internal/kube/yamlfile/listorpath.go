package yamlfile

import (
	"encoding/json"
	"errors"
	"reflect"
)

// ListOrPath is a list that is given in place, or the path of a file that has it.
type ListOrPath[T any] struct {
	List []T
	Path string
}

// UnmarshalJSON takes a list or a string.
func (l *ListOrPath[T]) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &l.List) == nil || json.Unmarshal(data, &l.Path) == nil {
		return nil
	}
	return errors.New("give a list, or the path of a file")
}

func (ListOrPath[T]) listType() reflect.Type { return reflect.TypeFor[[]T]() }

// listTypeOf is the type of the list in a ListOrPath, or nil for any other type.
func listTypeOf(target reflect.Type) reflect.Type {
	if either, isEither := reflect.Zero(target).Interface().(interface{ listType() reflect.Type }); isEither {
		return either.listType()
	}
	return nil
}
