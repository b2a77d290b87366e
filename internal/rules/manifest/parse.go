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
	// InKeptList is set for an item of a List that has a resource policy.
	InKeptList bool
}

// Parse reads documents into objects. A List stands for its items.
func Parse(documents []Document) ([]Parsed, error) {
	results := make([][]Parsed, len(documents))
	err := parallel.Each(documents, func(i int, document Document) error {
		content, err := decode(document.Text)
		var objects []Object
		if err == nil {
			objects, err = flatten(content)
		}
		if err != nil {
			return fmt.Errorf("%s: %s", document.Origin(), text.WithoutYAMLInput(err.Error()))
		}
		whole, _ := content.(map[string]any)
		inKeptList := isList(Wrap(whole)) && KeptByUninstall(Wrap(whole))
		for _, o := range objects {
			results[i] = append(results[i], Parsed{Object: o, From: document, InKeptList: inKeptList})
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

func decode(text string) (content any, err error) {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &content)
	return content, err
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
	switch {
	case isList(o):
		typeItems(o)
		return flatten(o.Object["items"])
	case len(o.Object) == 0:
		return nil, nil
	case o.GetAPIVersion() == "" || o.GetKind() == "":
		return nil, errors.New("this is not a Kubernetes object: it needs apiVersion and kind")
	case o.GetName() == "" && o.GetGenerateName() == "":
		return nil, fmt.Errorf("the %.60s needs metadata.name, as a string", o.GetKind())
	}
	return []Object{o}, nil
}

func isList(o Object) bool {
	_, hasItems := o.Object["items"]
	return hasItems && strings.HasSuffix(o.GetKind(), "List")
}

// typeItems gives the items of a list such as a ConfigMapList the kind that they may leave out.
func typeItems(list Object) {
	for _, fields := range Maps(list.Object, "items") {
		item := Wrap(fields)
		if len(fields) > 0 && item.GetKind() == "" && item.GetAPIVersion() == "" {
			item.SetKind(strings.TrimSuffix(list.GetKind(), "List"))
			item.SetAPIVersion(list.GetAPIVersion())
		}
	}
}
