package words

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func TestEachChoiceSaysWhatItDoesAndTheOneThatFitsIsFirst(t *testing.T) {
	paused := func(change func(*release.Status)) release.Status {
		status := release.Status{
			Release: "shop", Operation: release.Upgrade, Phase: release.Paused, Late: []string{"Deployment/web"},
			Cause: &release.Cause{Reason: "CrashLoopBackOff"},
			Hold:  &release.Hold{Step: "wait", Choices: []release.Action{"retry", "skip", "fix", "rollback", "abort"}},
		}
		status.Prospects.RollbackTo, status.Prospects.Skips = 3, []release.Omission{{Object: "Deployment/web"}}
		change(&status)
		return status
	}
	for name, row := range map[string]struct {
		change        func(*release.Status)
		first, effect string
	}{
		"a crash": {func(*release.Status) {}, "fix --set …", "Continues without seeing Deployment/web ready."},
		"plain YAML": {
			func(s *release.Status) { s.Prospects.TakesNoValues = true }, "fix SOURCE", "with corrected manifests",
		},
		"a conflict": {
			func(s *release.Status) { s.Cause.Hint = "retry with --force-conflicts" },
			"retry --force-conflicts", "Overwrites the fields",
		},
		"a hook": {
			func(s *release.Status) {
				s.Steps = []release.Step{{ID: "pre-upgrade/Job/db", Runs: true, State: "Held"}}
			},
			"fix --set …", "without Job/db, whose work stays undone",
		},
		"a freeze": {func(s *release.Status) { s.Cause.Reason = run.ReasonFrozen }, "retry", "through the freeze"},
		"a lost owner": {
			func(s *release.Status) { s.Hold, s.OwnerLost, s.Phase = nil, true, release.Running },
			"retry", "No hook runs twice",
		},
	} {
		choices := Choices(paused(row.change))
		require.Equal(t, row.first, string(choices[0].Action)+choices[0].Options, name)
		require.Equal(t, name == "a freeze", choices[0].NotYet != "", name)
		var effects string
		for _, choice := range choices {
			effects += choice.Effect
			require.Equal(t, choice.Action != release.ActionRetry || choice.Options != "", choice.Asks, name)
		}
		require.Contains(t, effects, row.effect, name)
	}
}

func TestASetThatDestroysDataAsksFirst(t *testing.T) {
	loss := release.Change{Action: release.Delete, Object: "PersistentVolumeClaim/data", NeedsApproval: true}
	plain, losing := release.SetRelease{Release: "web"}, release.SetRelease{Release: "db", Plan: &release.Plan{}}
	require.False(t, SetChoices([]release.SetRelease{plain, losing})[0].Asks)
	losing.Plan.Changes = []release.Change{loss}
	approve := SetChoices([]release.SetRelease{plain, losing})[0]
	require.True(t, approve.Asks)
	require.Equal(t, []string{"db: delete PersistentVolumeClaim/data"}, approve.Warnings)
}
