package text

import (
	"regexp"
	"strings"
)

// yamlQuotes are the places where YAML parsers repeat their input in an error.
var yamlQuotes = []struct {
	pattern *regexp.Regexp
	safe    string
}{
	{
		pattern: regexp.MustCompile(`unknown anchor '.*' referenced`),
		safe:    "unknown anchor '" + Masked + "' referenced; a value that starts with * needs quotes",
	},
	{
		pattern: regexp.MustCompile(`anchor '.*' value contains itself`),
		safe:    "anchor '" + Masked + "' value contains itself",
	},
	{
		pattern: regexp.MustCompile(`(invalid map key|unsupported map key of type)(: | ).*`),
		safe:    "$1: " + Masked + "; a value that starts with { or [ needs quotes",
	},
	{
		pattern: regexp.MustCompile("(?s)(cannot (?:decode|unmarshal) \\S+) `.*` (as|into) "),
		safe:    "$1 `" + Masked + "` $2 ",
	},
}

// WithoutYAMLInput hides what a YAML parser's error repeats of its input. Until that is parsed, nothing says which of
// it is secret.
func WithoutYAMLInput(message string) string {
	for _, quote := range yamlQuotes {
		message = quote.pattern.ReplaceAllString(message, quote.safe)
	}
	return message
}

// quotation matches text in any of the quotes that Go's errors use.
var quotation = regexp.MustCompile(`"(?:[^"\\\n]|\\.)+"|'[^'\n]+'|` + "`[^`\n]+`")

// WithoutQuotedParts hides each quotation that is part of a secret, as when a decoder quotes the piece that it stopped
// at.
func WithoutQuotedParts(message string, secrets []string) string {
	return quotation.ReplaceAllStringFunc(message, func(quoted string) string {
		mark := quoted[:1]
		part := quoted[1 : len(quoted)-1]
		for _, secret := range secrets {
			if len(part) >= shortestSecret && strings.Contains(secret, part) {
				return mark + Masked + mark
			}
		}
		return quoted
	})
}
