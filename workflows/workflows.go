// Package workflows holds Belay's Temporal workflows: for a run (release.go), a fleet (fleet.go) and a fleet's plan.
// They are deterministic: they order, hold and decide, and do no I/O. Packages run and fleet have their rules.
//
// It is exported only because Temporal code is customarily laid out so. Use package worker to run it.
package workflows

import (
	"bytes"
	"encoding/json"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// registry is a worker, a replayer or a test environment.
type registry interface {
	RegisterWorkflowWithOptions(w any, options workflow.RegisterOptions)
}

// Register adds the workflows to a worker.
func Register(registry registry) {
	registry.RegisterWorkflowWithOptions(releaseWorkflow, workflow.RegisterOptions{Name: run.Workflow})
	registry.RegisterWorkflowWithOptions(fleetWorkflow, workflow.RegisterOptions{Name: fleet.Workflow})
	registry.RegisterWorkflowWithOptions(fleetPlanWorkflow, workflow.RegisterOptions{Name: fleet.PlanWorkflow})
}

func now(ctx workflow.Context) time.Time { return workflow.Now(ctx).UTC() }

// until blocks until the condition holds, or ctx is cancelled.
func until(ctx workflow.Context, condition func() bool) {
	_ = workflow.Await(ctx, condition) // its only error is the cancellation
}

// inBackground runs do in a goroutine of the workflow. The future is ready once that has returned.
func inBackground(ctx workflow.Context, do func(workflow.Context)) workflow.Future {
	future, settable := workflow.NewFuture(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		do(ctx)
		settable.Set(nil, nil)
	})
	return future
}

// alreadyDone is the future of work that need not be done.
func alreadyDone(ctx workflow.Context) workflow.Future {
	future, settable := workflow.NewFuture(ctx)
	settable.Set(nil, nil)
	return future
}

// signalledActions lists the decisions that are also signals.
func signalledActions() []release.Action {
	return []release.Action{
		release.ActionRetry,
		release.ActionSkip,
		release.ActionFix,
		release.ActionApprove,
		release.ActionPause,
		release.ActionAbort,
		release.ActionRollback,
	}
}

// receiveJSON decodes a signal itself, because Temporal drops one that does not decode, and a refusal must be recorded.
// A signal with no payload is valid.
func receiveJSON[T any](ctx workflow.Context, channel workflow.ReceiveChannel, into *T) error {
	var raw converter.RawValue
	channel.Receive(ctx, &raw)
	data := bytes.TrimSpace(raw.Payload().GetData())
	if len(data) == 0 || string(data) == `""` {
		return nil
	}
	return decodeStrictly(data, into)
}

func decodeStrictly[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// logDecision logs what became of a command. The record is cleaned already, and has no values.
func logDecision(logger log.Logger, decision release.Decision) {
	logger.Info("Decision", "action", decision.Action, "by", decision.By, "refused", decision.Refused)
}

// logDropped logs an error that the workflow goes on in spite of. It does nothing for nil.
func logDropped(logger log.Logger, doing string, err error) {
	if err != nil {
		logger.Warn("Error dropped", "doing", doing, "error", text.Line(err.Error(), 1000))
	}
}
