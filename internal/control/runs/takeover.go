package runs

import (
	"context"
	"errors"
	"fmt"
	"time"

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/belay/belay/internal/plan/managed"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	// suspiciousSilence is the silence after which a follower starts a takeover. The new execution then waits out the
	// full silence itself.
	suspiciousSilence = 2 * journal.RenewEvery
	// mostRaces is how often a takeover begins again, while other commands start executions too.
	mostRaces = 5

	// A workflow task's timeout is what a kill in the middle of one costs. A fleet's worker is busy, and needs longer.
	workflowTaskTimeout      = 4 * time.Second
	fleetWorkflowTaskTimeout = 30 * time.Second
)

func (c Controller) hasGoneQuiet(j *journal.Journal) bool {
	return c.Cluster.Now().Sub(j.Renewed) > suspiciousSilence
}

// ResumeIfQuiet takes over a moving run whose owner has gone quiet, and does not wait for that.
func (c Controller) ResumeIfQuiet(ctx context.Context, j *journal.Journal) error {
	if !j.State.Phase.Moving() || !c.hasGoneQuiet(j) {
		return nil
	}
	return c.runOf(j).takeOver(ctx)
}

// attach finds the run's execution in this Temporal, and starts the embedded engine if need be.
// here is false if the run's owner is elsewhere, or gone.
func (r *Run) attach(ctx context.Context) (here bool, _ error) {
	conn, err := r.controller.Temporal.Connect(ctx)
	if err != nil {
		return false, err
	}
	return r.attachThrough(ctx, conn)
}

// attachIfConnected is attach, but starts nothing.
func (r *Run) attachIfConnected(ctx context.Context) (here bool, _ error) {
	conn, connected := r.controller.Temporal.Existing(ctx)
	if !connected {
		return false, nil
	}
	return r.attachThrough(ctx, conn)
}

func (r *Run) attachThrough(ctx context.Context, conn *connection.Conn) (here bool, _ error) {
	lease := r.state.Lease
	if lease.Temporal != conn.ID {
		return false, nil
	}
	owner := &execution{conn: conn, workflowID: lease.WorkflowID, runID: lease.Execution}
	running, err := owner.isRunning(ctx)
	if !running || !owner.isRunIn(r.state.Namespace) {
		return false, err
	}
	r.execution = owner
	return true, nil
}

// takeOver makes sure that an execution in this Temporal has the run, or is waiting for its lease.
// r.execution is nil afterwards if the run has ended, or is left to Belay's controller.
//
// Several commands may do this at once. They join one execution, and terminate only one that the journal shows to have
// no lease.
func (r *Run) takeOver(ctx context.Context) error {
	if r.managing(ctx) == managed.Active {
		return nil
	}
	for range mostRaces {
		if settled, err := r.tryTakeOver(ctx); settled || err != nil {
			return err
		}
	}
	return errors.New("other commands kept starting executions for the run; try again")
}

func (r *Run) tryTakeOver(ctx context.Context) (settled bool, _ error) {
	r.execution = nil
	here, err := r.attach(ctx)
	if err != nil {
		return false, err
	}
	if here {
		return true, r.execution.checkWorker(ctx)
	}
	conn, err := r.controller.connect(ctx)
	if err != nil {
		return false, err
	}
	goneEpoch := 0
	if r.state.Lease.Temporal == conn.ID { // Temporal itself knows the owner to have ended
		goneEpoch = r.state.Lease.Epoch
	}
	err = r.startExecution(ctx, conn, enums.WORKFLOW_ID_CONFLICT_POLICY_FAIL, run.StartOptions{GoneEpoch: goneEpoch})
	taken, isTaken := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
	if !isTaken {
		return true, err
	}
	workflowID := r.controller.workflowID(ctx, conn, r.state)
	return r.joinOrTerminate(ctx, &execution{conn: conn, workflowID: workflowID, runID: taken.RunId})
}

// joinOrTerminate deals with the execution that has the run's workflow ID. It reports whether there is no need to start
// another.
func (r *Run) joinOrTerminate(ctx context.Context, other *execution) (settled bool, _ error) {
	status, err := other.status(ctx)
	logs.Dropped(ctx, "asking another execution for its status", err)
	awaitsLease := err == nil && !hasLease(status)
	// The journal is read second, so it has the lease of an execution that says it has one. Only the run's first
	// execution says so before its first write. If that one is on hold, it cannot reach the journal, and is replaced.
	_, err = r.reread(ctx)
	isFirst := r.state.Lease.Epoch == 0 && status.Phase.Moving() && status.StartedAt.Equal(r.state.StartedAt)
	switch {
	case errors.Is(err, journal.ErrGone):
		return true, nil
	case err != nil:
		return false, err
	case r.state.Phase.Ended():
		return true, nil
	case awaitsLease, isFirst, r.state.Lease.Execution == other.runID:
		r.execution = other
		return true, nil
	}
	err = other.conn.TerminateWorkflow(ctx, other.workflowID, other.runID, "another workflow execution is "+
		"continuing the run")
	if connection.IsNotFound(err) {
		return false, nil
	}
	return false, err
}

// takeOverAndWait is takeOver, and waits until the execution has the run.
func (r *Run) takeOverAndWait(ctx context.Context) error {
	if err := r.takeOver(ctx); err != nil {
		return err
	}
	if r.execution == nil {
		return errUndelivered
	}
	return r.execution.follow(ctx, func(status release.Status) bool { return !hasLease(status) })
}

// startExecution starts an execution that takes the run. Of start, the caller fills in what it knows of earlier owners.
func (r *Run) startExecution(
	ctx context.Context, conn *connection.Conn, onConflict enums.WorkflowIdConflictPolicy, start run.StartOptions,
) (err error) {
	start.Credentials, err = r.controller.credentialsFor(ctx, conn)
	if err != nil {
		return err
	}
	state := r.state
	start.JournalUID = state.Lease.JournalUID
	start.Revision = state.Revision
	start.New = state.Lease.Epoch == 0
	start.Cluster = conn.ClusterName(r.controller.Cluster)
	start.Account = r.controller.Account
	start.By = state.StartedBy
	start.Membership = state.Membership
	options := r.workflowOptions(ctx, conn)
	options.WorkflowIDConflictPolicy = onConflict
	started, err := conn.ExecuteWorkflow(ctx, options, run.Workflow, run.Request{
		Spec:  release.Spec{Operation: state.Operation, Release: state.Release, Namespace: state.Namespace},
		Start: start,
	})
	if err != nil {
		return fmt.Errorf("starting the workflow: %w", err)
	}
	r.execution = &execution{conn: conn, workflowID: started.GetID(), runID: started.GetRunID()}
	return nil
}

func (r *Run) workflowOptions(ctx context.Context, conn *connection.Conn) client.StartWorkflowOptions {
	state := r.state
	keyword := func(name, value string) temporal.SearchAttributeUpdate {
		return temporal.NewSearchAttributeKeyKeyword(name).ValueSet(value)
	}
	summary := fmt.Sprintf("%s %s to revision %d", state.Operation, state.Release, state.Revision)
	options := client.StartWorkflowOptions{
		ID:                                       r.controller.workflowID(ctx, conn, state),
		Memo:                                     map[string]any{run.MemoEndpoint: r.controller.Cluster.Endpoint()},
		TaskQueue:                                conn.TaskQueue,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
		WorkflowTaskTimeout:                      workflowTaskTimeout,
		StaticSummary:                            text.Markdown(summary),
		TypedSearchAttributes: temporal.NewSearchAttributes(
			keyword(run.AttributeRelease, state.Release),
			keyword(run.AttributeNamespace, state.Namespace),
			keyword(run.AttributeCluster, conn.ClusterName(r.controller.Cluster)),
			keyword(run.AttributePhase, string(release.Running)),
		),
	}
	if state.Membership != nil {
		options.WorkflowTaskTimeout = fleetWorkflowTaskTimeout
	}
	return options
}
