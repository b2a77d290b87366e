package run

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

// plannedAs is an upgrade with that plan, whose next step is the apply.
func plannedAs(plan Plan) *State {
	s := before("apply")
	s.Plan = plan
	s.Steps = s.stepsFor(plan, s.Options)
	s.walkTo("apply")
	return s
}

func TestTheFinishComparesOnlyIfItFollowsTheLastWait(t *testing.T) {
	for name, row := range map[string]struct {
		plan  Plan
		wave  int
		isDue bool
	}{
		"one wave":    {Plan{Waves: 1}, 0, true},
		"two waves":   {Plan{Waves: 2}, 1, true},
		"a prune":     {Plan{Waves: 1, Stale: 1}, 0, false},
		"a post hook": {Plan{Waves: 1, Post: shopPlan().Post}, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := plannedAs(row.plan)
			s.walkTo("finish")
			wave, isDue := s.UncomparedWave()
			require.Equal(t, row.isDue, isDue)
			require.Equal(t, row.wave, wave)
		})
	}
}

func TestADifferenceGoesBackToTheWaitWhichThenComparesForItself(t *testing.T) {
	for _, awaitsNothing := range []bool{false, true} {
		s := plannedAs(Plan{Waves: 1, AwaitsNothing: awaitsNothing})
		s.walkTo("finish")
		s.doNext(Outcome{Result: CompareAgain})
		require.Zero(t, s.Step("finish").Attempts)

		wait, hasStarted := s.Begin(noon)
		require.Equal(t, "wait", wait.ID)
		require.True(t, hasStarted)
		require.False(t, s.LeavesComparison(wait))
		s.Conclude(wait.ID, Outcome{Result: Done}, noon)
		_, isDue := s.UncomparedWave()
		require.False(t, isDue)
	}
}

func TestAWaitForNothingNeedsNoActivityIfTheFinishCompares(t *testing.T) {
	for stale, needsActivity := range []bool{false, true} {
		s := plannedAs(Plan{Waves: 1, AwaitsNothing: true, Stale: stale})
		s.walkTo("wait")
		_, hasStarted := s.Begin(noon)
		require.Equal(t, needsActivity, hasStarted)
	}
}

func TestHooksThatWereCreatedTogetherAreNotDoneAgain(t *testing.T) {
	const role = "pre-upgrade/Role/migrate"
	plan := Plan{
		Waves: 1,
		Pre:   Hooks{Event: "pre-upgrade", List: []Hook{{ID: account}, {ID: role}, {ID: migrate, Runs: true}}},
	}
	s := before("record")
	s.Steps = s.stepsFor(plan, s.Options)
	s.walkTo(account)
	s.doNext(Outcome{Result: Done, AlsoDone: []string{role}})
	require.Equal(t, release.StepDone, s.Step(role).State)
	require.Equal(t, migrate, s.Current().ID)
}

func TestAfterASlowComparisonOnlyTheFinishBeginsAgain(t *testing.T) {
	s := plannedAs(Plan{Waves: 1})
	s.walkTo("finish")
	s.doNext(Outcome{Result: Compared})
	_, isDue := s.UncomparedWave()
	require.False(t, isDue)
	require.Equal(t, []string{"finish"}, s.walkTo(""))
}
