package run

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestWhatAFixDoesWithAHook(t *testing.T) {
	for _, row := range []struct {
		name string
		hook fixedHook
		// The fates with no choice, --keep-hooks, --rerun-hooks, and a fleet's new file.
		want [4]hookFate
	}{
		{
			"not created",
			fixedHook{progress: HookNotCreated, changed: true},
			[4]hookFate{runWhenDue, runWhenDue, runWhenDue, runWhenDue},
		},
		{"cannot start", fixedHook{progress: HookCreated}, [4]hookFate{leaveAsIs, leaveAsIs, leaveAsIs, leaveAsIs}},
		{
			"cannot start, changed",
			fixedHook{progress: HookCreated, changed: true},
			[4]hookFate{rerunIfNeverStarted, rerunIfNeverStarted, rerunNow, rerunIfNeverStarted},
		},
		{"running", fixedHook{progress: HookStarted}, [4]hookFate{leaveAsIs, leaveAsIs, leaveAsIs, leaveAsIs}},
		{
			"running, changed",
			fixedHook{progress: HookStarted, changed: true},
			[4]hookFate{needsChoice, keepOldVersion, rerunNow, rerunAfterItEnds},
		},
		{"succeeded", fixedHook{progress: HookSucceeded}, [4]hookFate{leaveAsIs, leaveAsIs, leaveAsIs, leaveAsIs}},
		{
			"succeeded, changed",
			fixedHook{progress: HookSucceeded, changed: true},
			[4]hookFate{needsChoice, keepOldVersion, rerunNow, rerunAfterItEnds},
		},
		{"due again", fixedHook{progress: HookDueAgain}, [4]hookFate{runWhenDue, runWhenDue, runWhenDue, runWhenDue}},
		{
			"due again, changed",
			fixedHook{progress: HookDueAgain, changed: true},
			[4]hookFate{runWhenDue, cancelRerun, runWhenDue, runWhenDue},
		},
		{
			"failed",
			fixedHook{progress: HookFailed, failureShown: true},
			[4]hookFate{rerunAfterItEnds, rerunAfterItEnds, rerunAfterItEnds, rerunAfterItEnds},
		},
		{"failed unseen", fixedHook{progress: HookFailed}, [4]hookFate{leaveAsIs, leaveAsIs, leaveAsIs, leaveAsIs}},
		{
			"failed unseen, changed",
			fixedHook{progress: HookFailed, changed: true},
			[4]hookFate{needsChoice, keepOldVersion, rerunNow, rerunAfterItEnds},
		},
		{"unknown", fixedHook{progress: HookUnknown}, [4]hookFate{leaveAsIs, leaveAsIs, rerunNow, leaveAsIs}},
		{
			"unknown, changed",
			fixedHook{progress: HookUnknown, changed: true},
			[4]hookFate{needsChoice, keepOldVersion, rerunNow, keepOldVersion},
		},
		{
			"skipped",
			fixedHook{progress: HookUnknown, skipped: true},
			[4]hookFate{leaveAsIs, leaveAsIs, leaveAsIs, leaveAsIs},
		},
		{
			"skipped before it was created, changed",
			fixedHook{progress: HookNotCreated, skipped: true, changed: true},
			[4]hookFate{needsChoice, keepOldVersion, rerunNow, rerunAfterItEnds},
		},
		{
			"skipped, changed",
			fixedHook{progress: HookFailed, skipped: true, changed: true},
			[4]hookFate{needsChoice, keepOldVersion, rerunNow, rerunAfterItEnds},
		},
	} {
		var got [4]hookFate
		for i, choice := range []release.HookChoice{"", release.KeepHooks, release.RerunHooks, release.RerunHooks} {
			row.hook.choice = choice
			row.hook.unasked = i == 3
			got[i] = row.hook.fate()
		}
		require.Equal(t, row.want, got, row.name)
	}
}

func TestOnlyARetryOfAShownEndingRunsAHookAgain(t *testing.T) {
	for code, redo := range map[ErrorCode]int{
		CodeTaskFailed: 1, CodeOutcomeUnknown: 1, CodeOutage: 0, CodeCredentials: 0, CodeImagePull: 0, "": 0,
	} {
		s := heldAt(migrate, stuck(code))
		s.Decide(command(release.ActionRetry, release.Answer{}), noon)
		require.Equal(t, redo, s.Step(migrate).Reruns, code)
	}
	s := heldAt(migrate, stuck(CodeTaskFailed))
	s.Decide(Command{Action: release.ActionRetry, Expects: Expectation{Run: "run", Epoch: 1, OwnerLost: true}}, noon)
	require.Equal(t, release.Paused, s.Phase, "its sender has not seen the hold")
	require.Zero(t, s.Step(migrate).Reruns)
}

// renamed is a fix that gives the migration a new name and content.
func renamed(progress HookProgress) Outcome {
	plan := shopPlan()
	plan.Pre.List[1] = Hook{ID: migrate + "-2", Identity: migrate, Digest: "2", Runs: true}
	return Outcome{Plan: &plan, Hooks: map[string]HookProgress{migrate: progress}}
}

func TestARenamedHookIsTheSameHook(t *testing.T) {
	s := heldAt("apply", refusing(extra))
	held := s.Snapshot()
	err := s.Fix(command(release.ActionFix, release.Answer{}), renamed(HookSucceeded), noon)
	require.ErrorContains(t, err, migrate+" (it has run, and becomes Job/migrate-2)")
	require.Equal(t, held, *s, "the hold is as it was")

	require.NoError(
		t,
		s.Fix(command(release.ActionFix, release.Answer{Hooks: release.KeepHooks}), renamed(HookSucceeded), noon),
	)
	require.Equal(t, []string{"record", "crds"}, s.walkTo("apply"))
	require.Contains(t, s.Status().Warnings[0], "its new version was not run")

	s = heldAt("apply", refusing(extra))
	require.NoError(
		t,
		s.Fix(command(release.ActionFix, release.Answer{Hooks: release.RerunHooks}), renamed(HookSucceeded), noon),
	)
	require.Equal(
		t,
		[]string{"record", "crds", account, migrate + "-2"},
		s.walkTo("apply"),
		"it needs its account again",
	)
	require.Equal(t, 1, s.Step(migrate+"-2").Reruns)
}

func TestADroppedHookIsRemembered(t *testing.T) {
	s := pausedAt(migrate)
	without := shopPlan()
	without.Pre.List = nil
	require.NoError(
		t,
		s.Fix(
			command(release.ActionFix, release.Answer{}),
			Outcome{Plan: &without, Hooks: map[string]HookProgress{migrate: HookStarted}},
			noon,
		),
	)
	require.Contains(t, s.Warnings[0], "may still be running")
	s.Decide(command(release.ActionPause, release.Answer{}), noon)
	require.ErrorContains(
		t,
		s.Fix(command(release.ActionFix, release.Answer{}), renamed(HookStarted), noon),
		"may be running",
	)
}

func TestAKeptHookCanStillBeRunOnRequest(t *testing.T) {
	s := heldAt("apply", refusing(extra))
	require.NoError(
		t,
		s.Fix(command(release.ActionFix, release.Answer{Hooks: release.KeepHooks}), renamed(HookSucceeded), noon),
	)
	s.Decide(command(release.ActionPause, release.Answer{}), noon)
	require.NoError(
		t,
		s.Fix(command(release.ActionFix, release.Answer{Hooks: release.RerunHooks}), renamed(HookSucceeded), noon),
	)
	require.Contains(t, s.walkTo("apply"), migrate+"-2")
	require.Empty(t, s.Status().Warnings)
}
