package console

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// questionOn is for the decisions that cannot be taken back.
func (v *visit) questionOn(
	client *starter.Client, status release.Status, sent form, answer release.Answer,
) (_ question, asks bool) {
	switch {
	case sent.Action == release.ActionRollback:
		return v.rollbackQuestion(client, status), true
	case sent.Action == release.ActionAbort:
		return question{
			Title: "Abort the run of " + v.Name + "?",
			Lines: []string{
				fmt.Sprintf("Revision %d ends here, and cannot be taken up again.", status.Revision),
				"Nothing is rolled back or deleted: the cluster stays as the run has left it.",
			},
			Yes: "Abort the run",
		}, true
	case sent.Action == release.ActionApprove && len(dataLosses(status)) > 0:
		return question{
			Title:    "Destroy data of " + v.Name + "?",
			Lines:    []string{"This approval lets the run delete what holds data. No rollback brings that back."},
			Warnings: dataLosses(status),
			Yes:      "Approve, and destroy the data",
		}, true
	case sent.Action == release.ActionSkip && len(dataLosses(status)) > 0:
		return question{
			Title: "Keep the data, and go on?",
			Lines: []string{
				fmt.Sprintf("What holds data stays as it is. All else of this %s is carried out.", status.Operation),
			},
			Yes: "Keep the data, and go on",
		}, true
	case sent.Action == release.ActionRetry && isInDoubt(status):
		return question{
			Title:    "Run " + status.Cause.Object + " again?",
			Warnings: []string{"It may have run already, in whole or in part. Check what it does before you go on."},
			Yes:      "Run it again",
		}, true
	case len(answer.ReplaceObjects)+len(answer.PruneFirst)+len(answer.DeletePods) > 0:
		doomed := slices.Concat(answer.ReplaceObjects, answer.PruneFirst, answer.DeletePods)
		return question{
			Title: "Delete " + text.List(doomed, 5) + "?",
			Lines: []string{"The retry deletes it first. If it holds data, the run will ask for an approval."},
			Yes:   "Delete it, and retry",
		}, true
	default:
		return question{}, false
	}
}

// dataLosses says what an approval would let the run destroy. Every gate but the plan's own is about that.
func dataLosses(status release.Status) (losses []string) {
	if status.Phase != release.AwaitingApproval {
		return nil
	}
	if status.Hold.Step != run.ApprovalStep && status.Cause != nil {
		return []string{words.Describe(*status.Cause)}
	}
	for _, change := range status.Changes {
		if change.NeedsApproval {
			losses = append(losses, string(change.Action)+" "+change.Object)
		}
	}
	return losses
}

func (v *visit) rollbackQuestion(client *starter.Client, status release.Status) question {
	q := question{Title: "Roll " + v.Name + " back?", Yes: "Roll back"}
	plan, err := client.Plan(v.ctx, release.Spec{Operation: release.Rollback, Release: v.Name, Namespace: v.Namespace})
	if err != nil {
		q.Refusal = new(problemOf(err))
		q.Yes = ""
		return q
	}
	q.Title = fmt.Sprintf("Roll %s back to revision %d?", v.Name, plan.Target)
	q.Lines = []string{fmt.Sprintf("Revision %d ends here. A new run gives the objects of revision %d back, as below.",
		status.Revision, plan.Target)}
	q.Diffs = []release.FleetDiff{{Changes: plan.Changes}}
	for _, step := range plan.Steps {
		if step.Runs {
			q.Warnings = append(q.Warnings, "The rollback runs this hook: "+step.ID)
		}
	}
	if ran := words.HooksThatRan(status); len(ran) > 0 {
		q.Warnings = append(q.Warnings, "These hooks have run, and a rollback does not undo them: "+text.List(ran, 20))
	}
	if unfinished := words.HooksThatDidNotFinish(status); len(unfinished) > 0 {
		q.Warnings = append(q.Warnings,
			"These hooks started and did not succeed, so their work may be half done: "+text.List(unfinished, 20))
	}
	if workloads := words.RevertedWorkloads(plan); len(workloads) > 0 {
		q.Warnings = append(q.Warnings,
			"These are at a newer version, whose pods may have changed data: "+text.List(workloads, 20))
	}
	return q
}
