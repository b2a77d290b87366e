package run

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestAHoldAndTheTimesOfItsStepOutliveItsAnswer(t *testing.T) {
	later := noon.Add(time.Hour)
	s := heldAt("wait", late(Stuck, web))
	cause := *s.Status().Cause
	require.Nil(t, s.Status().Holds[0].Answer)

	s.Decide(command(release.ActionRetry, release.Answer{}), later)
	step, _ := s.Begin(later)
	require.Zero(t, s.Step("wait").EndedAt)
	s.Conclude(step.ID, Outcome{Result: Done}, later)
	s.walkTo("")

	status := s.Status()
	require.Equal(t, release.Succeeded, status.Phase)
	require.Len(t, status.Holds, 1)
	require.Equal(t, cause, status.Holds[0].Cause)
	require.Equal(t, release.ActionRetry, status.Holds[0].Answer.Action)
	require.Equal(t, noon, s.Step("wait").StartedAt)
	require.Equal(t, later, s.Step("wait").EndedAt)
}

func TestOnlyTheLatestHoldsAreKept(t *testing.T) {
	s := heldAt("wait", late(Stuck, web))
	for range mostPastHolds {
		s.Decide(command(release.ActionRetry, release.Answer{}), noon)
		s.doNext(late(Stuck, web))
	}
	holds := s.Status().Holds
	require.Len(t, holds, mostPastHolds)
	require.Equal(t, s.Hold.ID, holds[len(holds)-1].ID)
}
