package manifest

import (
	"fmt"
	"iter"
	"regexp"
	"strings"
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
	lineBreaks    = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	separator     = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	sourceComment = regexp.MustCompile(`(?m)^# Source: (.+)$`)
)

// Lines yields a text's lines as YAML reads them: each of LF, CRLF and CR ends a line, and comes as "\n". A byte-order
// mark may stand before any document, as in files joined by cat, and is no part of its line.
func Lines(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(lineBreaks.Replace(text)) {
			if !yield(strings.TrimLeft(line, "\uFEFF")) {
				return
			}
		}
	}
}

// Split cuts a file into its documents, leaving out those with nothing but comments.
func Split(file, text string) []Document {
	var documents []Document
	var current strings.Builder
	start := 1
	hasContent := false
	finishDocument := func() {
		if hasContent {
			documents = append(documents, Document{File: file, Line: start, Text: current.String()})
		}
		current.Reset()
		hasContent = false
	}

	number := 0
	for line := range Lines(text) {
		number++
		if isSeparator(line) {
			finishDocument()
			line = line[len("---"):] // the next document may begin on this very line
			if strings.TrimSpace(line) == "" {
				start = number + 1
				continue
			}
			start = number
		}
		hasContent = hasContent || isContent(line)
		current.WriteString(line)
	}
	finishDocument()
	return documents
}

// isSeparator looks at the prefix first, which is far quicker than the pattern.
func isSeparator(line string) bool {
	return (strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")) && separator.MatchString(line)
}

// isContent is false for a blank line, a comment and a directive.
func isContent(line string) bool {
	trimmed := strings.TrimSpace(line)
	return trimmed != "" && !strings.HasPrefix(trimmed, "#") && !strings.HasPrefix(line, "%")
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
