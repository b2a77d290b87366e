package fleets

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/execution"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	// A status must not wait long for a cluster that has gone. A worker takes longer to answer than a cluster does.
	inspectTimeout          = 1500 * time.Millisecond
	inspectTimeoutByWorkers = 5 * time.Second
	inspectTimeoutPerMember = 10 * time.Millisecond
	longestInspection       = 30 * time.Second
)

// Status reads a fleet's status, with the diffs of a wave that awaits approval. It starts no engine.
func (c *Client) Status(ctx context.Context, fileOrName string) (release.FleetStatus, error) {
	found, err := c.find(ctx, fileOrName)
	if away, isAway := errors.AsType[*HomeError](err); isAway {
		return c.statusWithoutHome(ctx, found, away)
	}
	if err != nil {
		return release.FleetStatus{}, err
	}
	seen := c.inspect(ctx, found)
	status := seen.state.Status(time.Now())
	status.Earlier, status.Events = seen.state.Earlier, seen.state.Events
	status.OwnerLost = seen.edit.IsAbandoned && status.Phase.Moving()
	if len(seen.unread) > 0 {
		const unread = "these members could not be read just now, and are shown as the fleet last saw them: "
		status.Warnings = append(status.Warnings, unread+text.List(seen.unread, 10))
	}
	if conn := c.localOwner(ctx, found); conn != nil {
		tellOwner(ctx, conn, seen.edit.Looks)
		if status.Phase.Moving() && (found.journal.IsUnread || !found.journal.OwnerListens) {
			last, _ := execution.Ask(ctx, conn, status.Name) // it may be unable to write the journal
			status = fleet.WaitingForHome(status, last.Error)
		}
	}
	c.addGateDiffs(ctx, found, seen.state, &status, onlyShowThem)
	return status, nil
}

// statusWithoutHome is what the fleet's execution has last seen, if that is here.
func (c *Client) statusWithoutHome(ctx context.Context, found known, away *HomeError) (release.FleetStatus, error) {
	if conn := c.localOwner(ctx, found); conn != nil && !c.isExternal {
		if last, err := execution.Ask(ctx, conn, found.home.Fleet); err == nil && last.Packed.State != nil {
			return fleet.WaitingForHome(last.Packed.State.Status(time.Now()), &away.why), nil
		}
	}
	return release.FleetStatus{}, away
}

// tellOwner passes on what was done on another machine or by Helm, of which no report reaches the fleet.
func tellOwner(ctx context.Context, conn *connection.Conn, looks []fleet.Done) {
	for _, look := range looks {
		for n, at := range look.Task.Members {
			report := look.Result.Found[n].Report
			report.Member, report.Namespace = at.Name, at.Namespace
			err := conn.SignalWorkflow(ctx, fleet.WorkflowID(look.Task.Fleet), "", run.SignalMember, report)
			logs.Dropped(ctx, "telling the fleet of a member", err) // the next status tries again
		}
	}
}

// view is a fleet that has caught up with its members.
type view struct {
	state *fleet.State
	// edit makes the journal catch up in the same way.
	edit fleet.Edit
	// unread names the members that could not be read, though the fleet does not know them to be offline.
	unread []string
}

// inspect reads each member's own journal, for as long as that is quick.
func (c *Client) inspect(ctx context.Context, found known) view {
	state := found.state()
	seen := view{state: state, edit: fleet.Edit{IsAbandoned: !c.hasOwner(ctx, found), Clusters: fleet.Identified{}}}
	clusters := c.pinnedClusters(ctx, state.File, found.home)
	for name, cluster := range clusters {
		if !state.Clusters[name].ID.IsKnown() {
			seen.edit.Clusters[name] = c.pin(ctx, cluster)
		}
	}
	timeout := inspectTimeout
	if c.isExternal {
		timeout = inspectTimeoutByWorkers
	}
	timeout = min(timeout+time.Duration(len(state.Members))*inspectTimeoutPerMember, longestInspection)
	briefly, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	tasks := state.Batches(fleet.Inspect, state.ToInspect(seen.edit.IsAbandoned))
	for _, look := range c.lookAt(briefly, clusters, tasks) {
		news, unread := state.NewsIn(look)
		seen.unread = append(seen.unread, unread...)
		if len(news.Task.Members) > 0 {
			seen.edit.Looks = append(seen.edit.Looks, news)
		}
	}
	seen.state, _ = seen.edit.Next(state, run.Policy{}, time.Now()) // it fails only for a file, or with no state
	return seen
}

// lookAt does the tasks at once.
func (c *Client) lookAt(ctx context.Context, clusters map[string]*kube.Cluster, tasks []fleet.Task) []fleet.Done {
	looks := make([]fleet.Done, len(tasks))
	hands, err := c.hands(ctx, clusters)
	_ = parallel.Each(tasks, func(n int, task fleet.Task) error { // a look that fails has a result too
		looks[n].Task = task
		if err == nil {
			looks[n].Result = hands.Do(ctx, task)
		}
		return nil
	})
	return looks
}
