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

// mergeKey is the key by which a YAML map takes in the keys of another.
const mergeKey = "<<"

// Config is a parsed configuration file, kept so that a later check can name a line.
type Config struct {
	document manifest.Document
	root     *yaml.Node
}

// DecodeStrict reads a file of one document into a struct with JSON tags. An unknown key or a wrong type is refused
// with its line.
func DecodeStrict[T any](name string, data []byte, into *T) (Config, error) {
	documents, err := Documents(name, data)
	if err != nil || len(documents) == 0 {
		return Config{document: manifest.Document{File: name, Line: 1}, root: &yaml.Node{Line: 1}}, err
	}
	if len(documents) > 1 {
		return Config{}, fmt.Errorf("%s: a second document starts here, and the file can have only one",
			documents[1].Origin())
	}
	return Decode(documents[0], into)
}

// Decode is DecodeStrict for one of a file's Documents.
func Decode[T any](document manifest.Document, into *T) (Config, error) {
	root, err := parse(document)
	if err != nil {
		return Config{}, err
	}
	config := Config{document: document, root: root.Content[0]}
	if err := config.fits(config.root, reflect.TypeFor[T](), "the file"); err != nil {
		return config, err
	}
	if err := k8syaml.Unmarshal([]byte(document.Text), into); err != nil {
		return config, config.Errorf(nil, "%v", err)
	}
	return config, nil
}

// Place names the file, and the line at which the document's first key is.
func (c Config) Place() string { return c.placeOf(c.root) }

func (c Config) placeOf(node *yaml.Node) string {
	if c.document.Line == 0 { // a program has written it
		return c.document.File
	}
	return fmt.Sprintf("%s, line %d", c.document.File, c.document.Line+node.Line-1)
}

// Errorf makes an error at the line of the value that the path of keys and indexes leads to, or of the nearest that is
// there.
func (c Config) Errorf(path []any, format string, args ...any) error {
	node := c.root
	for _, step := range path {
		if child := childAt(node, step); child != nil {
			node = child
		}
	}
	return c.errorAt(node, format, args...)
}

// Has reports whether the document has the key at its top, even with no value.
func (c Config) Has(key string) bool { return childAt(c.root, key) != nil }

// childAt is a list's item at an index, or a map's value for a key. It is nil if there is none.
func childAt(node *yaml.Node, indexOrKey any) *yaml.Node {
	switch node.Kind {
	case yaml.SequenceNode:
		for i, item := range node.Content {
			if indexOrKey == i {
				return item
			}
		}
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			if indexOrKey == pair[0].Value {
				return pair[1]
			}
		}
	}
	return nil
}

func (c Config) errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s: %s", c.placeOf(node), fmt.Sprintf(format, args...))
}

// fits checks that the node can be decoded into the type. what names the node in an error.
func (c Config) fits(node *yaml.Node, target reflect.Type, what string) error {
	for target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch {
	case node.Tag == "!!null":
		return nil
	case node.Kind == yaml.ScalarNode:
		return c.fitsScalar(node, target, what)
	case listTypeOf(target) != nil:
		return c.fits(node, listTypeOf(target), what)
	case node.Kind == yaml.MappingNode && target.Kind() == reflect.Map:
		return nil
	case node.Kind == yaml.MappingNode && target.Kind() == reflect.Struct && decodesItself(target):
		return nil
	case node.Kind == yaml.MappingNode && target.Kind() == reflect.Struct:
		return c.fitsStruct(node, target)
	case node.Kind == yaml.SequenceNode && target.Kind() == reflect.Slice && !decodesItself(target):
		for _, item := range node.Content {
			if err := c.fits(item, target.Elem(), "an item of "+what); err != nil {
				return err
			}
		}
		return nil
	}
	return c.errorAt(node, "%s must be %s", what, describe(target))
}

func decodesItself(target reflect.Type) bool {
	return reflect.PointerTo(target).Implements(reflect.TypeFor[json.Unmarshaler]())
}

func (c Config) fitsScalar(node *yaml.Node, target reflect.Type, what string) error {
	text, err := yaml.Marshal(node)
	if err != nil {
		return c.errorAt(node, "%s must be %s", what, describe(target))
	}
	if target.Kind() == reflect.String && !decodesItself(target) {
		// The decoder would make "false" of no, and "1.1" of 1.10.
		asJSON, _ := k8syaml.YAMLToJSON(text) // what cannot be read is not text either
		if !bytes.HasPrefix(asJSON, []byte(`"`)) {
			return c.errorAt(node, "%s must be text, and YAML reads %.40s as %.40s; put it in quotes",
				what, node.Value, asJSON)
		}
	}
	err = k8syaml.Unmarshal(text, reflect.New(target).Interface())
	if err == nil {
		return nil
	}
	if decodesItself(target) {
		_, detail, _ := strings.Cut(err.Error(), "while decoding JSON: ")
		return c.errorAt(node, "%s: %s", what, detail)
	}
	return c.errorAt(node, "%s must be %s", what, describe(target))
}

func (c Config) fitsStruct(node *yaml.Node, target reflect.Type) error {
	var known []string
	types := map[string]reflect.Type{mergeKey: target}
	for _, field := range reflect.VisibleFields(target) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key != "" && key != "-" {
			known = append(known, key)
			types[key] = field.Type
		}
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		fieldType, isKnown := types[key.Value]
		if !isKnown {
			return c.errorAt(key, "unknown key %.60q; the keys here are %s", key.Value, strings.Join(known, ", "))
		}
		if err := c.fits(pair[1], fieldType, key.Value); err != nil {
			return err
		}
	}
	return nil
}

// describe says in a person's words what a value of the type looks like.
func describe(target reflect.Type) string {
	switch target.Kind() {
	case reflect.Slice:
		if target.Elem().Kind() == reflect.Uint8 {
			return "base64 text"
		}
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a map of keys"
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "text"
	case reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}
