// Package yamlfile reads the YAML and JSON files that users write, in any usual encoding. It refuses anything
// ambiguous, and names the file and the line.
package yamlfile

import (
	"cmp"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belay/belay/internal/rules/manifest"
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
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, MaxSize>>20)
	}
	return data, nil
}

// Text decodes a file from UTF-8 or, if its byte-order mark says so, from UTF-16. What cannot be decoded becomes
// U+FFFD, which Documents refuses in a value.
func Text(name string, data []byte) (string, error) {
	decoder := transform.Chain(unicode.BOMOverride(transform.Nop), unicode.UTF8.NewDecoder())
	decoded, _, err := transform.Bytes(decoder, data)
	if err != nil {
		return "", fmt.Errorf("%s is neither UTF-8 nor UTF-16: %w", name, err)
	}
	return string(decoded), nil
}

// Documents cuts a file into checked documents.
func Documents(name string, data []byte) ([]manifest.Document, error) {
	text, err := Text(name, data)
	if err != nil {
		return nil, err
	}
	if err := checkLines(name, text); err != nil {
		return nil, err
	}
	documents, isJSON := splitJSON(name, text)
	if !isJSON {
		documents = manifest.Split(name, text)
	}
	isUTF8 := utf8.Valid(data) // if so, any U+FFFD is the author's own
	for _, document := range documents {
		root, err := parse(document)
		if err := cmp.Or(checkIndentation(document, root), err); err != nil {
			return nil, err
		}
		if isUTF8 {
			continue
		}
		if err := checkDecoded(document, root); err != nil {
			return nil, err
		}
	}
	return documents, nil
}
