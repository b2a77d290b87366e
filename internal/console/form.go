package console

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/belay/belay/release"
)

// form names a decision, and what its sender was looking at. It has none of their text, so it can stand in an address.
type form struct {
	// Key is that of an offer.
	Key string
	// Hold is a run's hold, or a fleet's gate. Seen is the run, or the fleet as it stood.
	Hold, Seen string
	// Cause chooses a fleet's members, and To is the revision that a rollback restores.
	Cause string
	To    int
	// Overwrites lets that rollback take the fields that another manager has set.
	Overwrites bool

	// IsFromQuestion is set if it comes from the page that explains it, and IsConfirmed if by that page's last button.
	// Previewed then identifies what that page has shown the effect of.
	IsFromQuestion, IsConfirmed bool
	Previewed                   string
}

func formOf(fields url.Values) form {
	to, _ := strconv.Atoi(fields.Get("to")) // zero means the last good revision
	return form{
		Key:   fields.Get("action"),
		Hold:  fields.Get("hold"),
		Seen:  fields.Get("seen"),
		Cause: fields.Get("cause"),
		To:    max(to, 0),

		Overwrites:     fields.Get("overwrites") != "",
		IsFromQuestion: fields.Has("previewed"),
		IsConfirmed:    fields.Get("confirmed") != "",
		Previewed:      fields.Get("previewed"),
	}
}

func (f form) action() release.Action {
	action, _, _ := strings.Cut(f.Key, " ")
	return release.Action(action)
}

func (f form) questionURL(at place, draftID string) string {
	var to string
	if f.To > 0 {
		to = strconv.Itoa(f.To)
	}
	return at.URL("/decide",
		"action", f.Key, "hold", f.Hold, "seen", f.Seen, "cause", f.Cause, "to", to, "draft", draftID)
}

// preview identifies all that a person can change on the page of a question, and that changes its effect. It is empty
// for a question that has nothing of that kind.
func (f form) preview(text typed) string {
	switch {
	case f.action() == release.ActionFix:
		return fmt.Sprintf("%.12x", sha256.Sum256([]byte(string(text.Hooks)+"\n"+text.Values)))
	case f.To > 0:
		return fmt.Sprint(f.To, f.Overwrites)
	default:
		return ""
	}
}

// confirms reports whether the sender has seen the effect of what the form now says, and has agreed.
func (f form) confirms(text typed) bool { return f.IsConfirmed && f.Previewed == f.preview(text) }

// isFinal reports whether the form would have sent a decision, and not only have led to its question.
func (f form) isFinal() bool {
	actsAtOnce := f.Key == string(release.ActionApprove) || f.Key == string(release.ActionRetry)
	return f.IsConfirmed || actsAtOnce && !f.IsFromQuestion && f.Cause == ""
}
