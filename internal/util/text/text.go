// Package text makes text from users and clusters safe to store and show.
package text

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// escapes matches terminal control sequences: CSI, and the string commands such as OSC.
var escapes = regexp.MustCompile("\x1b\\[[0-?]*[ -/]*[@-~]|\x1b[\\]P^_X][^\x07\x1b\n]*(\x07|\x1b\\\\)?")

// Clean removes all that a terminal would act on. Line breaks and tabs stay.
func Clean(s string) string {
	if strings.ContainsRune(s, '\x1b') {
		s = escapes.ReplaceAllString(s, "")
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t':
			return r
		case r == '\r':
			return -1
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return utf8.RuneError
		}
		return r
	}, strings.ToValidUTF8(s, string(utf8.RuneError)))
}

// Line is s as one clean line of at most limit bytes.
func Line(s string, limit int) string {
	return Cap(strings.Join(strings.Fields(Clean(s)), " "), limit)
}

// Cap shortens s to at most limit bytes, and marks the cut.
func Cap(s string, limit int) string {
	const mark = "…"
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:max(0, limit-len(mark))], "") + mark
}

// Tail is the last lines of s, each capped at width bytes.
func Tail(s string, lines, width int) string {
	all := strings.Split(strings.TrimRight(s, "\n"), "\n")
	all = all[max(0, len(all)-lines):]
	for i, line := range all {
		all[i] = Cap(line, width)
	}
	return strings.Join(all, "\n")
}

// errorLine matches a line that says what has gone wrong, and not one of the indented frames below it.
var errorLine = regexp.MustCompile(`(?i)^(\S.*)?(panic|fatal|exception|error|traceback|caused by|segmentation fault)`)

// Excerpt is Tail, after the first few errors from before that. A long stack trace would otherwise hide its own cause.
func Excerpt(s string, lines, width int) string {
	const first, last = 3, 2
	all := strings.Split(strings.TrimRight(s, "\n"), "\n")
	earlier := slices.DeleteFunc(
		all[:max(0, len(all)-lines)],
		func(line string) bool { return !errorLine.MatchString(line) },
	)
	if len(earlier) == 0 {
		return Tail(s, lines, width)
	}
	if len(earlier) > first+last { // the first may be old news, and the trace's own the last
		earlier = slices.Delete(earlier, first, len(earlier)-last)
	}
	return Tail(strings.Join(earlier, "\n"), first+last, width) + "\n…\n" + Tail(s, lines, width)
}

// Count writes a number with its noun: "1 pod", "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List joins the first few items, and counts the rest.
func List[S ~string](items []S, most int) string {
	var shown []string
	for _, item := range items[:min(most, len(items))] {
		shown = append(shown, string(item))
	}
	if rest := len(items) - most; rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), rest)
	}
	return strings.Join(shown, ", ")
}

// inert matches text that no Markdown renderer would change.
var inert = regexp.MustCompile(`^([\pL\d]+([-./]|[,:;]? |$))*$`)

// Markdown makes s show as it is in Markdown, and in any HTML made from that. Backslashes would not do: renderers
// differ in what they let be escaped, and some curl quotes and join dashes.
func Markdown(s string) string {
	s = Line(s, 2000)
	if inert.MatchString(s) {
		return s
	}
	return "` " + strings.ReplaceAll(s, "`", "'") + " `"
}

var (
	// GitHub's runner acts on a line that starts with ::, and it and Azure's on ##[ and ##vso[ anywhere.
	leadingCommand = regexp.MustCompile(`(?m)^([\s\pZ\x{85}]*):(:)`)
	inlineCommand  = regexp.MustCompile(`#(#(vso)?\[)`)
)

// WithoutRunnerCommands puts a space into each sequence that a CI runner would act on.
func WithoutRunnerCommands(s string) string {
	return inlineCommand.ReplaceAllString(leadingCommand.ReplaceAllString(s, "$1: $2"), "# $1")
}

var webAddress = regexp.MustCompile(`^https?://[\w.:\[\]-]+(/[\w./~%-]*)?$`)

// IsWebAddress reports whether s is an HTTP URL that a path can be added to, and that needs no escaping in a link.
func IsWebAddress(s string) bool { return webAddress.MatchString(s) }

// IsHTTPURL reports whether s is an http or https URL with a host.
func IsHTTPURL(s string) bool {
	address, err := url.Parse(s)
	return err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord makes s one word for a POSIX shell.
func ShellWord(s string) string {
	if shellSafe.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
