package fleets

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	// plansAtOnce is low, since each plan renders in a process of its own.
	plansAtOnce = 8
	// manyPlans take long enough to say so.
	manyPlans = 20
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
	began := time.Now()
	file, err := c.load(ctx, path)
	if err != nil {
		return release.FleetStatus{}, err
	}
	edit, found, err := c.prepareApply(ctx, file, began)
	away, isAway := errors.AsType[*HomeError](err)
	if err != nil && !isAway {
		return release.FleetStatus{}, err
	}
	state, err := edit.Next(found.state(), run.Policy{}, time.Now())
	if err != nil {
		return release.FleetStatus{}, outdated(state)
	}
	clusters := c.pinnedClusters(ctx, state.File, file.home)
	for _, look := range c.lookAt(ctx, clusters, state.Batches(fleet.Inspect, state.ToInspect(true))) {
		state, _ = fleet.Next(state, time.Now(), look)
	}
	status := state.Status(time.Now())
	if isAway {
		status.Warnings = append(status.Warnings, away.Error()+"; an apply needs it")
	}
	status.Diffs, err = c.plan(ctx, found, state, clusters, state.ToPlan(true), asTheyAre)
	return status, err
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

func hasTrouble(diff release.FleetDiff) bool { return diff.Trouble != "" }

// addGateDiffs adds what the wave at the gate would change, or a warning that says why that is not known.
func (c *Client) addGateDiffs(
	ctx context.Context, found known, state *fleet.State, status *release.FleetStatus, use diffUse,
) {
	if status.Gate == nil {
		return
	}
	var err error
	status.Diffs, err = c.gateDiffs(ctx, found, state, status.Gate.ID, use)
	if err != nil {
		status.Warnings = append(status.Warnings, "the wave's diffs are not known: "+text.Line(err.Error(), 500))
	}
}

func (c *Client) gateDiffs(
	ctx context.Context, found known, state *fleet.State, gate string, use diffUse,
) ([]release.FleetDiff, error) {
	kept := found.journal.Diffs
	if use == keepThem { // a workflow's answer does not have them
		again, _ := c.read(ctx, found.home) // planning reports a home that is away
		kept = again.journal.Diffs
	}
	if kept.Gate == gate {
		return kept.Diffs, nil
	}
	if last, isKnown := c.diffs.Get(gate); isKnown && last.isFresh() {
		return cloneDiffs(last.diffs), nil
	}
	clusters := c.pinnedClusters(ctx, state.File, found.home)
	diffs, err := c.plan(ctx, found, state, clusters, state.ToPlan(false), asTheyAre)
	if err != nil {
		return nil, err
	}
	c.diffs.Add(gate, plannedGate{cloneDiffs(diffs), time.Now()})
	if use == keepThem && !slices.ContainsFunc(diffs, hasTrouble) {
		_, err := c.call(ctx, found.home, func(call *fleet.Call) {
			call.KeepDiffs = &fleet.GateDiffs{Gate: gate, Diffs: diffs}
		})
		logs.Dropped(ctx, "keeping a gate's diffs", err)
	}
	return diffs, nil
}

// planKind says whether the members' orders have a fix that has not been sent yet.
type planKind int

const (
	asTheyAre planKind = iota
	asAFix
)

// plan groups some members by what their orders would change.
func (c *Client) plan(
	ctx context.Context, found known, state *fleet.State, clusters map[string]*kube.Cluster, members []int,
	kind planKind,
) ([]release.FleetDiff, error) {
	hands, err := c.hands(ctx, clusters)
	if err == nil && len(members) > 0 {
		err = c.fetchInputs(ctx, found, state, state.Digests(members...))
	}
	if err != nil {
		return nil, err
	}
	if len(members) > manyPlans {
		c.say("Planning %d members…", len(members))
	}
	var mu sync.Mutex
	var diffs fleet.Diffs
	var group errgroup.Group
	group.SetLimit(plansAtOnce)
	for _, i := range members {
		mu.Lock()
		isFull := diffs.IsFull()
		mu.Unlock()
		group.Go(func() error {
			diff := fleet.NotShown()
			if !isFull {
				task := state.PlanFor(i)
				task.Order.PreviewsFix, task.Order.WithIdleKeys = kind == asAFix, kind == asAFix && i == members[0]
				result := hands.Do(ctx, task)
				if diff = result.Diff; result.Error != nil {
					diff = fleet.NotPlanned(state.Members[i].Namespace, *result.Error)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			diffs.Add(state, i, diff)
			return ctx.Err()
		})
	}
	err = group.Wait()
	return diffs.Groups(state), err
}

// PlanFix says what a fix would change on the members of its first wave, which is its trial. It writes nothing.
func (c *Client) PlanFix(ctx context.Context, fileOrName string, command fleet.Command) ([]release.FleetDiff, error) {
	found, err := c.find(ctx, fileOrName)
	if err != nil {
		return nil, err
	}
	edit, err := c.prepareDecision(ctx, fileOrName, found, command)
	if err != nil {
		return nil, err
	}
	state, err := edit.Next(found.state(), run.Policy{}, time.Now())
	if err == nil {
		err = refusalOf(state, edit.Command.ID)
	}
	if err != nil {
		return nil, err
	}
	return c.plan(ctx, found, state, c.pinnedClusters(ctx, state.File, found.home), state.ToPlan(false), asAFix)
}
