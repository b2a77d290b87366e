package fleets

import (
	"context"
	"time"

	"github.com/belay/belay/internal/control/members"
	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

const (
	// refreshTimeout is short, since a status must not wait for a cluster that has gone.
	refreshTimeout = 1200 * time.Millisecond
	// mostToRefresh is the largest fleet whose finished members are read again. In a larger one, they are taken at
	// their word.
	mostToRefresh = 200
)

// Status reads a fleet's status. It starts no engine: without one, it reads the members' journals.
func (c *Client) Status(ctx context.Context, fileOrName string) (release.FleetStatus, error) {
	found, err := c.find(ctx, fileOrName, ifRunning)
	if err != nil {
		return release.FleetStatus{}, err
	}
	state := found.state
	switch {
	case state.Knowledge == fleet.Observed:
		remember(ctx, found.conn, state)
		c.refresh(ctx, found)
	case !found.running:
		c.observeAll(ctx, state)
		state.Advance(time.Now())
	}
	status := state.Status(time.Now())
	status.OwnerLost = !found.running && status.Phase.Moving()
	return status, nil
}

// observeAll does in this process what a workflow begins with.
func (c *Client) observeAll(ctx context.Context, state *fleet.State) {
	for i, found := range c.observe(ctx, state, func(*fleet.Member) bool { return true }) {
		if found != nil {
			state.Observe(i, *found)
		}
	}
	state.FinishObserving()
}

// refresh catches up with what was done on another machine or by Helm, of which no report reaches this engine, and
// tells the fleet's workflow.
func (c *Client) refresh(ctx context.Context, known known) {
	state := known.state
	mayHaveChanged := func(m *fleet.Member) bool {
		if m.Offline != nil || m.Sync.InFlight() {
			return false
		}
		finished := m.Goal == fleet.GoalInput && m.Seen.Phase == release.Succeeded
		unwatched := m.Moving() && !known.running
		return m.Seen.Phase.Held() || unwatched || finished && len(state.Members) <= mostToRefresh
	}
	briefly, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	for i, found := range c.observe(briefly, state, mayHaveChanged) {
		m := &state.Members[i]
		if found == nil || found.Trouble != nil || !differs(found.Report, m.Seen) {
			continue
		}
		found.Report.Member = m.Name
		found.Report.Namespace = m.Namespace
		state.Observe(i, *found)
		if known.running {
			err := known.conn.SignalWorkflow(ctx, fleet.WorkflowID(state.Name), "", run.SignalMember, found.Report)
			logs.Dropped(ctx, "telling the fleet of a member", err) // the next status tries again
		}
	}
}

func differs(a, b run.Report) bool { return a.Run != b.Run || a.Phase != b.Phase || a.Hold != b.Hold }

// observe reads the journals of the members that match and that this process can reach. The others are nil.
func (c *Client) observe(
	ctx context.Context, state *fleet.State, match func(*fleet.Member) bool,
) []*fleet.MemberObservation {
	found := make([]*fleet.MemberObservation, len(state.Members))
	var reads []func() error
	for i := range state.Members {
		m := &state.Members[i]
		if m.TaskQueue != "" || !match(m) {
			continue
		}
		cluster := c.pinnedCluster(m.Context, state.Access[m.Context])
		if cluster == nil {
			const message = "the kubeconfig does not have its context, or that now points at another cluster"
			cause := release.Cause{Reason: "NoContext", Message: message}
			found[i] = &fleet.MemberObservation{Offline: true, Trouble: &cause}
			continue
		}
		member := members.Member{
			Runs:      runs.Controller{Cluster: cluster},
			Fleet:     state.Name,
			Namespace: m.Namespace,
			Release:   state.Release,
		}
		reads = append(reads, func() error {
			found[i] = new(member.Observe(ctx))
			return nil
		})
	}
	_ = parallel.All(reads...) // a read that fails is an observation too
	return found
}
