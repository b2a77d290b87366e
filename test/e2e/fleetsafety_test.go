package e2e

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestAFleetsFailedInputGoesNoFurtherWithoutAnApproval(t *testing.T) {
	t.Parallel()
	for name, decision := range map[string][]string{
		"skipped":     {"skip"},
		"aborted":     {"abort", "--only", "m1"},
		"fixed alone": {"fix", "--only", "m1", "--set", "version=good", "--keep-hooks"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			f := w.fleet(w.versioned(), "values: {version: bad}", "", "")
			f.do("apply").exits(3)
			f.do(decision[0], decision[1:]...).code()
			f.job().do("apply").exits(3, "needs approval, since this change has not succeeded on m1")
			require.Equal(t, "bad -", f.versions())
		})
	}
}

func TestAFleetsApprovalByFileIsRefusedOnceAnotherWasApplied(t *testing.T) {
	w := newWorld(t)
	chart := w.versioned()
	mine := w.fleet(chart, "values: {version: mine}\n"+threeWaves, "", "")
	theirs := w.fleet(chart, "values: {version: theirs}\n"+threeWaves, "", "")
	mine.do("apply").exits(3)
	theirs.do("apply").exits(3)
	mine.do("approve").exits(1, "has applied another file")
	require.Equal(t, "mine,theirs -", mine.versions())
}

func TestAFleetsMemberThatWasRolledBackStaysOutAndShowsWhatItHas(t *testing.T) {
	w := newWorld(t)
	f := w.fleet(w.versioned(), "values: {version: a}", "", "", "")
	f.do("apply").exits(0)
	f.edit("version: a", "version: b")
	f.do("apply").exits(0)
	f.do("rollback", "--only", "m2", "--yes").exits(0)
	f.member(3).belay("rollback", "shop", "--yes").exits(0)
	third := f.status().Members[2]
	require.Equal(t, 3, third.Revision)
	require.Contains(t, third.Cause.Message, "rolled back outside the fleet")
	f.job().do("apply").exits(3, "still left out: m2")
	require.Equal(t, []string{"app:a", "app:a"}, []string{f.member(2).webImage(), f.member(3).webImage()})
	f.do("retry", "--only", "m2", "m3").exits(0)
	require.Equal(t, []string{"app:b", "app:b"}, []string{f.member(2).webImage(), f.member(3).webImage()})
}

func TestAFleetsFixRunsNoFinishedHookAgainUnlessAPersonAsks(t *testing.T) {
	w := newWorld(t)
	f := w.fleet(w.versioned(), "values: {version: a}", "", "")
	f.do("apply").exits(0)
	f.do("fix", "--set", "unrelated=1").exits(0, "fixed as a new revision")
	f.do("fix", "--set", "version=b").exits(1, "--rerun-hooks")
	f.do("fix", "--set", "version=b", "--keep-hooks").exits(0)
	require.Equal(t, "a a", f.versions())
	require.Equal(t, "app:b", f.member(2).webImage())
	f.do("fix", "--set", "version=c", "--rerun-hooks").exits(0)
	require.Equal(t, "a,c a,c", f.versions())
}

func TestAFleetsMemberThatIsPausedInItsOutageStaysPaused(t *testing.T) {
	var down atomic.Bool
	w := newWorld(t).elsewhere().withFlakyContext(&down)
	slow, open := w.waitsAtGate()
	f := w.fleet(w.versioned(), "home: {context: lab, namespace: NS}\nvalues: {version: a}", "context: flaky, "+slow)
	f.do("apply", "--detach", "--timeout=5s").exits(0)
	f.member(1).awaitMigrations(1)
	down.Store(true)
	f.do("pause", "--only", "m1", "--reason", "lunch").exits(0, "lunch")
	down.Store(false)
	open()
	f.until(func() bool { return f.member(1).status().Phase == release.Paused && !f.status().Members[0].Unreachable })
	f.do("apply").exits(3, "lunch")
	require.Nil(t, f.member(1).get("apps/v1/Deployment/web"))
	f.do("retry", "--only", "m1").exits(0)
	require.Equal(t, "a", f.versions())
}

func TestAFleetGivesTheAdviceThatItsMembersOwnStatusGives(t *testing.T) {
	f := newWorld(t).fleet(shop, "values: {web: {envSecret: late, replicas: 1}}", "")
	f.do("apply").exits(3, "belay fleet retry")
	f.member(1).createLateSecret()
	f.until(func() bool { return strings.Contains(f.status().Causes[0].Message, "it is ready now") })
	f.do("retry").exits(0)
}

func TestAFleetsRollbackEndsAMembersRunThatAwaitsApproval(t *testing.T) {
	w := newWorld(t)
	f := w.fleet(w.versioned(), "values: {version: a}", "")
	f.do("apply").exits(0)
	f.edit("version: a", "version: bad")
	f.do("apply").exits(3)
	f.do("fix", "--set", "version=b", "--keep-hooks").exits(0)
	f.edit("version: bad", "version: bad, note: other")
	f.do("apply").exits(3, "approv")
	f.do("rollback", "--yes").exits(0, "m1: keeps revision 2")
	require.Equal(t, release.Aborted, f.member(1).status().Phase)
	require.Len(t, f.member(1).helmHistory(), 2, "it had not been changed, and so needs no new revision")
	f.do("approve").exits(1)
	require.Equal(t, "app:b", f.member(1).webImage())
}
