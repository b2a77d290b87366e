package console

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// fleetSubject is a fleet, or the members of the cause that the form names.
type fleetSubject struct {
	*visit
	status release.FleetStatus
}

// fate is what a decision makes of some members.
type fate struct {
	Members []string
	Becomes string
}

func readFleet(v *visit) (subject, error) { return v.readFleetStatus() }

// readFleetStatus makes sure that the fleet is the one which the visitor was allowed to see.
func (v *visit) readFleetStatus() (fleetSubject, error) {
	status, err := v.fleets().Status(v.ctx, v.Name)
	if err == nil && run.PageNamespace(status.Home) != v.Namespace {
		err = starter.ErrNoFleet
	}
	return fleetSubject{v, status}, err
}

// narrowed has only the members of the cause, or all if that is empty. It has none if no member has that cause.
func (f fleetSubject) narrowed(cause string) release.FleetStatus {
	status := f.status
	status.Members, status.Causes, status.Diffs = slices.Clone(status.Members), slices.Clone(status.Causes), nil
	for i := range status.Causes {
		status.Causes[i].Members = slices.Clone(status.Causes[i].Members)
	}
	_ = status.Narrow(release.FleetAnswer{Cause: cause}) // it fails only if no member is left
	return status
}

// seen names what a decision rests on: the rollout, the decisions so far, and the members of its cause.
func (f fleetSubject) seen(cause string) form {
	seen := form{Cause: cause}
	var members []string
	if cause != "" {
		members = fleet.Names(f.narrowed(cause).Members)
	} else if f.status.Gate != nil {
		seen.Hold = f.status.Gate.ID
	}
	digest := sha256.Sum256([]byte(strings.Join(members, " ")))
	seen.Seen = fmt.Sprintf("%s %s %.4x", f.status.Rollout, release.LastDecision(f.status.Decisions), digest)
	return seen
}

// answer binds the decision to what the form has seen, so that the fleet itself refuses it if that has changed.
func (f fleetSubject) answer() release.FleetAnswer {
	answer := release.FleetAnswer{Cause: f.form.Cause}
	answer.Reason = f.draft.Reason
	if parts := strings.Split(f.form.Seen, " "); len(parts) == 3 {
		answer.Rollout, answer.After = parts[0], parts[1]
	}
	switch {
	case f.form.action() == release.ActionApprove && f.form.Cause == "":
		answer.Hold = cmp.Or(f.form.Hold, release.NoGate)
	case f.form.action() == release.ActionFix:
		answer.Hooks = f.draft.Hooks
	}
	if f.form.Cause != "" { // no member may join them while the decision is on its way
		answer.Only = fleet.Names(f.narrowed(f.form.Cause).Members)
	}
	return answer
}

func (f fleetSubject) offers() ([]offer, error) {
	return f.permitted(f.offersFor(f.form.Cause), f.place)
}

func (f fleetSubject) offersFor(cause string) []offer {
	if cause == "" {
		offers := offersOf(fleet.Choices(f.status))
		f.withholdApprovals(offers, cmp.Or(f.status.Gate, &release.FleetGate{}).NotApprovableBy)
		return offers
	}
	if chosen := f.narrowed(cause); len(chosen.Members) > 0 && !f.status.Phase.Ended() {
		offers := offersOf(fleet.CauseChoices(chosen))
		f.withholdApprovals(offers, chosen.Causes[0].NotApprovableBy)
		return offers
	}
	return nil
}

func (f fleetSubject) checkSeen() error {
	now, action := f.seen(f.form.Cause), f.form.action()
	missesGate := action == release.ActionApprove && f.form.Hold != now.Hold
	if action == release.ActionPause || f.form.Seen == now.Seen && !missesGate {
		return nil
	}
	if last := run.LastInEffect(f.status.Decisions); f.hasNewDecision() && last.Action != "" {
		return staleBecause(last)
	}
	return errStale
}

// hasNewDecision reports whether the fleet is bound to refuse the answer, for what has been decided since.
func (f fleetSubject) hasNewDecision() bool {
	after := f.answer().After
	return after != "" && after != release.LastDecision(f.status.Decisions)
}

func (f fleetSubject) recordStale() {
	if rollout := f.answer().Rollout; f.hasNewDecision() || rollout != "" && rollout != f.status.Rollout {
		_ = f.send(offer{Choice: words.Choice{Action: f.form.action()}}) // the visitor is told anyway
	}
}

func (f fleetSubject) send(chosen offer) (err error) {
	answer := f.answer()
	answer.OverrideFreeze = chosen.overrides()
	if chosen.Action == release.ActionFix {
		if answer.Values, err = parseValues(f.draft.Values); err != nil {
			return err
		}
	}
	_, err = f.fleets().Decide(f.ctx, f.Name, chosen.Action, answer)
	return err
}

func (f fleetSubject) explain(q *question) {
	chosen := f.narrowed(f.form.Cause)
	switch q.Offer.Action {
	case release.ActionRollback:
		q.Title = "Roll the fleet " + f.Name + " back?"
		for _, group := range fleet.GroupBy(chosen.Members, fleet.RollbackFate) {
			q.Fates = append(q.Fates, fate{fleet.Names(group.Members), group.Key})
		}
	case release.ActionFix:
		f.explainFix(chosen, q)
	}
}

func (f fleetSubject) explainFix(chosen release.FleetStatus, q *question) {
	q.Title, q.Fix.AsksAboutHooks = "Fix the fleet "+f.Name, true
	q.Lines = append(q.Lines, "The diff is that of its first wave. A hook that has failed runs again.")
	if f.form.Cause != "" {
		q.Lines = append(q.Lines, "The other members keep the file's values. If those are wrong, fix the whole fleet.")
	}
	for _, cause := range chosen.Causes[:min(len(chosen.Causes), mostCauses)] {
		q.Fix.Causes = append(q.Fix.Causes, release.Cause{Object: cause.Object, Message: cause.Message})
	}
	f.readValuesOfOne(chosen.Members, &q.Fix)
	q.previewFix(func(values release.Values) ([]release.FleetDiff, error) {
		answer := f.answer()
		answer.Values = values
		return f.fleets().PlanFix(f.ctx, f.Name, answer)
	})
}

// readValuesOfOne prefers a member that is held. The visitor must be allowed to fix it in its own namespace too.
func (f fleetSubject) readValuesOfOne(members []release.Member, fix *fixForm) {
	fix.Unread = "No member that has this file is in a namespace whose values you may see here."
	isShown := func(m release.Member) bool {
		at, isShown := f.pageOf(m)
		return isShown && at.Context == f.Context && m.Revision > 0 && m.Phase != release.NotStarted
	}
	at := slices.IndexFunc(members, func(m release.Member) bool { return isShown(m) && m.Cause != nil })
	if at < 0 {
		at = slices.IndexFunc(members, isShown)
	}
	if at < 0 {
		return
	}
	page, _ := f.pageOf(members[at])
	if client, err := f.releasesIn(page.Namespace); err == nil && f.require(Fix, page) == nil {
		fix.Of, fix.Unread = members[at].Name, ""
		fix.readCurrent(f.ctx, client, page)
	}
}
