package console

import (
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

func (v *visit) fixRun(client *starter.Client, status release.Status, sent form, answer release.Answer) error {
	answer.Hooks = sent.Hooks
	q := question{Title: "Fix " + v.Name}
	if isHeldAtHook(status) {
		q.Lines = []string{"It is held at " + status.Hold.Step + ". If that has failed, a fix runs it again."}
	}
	return v.fix(sent, q,
		func(values release.Values) ([]release.FleetDiff, error) {
			answer.Values = values
			plan, err := client.PlanFix(v.ctx, v.Namespace, v.Name, starter.Fix{Answer: answer})
			return []release.FleetDiff{{Changes: plan.Changes}}, err
		},
		func(values release.Values) error {
			answer.Values = values
			_, err := client.Fix(v.ctx, v.Namespace, v.Name, starter.Fix{Answer: answer})
			return err
		})
}

var hookFlags = strings.NewReplacer("--rerun-hooks", "“Run it again”", "--keep-hooks", "“Keep its result”")

// fix asks for values, then shows their diff, and sends only values whose diff it has shown.
func (v *visit) fix(
	sent form, q question, plan func(release.Values) ([]release.FleetDiff, error), send func(release.Values) error,
) error {
	q.form = sent
	q.Previewed = ""
	if !v.r.PostForm.Has("values") {
		return v.ask(q)
	}
	values, err := parseValues(sent.Values)
	if err != nil {
		q.Refusal = new(problemOf(err))
		return v.ask(q)
	}
	if sent.sendsFix() {
		err := send(values)
		if err == nil {
			return v.decided(sent)
		}
		if errors.Is(err, starter.ErrOnlyJournaled) {
			return err
		}
		q.Refusal = new(problemOf(err))
		q.Refusal.Message = hookFlags.Replace(q.Refusal.Message)
	}
	diffs, err := plan(values)
	if err != nil {
		q.Refusal = new(problemOf(err))
		return v.ask(q)
	}
	q.Diffs = diffs
	q.Previewed = sent.Values
	q.Yes = "Send this fix"
	for _, diff := range diffs {
		isHook := func(change release.Change) bool { return change.Hook != "" }
		q.AsksAboutHooks = q.AsksAboutHooks || slices.ContainsFunc(diff.Changes, isHook)
	}
	return v.ask(q)
}
