package manifest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
)

// Document is one YAML document, and where it came from.
type Document struct {
	File string
	// Line is where the document starts in its file, or 0 for the output of a template.
	Line int
	Text string
}

// Origin is the place to name in a message.
func (d Document) Origin() string {
	if d.Line == 0 {
		return d.File
	}
	return fmt.Sprintf("%s:%d", d.File, d.Line)
}

var (
	separator     = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	sourceComment = regexp.MustCompile(`(?m)^# Source: (.+)$`)
)

// Split cuts a file into its documents, leaving out those with nothing but comments.
func Split(file, text string) []Document {
	var documents []Document
	var current strings.Builder
	start, number := 1, 0
	empty := true
	flush := func() {
		if !empty {
			documents = append(documents, Document{File: file, Line: start, Text: current.String()})
		}
		current.Reset()
		empty = true
	}
	for line := range strings.Lines(text) {
		number++
		if (line[0] == '-' || line[0] == '.') && separator.MatchString(line) {
			flush()
			start = number + 1
			if line = line[3:]; strings.TrimSpace(line) == "" {
				continue
			}
			start = number
		}
		if empty {
			trimmed := strings.TrimSpace(line)
			empty = trimmed == "" || trimmed[0] == '#' || line[0] == '%'
		}
		current.WriteString(line)
	}
	flush()
	return documents
}

// SplitRendered cuts up a release's manifest, in which a comment names each document's template.
func SplitRendered(text string) []Document {
	documents := Split("the manifest", text)
	for i, document := range documents {
		documents[i].Line = 0
		if source := sourceComment.FindStringSubmatch(document.Text); source != nil {
			documents[i].File = source[1]
		}
	}
	return documents
}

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
			results[i] = append(results[i], Parsed{o, document})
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

func flatten(value any) ([]Object, error) {
	switch fields := value.(type) {
	case nil:
		return nil, nil
	case []any:
		var objects []Object
		for _, item := range fields {
			inner, err := flatten(item)
			if err != nil {
				return nil, err
			}
			objects = append(objects, inner...)
		}
		return objects, nil
	case map[string]any:
		o := Wrap(fields)
		if items, isList := fields["items"]; isList && strings.HasSuffix(o.GetKind(), "List") {
			return flatten(items)
		}
		switch {
		case len(fields) == 0:
			return nil, nil
		case o.GetAPIVersion() == "" || o.GetKind() == "":
			return nil, fmt.Errorf("this is not a Kubernetes object: it needs apiVersion and kind")
		case o.GetName() == "" && o.GetGenerateName() == "":
			return nil, fmt.Errorf("the %.60s needs metadata.name, as a string", o.GetKind())
		}
		return []Object{o}, nil
	}
	return nil, fmt.Errorf("this is not a Kubernetes object: it is a single value")
}
