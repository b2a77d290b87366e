package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// subject is what a decision is on, as it stands now: a run, a fleet or the plan of a set.
type subject interface {
	// offers are for the visitor, and for the cause that their form names.
	offers() ([]offer, error)
	// checkSeen fails if the form was made for something else than there is now.
	checkSeen() error
	// recordStale puts a decision that checkSeen has refused on the record, where it can.
	recordStale()
	// explain adds to a question what is particular to its subject.
	explain(q *question)
	send(chosen offer) error
}

// question is a page that says what a decision will do, and asks once more.
type question struct {
	At place
	form
	Offer offer
	Typed typed
	Title string
	// Lines say what will happen, and Warnings what cannot be undone.
	Lines, Warnings []string
	// Fates say what becomes of a fleet's members, and Diffs have no members for a single run.
	Fates []fate
	Diffs []release.FleetDiff
	// Revisions are those that a rollback can go to.
	Revisions []release.Revision
	Fix       fixForm
	// Yes is the button's label. It is empty if the decision cannot be sent as it is.
	Yes         string
	NeedsReason bool
	Refusal     *problem
}

// refuse takes the button away.
func (q *question) refuse(err error) { q.Refusal, q.Yes = new(problemOf(err)), "" }

// The forms with these keys decide nothing. They only keep a draft, or drop it.
const (
	keyKeep    = "keep"
	keyDiscard = "discard"
)

// chosen finds the offer that the form names, if the visitor can still take it.
func (v *visit) chosen(of subject) (offer, error) {
	offers, err := of.offers()
	if err != nil {
		return offer{}, err
	}
	at := slices.IndexFunc(offers, func(one offer) bool { return one.Key == v.form.Key })
	if at >= 0 && offers[at].withheld != nil && problemOf(offers[at].withheld).Code == http.StatusForbidden {
		return offer{}, offers[at].withheld
	}
	if at < 0 && v.Kind != run.SetPages {
		if err := v.require(verbFor(v.form.action()), v.place); err != nil {
			return offer{}, err
		}
	}
	if err := of.checkSeen(); err != nil {
		if v.r.Method == http.MethodPost && v.form.isFinal() {
			of.recordStale()
		}
		return offer{}, err
	}
	if at < 0 {
		return offer{}, errStale
	}
	return offers[at], offers[at].withheld
}

// asking is the page of a question.
func asking(read func(*visit) (subject, error)) func(*visit) error {
	return func(v *visit) error {
		of, err := read(v)
		if err != nil {
			return err
		}
		chosen, err := v.chosen(of)
		if err != nil {
			return err
		}
		q := question{At: v.place, form: v.form, Offer: chosen, Typed: v.draft.typed, Refusal: v.draft.Refusal}
		q.Title, q.Yes, q.NeedsReason = chosen.Label+": "+v.Name, chosen.Label, chosen.needsReason()
		q.Lines, q.Warnings = []string{chosen.Effect}, chosen.Warnings
		of.explain(&q)
		q.Previewed = q.preview(q.Typed)
		page := "question"
		if chosen.Action == release.ActionFix {
			page = "fix"
		}
		v.render(codeFor(q.Refusal), page, q.Title, q)
		return nil
	}
}

func codeFor(refusal *problem) int {
	if refusal == nil {
		return http.StatusOK
	}
	return refusal.Code
}

// deciding takes a form. It leads to the question if that is still to be answered, and otherwise sends the decision.
func deciding(read func(*visit) (subject, error)) func(*visit) error {
	return func(v *visit) error {
		switch v.form.Key {
		case keyKeep:
			return v.leaveWith(v.draft.typed)
		case keyDiscard:
			return v.leaveWith(typed{})
		}
		of, err := read(v)
		if err != nil {
			return err
		}
		chosen, err := v.chosen(of)
		switch {
		case err != nil:
			v.form.IsFromQuestion = v.form.IsFromQuestion && problemOf(err).Code >= http.StatusInternalServerError
			return err
		case chosen.Asks && !v.form.confirms(v.draft.typed):
			v.redirect(v.form.questionURL(v.place, v.draft.ID))
			return nil
		}
		err = of.send(chosen)
		if err == nil || errors.Is(err, starter.ErrOnlyJournaled) {
			v.Logger.Info("Decision",
				"action", chosen.Key, "by", v.person.Name, "namespace", v.Namespace, "name", v.Name)
		}
		switch {
		case err != nil:
			return err
		case chosen.Action == release.ActionFix:
			return v.leaveWith(typed{})
		default:
			return v.leaveWith(typed{Values: v.draft.Values, Hooks: v.draft.Hooks})
		}
	}
}

// leaveWith leads back to the page, which shows what has come of the form. Only that text is still unsent.
func (v *visit) leaveWith(unsent typed) error {
	v.drafts.add(v.person.Name, v.place, unsent)
	v.redirect(v.URL(""))
	return nil
}

// staleBecause names the decision that has come between.
func staleBecause(decision release.Decision) error {
	return problem{http.StatusConflict, nothingChanged, fmt.Sprintf(
		"Someone has decided since your page was loaded: %s chose %s at %s. Check the current state.",
		decision.By, decision.Action, clock(decision.At))}
}
