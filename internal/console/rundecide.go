package console

import (
	"net/http"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/release"
)

// question is a page that says what a decision will do, and asks once more.
type question struct {
	At place
	form
	Title string
	// Lines say what will happen, and Warnings what cannot be undone.
	Lines, Warnings []string
	// Diffs have no members for a single run.
	Diffs []release.FleetDiff
	// Yes is the button's label. It is empty if the decision cannot be sent as it is.
	Yes     string
	Refusal *problem
	// AsksAboutHooks is set if a fix changes a hook.
	AsksAboutHooks bool
}

func (v *visit) ask(q question) error {
	q.At = v.place
	page := "question"
	if q.Action == release.ActionFix {
		page = "fix"
	}
	code := http.StatusOK
	if q.Refusal != nil {
		code = q.Refusal.Code
	}
	v.render(code, page, q.Title, q)
	return nil
}

var errStale = problem{http.StatusConflict, "Nothing was changed",
	"It has moved on since your page was loaded. This is how it stands now; read it, and decide again."}

func decideRun(v *visit) error {
	sent, err := v.readForm()
	if err != nil {
		return err
	}
	status, err := v.status(0)
	if err != nil {
		return err
	}
	if err := v.decideOn(status, sent); err != nil {
		refusal := problemOf(err)
		return v.renderRun(refusal.Code, sent, &refusal)
	}
	return nil
}

func (v *visit) decideOn(status release.Status, sent form) error {
	var open string
	if status.Hold != nil {
		open = status.Hold.ID
	}
	if sent.Seen != runID(status) || sent.Hold != open {
		return errStale
	}
	client, err := v.releases()
	if err != nil {
		return err
	}
	stops := sent.Action == release.ActionPause || sent.Action == release.ActionAbort
	resumes := sent.Action == release.ActionRetry && status.OwnerLost
	if open == "" && !stops && !resumes { // with no hold named, it would be for whichever one comes next
		return errStale
	}
	var answer release.Answer
	if sent.Action == release.ActionRetry {
		answer = words.HintedAnswer(sent.Option)
	}
	answer.Hold = sent.Hold
	answer.Reason = sent.Reason
	if sent.Action == release.ActionFix {
		return v.fixRun(client, status, sent, answer)
	}
	if !sent.IsConfirmed { // a rollback's question takes a whole plan
		if q, asks := v.questionOn(client, status, sent, answer); asks {
			q.form = sent
			return v.ask(q)
		}
	}
	if _, err := client.Decide(v.ctx, v.Namespace, v.Name, sent.Action, answer); err != nil {
		return err
	}
	return v.decided(sent)
}

// decided leads back to the page, which shows what has come of it.
func (v *visit) decided(sent form) error {
	v.logDecision(sent)
	http.Redirect(v.w, v.r, v.URL(""), http.StatusSeeOther)
	return nil
}

func (v *visit) logDecision(sent form) {
	v.Logger.Info("Decision", "action", sent.Action, "by", v.person.Name, "namespace", v.Namespace, "name", v.Name)
}
