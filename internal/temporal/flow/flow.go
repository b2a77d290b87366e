// Package flow has what the workflows of runs and of fleets share. Like them, it is deterministic.
package flow

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/log"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Registry is a worker, a replayer or a test environment.
type Registry interface {
	RegisterWorkflowWithOptions(w any, options workflow.RegisterOptions)
}

// VersionID is the name under which a history records its run.Version.
const VersionID = "rules"

// RequireVersion records the version of a new execution. It fails the workflow task of an execution that has another
// one, before anything is done with that history. Package upgrade then replaces an earlier version's execution.
func RequireVersion(ctx workflow.Context) {
	workflow.GetVersion(ctx, VersionID, run.Version, run.Version)
}

// Now is the workflow's time.
func Now(ctx workflow.Context) time.Time { return workflow.Now(ctx).UTC() }

// Until blocks until the condition holds, or ctx is cancelled.
func Until(ctx workflow.Context, condition func() bool) {
	_ = workflow.Await(ctx, condition) // its only error is the cancellation
}

// InBackground runs do in a goroutine of the workflow. The future is ready once that has returned.
func InBackground(ctx workflow.Context, do func(workflow.Context)) workflow.Future {
	future, settable := workflow.NewFuture(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		do(ctx)
		settable.Set(nil, nil)
	})
	return future
}

// OriginalRunID is the execution's ID or, after a reset, that of the execution whose history it repeats.
func OriginalRunID(ctx workflow.Context) string {
	info := workflow.GetInfo(ctx)
	return cmp.Or(info.OriginalRunID, info.WorkflowExecution.RunID)
}

// WasReset reports whether a reset has made this execution, and it has come to the end of the history that it was
// given. The answer differs in a replay, so all that a workflow may do about it is to end.
func WasReset(ctx workflow.Context) bool {
	return OriginalRunID(ctx) != workflow.GetInfo(ctx).WorkflowExecution.RunID && !workflow.IsReplaying(ctx)
}

// SetAttributes sets those of the search attributes, as names and values, that have changed and are not empty.
func SetAttributes(ctx workflow.Context, logger log.Logger, attributes [][2]string) {
	var updates []temporal.SearchAttributeUpdate
	present := workflow.GetTypedSearchAttributes(ctx)
	for _, attribute := range attributes {
		key := temporal.NewSearchAttributeKeyKeyword(attribute[0])
		if known, _ := present.GetKeyword(key); known != attribute[1] && attribute[1] != "" {
			updates = append(updates, key.ValueSet(attribute[1]))
		}
	}
	if len(updates) > 0 {
		LogDropped(logger, "setting search attributes", workflow.UpsertTypedSearchAttributes(ctx, updates...))
	}
}

// LogDecision logs what became of a command. The record is cleaned already, and has no values.
func LogDecision(logger log.Logger, decision release.Decision) {
	logger.Info("Decision", "action", decision.Action, "by", decision.By, "refused", decision.Refused)
}

// LogDropped logs an error that the workflow continues in spite of. It does nothing for nil.
func LogDropped(logger log.Logger, doing string, err error) {
	if err != nil {
		logger.Warn("Error dropped", "doing", doing, "error", text.Line(err.Error(), 1000))
	}
}
