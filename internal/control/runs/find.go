package runs

import (
	"context"
	"fmt"
	"net/url"

	"go.temporal.io/sdk/converter"

	"github.com/belay/belay/internal/plan/managed"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// Find finds a release's newest run: in its journal or, if the cluster cannot be asked, in Temporal.
func (c Controller) Find(ctx context.Context, namespace, name string) (*Run, error) {
	r, err := c.findInJournal(ctx, namespace, name)
	if err != nil {
		return c.findInTemporal(ctx, namespace, name, err)
	}
	return r, nil
}

// findInJournal also finds a run that Helm has overtaken, so that it can find that out and end.
func (c Controller) findInJournal(ctx context.Context, namespace, name string) (*Run, error) {
	index, err := journal.ListRevisions(ctx, c.Cluster, namespace, name)
	if err != nil {
		return nil, err
	}
	head, isCurrent := index.LastJournal()
	switch {
	case head.UID == "" && len(index.Records) == 0:
		return nil, journal.NoRelease(namespace, name)
	case head.UID == "", !isCurrent && head.Phase.Ended():
		revision := index.LastRecord().Revision
		return nil, &RefusedError{fmt.Sprintf("%s has no run: its revision %d was made outside Belay", name, revision)}
	}
	j, err := head.Store(c.Cluster, namespace).Read(ctx)
	if err != nil {
		return nil, err
	}
	return c.latestRun(ctx, j)
}

// findInTemporal finds a run whose journal could not be read, since a pause that an outage has caused is known only to
// Temporal. If the error is no outage, or Temporal has no such run, it returns that error.
func (c Controller) findInTemporal(ctx context.Context, namespace, name string, journalErr error) (*Run, error) {
	if code := trouble.Classify(journalErr).ErrorCode; !code.OfTheCluster() && code != run.CodeServer {
		return nil, journalErr
	}
	conn, connected := c.Temporal.Existing(ctx)
	if !connected {
		return nil, journalErr
	}
	found, err := c.openExecutions(ctx, conn, namespace, name)
	logs.Dropped(ctx, "looking for the run in Temporal", err)
	if len(found) != 1 { // of several, only the cluster could say which is its own
		return nil, journalErr
	}
	state := run.State{Identity: run.Identity{Release: name, Namespace: namespace}}
	return &Run{controller: c, execution: found[0], state: state}, nil
}

// openExecutions lists those of a release whose cluster does not answer, and so cannot give its ID. They count as that
// cluster's if they are on its own task queue, or were started with a kubeconfig that leads where this one does.
func (c Controller) openExecutions(
	ctx context.Context, conn *connection.Conn, namespace, name string,
) (found []*execution, _ error) {
	query := fmt.Sprintf(`ExecutionStatus = "Running" AND %s = %q AND %s = %q AND %s = %q`,
		run.AttributeRelease, name, run.AttributeNamespace, namespace,
		run.AttributeCluster, conn.ClusterName(c.Cluster))
	for info, err := range conn.Executions(ctx, query) {
		if err != nil {
			return nil, err
		}
		endpoint := c.Cluster.Endpoint()
		if memo := info.GetMemo().GetFields()[run.MemoEndpoint]; memo != nil && conn.TaskQueue == run.TaskQueue {
			if err := converter.GetDefaultDataConverter().FromPayload(memo, &endpoint); err != nil {
				return nil, err
			}
		}
		listed := info.GetExecution()
		one := &execution{conn: conn, workflowID: listed.GetWorkflowId(), runID: listed.GetRunId()}
		running, err := one.isRunning(ctx) // the list can be behind
		if err != nil {
			return nil, err
		}
		if running && endpoint == c.Cluster.Endpoint() {
			found = append(found, one)
		}
	}
	return found, nil
}

// StatusFromTemporal is the status of a run whose journal could not be read, or failing that, the journal's error.
func (c Controller) StatusFromTemporal(
	ctx context.Context, namespace, name string, journalErr error,
) (release.Status, error) {
	r, err := c.findInTemporal(ctx, namespace, name, journalErr)
	if err != nil {
		return release.Status{}, err
	}
	return r.execution.status(ctx)
}

// NeverStarted reports whether a journal is known to have been opened for a workflow that was then not started.
func (c Controller) NeverStarted(ctx context.Context, j *journal.Journal) bool {
	conn, connected := c.Temporal.Existing(ctx)
	if !connected || j.State.Lease.Epoch > 0 {
		return false
	}
	latest := &execution{conn: conn, workflowID: c.workflowID(ctx, conn, j.State)}
	running, err := latest.isRunning(ctx)
	logs.Dropped(ctx, "looking for the run in Temporal", err)
	return err == nil && !running
}

// UIPath is the path of a release's run in the web UI. A run that nobody is moving is brought into this Temporal first.
func (c Controller) UIPath(ctx context.Context, namespace, name string) (string, error) {
	r, err := c.Find(ctx, namespace, name)
	if err != nil {
		return "", err
	}
	lease := r.state.Lease
	switch {
	case r.execution != nil:
	case r.managing(ctx) == managed.Active:
		return "", &RefusedError{fmt.Sprintf("Belay's controller carries out the run of %s, so it is in the "+
			"controller's Temporal; `belay controller ui` in the controller's pod gives that address", name)}
	case r.state.Phase.Held() || r.ownerLost:
		if err := r.takeOverAndWait(ctx); err != nil {
			return "", err
		}
	case c.Temporal.IsLocalEngine(lease.Temporal):
		r.execution = &execution{workflowID: lease.WorkflowID, runID: lease.Execution}
	default:
		return "", &RefusedError{fmt.Sprintf(
			"the run of %s is %s on another machine, which has its history; `belay status` shows it from here",
			name, r.state.Phase)}
	}
	return url.PathEscape(r.execution.workflowID) + "/" + r.execution.runID + "/user-metadata", nil
}
