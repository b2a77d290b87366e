package yamlfile

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
)

// splitJSON reads a stream of JSON objects and arrays as documents. It reports false for any other text.
func splitJSON(name, text string) ([]manifest.Document, bool) {
	text = strings.Join(slices.Collect(manifest.Lines(text)), "")
	var documents []manifest.Document
	decoder := json.NewDecoder(strings.NewReader(text))
	line := 1
	previousStart := 0
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		if value[0] != '{' && value[0] != '[' {
			return nil, false
		}
		start := int(decoder.InputOffset()) - len(value)
		line += strings.Count(text[previousStart:start], "\n")
		previousStart = start
		documents = append(documents, manifest.Document{File: name, Line: line, Text: jsonAsYAML(string(value))})
	}
}

// surrogatePair also matches an escaped backslash, so that the text after one is not taken for an escape.
var surrogatePair = regexp.MustCompile(`\\\\|(?i:\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})`)

// jsonAsYAML rewrites the two things in JSON that YAML parsers refuse: tabs, and escaped surrogate pairs.
func jsonAsYAML(value string) string {
	value = strings.ReplaceAll(value, "\t", " ")
	return surrogatePair.ReplaceAllStringFunc(value, func(escape string) string {
		if escape == `\\` {
			return escape
		}
		var character string
		if err := json.Unmarshal([]byte(`"`+escape+`"`), &character); err != nil {
			return escape
		}
		return character
	})
}
