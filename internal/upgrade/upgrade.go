// Package upgrade replaces the open workflow executions of an earlier Belay. A worker ends each of them, and starts a
// new one that continues from the journal. So a history is never replayed by other code than the code that made it.
package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"golang.org/x/sync/singleflight"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/execution"
	"github.com/belay/belay/internal/fleet/legacy"
	"github.com/belay/belay/internal/fleet/site"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/internal/util/logs"
)

const replaceTimeout = time.Minute

// Upgrader replaces the executions on one worker's task queue. It is that worker's interceptor, and is safe for
// concurrent use.
type Upgrader struct {
	interceptor.WorkerInterceptorBase
	conn *connection.Conn
	// reach connects to a cluster as the worker's activities do.
	reach func(namespace string, claim run.Lease) (*kube.Cluster, error)
	// background lasts as long as the worker.
	background context.Context
	replacing  singleflight.Group
}

// New returns one that works until ctx ends.
func New(
	ctx context.Context, conn *connection.Conn, reach func(namespace string, claim run.Lease) (*kube.Cluster, error),
) *Upgrader {
	return &Upgrader{conn: conn, reach: reach, background: ctx}
}

// Sweep replaces all that are open now. What it misses is replaced when a worker next gets a task of it.
func (u *Upgrader) Sweep() {
	query := fmt.Sprintf(`ExecutionStatus = "Running" AND TaskQueue = %q`, u.conn.TaskQueue)
	var old []*workflowpb.WorkflowExecutionInfo
	for info, err := range u.conn.Executions(u.background, query) {
		if err != nil {
			logs.Dropped(u.background, "looking for executions of an earlier Belay", err)
		} else if !hasPresentVersion(info) {
			old = append(old, info)
		}
	}
	for _, info := range old {
		u.replace(info.GetType().GetName(), info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId())
	}
}

// SweepBriefly waits for a sweep that is quick, so that the first command finds its run replaced already. A long one
// continues in the background.
func (u *Upgrader) SweepBriefly() {
	swept := make(chan struct{})
	go func() {
		defer close(swept)
		u.Sweep()
	}()
	select {
	case <-swept:
	case <-time.After(3 * time.Second):
	}
}

// hasPresentVersion goes by the search attribute that Temporal's SDK sets for a version.
func hasPresentVersion(info *workflowpb.WorkflowExecutionInfo) bool {
	var versions []string
	attribute := info.GetSearchAttributes().GetIndexedFields()["TemporalChangeVersion"]
	isRead := attribute != nil && converter.GetDefaultDataConverter().FromPayload(attribute, &versions) == nil
	return isRead && slices.Contains(versions, fmt.Sprint(flow.VersionID, "-", run.Version))
}

// replace does nothing to an execution that is closed, or not of an earlier version.
func (u *Upgrader) replace(workflowType, workflowID, runID string) {
	_, err, _ := u.replacing.Do(runID, func() (any, error) {
		ctx, cancel := context.WithTimeout(u.background, replaceTimeout)
		defer cancel()
		switch workflowType {
		case run.Workflow:
			return nil, replaceRun(ctx, u.conn, workflowID, runID)
		case fleet.Workflow:
			return nil, legacy.Replace(ctx, u.conn, strings.TrimPrefix(workflowID, fleet.WorkflowID("")), u.home)
		default:
			return nil, nil
		}
	})
	logs.Dropped(u.background, "replacing "+workflowID+", which an earlier Belay has started", err)
}

func (u *Upgrader) home(credentials string) fleet.Hands {
	if u.conn.EngineDir == "" {
		return execution.Errands{Conn: u.conn}
	}
	return site.Site{Cache: site.NewCache(), Reach: func(_, namespace string) (runs.Controller, error) {
		cluster, err := u.reach(namespace, run.Lease{Credentials: cmp.Or(credentials, site.NoCredentials)})
		return runs.Controller{Cluster: cluster}, err
	}}
}
