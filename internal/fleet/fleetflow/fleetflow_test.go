package fleetflow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/fleetjournal"
	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// rig is a fleet of ten with a journal in memory. Its members come at once to one phase.
type rig struct {
	*testing.T
	env   *testsuite.TestWorkflowEnvironment
	store *fleetjournal.Store
	phase release.Phase
	// syncs counts the orders that members have had, and tasks all that were run.
	syncs, tasks atomic.Int32
	isAway       atomic.Bool
	// losesReply makes the next save succeed, and still fail.
	losesReply atomic.Bool
}

var start = fleet.Start{Fleet: "shop", Home: fleet.Home{FleetHome: release.FleetHome{Namespace: "home"}}}

func newRig(t *testing.T, phase release.Phase, approveWaves bool) *rig {
	r := &rig{T: t, phase: phase, store: fleetjournal.For(kubetest.New(t).Cluster, "home", "shop")}
	r.newEnvironment()
	r.apply("first", approveWaves)
	return r
}

func (r *rig) newEnvironment() {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	r.env = suite.NewTestWorkflowEnvironment()
	Register(r.env)
	r.env.RegisterActivityWithOptions(r.atHome, activity.RegisterOptions{Name: fleet.ActivityHome})
	r.env.RegisterActivityWithOptions(r.do, activity.RegisterOptions{Name: fleet.ActivityTask})
}

func (r *rig) atHome(ctx context.Context, call fleet.Call) (fleet.Reply, error) {
	away := fleet.Reply{Error: &release.Cause{Reason: run.ReasonUnreachable, Message: "it does not answer"}}
	switch {
	case r.isAway.Load():
		return away, nil
	case call.Edit != nil:
		return r.edit(*call.Edit), nil
	case call.Save == nil:
		return r.store.Read(ctx, false)
	}
	reply, err := r.store.Save(ctx, call.Save, call.Stamp)
	if r.losesReply.Swap(false) {
		return away, err
	}
	return reply, err
}

func (r *rig) do(_ context.Context, task fleet.Task) (result fleet.Result, _ error) {
	switch task.Kind {
	case fleet.Tend:
		return result, activity.ErrResultPending
	case fleet.AwaitHome:
		if r.isAway.Load() {
			return result, errors.New("still away")
		}
	case fleet.Sync:
		r.syncs.Add(1)
		report := run.Report{Run: "run", Phase: r.phase, File: task.Order.Target.File, Cause: &release.Cause{}}
		result.Found = []fleet.Observation{{Outcome: fleet.Started, Report: report}}
	default:
		result.Found = make([]fleet.Observation, len(task.Members))
	}
	r.tasks.Add(1)
	return result, nil
}

func (r *rig) edit(edit fleet.Edit) fleet.Reply {
	reply, err := r.store.Edit(r.Context(), func(stored *fleet.State) (*fleet.State, error) {
		return edit.Next(stored, run.Policy{}, r.env.Now())
	})
	assert.NoError(r, err)
	return reply
}

func (r *rig) apply(digest string, approveWaves bool) {
	rules := fleet.Rules{Waves: []fleet.Amount{{N: 2}}, MaxParallel: 2, MaxHeld: 1, ApproveWaves: approveWaves}
	applied := fleet.Applied{ID: digest, File: fleet.File{Name: "shop", Home: start.Home, Digest: digest, Rules: rules}}
	for i := range 10 {
		applied.Targets = append(applied.Targets, fleet.Target{Name: fmt.Sprint(i), File: digest})
	}
	r.edit(fleet.Edit{Applied: &applied})
}

func (r *rig) stored() *fleet.State {
	reply, err := r.store.Read(r.Context(), false)
	require.NoError(r, err)
	return reply.Packed.State
}

func (r *rig) wake() {
	r.env.SignalWorkflow(fleet.SignalWake, fleet.Wake{Apply: r.stored().Generation.Apply})
}

func (r *rig) after(delay time.Duration, do func()) { r.env.RegisterDelayedCallback(do, delay) }

// run wakes a new execution, and returns its result.
func (r *rig) run() (phase release.Phase) {
	r.after(0, r.wake)
	r.env.ExecuteWorkflow(fleet.Workflow, start)
	require.NoError(r, r.env.GetWorkflowResult(&phase))
	return phase
}

func TestAFleetDoesNothingWhileItsMembersArePaused(t *testing.T) {
	r := newRig(t, release.Paused, false)
	r.after(time.Minute, func() {
		r.env.SetOnTimerScheduledListener(func(string, time.Duration) { r.tasks.Add(1) })
		r.env.SetOnTimerFiredListener(func(string) { r.tasks.Add(1) })
	})
	r.after(30*24*time.Hour, func() { r.env.SignalWorkflow("abort", nil) })
	require.Equal(t, release.Aborted, r.run())
	require.EqualValues(t, 3, r.tasks.Load(), "one look, and the first wave")
	require.Equal(t, fleet.Aborted, r.stored().Mode)
}

func TestAFleetContinuesAsNewFromItsJournal(t *testing.T) {
	r := newRig(t, release.Succeeded, false)
	r.env.SetOnActivityCompletedListener(func(*activity.Info, converter.EncodedValue, error) {
		r.env.SetContinueAsNewSuggested(r.syncs.Load() > 3)
	})
	r.after(0, r.wake)
	r.env.ExecuteWorkflow(fleet.Workflow, start)
	continued, ok := errors.AsType[*workflow.ContinueAsNewError](r.env.GetWorkflowError())
	require.True(t, ok, r.env.GetWorkflowError())
	var next fleet.Start
	require.NoError(t, converter.GetDefaultDataConverter().FromPayloads(continued.Input, &next))

	r.newEnvironment()
	r.env.ExecuteWorkflow(fleet.Workflow, next)
	require.NoError(t, r.env.GetWorkflowError())
	require.Equal(t, release.Succeeded, r.stored().LastPhase)
	require.EqualValues(t, 10, r.syncs.Load(), "each member once")
}

func TestAFleetWaitsForItsHomeAndThenSeesThePauseThatWasMadeThere(t *testing.T) {
	r := newRig(t, release.Succeeded, true)
	r.after(time.Hour, func() {
		r.isAway.Store(true)
		r.env.SignalWorkflow("approve", nil)
	})
	r.after(time.Hour+5*time.Second, func() {
		r.edit(fleet.Edit{Command: &fleet.Command{ID: "elsewhere", Action: release.ActionPause}})
		r.isAway.Store(false)
	})
	r.after(2*time.Hour, func() { r.env.SignalWorkflow("abort", nil) })
	require.Equal(t, release.Aborted, r.run())
	require.EqualValues(t, 2, r.syncs.Load())
	require.Len(t, r.stored().Decisions, 3, "the approval is on record too")
}

func TestASaveWhoseReplyIsLostRepeatsNothing(t *testing.T) {
	r := newRig(t, release.Succeeded, true)
	r.after(time.Hour, func() {
		r.losesReply.Store(true)
		r.env.SignalWorkflow("approve", nil)
	})
	require.Equal(t, release.Succeeded, r.run())
	require.EqualValues(t, 10, r.syncs.Load())
	require.Len(t, r.stored().Decisions, 1)
}

func TestAnExecutionStartsNothingForAFileThatItWasNotWokenFor(t *testing.T) {
	r := newRig(t, release.Succeeded, true)
	r.after(time.Hour, func() {
		r.apply("second", false)
		r.env.SignalWorkflow("pause", release.FleetAnswer{Answer: release.Answer{Reason: "lunch"}})
	})
	require.Equal(t, release.Superseded, r.run())
	require.EqualValues(t, 2, r.syncs.Load())
	require.Contains(t, r.stored().PausedBy, "lunch", "a pause is not lost with the execution")
}

func TestAnExecutionTakesTheNextFileWhenItIsWoken(t *testing.T) {
	r := newRig(t, release.Succeeded, true)
	r.after(time.Hour, func() {
		r.apply("second", false)
		r.wake()
	})
	require.Equal(t, release.Succeeded, r.run())
	require.EqualValues(t, 12, r.syncs.Load())
}
