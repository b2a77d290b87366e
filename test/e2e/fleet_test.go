package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/release"
	"github.com/belay/belay/test/cluster"
)

// testFleet is a fleet named after its world, whose members are m1, m2… in namespaces of their own.
type testFleet struct {
	world
	file string
	size int
}

// fleet takes lines for the file, and for each target any further fields.
func (w world) fleet(source, lines string, targets ...string) testFleet {
	f := testFleet{w, filepath.Join(w.t.TempDir(), "fleet.yaml"), len(targets)}
	const head = "apiVersion: belay.dev/v1\nkind: Fleet\nname: NS\nrelease: shop\n"
	text := head + fmt.Sprintf("source: %s\ncreateNamespace: true\n%s\ntargets:\n", source, lines)
	for i, fields := range targets {
		text += fmt.Sprintf("  - {name: m%d, namespace: NS-%[1]d, %s}\n", i+1, fields)
		w.t.Cleanup(f.member(i + 1).quieten)
	}
	w.write(f.file, w.fill(text))
	return f
}

func (f testFleet) member(n int) world {
	f.namespace += fmt.Sprint("-", n)
	return f.world
}

func (f testFleet) do(verb string, args ...string) *process {
	f.t.Helper()
	if verb == "apply" {
		args = append([]string{"--settle=0s", "--grace=1s", "--max-attempts=2"}, args...)
	}
	return f.belay(append([]string{"fleet", verb, f.file}, args...)...)
}

func (f testFleet) status() release.FleetStatus {
	return decode[release.FleetStatus](f.do("status", "-o", "json").exits(0))
}

// phases has the first letter of each member's phase.
func (f testFleet) phases() (letters string) {
	for _, member := range f.status().Members {
		letters += string(member.Phase[0])
	}
	return letters
}

func (f testFleet) migrations() (digits string) {
	for n := range f.size {
		digits += fmt.Sprint(f.member(n + 1).ran("migrations"))
	}
	return digits
}

func (f testFleet) edit(from, to string) {
	text, err := os.ReadFile(f.file)
	require.NoError(f.t, err)
	f.write(f.file, strings.ReplaceAll(string(text), from, to))
}

// alsoReaching adds another kubeconfig's cluster to this world's, as a context of that name.
func (w world) alsoReaching(context, kubeconfig string) world {
	own, err := clientcmd.LoadFromFile(w.kubeconfig)
	require.NoError(w.t, err)
	other, err := clientcmd.LoadFromFile(kubeconfig)
	require.NoError(w.t, err)
	own.Clusters[context] = other.Clusters["lab"]
	own.AuthInfos[context] = other.AuthInfos["lab"]
	own.Contexts[context] = other.Contexts["lab"]
	own.Contexts[context].Cluster = context
	own.Contexts[context].AuthInfo = context
	w.kubeconfig = filepath.Join(w.t.TempDir(), "kubeconfig")
	require.NoError(w.t, clientcmd.WriteToFile(*own, w.kubeconfig))
	return w
}

const badImage = "values: {web: {image: 'lab/web:missing', replicas: 1}}"

func TestFleetOfTwentyStopsAtTheFirstAndOneFixFinishesAll(t *testing.T) {
	f := newWorld(t).fleet(shop, badImage+"\nrollout: {waves: [1, 10%, 100%], maxParallel: 6}", make([]string, 20)...)
	f.do("apply", "--dry-run").exits(0, "1 member: m1", "18 members: m3")
	f.do("apply").exits(3, "was not found", "maxHeld is 1")
	require.Equal(t, "P"+strings.Repeat("N", 19), f.phases())

	events := len(f.events(fleet.WorkflowID(f.namespace)))
	f.do("fix", "--set", "web.replicas=many").exits(1, "fix was refused", "m1")
	f.do("fix", "--set", "web.image=lab/other:missing").exits(3, "goes no further")
	require.Equal(t, "P"+strings.Repeat("N", 19), f.phases())
	require.Greater(t, len(f.events(fleet.WorkflowID(f.namespace))), events)

	f.belay("fleet", "fix", f.namespace, "--set", "web.image=lab/web:2").
		exits(0, "fixed in place", "20 succeeded", "image: lab/web:2")
	require.Equal(t, strings.Repeat("1", 20), f.migrations())
	f.do("apply").exits(0)
	require.Equal(t, strings.Repeat("1", 20), f.migrations(), "the same file again keeps the fixes")
	require.NotContains(t, fmt.Sprint(f.events(fleet.WorkflowID(f.namespace))), "lab/web:2")
}

func TestFleetWithTwoCausesIsAnsweredOnceForEachAndNoticesAPerson(t *testing.T) {
	late := "values: {web: {envSecret: late, replicas: 1}}"
	f := newWorld(t).elsewhere().fleet(shop, "rollout: {waves: [100%], maxHeld: 9}", badImage, late, badImage, late, "")
	var posted output
	hook := f.serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&posted, r.Body) }))
	f.world = f.with("GITHUB_ACTIONS=true")
	f.do("apply", "--notify-url", hook.URL).exits(3, "::error title=")
	require.Equal(t, 2, strings.Count(posted.String(), `"event":"cause"`))
	require.Equal(t, 2, strings.Count(posted.String(), `"link"`), "the members themselves tell nobody")
	causes := f.status().Causes
	require.Len(t, causes, 2)
	require.Equal(t, [][]string{{"m1", "m3"}, {"m2", "m4"}}, [][]string{causes[0].Members, causes[1].Members})

	f.do("fix", "--cause", causes[0].ID, "--set", "web.image=lab/web:2").exits(3)
	require.Equal(t, "SPSPS", f.phases())
	f.do("retry", "--only", "m1", "m9").exits(1, "no member")
	f.member(2).createLateSecret()
	f.member(4).createLateSecret()
	f.member(2).belay("retry", "shop").exits(0)
	f.member(4).elsewhere().belay("retry", "shop").exits(0)
	f.until(func() bool { return f.status().Phase == release.Succeeded })
	require.Equal(t, "11111", f.migrations())

	f.do("fix", "--set", "web.cpu=20m").exits(0, "fixed as a new revision")
	f.member(1).helm("get", "values", "shop").exits(0, "lab/web:2", "20m")
	f.member(1).installShop("--set", "web.image=lab/web:hot")
	f.do("status").exits(0, "outside the fleet")
	f.do("fix", "--set", "web.cpu=30m").exits(3, "outside the fleet")
	f.member(1).helm("get", "values", "shop").exits(0, "lab/web:hot")
}

func TestFleetWavesWaitForApprovalAndRollBackOnRequest(t *testing.T) {
	const lines = "values: {web: {image: 'lab/web:1'}}\nrollout: {approveWaves: true, soak: 1s}"
	f := newWorld(t).elsewhere().fleet(shop, lines, "", "", "")
	f.do("apply").exits(3, "wave 2 needs approval")
	f.do("apply").exits(3, "wave 2 needs approval")
	require.Equal(t, "SNN", f.phases())
	f.temporalCLI("workflow", "signal", "--workflow-id", fleet.WorkflowID(f.namespace), "--name", "approve").exits(0)
	f.until(func() bool { return f.status().Phase == release.Succeeded })

	f.edit("lab/web:1", "lab/web:missing")
	f.do("apply").exits(3, "was not found")
	f.edit("lab/web:missing", "lab/web:2")
	f.do("apply").exits(3, "continued with the new file")
	f.do("pause", "--reason", "lunch").exits(0)
	f.do("apply").exits(3, "lunch")
	f.do("retry").exits(3, "needs approval")
	f.do("approve").exits(0)
	require.Equal(t, "222", f.migrations())

	f.do("rollback").exits(1, "--yes")
	f.do("rollback", "--yes").exits(3, "needs approval")
	f.do("approve").exits(4, "it was rolled back")
	f.member(3).helm("get", "values", "shop").exits(0, "lab/web:1")
	f.belay("engine", "stop").exits(0)
	f.do("status").exits(0, "3 rolled back")
	f.do("abort", "--only", "").exits(1, "is empty")
	f.edit("name: m3", "name: m4")
	f.do("rollback", "--yes").exits(1, "other targets")
}

func TestFleetReachesTwoClustersAndOneThatIsOfflineCatchesUp(t *testing.T) {
	w := newWorld(t)
	second, err := cluster.Start(background, filepath.Join(scratch, "second"), os.Args[0], "node")
	require.NoError(t, err)
	t.Cleanup(second.Stop)
	var up atomic.Bool
	flaky := w.behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if !up.Load() {
			hangUp()
		}
		cluster.ServeHTTP(w, r)
	})
	reachingAll := w.alsoReaching("second", second.Kubeconfig).alsoReaching("flaky", flaky.kubeconfig)
	f := reachingAll.fleet(
		shop,
		"home: {context: lab, namespace: NS}",
		"context: flaky",
		"context: second",
		"context: lab",
	)
	f.do("apply").exits(5, "1 member is unreachable")
	require.Equal(t, "NSS", f.phases())
	require.FileExists(t, filepath.Join(second.Dir, w.namespace+"-2.migrations"))
	up.Store(true)
	f.until(func() bool { return f.status().Phase == release.Succeeded })
	require.Equal(t, "101", f.migrations())
}

func TestFleetSurvivesAKillInMidWaveAndTheLossOfItsEngine(t *testing.T) {
	w := newWorld(t).elsewhere()
	gatedMember := func(n int) (fields string, open func()) {
		gate, open := testFleet{world: w}.member(n).gated()
		return fmt.Sprintf("values: {migration: {script: %q}}", scriptOf(gate)), open
	}
	second, open := gatedMember(2)
	third, openThird := gatedMember(3)
	f := w.fleet(shop, badImage+"\nrollout: {waves: [1, 3, 100%], maxParallel: 2}", "", second, third, "")
	f.do("apply").exits(3)
	fixing := f.do("fix", "--set", "web.image=lab/web:2")
	f.member(2).awaitMigrations(1)
	f.member(3).awaitMigrations(1) // a kill just before a hook is created would rightly need a person
	f.killEngine()
	fixing.exits(1, "lost contact")
	require.True(t, f.status().OwnerLost)

	openThird()
	f.belay("engine", "start").exits(0)
	f.until(func() bool { return f.phases() == "SRSN" })
	f.killEngine()
	require.NoError(t, os.RemoveAll(f.home))
	require.Equal(t, "SRSN", f.phases(), "the journals say it, with no engine")
	require.NoDirExists(t, f.home)
	open()
	f.do("apply").exits(0)
	require.Equal(t, "1111", f.migrations())
	f.member(4).helm("get", "values", "shop").exits(0, "lab/web:2")
}

func TestFleetMembersBehindTheirOwnWorkers(t *testing.T) {
	w := newWorld(t).team()
	w.apply("{apiVersion: v1, kind: Namespace, metadata: {name: NS-1}}",
		`{apiVersion: v1, kind: Secret, metadata: {name: own, namespace: NS-1},
  stringData: {values.yaml: "password: from-the-secret"}}`)
	edge := w.worker("--task-queue", "edge")
	blind := w
	blind.kubeconfig = "/nowhere"
	blind.fleet(shop, "", "taskQueue: edge").do("apply").exits(1, "line 5", "oci://")
	f := blind.fleet(w.publish(shop), badImage, "taskQueue: edge, valuesFrom: [{secret: own}]", "taskQueue: ship")
	f.do("apply").exits(3, "was not found", "no worker answers on the task queue ship")
	f.do("fix", "--set", "web.image=lab/web:2").exits(5)
	w.worker("--task-queue", "ship")
	f.until(func() bool { return f.status().Phase == release.Succeeded })
	require.Equal(t, "11", f.migrations())
	w.helm("get", "values", "shop", "-n", w.namespace+"-1").exits(0, "from-the-secret")
	require.Zero(t, edge.stop(syscall.SIGTERM))
}

func TestFleetFileIsRefusedByItsLineBeforeAnyMemberStarts(t *testing.T) {
	w := newWorld(t).elsewhere()
	w.fleet(shop, "", "", "context: mars").do("apply").exits(1, "line 10", `unknown context "mars"`)
	w.fleet(shop, "", "taskQueue: edge").do("apply").exits(1, "line 9", "external Temporal")
	w.fleet("./nowhere", "", "").do("apply").exits(1, "line 5", "no chart")
	twice := w.fleet(shop, "", "", "context: lab")
	twice.edit("-2,", "-1,")
	twice.do("apply").exits(1, "line 10", "duplicate target")
	w.belay("fleet", "status", "nobody").exits(1, "fleet not found")
	require.NoDirExists(t, w.home)
}

func TestFleetIsNotStartedByADecisionAndIsPausedByACancelledPipeline(t *testing.T) {
	w := newWorld(t)
	gate, open := w.gated()
	f := w.fleet(shop, fmt.Sprintf("values: {migration: {script: %q}}", scriptOf(gate)), "", "")
	f.do("approve").exits(1, "fleet not found")

	applying := f.do("apply")
	f.member(1).awaitMigrations(1)
	require.Equal(t, 3, applying.stop(syscall.SIGTERM), applying.said())
	open()
	f.until(func() bool { return f.status().Phase == release.Paused })
	require.Equal(t, "SN", f.phases())
	f.do("apply").exits(0)
}

func TestFleetNamesWhatASkipLeftOut(t *testing.T) {
	f := newWorld(t).fleet(shop, badImage, "")
	f.do("apply").exits(3, "was not found")
	f.do("skip").exits(0, "skipped: Deployment/web")
	f.do("apply").exits(0, "skipped: Deployment/web")
	require.Contains(t, f.status().Members[0].Shortfall, "Deployment/web")
}

// scriptOf is the script in a gate's flag.
func scriptOf(gate string) string { return strings.SplitN(gate, "=", 3)[2] }
