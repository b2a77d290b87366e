package yamlfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/rules/manifest"
)

// Config is a parsed configuration file, kept so that a later check can name a line.
type Config struct {
	document manifest.Document
	root     *yaml.Node
}

// DecodeStrict reads a file of one document into a struct with JSON tags. An unknown key or a wrong type is refused with its line.
func DecodeStrict[T any](name string, data []byte, into *T) (Config, error) {
	documents, err := Documents(name, data)
	if err != nil || len(documents) == 0 {
		return Config{document: manifest.Document{File: name, Line: 1}, root: &yaml.Node{Line: 1}}, err
	} else if len(documents) > 1 {
		return Config{}, fmt.Errorf("%s: a second document starts here, and the file can have only one", documents[1].Origin())
	}
	root, err := Check(documents[0])
	if err != nil {
		return Config{}, err
	}
	config := Config{documents[0], root.Content[0]}
	if err := config.fits(config.root, reflect.TypeFor[T](), "the file"); err != nil {
		return config, err
	}
	if err := k8syaml.Unmarshal([]byte(documents[0].Text), into); err != nil {
		return config, config.Errorf(nil, "%v", err)
	}
	return config, nil
}

// Errorf makes an error at the line of the value that the path of keys and indexes leads to, or of the nearest that is there.
func (c Config) Errorf(path []any, format string, args ...any) error {
	node := c.root
	for _, step := range path {
		for i, child := range node.Content {
			if node.Kind == yaml.SequenceNode && step == i || node.Kind == yaml.MappingNode && i%2 == 1 && step == node.Content[i-1].Value {
				node = child
				break
			}
		}
	}
	return c.errorAt(node, format, args...)
}

func (c Config) errorAt(node *yaml.Node, format string, args ...any) error {
	line := c.document.Line + node.Line - 1
	return fmt.Errorf("%s, line %d: %s", c.document.File, line, fmt.Sprintf(format, args...))
}

func (c Config) fits(node *yaml.Node, target reflect.Type, what string) error {
	for target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	custom := reflect.PointerTo(target).Implements(reflect.TypeFor[json.Unmarshaler]())
	switch {
	case node.Tag == "!!null":
		return nil
	case !custom && target.Kind() == reflect.Struct && node.Kind == yaml.MappingNode:
		return c.fitsStruct(node, target)
	case !custom && target.Kind() == reflect.Slice && node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			if err := c.fits(item, target.Elem(), "an item of "+what); err != nil {
				return err
			}
		}
		return nil
	case node.Kind == yaml.MappingNode && target.Kind() == reflect.Map:
		return nil
	}
	text, err := yaml.Marshal(node)
	if err == nil && node.Kind == yaml.ScalarNode {
		if read, _ := k8syaml.YAMLToJSON(text); !custom && target.Kind() == reflect.String && !bytes.HasPrefix(read, []byte(`"`)) {
			return c.errorAt(node, "%s must be text, and YAML reads %.40s as %.40s; put it in quotes", what, node.Value, read)
		}
		if err = k8syaml.Unmarshal(text, reflect.New(target).Interface()); err == nil {
			return nil
		}
	}
	if custom && err != nil {
		_, detail, _ := strings.Cut(err.Error(), "while decoding JSON: ")
		return c.errorAt(node, "%s: %s", what, detail)
	}
	return c.errorAt(node, "%s must be %s", what, describe(target))
}

func (c Config) fitsStruct(node *yaml.Node, target reflect.Type) error {
	var known []string
	types := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(target) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			known, types[key] = append(known, key), field.Type
		}
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, fieldType := pair[0].Value, types[pair[0].Value]
		if key == "<<" {
			fieldType = target
		} else if fieldType == nil {
			return c.errorAt(pair[0], "unknown key %.60q; the keys here are %s", key, strings.Join(known, ", "))
		}
		if err := c.fits(pair[1], fieldType, key); err != nil {
			return err
		}
	}
	return nil
}

func describe(target reflect.Type) string {
	switch kind := target.Kind(); {
	case kind == reflect.Slice && target.Elem().Kind() == reflect.Uint8:
		return "base64 text"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Struct, kind == reflect.Map:
		return "a map of keys"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.String:
		return "text"
	}
	return "a whole number"
}
