// Package yamlfile reads YAML and JSON as people really save it, and refuses what is ambiguous, by file and line.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/text"
)

// The limits are far above any real file, and keep a hostile one from taking long to refuse.
const (
	MaxSize  = 100 << 20
	maxDepth = 200
	maxNodes = 2_000_000 // in one document, with its aliases expanded
)

// Read reads at most MaxSize bytes.
func Read(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	} else if len(data) > MaxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, MaxSize>>20)
	}
	return data, nil
}

// Text decodes a file to UTF-8 with Unix line ends, whatever its byte-order mark and line ends were.
func Text(name string, data []byte) (string, error) {
	fallback := transform.Transformer(transform.Nop)
	if len(data) > 1 && data[0] != 0 && data[1] == 0 {
		fallback = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(fallback), data)
	if err != nil {
		return "", fmt.Errorf("%s is neither UTF-8 nor UTF-16: %w", name, err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimRight(string(data), "\x00\x1a"))
	var clean strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimLeft(line, "\uFEFF") // files joined by cat keep their marks
		if !utf8.ValidString(line) && !strings.HasPrefix(strings.TrimSpace(line), "#") {
			return "", fmt.Errorf("%s:%d: the text is not UTF-8; save the file as UTF-8", name, number)
		}
		if indent := line[:len(line)-len(strings.TrimLeft(line, " \u00a0"))]; strings.Contains(indent, "\u00a0") {
			return "", fmt.Errorf("%s:%d: the line is indented with no-break spaces, as after copying from a web page; use ordinary spaces", name, number)
		}
		clean.WriteString(strings.ToValidUTF8(line, "?"))
	}
	return clean.String(), nil
}

// Documents cuts a file into checked documents.
func Documents(name string, data []byte) ([]manifest.Document, error) {
	text, err := Text(name, data)
	if err != nil {
		return nil, err
	}
	documents, isJSON := splitJSON(name, text)
	if !isJSON {
		documents = manifest.Split(name, text)
	}
	for _, document := range documents {
		if _, err := Check(document); err != nil {
			return nil, err
		}
	}
	return documents, nil
}

var surrogates = regexp.MustCompile(`\\\\|(?i:\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})`)

// splitJSON reads a stream of JSON values, and rewrites the two things in JSON that YAML parsers refuse.
func splitJSON(name, text string) ([]manifest.Document, bool) {
	var documents []manifest.Document
	line, counted := 1, 0
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return documents, errors.Is(err, io.EOF)
		} else if value[0] != '{' && value[0] != '[' {
			return nil, false
		}
		start := int(decoder.InputOffset()) - len(value)
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		value = surrogates.ReplaceAllFunc(bytes.ReplaceAll(value, []byte("\t"), []byte(" ")), func(escape []byte) []byte {
			var letter string
			if len(escape) == 2 || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &letter) != nil {
				return escape
			}
			return []byte(letter)
		})
		documents = append(documents, manifest.Document{File: name, Line: line, Text: string(value)})
	}
}

var errorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// Check parses a document, and refuses duplicate keys and sizes beyond the limits. Lines in the result count from the document's start.
func Check(document manifest.Document) (*yaml.Node, error) {
	at := func(line int) string { return fmt.Sprintf("%s:%d", document.File, document.Line+max(line, 1)-1) }
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(document.Text), &root); err != nil {
		line, message := 1, text.WithoutYAMLInput(err.Error())
		if prefix := errorLine.FindStringSubmatch(message); prefix != nil {
			line, _ = strconv.Atoi(prefix[1]) // no line means the first
			message = message[len(prefix[0]):]
		}
		switch {
		case strings.HasPrefix(strings.TrimSpace(document.Text), "```"):
			message += "; remove the Markdown fence around it"
		case strings.Contains(document.Text, ":\u00a0"):
			message += "; a key is followed by a no-break space, as after copying from a web page"
		case strings.Contains(document.Text, "\n\t"):
			message += "; YAML is indented with spaces, not tabs"
		}
		return nil, fmt.Errorf("%s: this is not valid YAML: %s", at(line), message)
	}
	_, err := checker{at: at, sizes: map[*yaml.Node]int{}}.check(&root, 0)
	return &root, err
}

type checker struct {
	at func(line int) string
	// sizes holds the expanded size of each anchor.
	sizes map[*yaml.Node]int
}

func (c checker) check(node *yaml.Node, depth int) (size int, err error) {
	if depth > maxDepth {
		return 0, fmt.Errorf("%s: nested deeper than the limit of %d levels", c.at(node.Line), maxDepth)
	}
	if node.Kind == yaml.AliasNode {
		if c.sizes[node.Alias] == 0 {
			return 0, fmt.Errorf("%s: the alias *%s refers to what contains it", c.at(node.Line), node.Value)
		}
		return c.sizes[node.Alias], nil
	}
	keys := map[string]int{}
	size = 1
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Value != "<<" {
			if first, seen := keys[child.Value]; seen {
				return 0, fmt.Errorf("%s: duplicate key %.60q, which is also at %s; remove one, or put --- between two objects", c.at(child.Line), child.Value, c.at(first))
			}
			keys[child.Value] = child.Line
		}
		childSize, err := c.check(child, depth+1)
		if err != nil {
			return 0, err
		}
		if size += childSize; size > maxNodes {
			return 0, fmt.Errorf("%s: the document, with its aliases expanded, passes the limit of %d values", c.at(child.Line), maxNodes)
		}
	}
	if node.Anchor != "" {
		c.sizes[node] = size
	}
	return size, nil
}
