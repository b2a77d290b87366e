package console

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/release"
)

// advice is a hint, a note or a refusal. Those are worded for a terminal, so the clauses that name a flag or a command
// are set apart for whoever has one.
type advice struct{ Plain, ForShell string }

var (
	namesCommand = regexp.MustCompile(
		`(^|[\s(])(--[a-z]|(belay|kubectl|helm) [a-z]|fleet (retry|skip|abort|approve|fix|apply)\b)`)
	inConsoleWords = strings.NewReplacer(
		"until someone runs belay unfreeze", "until someone lifts it",
		"; see belay status, and decide again", "",
		"; see belay fleet status, and decide again", "",
		"; see belay fleet status", "",
		"; see belay status", "",
	)
)

func adviceOf(message string) advice {
	var plain, forShell []string
	for clause := range strings.SplitSeq(inConsoleWords.Replace(message), "; ") {
		if namesCommand.MatchString(clause) {
			forShell = append(forShell, clause)
		} else {
			plain = append(plain, clause)
		}
	}
	return advice{strings.Join(plain, "; "), strings.Join(forShell, "; ")}
}

// describe is a cause without its hint. It is never cut, since it may quote a program's own arguments.
func describe(cause release.Cause) string { return inConsoleWords.Replace(words.Describe(cause)) }

// sentence begins a clause with a capital, and ends it with a full stop.
func sentence(clause string) string {
	first, size := utf8.DecodeRuneInString(clause)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(clause[size:], ".") + "."
}
