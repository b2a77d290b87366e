package console

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

func decideFleet(v *visit) error {
	sent, err := v.readForm()
	if err != nil {
		return err
	}
	status, err := v.fleetStatus()
	if err != nil {
		return err
	}
	if err := v.decideOnFleet(status, sent); err != nil {
		refusal := problemOf(err)
		return v.renderFleet(refusal.Code, sent, &refusal)
	}
	return nil
}

func (v *visit) decideOnFleet(status release.FleetStatus, sent form) error {
	isAsSeen := sent.Seen == fleetAsSeen(status, sent.Cause) || sent.Action == release.ActionPause
	answer := release.FleetAnswer{Cause: sent.Cause, Rollout: status.Rollout}
	answer.Reason = sent.Reason
	gate := cmp.Or(status.Gate, &release.FleetGate{})
	approves := sent.Action == release.ActionApprove && sent.Cause == ""
	if approves {
		answer.Hold = sent.Hold
	}
	missesGate := approves && (sent.Hold == "" || sent.Hold != gate.ID)
	if !isAsSeen || missesGate || status.Narrow(answer) != nil {
		return errStale
	}
	if sent.Cause != "" { // no member may join them while the decision is on its way
		answer.Only = names(status.Members)
	}
	send := func() error {
		_, err := v.fleets().Decide(v.ctx, v.Name, sent.Action, answer)
		if errors.Is(err, starter.ErrOnlyJournaled) {
			v.logDecision(sent)
		}
		return err
	}
	if sent.Action == release.ActionFix {
		answer.Hooks = sent.Hooks
		q := question{Title: "Fix the fleet " + v.Name, AsksAboutHooks: true, Lines: []string{
			"It is for " + namesOf(status.Members) + ".",
			"It is tried on its first wave, whose diff you will see, and goes no further if it fails there.",
			"A hook that has failed runs again. The diff compares hooks with each member's last deployed revision.",
		}}
		if sent.Cause != "" {
			q.Lines = append(q.Lines,
				"The other members keep the file's values. If those are wrong, fix the whole fleet.")
		}
		plan := func(values release.Values) ([]release.FleetDiff, error) {
			answer.Values = values
			return v.fleets().PlanFix(v.ctx, v.Name, answer)
		}
		return v.fix(sent, q, plan, func(values release.Values) error {
			answer.Values = values
			return send()
		})
	}
	if q, asks := fleetQuestion(status, sent); asks && !sent.IsConfirmed {
		q.form = sent
		return v.ask(q)
	}
	if err := send(); err != nil {
		return err
	}
	return v.decided(sent)
}

// fleetAsSeen names what a decision rests on: the rollout, the decisions so far, and the members of its cause.
func fleetAsSeen(status release.FleetStatus, causeID string) string {
	digest := sha256.New()
	fmt.Fprintln(digest, status.Rollout)
	for _, decision := range slices.Backward(status.Decisions) {
		if decision.Refused == "" {
			fmt.Fprintln(digest, decision.ID, decision.At.UnixNano())
			break
		}
	}
	for _, cause := range status.Causes {
		if cause.ID == causeID {
			fmt.Fprintln(digest, cause.Members)
		}
	}
	return fmt.Sprintf("%.8x", digest.Sum(nil))
}

func names(members []release.Member) (all []string) {
	for _, m := range members {
		all = append(all, m.Name)
	}
	return all
}

func namesOf(members []release.Member) string {
	return text.Count(len(members), "member") + ": " + text.List(names(members), 10)
}

// fleetQuestion is for the decisions that cannot be taken back. The status has only the members that were chosen.
func fleetQuestion(status release.FleetStatus, sent form) (_ question, asks bool) {
	switch {
	case sent.Action == release.ActionRollback:
		return question{
			Title: "Roll the fleet " + status.Name + " back?",
			Lines: []string{"Each member goes back to the revision that it had before this file, wave by wave. " +
				"One that had none is left as it is."},
			Warnings: []string{fleet.RollbackWarning(status)},
			Yes:      "Roll back",
		}, true
	case sent.Action == release.ActionApprove && sent.Cause != "":
		cause := status.Causes[0]
		return question{
			Title:    "Approve for these members?",
			Lines:    []string{"That is " + namesOf(status.Members) + ". Each one's page has its plan."},
			Warnings: []string{cause.Message, "No rollback brings back data that this destroys."},
			Yes:      "Approve for all of them",
		}, true
	case sent.Action == release.ActionAbort && sent.Cause != "":
		return question{
			Title:    "Leave these members out?",
			Lines:    []string{"That is " + namesOf(status.Members) + ".", "Their runs end, and none is rolled back."},
			Warnings: []string{"An input that has failed on them goes to no other member without an approval."},
			Yes:      "Leave them out",
		}, true
	case sent.Action == release.ActionAbort:
		return question{
			Title: "Abort the rollout of " + status.Name + "?",
			Lines: []string{"No further member starts. The runs stay as they are, and nothing is rolled back."},
			Yes:   "Abort the rollout",
		}, true
	default:
		return question{}, false
	}
}
