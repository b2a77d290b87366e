package workflows

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// fleetRig is a fleet whose members are at once in the given phase. It counts the activities for them.
func fleetRig(phase release.Phase, work *atomic.Int32) *testsuite.TestWorkflowEnvironment {
	env := newEnvironment()
	env.RegisterActivityWithOptions(func(context.Context, fleet.Announcement) error { return nil },
		activity.RegisterOptions{Name: fleet.ActivityAnnounce})
	env.RegisterActivityWithOptions(
		func(_ context.Context, request fleet.ObserveRequest) ([]fleet.MemberObservation, error) {
			work.Add(1)
			return make([]fleet.MemberObservation, len(request.Members)), nil
		},
		activity.RegisterOptions{Name: fleet.ActivityObserveMembers},
	)
	env.RegisterActivityWithOptions(
		func(_ context.Context, request fleet.SyncRequest) (fleet.MemberObservation, error) {
			work.Add(1)
			return fleet.MemberObservation{
				Action: fleet.Start,
				Report: run.Report{Run: "run", Phase: phase, File: request.Membership.File, Cause: &release.Cause{}},
			}, nil
		},
		activity.RegisterOptions{Name: fleet.ActivitySyncMember},
	)
	return env
}

func packedFleet(t *testing.T, size int, changes ...func(*fleet.State)) []byte {
	state := &fleet.State{Name: "shop", Rules: fleet.Rules{Waves: []fleet.Amount{{N: 2}}, MaxParallel: 2, MaxHeld: 1}}
	for i := range size {
		state.Members = append(state.Members, fleet.Member{Target: fleet.Target{Name: fmt.Sprint(i), File: "file"}})
	}
	for _, change := range changes {
		change(state)
	}
	state.Begin(nil)
	packed, err := state.Pack()
	require.NoError(t, err)
	return packed
}

func TestAFleetDoesNothingWhileItsMembersArePaused(t *testing.T) {
	var work atomic.Int32
	env := fleetRig(release.Paused, &work)
	env.RegisterDelayedCallback(func() {
		env.SetOnTimerScheduledListener(func(string, time.Duration) { work.Add(1) })
		env.SetOnTimerFiredListener(func(string) { work.Add(1) })
	}, time.Minute)
	env.RegisterDelayedCallback(func() { env.SignalWorkflow("abort", nil) }, 30*24*time.Hour)
	env.ExecuteWorkflow(fleet.Workflow, packedFleet(t, 10))
	var phase release.Phase
	require.NoError(t, env.GetWorkflowResult(&phase))
	require.Equal(t, release.Aborted, phase)
	require.EqualValues(t, 3, work.Load(), "one observation, and the first wave")
}

func TestAFleetContinuesAsNewAndGoesOnWhereItWas(t *testing.T) {
	var work atomic.Int32
	env := fleetRig(release.Succeeded, &work)
	env.SetOnActivityCompletedListener(
		func(*activity.Info, converter.EncodedValue, error) { env.SetContinueAsNewSuggested(work.Load() > 4) },
	)
	env.ExecuteWorkflow(fleet.Workflow, packedFleet(t, 10))
	packed, err := successorOf(t, env).Pack()
	require.NoError(t, err)

	env = fleetRig(release.Succeeded, &work)
	env.ExecuteWorkflow(fleet.Workflow, packed)
	require.NoError(t, env.GetWorkflowError())
	require.EqualValues(t, 11, work.Load(), "one observation, and each member once")
}

// home is a fleet's journal in memory.
type home struct {
	answer func(*fleet.State) fleet.Saved
}

func (h *home) serve(env *testsuite.TestWorkflowEnvironment) {
	env.RegisterActivityWithOptions(func(_ context.Context, packed []byte) (fleet.Saved, error) {
		state, err := fleet.Unpack(packed)
		return h.answer(state), err
	}, activity.RegisterOptions{Name: fleet.ActivitySave})
	env.RegisterActivityWithOptions(func(context.Context, fleet.TendRequest) error { return activity.ErrResultPending },
		activity.RegisterOptions{Name: fleet.ActivityTend})
}

func withHomeAndGates(state *fleet.State) {
	state.Home.Namespace = "home"
	state.Claim.Token = "mine"
	state.Rules.ApproveWaves = true
}

func TestAnApprovalStartsNothingUntilItIsJournaled(t *testing.T) {
	for name, row := range map[string]struct {
		saved fleet.Saved
		syncs int32
		phase release.Phase
	}{
		"it is":                     {fleet.Saved{}, 10, release.Succeeded},
		"another machine has taken": {fleet.Saved{Lost: true}, 2, release.Superseded},
	} {
		t.Run(name, func(t *testing.T) {
			var work atomic.Int32
			env := fleetRig(release.Succeeded, &work)
			journal := &home{answer: func(state *fleet.State) fleet.Saved {
				if len(state.Decisions) == 0 {
					return fleet.Saved{}
				}
				return row.saved
			}}
			journal.serve(env)
			env.RegisterDelayedCallback(func() { env.SignalWorkflow("approve", nil) }, time.Hour)
			env.ExecuteWorkflow(fleet.Workflow, packedFleet(t, 10, withHomeAndGates))
			var phase release.Phase
			require.NoError(t, env.GetWorkflowResult(&phase))
			require.Equal(t, row.phase, phase)
			require.Equal(t, 1+row.syncs, work.Load())
		})
	}
}

func successorOf(t *testing.T, env *testsuite.TestWorkflowEnvironment) *fleet.State {
	continued, ok := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
	require.True(t, ok, env.GetWorkflowError())
	var packed []byte
	require.NoError(t, converter.GetDefaultDataConverter().FromPayloads(continued.Input, &packed))
	state, err := fleet.Unpack(packed)
	require.NoError(t, err)
	return state
}

func TestAPauseThatComesWithAnApplyIsNotLost(t *testing.T) {
	env := fleetRig(release.Paused, new(atomic.Int32))
	env.RegisterDelayedCallback(func() {
		env.SignalWorkflowSkippingWorkflowTask("pause", release.FleetAnswer{Answer: release.Answer{Reason: "lunch"}})
		another := packedFleet(t, 3, func(state *fleet.State) { state.Digest = "another" })
		env.UpdateWorkflowNoRejection(fleet.UpdateApply, "1", t, another)
	}, time.Hour)
	env.ExecuteWorkflow(fleet.Workflow, packedFleet(t, 10))
	next := successorOf(t, env)
	require.Equal(t, "another", next.Digest)
	require.Contains(t, next.PausedBy, "lunch")
}

func TestAnExecutionThatIsBehindItsOwnJournalGoesOnFromThat(t *testing.T) {
	var work atomic.Int32
	env := fleetRig(release.Succeeded, &work)
	later := packedFleet(t, 10, withHomeAndGates, func(state *fleet.State) { state.Digest = "later" })
	journal := &home{answer: func(state *fleet.State) fleet.Saved {
		if len(state.Decisions) == 0 {
			return fleet.Saved{}
		}
		return fleet.Saved{Later: later}
	}}
	journal.serve(env)
	env.RegisterDelayedCallback(func() { env.SignalWorkflow("approve", nil) }, time.Hour)
	env.ExecuteWorkflow(fleet.Workflow, packedFleet(t, 10, withHomeAndGates))
	next := successorOf(t, env)
	require.Equal(t, "later", next.Digest)
	require.Len(t, next.Requests, 1)
	require.EqualValues(t, 3, work.Load())
}
