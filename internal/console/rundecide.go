package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// These two are decided on a release, and not on its run.
const (
	actionFreeze   release.Action = release.AuditFreeze
	actionUnfreeze release.Action = release.AuditUnfreeze
)

// runSubject is a release with its newest run.
type runSubject struct {
	*visit
	status release.Status
	// hasNoDeployer is set if the console's own account has had to read it.
	hasNoDeployer bool
}

func readRun(v *visit) (subject, error) { return v.readStatus(0) }

// readStatus reads the newest revision for zero.
func (v *visit) readStatus(revision int) (runSubject, error) {
	status, ownRights, err := readAsEither(v, func(client *starter.Client) (status release.Status, err error) {
		if revision > 0 {
			status, err = client.StatusAt(v.ctx, v.Namespace, v.Name, revision)
		} else {
			status, err = client.Status(v.ctx, v.Namespace, v.Name)
		}
		if v.May == nil { // the client has the visitor's own credentials
			client.RevealLogs(v.ctx, &status)
		}
		return status, err
	})
	if v.MayReadLog != nil {
		secrets.Reveal(&status, func(namespace, pod string) bool {
			return v.MayReadLog(v.ctx, v.person, namespace, pod)
		})
	}
	if _, isRefused := errors.AsType[*starter.RefusedError](err); isRefused && revision > 0 {
		err = problem{http.StatusNotFound, "There is no such revision", text.Line(err.Error(), 500)}
	}
	if ownRights { // a journal can name any object, and must not have it looked at with those
		status.Now = nil
	}
	return runSubject{visit: v, status: status, hasNoDeployer: ownRights}, err
}

// seen is the form for the run as it stands. Its Seen tells the run from any other that has had its revision.
func (r runSubject) seen() form {
	seen := form{Seen: fmt.Sprint(r.status.Revision, ".", max(0, r.status.StartedAt.UnixMilli()))}
	if r.status.Hold != nil {
		seen.Hold = r.status.Hold.ID
	}
	return seen
}

func (r runSubject) offers() ([]offer, error) {
	status := r.status
	offers := offersOf(words.Choices(status))
	if len(status.Restorable) > 0 && status.Phase.Ended() {
		offers = append(offers, offersOf([]words.Choice{words.RollbackChoice()})...)
	}
	offers = append(offers, r.freezeOffer())
	r.withholdApprovals(offers, status.Prospects.NotApprovableBy)
	for i := range offers {
		one := &offers[i]
		switch isFix := one.Action == release.ActionFix; {
		case r.hasNoDeployer:
			one.withhold("The namespace has no service account " + r.cluster.deployer + " that may deploy there.")
		case isFix && status.Prospects.TakesNoValues:
			one.withhold("Its source is not a chart, so it takes no values. Correct the manifests, " +
				"and pass them to the run on the command line.")
		case isFix && status.Prospects.NeedsPostRenderer && r.cluster.config.NoPlugins:
			one.withhold("The run has a post-renderer, so a fix must be made on a machine that has that program.")
		}
	}
	return r.permitted(offers, r.place)
}

// freezeOffer is to set the release's own freeze, or to lift it. To lift someone else's is to override it.
func (r runSubject) freezeOffer() offer {
	own := r.status.OwnFreeze
	if own == nil {
		return offer{Key: string(actionFreeze), Verb: Decide, Choice: words.Choice{
			Action: actionFreeze, Label: "Freeze", Asks: true,
			Effect: "Keeps new runs from changing " + r.Name + ", until someone lifts the freeze. A run that has " +
				"begun may finish.",
		}}
	}
	lift := offer{Key: fmt.Sprint(actionUnfreeze, " ", own.Since.Unix()), Verb: Override, Choice: words.Choice{
		Action: actionUnfreeze, Label: "Lift the freeze", Asks: true,
		Effect: fmt.Sprintf("Ends the freeze that %s has set (%s), so that runs can change %s again.",
			own.By, own.Reason, r.Name),
	}}
	if !own.Claimed && r.isAmong([]string{own.By}) {
		lift.Verb = Decide
	}
	return lift
}

func (r runSubject) checkSeen() error {
	now, action := r.seen(), r.form.action()
	if action == actionFreeze || action == actionUnfreeze || r.form.Seen == now.Seen && r.form.Hold == now.Hold {
		return nil
	}
	holds := r.status.Holds
	for _, replaced := range r.status.Replaced {
		holds = slices.Concat(holds, replaced.Holds)
	}
	for _, hold := range holds {
		if hold.ID == r.form.Hold && hold.Answer != nil {
			return staleBecause(*hold.Answer)
		}
	}
	return errStale
}

func (r runSubject) recordStale() {
	client, err := r.releases()
	if err == nil {
		answer := release.Answer{Hold: r.form.Hold, Reason: r.draft.Reason}
		err = client.RecordLate(r.ctx, r.Namespace, r.Name, r.form.action(), answer)
	}
	logs.Dropped(r.ctx, "recording a late decision", err)
}

func (r runSubject) explain(q *question) {
	client, err := r.releases()
	switch {
	case err != nil:
		q.refuse(err)
	case q.Offer.Action == release.ActionRollback:
		r.explainRollback(client, q)
	case q.Offer.Action == release.ActionFix:
		r.explainFix(client, q)
	case q.Offer.Action == release.ActionSkip && r.status.Phase == release.Paused && r.status.Cause != nil:
		q.Lines = append(q.Lines, "What has failed: "+words.Describe(*r.status.Cause))
	case q.Offer.Action == actionUnfreeze && words.IsFrozen(r.status) && r.status.ManagedBy != "":
		q.Warnings = append(q.Warnings, "The controller then continues the "+string(r.status.Operation)+
			" that is waiting, unless the cluster's policy has a freeze too.")
	}
}

func (r runSubject) send(chosen offer) error {
	client, err := r.releases()
	if err != nil {
		return err
	}
	answer := r.answer(chosen)
	var decided *starter.Run
	switch chosen.Action {
	case actionFreeze:
		_, err = client.Freeze(r.ctx, r.Namespace, r.Name, answer.Reason)
	case actionUnfreeze:
		_, err = client.Unfreeze(r.ctx, r.Namespace, r.Name, answer.Reason)
	case release.ActionRollback:
		_, err = client.Start(r.ctx, r.rollback())
	case release.ActionFix:
		if answer.Values, err = parseValues(r.draft.Values); err == nil {
			_, err = client.Fix(r.ctx, r.Namespace, r.Name, starter.Fix{Answer: answer})
		}
	default:
		decided, err = client.Decide(r.ctx, r.Namespace, r.Name, chosen.Action, answer)
	}
	if err == nil && decided != nil && r.status.Operation == release.Uninstall {
		go r.keepEnding(decided)
	}
	return err
}

func (r runSubject) answer(chosen offer) (answer release.Answer) {
	switch chosen.Action {
	case release.ActionRetry:
		answer = words.HintedAnswer(chosen.Options)
	case release.ActionFix:
		answer.Hooks = r.draft.Hooks
	}
	answer.Hold, answer.Reason, answer.OverrideFreeze = r.form.Hold, r.draft.Reason, chosen.overrides()
	return answer
}

func (r runSubject) explainFix(client *starter.Client, q *question) {
	q.Title = "Fix " + r.Name
	q.Fix.Causes, q.Fix.Changed, q.Fix.Logs = causesOf(r.status), r.status.Changed, logsOf(r.status.Logs)
	q.Fix.IsManaged = r.status.ManagedBy != ""
	q.Fix.readCurrent(r.ctx, client, r.place)
	q.previewFix(func(values release.Values) ([]release.FleetDiff, error) {
		answer := r.answer(q.Offer)
		answer.Values = values
		plan, err := client.PlanFix(r.ctx, r.Namespace, r.Name, starter.Fix{Answer: answer})
		if err == nil {
			q.Fix.Hooks = "No hook is left to run."
			if steps := words.HooksToRun(plan); len(steps) > 0 {
				q.Fix.Hooks = "These hooks are still to run: " + text.List(steps, 20) + "."
			}
			isIdleKeys := func(warning string) bool { return warning == words.IdleKeys(plan.IdleKeys) }
			q.Warnings = slices.DeleteFunc(plan.Warnings, isIdleKeys)
		}
		return []release.FleetDiff{{Changes: plan.Changes, IdleKeys: plan.IdleKeys}}, err
	})
}
