package console

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// rollback is the run that the form asks for. It ends the hold that its sender has seen, and no other.
func (r runSubject) rollback() release.Spec {
	spec := release.Spec{Operation: release.Rollback, Release: r.Name, Namespace: r.Namespace, Revision: r.form.To}
	spec.Hold, spec.Reason, spec.ForceConflicts = r.form.Hold, r.draft.Reason, r.form.Overwrites
	return spec
}

// explainRollback shows the plan for the revision that the form names, or else for the last good one.
func (r runSubject) explainRollback(client *starter.Client, q *question) {
	q.Title, q.Lines = "Roll "+r.Name+" back", nil
	readHistory := parallel.Begin(func() ([]release.Revision, error) {
		return client.History(r.ctx, r.Namespace, r.Name)
	})
	plan, conflicts, err := r.planRollback(client)
	q.Overwrites = conflicts != ""
	history, historyErr := readHistory()
	for _, row := range slices.Backward(history) {
		if slices.Contains(r.status.Restorable, row.Revision) {
			q.Revisions = append(q.Revisions, row)
		}
	}
	q.To = cmp.Or(plan.Target, r.form.To)
	if err = cmp.Or(err, historyErr); err != nil {
		q.refuse(err)
		return
	}

	q.Title = fmt.Sprintf("Roll %s back to revision %d?", r.Name, plan.Target)
	q.Lines = []string{fmt.Sprintf("What is live now is %s. A new revision %d restores the objects of revision %d.",
		words.Live(r.status.Live), plan.Revision, plan.Target)}
	if !r.status.Phase.Ended() {
		q.Lines = append(q.Lines, fmt.Sprintf("The %s that is on hold ends for good.", r.status.Operation))
	}
	if r.status.ManagedBy != "" {
		q.Lines = append(q.Lines, "The controller leaves the rollback in place until the BelayRelease changes.")
	}
	var passed []release.Status
	for _, revision := range words.RevisionsPassed(plan, r.status.Revision) {
		earlier, err := client.StatusAt(r.ctx, r.Namespace, r.Name, revision)
		logs.Dropped(r.ctx, "reading a revision that the rollback passes", err) // it may no longer be kept
		passed = append(passed, earlier)
	}
	q.Warnings = append(words.RollbackWarnings(plan, append(passed, r.status)), plan.Warnings...)
	if q.Overwrites {
		q.Yes = "Overwrite, and roll back"
		q.Warnings = slices.Insert(q.Warnings, 0, "It overwrites what has been changed outside Belay: "+conflicts)
	}
	isDoubtful := func(row release.Revision) bool {
		return row.Revision == plan.Target && row.Phase != release.Succeeded
	}
	if slices.ContainsFunc(history, isDoubtful) {
		q.Warnings = slices.Insert(q.Warnings, 0, fmt.Sprintf("Revision %d did not succeed.", plan.Target))
	}
	q.Diffs = []release.FleetDiff{{Changes: plan.Changes}}
}

// takeOverHint is how a refusal says that another manager's fields are in the way.
var takeOverHint = regexp.MustCompile(` \([^()]*--force-conflicts[^()]*\)`)

// planRollback overwrites other managers' fields only if it must, as after a hotfix by kubectl. conflicts names those.
func (r runSubject) planRollback(client *starter.Client) (_ release.Plan, conflicts string, _ error) {
	spec := r.rollback()
	spec.ForceConflicts = false
	plan, err := client.Plan(r.ctx, spec)
	if !takeOverHint.MatchString(plan.Refused) {
		return plan, "", err
	}
	conflicts, spec.ForceConflicts = takeOverHint.ReplaceAllString(plan.Refused, ""), true
	plan, err = client.Plan(r.ctx, spec)
	return plan, conflicts, err
}
