package words

import (
	"fmt"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// RevisionsPassed lists the latest of those between a rollback's target and the newest one.
func RevisionsPassed(plan release.Plan, newest int) (revisions []int) {
	const most = 10
	for revision := max(plan.Target+1, newest-most); plan.Target > 0 && revision < newest; revision++ {
		revisions = append(revisions, revision)
	}
	return revisions
}

// RollbackWarnings say what a rollback does besides its diff, and what it cannot undo of the revisions that it passes.
func RollbackWarnings(plan release.Plan, passed []release.Status) (warnings []string) {
	warn := func(names []string, format string, args ...any) {
		if len(names) > 0 {
			warnings = append(warnings, fmt.Sprintf(format, args...)+": "+text.List(names, 20))
		}
	}
	warn(HooksToRun(plan), "The rollback runs these hooks")
	for _, status := range passed {
		warn(HooksThatRan(status), "These hooks ran for revision %d, and a rollback does not undo them",
			status.Revision)
		warn(HooksThatDidNotFinish(status),
			"These hooks started for revision %d and did not succeed, so their work may be half done", status.Revision)
	}
	warn(RevertedWorkloads(plan),
		"These workloads are at a newer version. Any of their pods that started may have changed data")
	return warnings
}

// HooksToRun names the steps of a plan that do work, and are still to be done.
func HooksToRun(plan release.Plan) (steps []string) {
	for _, step := range plan.Steps {
		if step.Runs && step.State != release.StepDone && step.State != release.StepSkipped {
			steps = append(steps, step.ID)
		}
	}
	return steps
}

// RollbackChoice is for a release that has no open run.
func RollbackChoice() Choice {
	return Choice{
		Action: release.ActionRollback, Label: "Roll back", Asks: true,
		Effect: "Restores the objects of the last good revision, or of another that you choose.",
	}
}
