package fleets

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/control/members"
	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/kube"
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

// Status reads a fleet's status, with the diffs of a wave that awaits approval. It starts no engine.
func (c *Client) Status(ctx context.Context, fileOrName string) (release.FleetStatus, error) {
	found, err := c.find(ctx, fileOrName, ifRunning)
	if err != nil {
		return release.FleetStatus{}, err
	}
	if found.state.Knowledge == fleet.Observed {
		remember(ctx, found.conn, found.state)
	}
	state, err := c.current(ctx, found)
	if err != nil {
		return release.FleetStatus{}, err
	}
	status := state.Status(time.Now())
	status.OwnerLost = found.owner == nobody && status.Phase.Moving()
	c.addGateDiffs(ctx, found, state, &status, onlyShowThem)
	return status, nil
}

// current is a copy of the state that has caught up with the members, as far as that is quick or there is no other way.
func (c *Client) current(ctx context.Context, found known) (*fleet.State, error) {
	state, err := found.state.Clone()
	if err != nil {
		return nil, err
	}
	phase, _ := state.Phase(time.Now())
	switch {
	case found.owner == nobody && phase == release.Running: // its owner may have done more than it has journaled
		state.ObserveAgain()
		c.observeAll(ctx, found, state)
	case state.Knowledge == fleet.Observed:
		c.refresh(ctx, found, state)
	}
	if found.owner == nobody {
		state.EndWaves(time.Now())
	}
	// An engine that has forgotten its credentials gets this caller's with a decision.
	if found.owner != thisTemporal || found.homeTrouble != "" || state.Claim.LacksCredentials {
		state.Claim.Trouble = found.homeTrouble
	}
	return state, nil
}

// observeAll does in this process what a workflow begins with.
// For a member that this machine has no way to, the journal's word stands.
func (c *Client) observeAll(ctx context.Context, found known, state *fleet.State) {
	for i, seen := range c.observe(ctx, state, func(int) bool { return true }) {
		switch {
		case seen != nil:
			state.Observe(i, *seen)
		case found.journal == nil && !c.isExternal:
			state.Observe(i, fleet.MemberObservation{Offline: true, Trouble: new(noContext())})
		}
	}
	state.FinishObserving()
}

func noContext() release.Cause {
	return release.Cause{Reason: "NoContext", Message: errNoContext.Error()}
}

// refresh catches up with what was done on another machine or by Helm, of which no report reaches this engine, and
// tells the fleet's workflow.
func (c *Client) refresh(ctx context.Context, known known, state *fleet.State) {
	// The journal of an owner elsewhere is some seconds behind it.
	next := state.AtGate(time.Now())
	if known.owner == anotherMachine {
		next = state.DueInWave()
	}
	mayHaveChanged := func(i int) bool {
		m := &state.Members[i]
		if m.Offline != nil || m.Sync.InFlight() && known.owner == thisTemporal {
			return false
		}
		finished := m.Goal == fleet.GoalInput && m.Seen.Phase == release.Succeeded
		unwatched := (m.Moving() || m.Sync.InFlight()) && known.owner != thisTemporal
		isNext := len(next) <= mostToRefresh && slices.Contains(next, i)
		return m.Seen.Phase.Held() || unwatched || isNext || finished && len(state.Members) <= mostToRefresh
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
		if known.owner == thisTemporal {
			err := known.conn.SignalWorkflow(ctx, fleet.WorkflowID(state.Name), "", run.SignalMember, found.Report)
			logs.Dropped(ctx, "telling the fleet of a member", err) // the next status tries again
		}
	}
}

func differs(a, b run.Report) bool {
	return a.Run != b.Run || a.Phase != b.Phase || a.Hold != b.Hold || a.Revision != b.Revision
}

// observe reads the journals of the members that match and that this process can reach. The others are nil.
func (c *Client) observe(ctx context.Context, state *fleet.State, match func(int) bool) []*fleet.MemberObservation {
	found := make([]*fleet.MemberObservation, len(state.Members))
	clusters := sync.OnceValue(func() map[string]*kube.Cluster { return c.pinnedClusters(ctx, state) })
	var reads []func() error
	for i := range state.Members {
		m := &state.Members[i]
		if m.TaskQueue != "" || !match(i) {
			continue
		}
		cluster := clusters()[m.Context]
		if cluster == nil {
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
