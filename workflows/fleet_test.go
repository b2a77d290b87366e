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

// fleetRig is a fleet whose members are at once in the given phase. It counts all that would add to history.
func fleetRig(phase release.Phase, work *atomic.Int32) *testsuite.TestWorkflowEnvironment {
	env := newEnvironment()
	env.SetOnTimerScheduledListener(func(string, time.Duration) { work.Add(1) })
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

func packedFleet(t *testing.T, size int) []byte {
	state := &fleet.State{Name: "shop", Rules: fleet.Rules{Waves: []fleet.Amount{{N: 2}}, MaxParallel: 2, MaxHeld: 1}}
	for i := range size {
		state.Members = append(state.Members, fleet.Member{Target: fleet.Target{Name: fmt.Sprint(i), File: "file"}})
	}
	state.Begin(nil)
	packed, err := state.Pack()
	require.NoError(t, err)
	return packed
}

func TestAFleetDoesNothingWhileItsMembersArePaused(t *testing.T) {
	var work atomic.Int32
	env := fleetRig(release.Paused, &work)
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
	continued, ok := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
	require.True(t, ok)
	var packed []byte
	require.NoError(t, converter.GetDefaultDataConverter().FromPayloads(continued.Input, &packed))

	env = fleetRig(release.Succeeded, &work)
	env.ExecuteWorkflow(fleet.Workflow, packed)
	require.NoError(t, env.GetWorkflowError())
	require.EqualValues(t, 11, work.Load(), "one observation, and each member once")
}
