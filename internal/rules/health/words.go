package health

import (
	"regexp"
	"slices"
	"strings"
)

var wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

// wordsOf splits a name in any style, such as NotReady, NOT_READY or "not ready", into lower-case words.
func wordsOf(name string) []string {
	words := wordPattern.FindAllString(acronymEnd.ReplaceAllString(name, "$1 $2"), -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

var acronymEnd = regexp.MustCompile(`([A-Z])([A-Z][a-z])`)

// vocabulary is some words that mean much the same.
type vocabulary []string

func (v vocabulary) hasAny(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(v, word) })
}

func (v vocabulary) hasLast(words []string) bool {
	return len(words) > 0 && v.hasAny(words[len(words)-1:])
}

var (
	good = vocabulary(strings.Fields(`accepted active admitted applied approved attached available bound complete
		completed configured connected created current deployed done enabled established exists finished green healthy
		idle initialized installed issued live ok online operational programmed promoted provisioned published ready
		reconciled registered resolved running serving stable started steady succeeded success successful successfully
		sync synced synchronized up updated valid validated verified`))
	bad = vocabulary(strings.Fields(`aborted backoff broken conflict conflicted crash crashed crashing critical degraded
		denied down err error errored errors exceeded expired fail failed failing failure failures fatal faulted faulty
		invalid lost misconfigured red refused rejected stalled terminal timeout unavailable unhealthy unreachable
		unrecoverable unschedulable`))
	// underWay are the words for unfinished work that do not end in "ing".
	underWay = vocabulary(strings.Fields(`deleted inactive incomplete init new offline partial partially progress
		queued scheduled stale stopped submitted unknown unready yellow`))
	// busy are the names of conditions that are true while work goes on.
	busy = vocabulary(strings.Fields(`creating deploying initializing installing issuing migrating pending progress
		progressing provisioning reconciling restarting rolling scaling starting updating upgrading waiting`))
	// summaries are the names of conditions that speak for the whole resource.
	summaries = vocabulary(strings.Fields(`accepted admitted applied available complete completed configured deployed
		established healthy installed programmed provisioned ready reconciled succeeded success successful synced
		valid`))
	negations = vocabulary{"no", "not", "non", "out"}
)

// stateOf reads the value of a phase or a state.
func stateOf(value string) State {
	words := wordsOf(value)
	isOngoing := func(word string) bool { return strings.HasSuffix(word, "ing") && !slices.Contains(good, word) }
	switch {
	case saysBad(words):
		return Failing
	case bad.hasAny(words):
		return Unchecked
	case negations.hasAny(words), underWay.hasAny(words), slices.ContainsFunc(words, isOngoing):
		return InProgress
	case good.hasAny(words):
		return Ready
	}
	return Unchecked
}

// saysBad reports whether there is a bad word that the word before it does not negate, as in NoErrors.
func saysBad(words []string) bool {
	for i, word := range words {
		if slices.Contains(bad, word) && !negations.hasLast(words[:i]) {
			return true
		}
	}
	return false
}
