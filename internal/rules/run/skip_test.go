package run

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/release"
)

func TestSkipLeavesOutOnlyWhatFailedAndSaysSo(t *testing.T) {
	for name, row := range map[string]struct {
		held      *State
		next      string
		shortfall string
	}{
		"a refused CRD":      {heldAt("crds", refusing(extra)), "crds", "ConfigMap/extra (not applied)"},
		"a refused object":   {heldAt("apply", refusing(extra)), "apply", "ConfigMap/extra (not applied)"},
		"a late object":      {heldAt("wait-2", late(TimedOut, web)), "wait-2", "Deployment/web (not seen ready)"},
		"a failed object":    {heldAt("wait", late(Stuck, web)), "wait", "Deployment/web (not seen ready)"},
		"a refused deletion": {heldAt("prune", refusing(extra)), "wait-2", "ConfigMap/extra (not deleted)"},
		"a hook":             {heldAt(migrate, stuck(CodeTaskFailed)), "apply", "Job/migrate (the hook was skipped)"},
		"a paused wait":      {pausedAt("wait-2"), "prune", "wait-2 (the objects were not seen ready)"},
		"a paused prune":     {pausedAt("prune"), "wait-2", "prune (old objects were not deleted)"},
	} {
		s := row.held
		skip := command(release.ActionSkip, release.Answer{})
		require.NoError(t, s.Admit(skip), name)
		s.Decide(skip, noon)
		require.Equal(t, row.next, s.Current().ID, name)
		s.walkTo("")
		require.Equal(t, release.Succeeded, s.Phase, name)
		require.Equal(t, "; skipped: "+row.shortfall, s.Shortfall(), name)
	}
}

func TestARunThatDidAllHasNoShortfall(t *testing.T) {
	s := heldAt("apply", refusing(extra))
	s.Decide(command(release.ActionSkip, release.Answer{}), noon)
	s.walkTo(announce)
	s.doNext(stuck(CodeTaskFailed))
	s.Decide(command(release.ActionRetry, release.Answer{ReplaceObjects: []string{"configmap/extra"}}), noon)
	require.Equal(t, []string{"apply", "wait", "apply-2", "wait-2", announce, "recheck", "finish"}, s.walkTo(""))
	require.Empty(t, s.Shortfall())
}

func TestWhatATimeoutWentPastStaysLateThroughLaterHolds(t *testing.T) {
	s := heldAt("wait", late(Stuck, extra))
	s.Options.ContinueOnTimeout = true
	s.Decide(command(release.ActionSkip, release.Answer{}), noon)
	s.walkTo("wait-2")
	s.doNext(late(TimedOut, web))
	hook := web
	hook.Kind = "Job"
	s.doNext(late(Stuck, hook))
	s.Decide(command(release.ActionRetry, release.Answer{}), noon)
	s.walkTo("")
	require.Equal(
		t,
		"; not ready in time: Deployment/web; "+
			"skipped: ConfigMap/extra (not seen ready), prune (old objects were not deleted)",
		s.Shortfall(),
	)
}

func TestASecondSkipOfAWaitSaysThatTheRestWasNotSeenReady(t *testing.T) {
	s := heldAt("wait-2", late(Stuck, extra))
	s.Decide(command(release.ActionSkip, release.Answer{}), noon)
	s.Decide(command(release.ActionPause, release.Answer{}), noon)
	s.Decide(command(release.ActionSkip, release.Answer{}), noon)
	require.Equal(
		t,
		"; skipped: ConfigMap/extra (not seen ready), wait-2 (the objects were not seen ready)",
		s.Shortfall(),
	)
}

func TestAHookThatAnEarlierReleaseLeftLateDoesNotStayLate(t *testing.T) {
	for _, continues := range []bool{false, true} {
		s := heldAt(
			announce,
			late(Stuck, object.Ref{APIVersion: "batch/v1", Kind: "Job", Namespace: "prod", Name: "announce"}),
		)
		s.Options.ContinueOnTimeout = continues
		s.Decide(command(release.ActionRetry, release.Answer{}), noon)
		s.walkTo("")
		require.Empty(t, s.Shortfall())
	}
}
