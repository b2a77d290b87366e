package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
)

// Parsed is an object with its origin.
type Parsed struct {
	Object Object
	From   Document
}

// Parse reads documents into objects. A List stands for its items.
func Parse(documents []Document) ([]Parsed, error) {
	results := make([][]Parsed, len(documents))
	err := parallel.Each(documents, func(i int, document Document) error {
		objects, err := parseOne(document.Text)
		if err != nil {
			return fmt.Errorf("%s: %s", document.Origin(), text.WithoutYAMLInput(err.Error()))
		}
		for _, o := range objects {
			results[i] = append(results[i], Parsed{Object: o, From: document})
		}
		return nil
	})
	return slices.Concat(results...), err
}

// Objects drops the origins.
func Objects(parsed []Parsed) []Object {
	objects := make([]Object, len(parsed))
	for i, one := range parsed {
		objects[i] = one.Object
	}
	return objects
}

func parseOne(text string) ([]Object, error) {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return nil, err
	}
	return flatten(value)
}

// flatten lists the objects in a document: an object, a List, or an array of either.
func flatten(value any) ([]Object, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case []any:
		var objects []Object
		for _, item := range value {
			inner, err := flatten(item)
			if err != nil {
				return nil, err
			}
			objects = append(objects, inner...)
		}
		return objects, nil
	case map[string]any:
		return flattenObject(Wrap(value))
	}
	return nil, errors.New("this is not a Kubernetes object: it is a single value")
}

func flattenObject(o Object) ([]Object, error) {
	items, hasItems := o.Object["items"]
	switch {
	case hasItems && strings.HasSuffix(o.GetKind(), "List"):
		return flatten(items)
	case len(o.Object) == 0:
		return nil, nil
	case o.GetAPIVersion() == "" || o.GetKind() == "":
		return nil, errors.New("this is not a Kubernetes object: it needs apiVersion and kind")
	case o.GetName() == "" && o.GetGenerateName() == "":
		return nil, fmt.Errorf("the %.60s needs metadata.name, as a string", o.GetKind())
	}
	return []Object{o}, nil
}
