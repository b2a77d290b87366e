package health

import (
	"regexp"
	"slices"
	"strings"
)

var wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

// wordsOf splits a name in any style, such as NotReady, NOT_READY or "not ready", into lower-case words.
func wordsOf(name string) []string {
	name = runTogether.ReplaceAllString(acronymEnd.ReplaceAllString(name, "$1 $2"), "$1 $2")
	words := wordPattern.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

var (
	acronymEnd  = regexp.MustCompile(`([A-Z])([A-Z][a-z])`)
	runTogether = regexp.MustCompile(`^([a-z]+)(status|phase)$`)
)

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
		completed compliant configured connected created current deployed done enabled enforced established exists
		finished generated green healthy idle initialized installed issued live ok online operational passed programmed
		promoted provided provisioned published ready realized reconciled registered resolved running serving stable
		started steady succeeded success successful successfully sync synced synchronized up updated valid validated
		verified`))
	// beginnings are good words that are the end for some resources, and only the first step for others.
	beginnings = vocabulary{"created", "initialized", "started"}
	bad        = vocabulary(strings.Fields(`aborted backoff blocked broken canceled cancelled cannot conflict conflicted
		crash crashed crashing critical degraded denied down err error errored errors exceeded expired fail failed
		failing failure failures fatal faulted faulty forbidden insufficient invalid lost misconfigured red
		refused rejected rolledback stalled terminal terminated timeout unable unauthorized unavailable unhealthy
		unreachable unrecoverable unschedulable unsupported`))
	// underWay are the words for unfinished work that do not end in "ing", and atRest those for work that nothing does.
	underWay = vocabulary(strings.Fields(`await bootstrap incomplete init partial partially progress queued submitted
		wait`))
	atRest = vocabulary(strings.Fields(`deleted inactive new offline scheduled stale stopped unknown unready yellow`))
	// steady are words that end in "ing" and do not mean that work is unfinished.
	steady = vocabulary(strings.Fields(`following leading listening managing monitoring replicating streaming warning
		watching`))
	// busy are the names of conditions that are true while work continues.
	busy = vocabulary(strings.Fields(`applying bootstrapping building configuring creating deploying initializing
		installing issuing migrating pending preparing processing progress progressing provisioning reconciling
		recovering resizing restarting restoring rolling scaling starting synchronizing syncing updating upgrading
		waiting`))
	// summaries are the names of conditions that speak for the whole resource.
	summaries = vocabulary(strings.Fields(`accepted admitted applied available complete completed configured deployed
		done established healthy installed programmed provisioned ready reconciled succeeded success successful synced
		valid`))
	negations = vocabulary{"no", "not", "non", "out"}
)

var rolledBack = regexp.MustCompile(`(?i)rolled.?back|rollback.?complete`)

// stateOf reads the value of a phase or a state.
func stateOf(value string) State {
	words := wordsOf(rolledBack.ReplaceAllString(value, "Rolledback"))
	switch {
	case saysBad(words):
		return Failing
	case bad.hasAny(words):
		return Unchecked
	case negations.hasAny(words), atRest.hasAny(words), saysWork(words):
		return InProgress
	case good.hasAny(words) && !beginnings.hasLast(words):
		return Ready
	}
	return Unchecked
}

// saysWork reports whether a value says that work continues.
func saysWork(words []string) bool {
	isOngoing := func(word string) bool {
		return strings.HasSuffix(word, "ing") && !slices.Contains(good, word) && !slices.Contains(steady, word)
	}
	return underWay.hasAny(words) || slices.ContainsFunc(words, isOngoing)
}

// isBusy reports whether a name is that of work, such as Upgrading, ScalingUp or RollingRestart.
func isBusy(words []string) bool {
	particles := vocabulary{"down", "in", "out", "restart", "up", "update", "upgrade"}
	return busy.hasLast(words) || particles.hasLast(words) && busy.hasLast(words[:len(words)-1])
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
