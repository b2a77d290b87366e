package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/text"
)

const noBreakSpace = "\u00a0"

// checkLines refuses what the YAML parser would refuse without naming a line.
func checkLines(name, content string) error {
	number := 0
	for line := range manifest.Lines(content) {
		number++
		if strings.ContainsAny(line, "\x00\x1a") {
			return fmt.Errorf("%s:%d: the text has a NUL or Ctrl-Z character, "+
				"as when it is UTF-16 with no byte-order mark; save the file as UTF-8", name, number)
		}
	}
	return nil
}

// checkIndentation refuses a line that is indented with no-break spaces, which the parser takes for a part of its key.
// Within a text of several lines, they are the author's own. root is nil if the document does not parse.
func checkIndentation(document manifest.Document, root *yaml.Node) error {
	number := 0
	for line := range manifest.Lines(document.Text) {
		number++
		if strings.HasPrefix(strings.TrimLeft(line, " "), noBreakSpace) && (root == nil || beginsAt(root, number)) {
			return fmt.Errorf("%s:%d: the line is indented with no-break spaces, as after copying from a web page; "+
				"use ordinary spaces", document.File, document.Line+number-1)
		}
	}
	return nil
}

// beginsAt reports whether the node, or one within it, begins on the line.
func beginsAt(node *yaml.Node, line int) bool {
	childBegins := func(child *yaml.Node) bool { return beginsAt(child, line) }
	return node.Line == line || slices.ContainsFunc(node.Content, childBegins)
}

func notUTF8(name string, line int) error {
	return fmt.Errorf("%s:%d: the text is not UTF-8; save the file as UTF-8", name, line)
}

// checkDecoded refuses a key or a value in which the decoder has replaced bytes. In a comment, that does no harm.
func checkDecoded(document manifest.Document, node *yaml.Node) error {
	if strings.ContainsRune(node.Value, utf8.RuneError) {
		return notUTF8(document.File, document.Line+replacedLine(document, node)-1)
	}
	for _, child := range node.Content {
		if err := checkDecoded(document, child); err != nil {
			return err
		}
	}
	return nil
}

// replacedLine is the line of the first U+FFFD in a value, which may span many.
func replacedLine(document manifest.Document, node *yaml.Node) int {
	number := 0
	for line := range manifest.Lines(document.Text) {
		number++
		if number >= node.Line && strings.ContainsRune(line, utf8.RuneError) {
			return number
		}
	}
	return node.Line
}

// parse parses a document, and refuses duplicate keys and sizes beyond the limits. Lines in the result count from the
// document's start.
func parse(document manifest.Document) (*yaml.Node, error) {
	c := checker{document: document, sizes: map[*yaml.Node]int{}}
	var root yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(document.Text))
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return nil, c.syntaxError(err)
	}
	// A parser stops at the end of the first value, and would leave out the rest without a word.
	if err := decoder.Decode(&yaml.Node{}); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: more follows the end of this document; "+
			"put --- between two objects, and indent the keys of one alike", c.at(root.Line))
	}
	_, err := c.check(&root, 0)
	return &root, err
}

// checker checks one document.
type checker struct {
	document manifest.Document
	// sizes holds the expanded size of each anchor.
	sizes map[*yaml.Node]int
}

// at names a line of the document as FILE:LINE.
func (c checker) at(line int) string {
	return fmt.Sprintf("%s:%d", c.document.File, c.document.Line+max(line, 1)-1)
}

var errorPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// syntaxError words the parser's error, with the line in the file and none of the file's text.
func (c checker) syntaxError(err error) error {
	line := 1
	message := text.WithoutYAMLInput(err.Error())
	if prefix := errorPrefix.FindStringSubmatch(message); prefix != nil {
		line, _ = strconv.Atoi(prefix[1]) // no line means the first
		message = strings.TrimPrefix(message, prefix[0])
	}
	return fmt.Errorf("%s: this is not valid YAML: %s%s", c.at(line), message, syntaxHint(c.document.Text))
}

// syntaxHint names a common mistake that the invalid document has.
func syntaxHint(document string) string {
	switch {
	case strings.HasPrefix(strings.TrimSpace(document), "```"):
		return "; remove the Markdown fence around it"
	case strings.Contains(document, ":"+noBreakSpace):
		return "; a key is followed by a no-break space, as after copying from a web page"
	case strings.Contains(document, "\n\t"):
		return "; YAML is indented with spaces, not tabs"
	}
	return ""
}

// check returns the number of values in the node, with its aliases expanded.
func (c checker) check(node *yaml.Node, depth int) (int, error) {
	if depth > maxDepth {
		return 0, fmt.Errorf("%s: nested deeper than the limit of %d levels", c.at(node.Line), maxDepth)
	}
	if node.Kind == yaml.AliasNode {
		size, complete := c.sizes[node.Alias]
		if !complete {
			return 0, fmt.Errorf("%s: the alias *%s refers to what contains it", c.at(node.Line), node.Value)
		}
		return size, nil
	}
	keyLines := map[string]int{}
	size := 1
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if isKey && child.Kind == yaml.ScalarNode && child.Value != mergeKey {
			if first, seen := keyLines[child.Value]; seen {
				return 0, fmt.Errorf("%s: duplicate key %.60q, which is also at %s; "+
					"remove one, or put --- between two objects", c.at(child.Line), child.Value, c.at(first))
			}
			keyLines[child.Value] = child.Line
		}
		childSize, err := c.check(child, depth+1)
		if err != nil {
			return 0, err
		}
		size += childSize
		if size > maxNodes {
			return 0, fmt.Errorf("%s: the document, with its aliases expanded, passes the limit of %d values",
				c.at(child.Line), maxNodes)
		}
	}
	if node.Anchor != "" {
		c.sizes[node] = size
	}
	return size, nil
}
