package fleets

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/control/members"
	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	// plansAtOnce is low, since each plan renders in a process of its own.
	plansAtOnce = 8
	// manyPlans take long enough to say so.
	manyPlans   = 20
	planTimeout = time.Hour
	// planLifetime is how long a caller that keeps asking is shown the same plan.
	planLifetime = 5 * time.Minute
	// troubleLifetime is that of one which could not be made in full.
	troubleLifetime = 10 * time.Second
)

type plannedGate struct {
	diffs []release.FleetDiff
	at    time.Time
}

// cloneDiffs copies what narrowing a status would change.
func cloneDiffs(diffs []release.FleetDiff) []release.FleetDiff {
	diffs = slices.Clone(diffs)
	for i := range diffs {
		diffs[i].Members = slices.Clone(diffs[i].Members)
	}
	return diffs
}

// Plan is the fleet as Apply would begin it, with the members' diffs. It changes nothing and starts no engine.
func (c *Client) Plan(ctx context.Context, path string) (release.FleetStatus, error) {
	file, err := c.loadToApply(ctx, path)
	if err != nil {
		return release.FleetStatus{}, err
	}
	state := file.state
	found, err := c.recall(ctx, state.Name, file.home, ifRunning)
	if err != nil {
		return release.FleetStatus{}, err
	}
	state.Begin(found.state)
	var diffs []release.FleetDiff
	if c.isExternal {
		state, diffs, err = c.planOnWorkers(ctx, found, state, uuid.NewString())
	} else {
		c.observeAll(ctx, known{}, state)
		diffs, err = c.planHere(ctx, found, state, state.ToPlan(true))
	}
	if err != nil {
		return release.FleetStatus{}, err
	}
	status := state.Status(time.Now())
	status.Diffs = diffs
	if found.homeTrouble != "" {
		status.Warnings = append(status.Warnings, found.homeIsAway())
	}
	return status, nil
}

// diffUse says whether a gate's diffs go into the journal, for the next one who looks.
type diffUse int

const (
	onlyShowThem diffUse = iota
	keepThem
)

func (p plannedGate) isFresh() bool {
	age := time.Since(p.at)
	return age < troubleLifetime || age < planLifetime && !slices.ContainsFunc(p.diffs, hasTrouble)
}

// addGateDiffs adds what the wave at the gate would change, or a warning that says why that is not known.
func (c *Client) addGateDiffs(
	ctx context.Context, found known, state *fleet.State, status *release.FleetStatus, use diffUse,
) {
	if status.Gate == nil {
		return
	}
	var err error
	if c.isExternal {
		_, status.Diffs, err = c.planOnWorkers(ctx, found, state, status.Gate.ID)
	} else {
		status.Diffs, err = c.gateDiffsHere(ctx, found, state, status.Gate.ID, use)
	}
	if err != nil {
		status.Warnings = append(status.Warnings, "the wave's diffs are not known: "+text.Line(err.Error(), 500))
	}
}

func (c *Client) gateDiffsHere(
	ctx context.Context, found known, state *fleet.State, gate string, use diffUse,
) ([]release.FleetDiff, error) {
	if use == keepThem { // a follower's copy may be from before the gate
		found.journal, _ = found.home.read(ctx, found.name) // with none, they are planned and not kept
	}
	if found.journal != nil {
		if kept, areKept := found.journal.Diffs(gate); areKept {
			return kept, nil
		}
	}
	if last, isKnown := c.diffs.Get(gate); isKnown && last.isFresh() {
		return cloneDiffs(last.diffs), nil
	}
	diffs, err := c.planHere(ctx, found, state, state.AtGate(time.Now()))
	if err == nil {
		c.diffs.Add(gate, plannedGate{cloneDiffs(diffs), time.Now()})
	}
	if use == keepThem && found.journal != nil && err == nil && !slices.ContainsFunc(diffs, hasTrouble) {
		logs.Dropped(ctx, "keeping a gate's diffs", found.home.store(found.name).KeepDiffs(ctx, gate, diffs))
	}
	return diffs, err
}

// planHere plans members in this process.
func (c *Client) planHere(
	ctx context.Context, found known, state *fleet.State, toPlan []int,
) ([]release.FleetDiff, error) {
	if err := c.fetchInputs(ctx, found, state); err != nil {
		return nil, err
	}
	if len(toPlan) > manyPlans {
		c.say("Planning %d members…", len(toPlan))
	}
	clusters := c.pinnedClusters(ctx, state)
	var mu sync.Mutex
	var diffs fleet.Diffs
	var group errgroup.Group
	group.SetLimit(plansAtOnce)
	for _, i := range toPlan {
		m := &state.Members[i]
		cluster := clusters[m.Context]
		order := members.Order{Request: state.InputFor(i), Inputs: members.Inputs{Get: state.Input}}
		mu.Lock()
		isFull := diffs.IsFull()
		mu.Unlock()
		group.Go(func() error {
			var diff fleet.MemberDiff
			switch {
			case isFull:
				diff = fleet.NotShown()
			case cluster == nil:
				diff = fleet.NotPlanned(m.Namespace, noContext())
			default:
				diff = members.Plan(ctx, runs.Controller{Cluster: cluster, Temporal: c.Temporal}, order)
			}
			mu.Lock()
			defer mu.Unlock()
			diffs.Add(state, i, diff)
			return ctx.Err()
		})
	}
	err := group.Wait()
	return diffs.Groups(state), err
}

// planOnWorkers has a workflow plan. Temporal keeps its result, so a gate that could be planned is planned only once.
func (c *Client) planOnWorkers(
	ctx context.Context, found known, state *fleet.State, id string,
) (*fleet.State, []release.FleetDiff, error) {
	conn := found.conn
	id = fleet.PlanWorkflowID(state.Name, id)
	var planned fleet.Planned
	err := conn.GetWorkflow(ctx, id, "").Get(ctx, &planned)
	if err != nil || slices.ContainsFunc(planned.Diffs, hasTrouble) {
		planned, err = c.runPlanWorkflow(ctx, found, state, id)
	}
	if err != nil {
		return nil, nil, err
	}
	observed, err := unpack(planned.State)
	return observed, planned.Diffs, err
}

func hasTrouble(diff release.FleetDiff) bool { return diff.Trouble != "" }

func (c *Client) runPlanWorkflow(
	ctx context.Context, found known, state *fleet.State, id string,
) (planned fleet.Planned, _ error) {
	queue, err := servedQueue(ctx, found.conn, state)
	if err != nil {
		return planned, err
	}
	packed, err := c.packFor(ctx, found, state)
	if err != nil {
		return planned, err
	}
	started, err := found.conn.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID:                       id,
		TaskQueue:                queue,
		WorkflowExecutionTimeout: planTimeout,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}, fleet.PlanWorkflow, packed)
	if err == nil {
		err = started.Get(ctx, &planned)
	}
	if err != nil {
		return planned, fmt.Errorf("having the workers plan the fleet: %w", err)
	}
	return planned, nil
}

// PlanFix says what a fix would change on the members of its first wave, which is its trial. It writes nothing.
func (c *Client) PlanFix(ctx context.Context, fileOrName string, command fleet.Command) ([]release.FleetDiff, error) {
	found, err := c.find(ctx, fileOrName, ifRunning)
	if err != nil {
		return nil, err
	}
	command, err = c.complete(ctx, found, command)
	if err != nil {
		return nil, err
	}
	state, err := c.tryOut(ctx, found, command)
	if err != nil {
		return nil, err
	}
	if c.isExternal {
		_, diffs, err := c.planOnWorkers(ctx, found, state, command.ID)
		return diffs, err
	}
	return c.planHere(ctx, found, state, state.ToPlan(false))
}
