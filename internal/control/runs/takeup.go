package runs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// attach finds the run's execution in this Temporal. It reports false if the run's owner is elsewhere, or gone.
func (r *Run) attach(ctx context.Context, start bool) (bool, error) {
	conn, connected := r.driver.Temporal.Existing(ctx)
	if !connected && !start {
		return false, nil
	} else if !connected {
		var err error
		if conn, err = r.driver.Temporal.Connect(ctx); err != nil {
			return false, err
		}
	}
	claim := r.state.Claim
	if claim.Temporal != conn.ID {
		return false, nil
	}
	own := &execution{conn: conn, workflowID: claim.WorkflowID, runID: claim.Execution}
	running, err := own.running(ctx)
	if running {
		r.own = own
	}
	return running, err
}

func (r *Run) checkWorker(ctx context.Context) error {
	if r.own == nil || r.own.taskQueue == "" {
		return nil
	}
	return r.own.conn.CheckWorker(ctx, r.own.taskQueue)
}

// outgrown reports whether the run's execution acts by former rules, and can be replaced at no cost since the run is held.
func (r *Run) outgrown() bool { return r.state.Phase.Held() && r.state.Claim.Rules < run.LatestRules }

// takeUp makes sure that an execution in this Temporal has the run, or is claiming it. r.own is nil afterwards if the run has ended.
//
// Several commands may do this at once. They join one execution, and terminate only one that the journal shows to have no claim.
func (r *Run) takeUp(ctx context.Context) error {
	const mostRaces = 5
	for range mostRaces {
		r.own = nil
		here, err := r.attach(ctx, true)
		switch {
		case err != nil:
			return err
		case here && !r.outgrown():
			return r.checkWorker(ctx)
		}
		conn, err := r.driver.connect(ctx)
		if err != nil {
			return err
		}
		r.own = nil
		err = r.execute(ctx, conn, enums.WORKFLOW_ID_CONFLICT_POLICY_FAIL, !here && r.state.Claim.Temporal == conn.ID)
		taken, isTaken := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
		if !isTaken {
			return err
		}
		other := &execution{conn: conn, workflowID: r.workflowID(conn), runID: taken.RunId}
		if settled, err := r.joinOrEnd(ctx, other); settled || err != nil {
			return err
		}
	}
	return errors.New("other commands kept starting executions for the run; try again")
}

// joinOrEnd deals with the execution that has the run's workflow ID. It reports whether there is no need to start another.
func (r *Run) joinOrEnd(ctx context.Context, other *execution) (settled bool, err error) {
	status, err := other.query(ctx)
	claiming := err == nil && !claimed(status)
	// The journal is read second, so it has the claim of an execution that says it has claimed.
	switch _, err := r.reread(ctx); {
	case errors.Is(err, journal.ErrGone), err == nil && r.state.Phase.Ended():
		return true, nil
	case err != nil:
		return false, err
	case claiming, r.state.Claim.Execution == other.runID && !r.outgrown():
		r.own = other
		return true, nil
	}
	err = other.conn.TerminateWorkflow(ctx, other.workflowID, other.runID, "another execution goes on with the run")
	if _, ended := errors.AsType[*serviceerror.NotFound](err); ended {
		err = nil
	}
	return false, err
}

func (r *Run) workflowID(conn *connection.Conn) string {
	return run.WorkflowID(r.driver.ClusterName(conn), r.state.Namespace, r.state.Release)
}

// execute starts an execution that claims the run. ownerGone says that Temporal itself knows the present owner to have ended.
func (r *Run) execute(ctx context.Context, conn *connection.Conn, conflict enums.WorkflowIdConflictPolicy, ownerGone bool) error {
	credentials, err := r.driver.lend(conn)
	if err != nil {
		return err
	}
	state, cluster := r.state, r.driver.ClusterName(conn)
	keyword := func(name, value string) temporal.SearchAttributeUpdate {
		return temporal.NewSearchAttributeKeyKeyword(name).ValueSet(value)
	}
	options := client.StartWorkflowOptions{
		ID: r.workflowID(conn), TaskQueue: conn.TaskQueue,
		WorkflowIDConflictPolicy: conflict, WorkflowExecutionErrorWhenAlreadyStarted: true,
		WorkflowTaskTimeout: 4 * time.Second, // what a kill in the middle of one costs
		StaticSummary:       text.Markdown(fmt.Sprintf("%s %s to revision %d", state.Operation, state.Release, state.Revision)),
		TypedSearchAttributes: temporal.NewSearchAttributes(keyword(run.AttributeRelease, state.Release), keyword(run.AttributeNamespace, state.Namespace),
			keyword(run.AttributeCluster, cluster), keyword(run.AttributePhase, string(release.Running))),
	}
	if state.Fleet != nil {
		options.WorkflowTaskTimeout = 30 * time.Second
	}
	request := run.Request{
		Spec: release.Spec{Operation: state.Operation, Release: state.Release, Namespace: state.Namespace},
		Start: run.StartOptions{
			JournalUID: state.Claim.JournalUID, Revision: state.Revision, New: state.Claim.Epoch == 0,
			Cluster: cluster, Credentials: credentials, By: state.StartedBy, Fleet: state.Fleet,
		},
	}
	if ownerGone {
		request.Start.GoneEpoch = state.Claim.Epoch
	}
	started, err := conn.ExecuteWorkflow(ctx, options, run.Workflow, request)
	if err != nil {
		return fmt.Errorf("starting the workflow: %w", err)
	}
	r.own = &execution{conn: conn, workflowID: started.GetID(), runID: started.GetRunID()}
	return nil
}
