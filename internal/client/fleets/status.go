package fleets

import (
	"context"
	"time"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// Status reads a fleet's status. It starts no engine: without one, it reads the members' journals.
func (c *Client) Status(ctx context.Context, fileOrName string) (release.FleetStatus, error) {
	found, err := c.find(ctx, fileOrName, false)
	if err != nil {
		return release.FleetStatus{}, err
	}
	if found.state.Surveyed {
		remember(found.conn, found.state)
		c.refresh(ctx, found)
	} else if !found.running {
		c.survey(ctx, found.state)
		found.state.Advance(time.Now())
	}
	status := found.state.Status(time.Now())
	status.OwnerLost = !found.running && (status.Phase == release.Running || status.Phase == release.Retrying)
	return status, nil
}

// survey does in this process what a workflow begins with.
func (c *Client) survey(ctx context.Context, state *fleet.State) {
	for i, found := range c.sight(ctx, state, func(*fleet.Member) bool { return true }) {
		if found != nil {
			if state.See(i, *found); state.Rebuilding {
				state.Recover(i, *found)
			}
		}
	}
	state.EndSurvey()
}

// refresh catches up with what was done on another machine or by Helm, of which no report reaches this engine, and tells the fleet.
func (c *Client) refresh(ctx context.Context, fleetOf known) {
	ctx, cancel := context.WithTimeout(ctx, 1200*time.Millisecond) // a status must not wait for a cluster that has gone
	defer cancel()
	state := fleetOf.state
	const mostToRead = 200 // of a larger fleet, the members that have finished are taken at their word
	doubtful := func(m *fleet.Member) bool {
		finished := m.Goal == fleet.GoalInput && m.Seen.Phase == release.Succeeded && len(state.Members) <= mostToRead
		return m.Offline == nil && !m.Visiting && (m.Seen.Phase.Held() || m.Moving() && !fleetOf.running || finished)
	}
	for i, found := range c.sight(ctx, state, doubtful) {
		m := state.Members[i]
		if found == nil || found.Trouble != nil || found.Report.Run == m.Seen.Run && found.Report.Phase == m.Seen.Phase && found.Report.Hold == m.Seen.Hold {
			continue
		}
		found.Report.Member, found.Report.Namespace = m.Name, m.Namespace
		if state.See(i, *found); fleetOf.running {
			_ = fleetOf.conn.SignalWorkflow(context.WithoutCancel(ctx), fleet.WorkflowID(state.Name), "", run.SignalMember, found.Report) // the next status tries again
		}
	}
}

// sight reads the journals of the members that match and that this process can reach.
func (c *Client) sight(ctx context.Context, state *fleet.State, match func(*fleet.Member) bool) []*fleet.MemberObservation {
	drivers, found := make([]runs.Controller, len(state.Members)), make([]*fleet.MemberObservation, len(state.Members))
	for i := range state.Members {
		if m := &state.Members[i]; m.TaskQueue == "" && match(m) {
			if cluster, err := c.cluster(m.Context); err == nil && cluster.Name() == state.Access[m.Context].Server {
				drivers[i].Cluster = cluster
			} else {
				found[i] = &fleet.MemberObservation{Offline: true, Trouble: &release.Cause{Reason: "NoContext", Message: "the kubeconfig does not have its context"}}
			}
		}
	}
	_ = parallel.Each(drivers, func(i int, driver runs.Controller) error {
		if driver.Cluster != nil {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			found[i] = new(driver.Sight(ctx, state.Name, state.Members[i].Namespace, state.Release, false))
		}
		return nil
	})
	return found
}
