package e2e

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
)

// versioned is a chart whose migration logs the version. The image of the version "bad" is not found.
func (w world) versioned() string {
	migration := "echo {{ .Values.version }} >>$LAB/{{ .Release.Namespace }}.migrations; {{ .Values.then }}"
	return w.chart(job("migrate", `helm.sh/hook: "pre-install,pre-upgrade"`, "", "Never", migration)+"\n---\n"+
		deployment("web", `image: 'app:{{ .Values.version | replace "bad" "missing" }}'`),
		"values.yaml", "then: 'true'")
}

// versionsOf lists those that a member has migrated to, in order.
func (f testFleet) versionsOf(n int) []string {
	logged, _ := os.ReadFile(filepath.Join(lab.Dir, f.member(n).namespace+".migrations")) // no file means none
	return strings.Fields(string(logged))
}

// versions has those of each member, as in "a,b a -".
func (f testFleet) versions() string {
	var all []string
	for n := range f.size {
		all = append(all, cmp.Or(strings.Join(f.versionsOf(n+1), ","), "-"))
	}
	return strings.Join(all, " ")
}

// on is the same fleet and file, for another user or machine.
func (f testFleet) on(w world) testFleet {
	f.world = w
	return f
}

func (f testFleet) signalApproval() *process {
	return f.temporalCLI("workflow", "signal", "--workflow-id", fleet.WorkflowID(f.namespace), "--name", "approve")
}

// job is the fleet as a CI job with an empty home has it.
func (f testFleet) job() testFleet { return f.on(f.elsewhere().with("CI=true")) }

// waitsAtGate is the values of a target whose migration runs until the world's gate opens.
func (w world) waitsAtGate() (fields string, open func()) {
	flag, open := w.gated()
	return fmt.Sprintf("values: {then: %q}", scriptOf(flag)), open
}

// freeze stops the world's engine as a laptop's sleep does. The engine holds its home's lock, and so still has its ID.
func (w world) freeze() (wake func()) {
	engine, running := enginedir.Dir(w.home).Running()
	require.True(w.t, running)
	require.NoError(w.t, syscall.Kill(engine.PID, syscall.SIGSTOP))
	wake = sync.OnceFunc(func() { require.NoError(w.t, syscall.Kill(engine.PID, syscall.SIGCONT)) })
	w.t.Cleanup(wake)
	return wake
}

func wasRefused(decision release.Decision) bool { return decision.Refused != "" }

const threeWaves = "rollout: {waves: [1, 3, 100%], approveWaves: true}"

func TestAFleetIsOneRolloutFromEmptyHomesWhileAnOldEngineWakes(t *testing.T) {
	w := newWorld(t)
	f := w.fleet(w.versioned(), "values: {version: old}\n"+threeWaves, "", "", "", "", "")
	laptop := f.on(w.elsewhere())
	laptop.do("apply").exits(3, "wave 2 needs approval", "For 2 members: m2, m3", "app:old")
	oldGate := f.job().status().Gate.ID
	wake := laptop.freeze()
	f.job().do("apply").exits(3, "wave 2 needs approval")
	require.Equal(t, "old - - - -", f.versions())

	f.edit("version: old", "version: bad")
	f.job().do("apply").exits(3, "was not found")
	f.job().do("approve").exits(1, "refused")
	f.job().do("retry").exits(3, "was not found")
	f.edit("version: bad", "version: new")
	f.job().do("apply", "--dry-run").exits(0, "For 4 members: m2, m3, m4, m5", "For 1 member: m1", "app:new")
	f.job().do("apply").exits(3, "wave 2 needs approval")

	wake()
	laptop.signalApproval().exits(0)
	laptop.temporalCLI("workflow", "result", "--workflow-id", fleet.WorkflowID(f.namespace)).exits(0, "Superseded")
	laptop.do("approve", "--hold", oldGate).exits(1, "the ID is now")
	require.Equal(t, "old,bad,new - - - -", f.versions())

	byName := func(args ...string) *process { return f.job().belay(append([]string{"fleet"}, args...)...) }
	byName("approve", f.namespace, "--reason", "second wave").
		exits(3, "Approving wave 2 of 3", "app:new", "wave 3 needs")
	require.Equal(t, "old,bad,new new new - -", f.versions())
	byName("list", "-A").exits(0, f.namespace+"-1", "AwaitingApproval")
	f.job().do("approve").exits(0, "5 succeeded")
	require.Equal(t, "old,bad,new new new new new", f.versions())

	status := laptop.status()
	require.Equal(t, release.Succeeded, status.Phase)
	require.Len(t, slices.DeleteFunc(status.Decisions, wasRefused), 2, "not the one on the bad version")
	require.Equal(t, "app-1.0.0 2", fmt.Sprint(status.Members[0].Chart, " ", status.Members[0].Revision))
	history := decode[[]release.FleetRollout](byName("history", f.namespace, "-o", "json").exits(0))
	require.Len(t, history, 3)
	require.Len(t, slices.DeleteFunc(history[1].Decisions, wasRefused), 1)
	byName("history", f.namespace).exits(0, "Superseded", "second wave")
}

func TestAnEngineThatWakesInMidWaveStartsNoMoreOfItsInput(t *testing.T) {
	w := newWorld(t)
	slow, open := w.waitsAtGate()
	f := w.fleet(w.versioned(), "values: {version: old}\nrollout: {maxParallel: 1}", "", slow, "", "")
	laptop := f.on(w.elsewhere())
	stale := laptop.do("apply")
	f.member(2).awaitMigrations(1)
	wake := laptop.freeze()
	open()
	f.edit("version: old", "version: new")
	f.job().do("apply").exits(0)
	wake()
	stale.exits(4, "has applied another file")
	require.Equal(t, "old,new old,new new new", f.versions())
}

func TestAMemberWhoseUploadWasCutShortIsStartedAgainByTheNextMachine(t *testing.T) {
	var isCut atomic.Bool
	w := newWorld(t)
	laptop := w.behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "-2/secrets") {
			if bytes.Contains(peekBody(r), []byte("belay.dev/bundle-of")) && isCut.CompareAndSwap(false, true) {
				<-r.Context().Done()
				return
			}
		}
		cluster.ServeHTTP(w, r)
	}).elsewhere()
	f := laptop.fleet(w.versioned(), "values: {version: one}", "", "")
	apply := f.do("apply")
	w.until(isCut.Load)
	laptop.killEngine()
	apply.code()
	f.on(laptop.elsewhere()).do("apply").exits(0)
	require.Equal(t, "one one", f.versions())
}

func TestAFleetThatMovesElsewhereIsPausedAndFixedThroughItsJournal(t *testing.T) {
	w := newWorld(t)
	slow, open := w.waitsAtGate()
	f := w.fleet(w.versioned(), "values: {version: old}", slow, "")
	applying := f.job().do("apply")
	f.member(1).awaitMigrations(1)
	require.False(t, f.job().status().OwnerLost)
	f.job().do("approve").exits(1, "refused")
	f.job().do("pause", "--reason", "lunch").exits(0)
	open()
	applying.exits(3, "lunch")
	require.Equal(t, "old -", f.versions())

	require.NoError(t, os.Remove(f.file))
	f.job().belay("fleet", "fix", f.namespace, "--set", "version=fixed", "--rerun-hooks").exits(0, "2 succeeded")
	require.Equal(t, "old,fixed fixed", f.versions())
}

func TestACommandNoticesThatTheFleetsWorkflowWasTerminated(t *testing.T) {
	w := newWorld(t)
	slow, open := w.waitsAtGate()
	f := w.fleet(w.versioned(), "values: {version: a}", slow, "")
	applying := f.do("apply")
	f.member(1).awaitMigrations(1)
	f.temporalCLI("workflow", "terminate", "--workflow-id", fleet.WorkflowID(f.namespace)).exits(0)
	applying.exits(1, "workflow was terminated")
	open()
	f.do("retry").exits(0)
	require.Equal(t, "a a", f.versions())
}

// withFlakyContext adds a context, "flaky", that leads to the same cluster unless down is set.
func (w world) withFlakyContext(down *atomic.Bool) world {
	return w.alsoReaching("flaky", w.behindSwitch(down).kubeconfig)
}

func TestAFleetDoesNotMoveWhileItsHomeIsAway(t *testing.T) {
	var down atomic.Bool
	down.Store(true)
	direct := newWorld(t).elsewhere()
	w := direct.withFlakyContext(&down)
	slow, open := w.waitsAtGate()
	f := w.fleet(w.versioned(), "home: {context: flaky, namespace: NS}\nvalues: {version: a}", slow, "")
	f.do("apply").exits(1, "A fleet needs its home")
	down.Store(false)
	f.do("apply", "--detach").exits(0)
	f.member(1).awaitMigrations(1)
	down.Store(true)
	f.job().do("retry").exits(1, "cannot be used")
	direct.elsewhere().belay("fleet", "pause", f.namespace, "--reason", "lunch").exits(0)
	open()
	f.until(func() bool { return f.member(1).status().Phase == release.Succeeded })
	f.do("status").exits(0, "Retrying", "until its home can be used again")
	down.Store(false)
	f.until(func() bool { return f.status().Phase == release.Paused })
	require.Equal(t, "a -", f.versions())

	down.Store(true)
	f.do("abort").exits(1, "known only on this machine")
	down.Store(false)
	f.until(func() bool { return f.job().status().Phase == release.Aborted })
}

func TestAFleetKeepsItsPauseWhenItsFirstTargetAndSoItsHomeChanges(t *testing.T) {
	w := newWorld(t)
	f := w.fleet(w.versioned(), "values: {version: a}\n"+threeWaves, "", "", "")
	f.job().do("apply").exits(3)
	f.job().do("pause", "--reason", "lunch").exits(0)
	f.edit("  - {name: m1,", "# - {name: m1,")
	f.job().do("apply").exits(3, "lunch", "no longer in the fleet")
	require.Equal(t, "a - -", f.versions())
	require.Equal(t, f.member(2).namespace, f.job().status().Home.Namespace)
	require.Nil(t, f.member(1).get("v1/Secret/belay.fleet."+f.namespace))
}

func TestAnOlderApplyThatStallsDoesNotLandLast(t *testing.T) {
	w := newWorld(t)
	asked, goOn := make(chan struct{}), make(chan struct{})
	noteAsked := sync.OnceFunc(func() { close(asked) })
	slow := w.behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/secrets") {
			noteAsked()
			<-goOn
		}
		cluster.ServeHTTP(w, r)
	})
	f := w.fleet(w.versioned(), "values: {version: old}", "")
	older := f.on(slow.elsewhere()).do("apply")
	<-asked
	f.edit("version: old", "version: new")
	newer := decode[release.FleetStatus](f.job().do("apply", "-o", "json").exits(0))
	close(goOn)
	older.exits(4, "has applied another file")
	require.Equal(t, newer.Input, f.status().Input)
}

func TestOneWhoReachesOnlyTheHomeDecidesInItsJournal(t *testing.T) {
	approver := newWorld(t)
	w := approver.alsoReaching("far", approver.posingAsAnotherCluster().kubeconfig)
	f := w.fleet(w.versioned(), "values: {version: a}\n"+threeWaves, "", "context: far")
	f.job().do("apply").exits(3)
	approver.elsewhere().
		belay("fleet", "approve", f.namespace).
		exits(1, "app:a", "the decision is stored", "contexts far")
	require.Equal(t, "a -", f.versions())
	f.job().do("apply").exits(0)
}

func TestAFleetsSharedValuesTravelOnce(t *testing.T) {
	w := newWorld(t).neverRacing().team()
	w.worker("--task-queue", "wide")
	var padding strings.Builder
	for padding.Len() < 600<<10 {
		padding.WriteString(rand.Text())
	}
	source := w.publish(w.chart(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a},
  data: {size: '{{ len .Values.a }}'}}`))
	lines := "values: {a: " + padding.String() + "}\nrollout: {approveWaves: true}"
	f := w.fleet(source, lines, slices.Repeat([]string{"taskQueue: wide"}, 12)...)
	f.do("apply", "--dry-run").exits(0, "For 12 members", fmt.Sprint(padding.Len()))
	f.do("apply").exits(3, "For 11 members")
	f.do("approve").exits(0, "12 succeeded")
	f.belay("fleet", "list").exits(0, f.namespace, "12/12")
}
