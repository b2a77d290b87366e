package write

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
)

// Explain names the field for which the API server could not decode an object. Its own answer names none, may quote a
// secret, and often comes as an internal error. Any other error is returned as it is.
func Explain(desired manifest.Object, err error) error {
	status, refused := errors.AsType[*apierrors.StatusError](err)
	if !refused {
		return err
	}
	undecodable := []int32{http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError}
	if !slices.Contains(undecodable, status.Status().Code) {
		return err
	}
	if _, unknown, found := strings.Cut(err.Error(), "strict decoding error: "); found { // a whole patch comes first
		return trouble.Invalid("%s", unknown)
	}
	kind := desired.GroupVersionKind()
	decode := func(fields any) error {
		typed, err := scheme.Scheme.New(kind)
		if err != nil {
			return err
		}
		data, err := json.Marshal(fields)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, typed)
	}
	if !scheme.Scheme.Recognizes(kind) || decode(desired.Object) == nil {
		return err
	}
	path, cause := narrow(desired.Object, decode)
	field := strings.TrimPrefix(path, ".")
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](cause); ok {
		given, _, _ := strings.Cut(mismatch.Value, " ") // a number comes with its value
		inWords := strings.NewReplacer("[]uint8", "text in base64", "map[string]", "a map of ")
		wanted := inWords.Replace(mismatch.Type.String())
		return trouble.Invalid("%s: expected %s, got %s", field, wanted, given)
	}
	return trouble.Invalid("%s: %v", field, cause)
}

// narrow finds the smallest part of a value that does not decode. It returns that part's path, and its error.
func narrow(value any, decode func(any) error) (string, error) {
	switch value := value.(type) {
	case map[string]any:
		if decode(map[string]any{}) != nil {
			break // no map belongs here
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			alone := func(part any) error { return decode(map[string]any{key: part}) }
			if alone(value[key]) != nil {
				path, err := narrow(value[key], alone)
				return "." + key + path, err
			}
		}
	case []any:
		if decode([]any{}) != nil {
			break
		}
		alone := func(part any) error { return decode([]any{part}) }
		for i, item := range value {
			if alone(item) != nil {
				path, err := narrow(item, alone)
				return fmt.Sprintf("[%d]%s", i, path), err
			}
		}
	}
	return "", decode(value)
}
