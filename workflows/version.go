package workflows

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
)

// rulesVersion is the version of the rules by which the execution acts: the latest for a new one, and its own for one
// that is replayed.
func rulesVersion(ctx workflow.Context) run.Rules {
	version := workflow.GetVersion(ctx, "rules", workflow.DefaultVersion, workflow.Version(run.LatestRules))
	return max(run.Rules(version), run.FirstRules)
}

// needsNewRules reports whether the signal that has just come should go to a new execution, since this one has former
// rules and is at rest. That holds for any signal which is not in the history already.
func (e *execution) needsNewRules(ctx workflow.Context) bool {
	atRest := e.goesOn() && e.isJournaled() && e.showsHold() && e.queue.isEmpty()
	if e.state.Claim.Rules == run.LatestRules || !atRest {
		return false
	}
	change := fmt.Sprint("hand-over-at-signal-", e.queue.signals)
	return workflow.GetVersion(ctx, change, workflow.DefaultVersion, 1) == 1
}

// originalRunID is the execution's ID or, after a reset, that of the execution whose history it repeats.
func originalRunID(ctx workflow.Context) string {
	info := workflow.GetInfo(ctx)
	return cmp.Or(info.OriginalRunID, info.WorkflowExecution.RunID)
}

// wasReset reports whether a reset has made this execution, and it has come to the end of the history that it was
// given. The answer differs in a replay, so all that a workflow may do about it is to end.
func wasReset(ctx workflow.Context) bool {
	return originalRunID(ctx) != workflow.GetInfo(ctx).WorkflowExecution.RunID && !workflow.IsReplaying(ctx)
}
