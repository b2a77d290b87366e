package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
)

const endlessTemplate = "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}"

func TestE1ARunawayTemplateCostsOnlyItsOwnRun(t *testing.T) {
	w := newWorld(t).neverRacing()
	gate, open := w.gated()
	bystander := w.deploy(shop, gate)
	w.awaitMigrations(1)
	for phrase, template := range map[string]string{
		"without end": `{{ $d := dict }}{{ $_ := set $d "self" $d }}{{ $d | toString }}`,
		"memory":      `{{ repeat 4000000000 "ab" | len }}`,
	} {
		w.belay("install", "bad", w.chart(template)).exits(1, phrase)
		w.belay("plan", "bad", w.chart(template)).exits(1, phrase)
	}
	w.belay("install", "bad", w.chart(endlessTemplate), "--timeout=1s").exits(1, "longer than 10s")
	open()
	bystander.exits(0)
}

// children lists the processes that the world's engine has started and not waited for.
func (w world) children() (ids string) {
	engine, _ := enginedir.Dir(w.home).Running()
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", engine.PID))
	require.NoError(w.t, err)
	for _, list := range lists {
		data, _ := os.ReadFile(list) // a thread may have ended
		ids += string(data)
	}
	return ids
}

func TestE1AnAbortStopsTheRendering(t *testing.T) {
	w := newWorld(t).elsewhere()
	run := w.deploy(w.chart(endlessTemplate))
	w.until(func() bool { return w.children() != "" }, "for the rendering to begin")
	w.belay("abort", "shop").exits(0)
	run.exits(4)
	require.Empty(t, w.children())
}

func TestE2AValueThatCannotPassIsBadInputAndNamesItsField(t *testing.T) {
	w := newWorld(t)
	const cpu = "spec.template.spec.containers[0].resources.requests.cpu"
	w.deploy(shop, "--set", "web.cpu=1core", "--timeout=10s").exits(1, "Deployment/web", cpu)
	const notBase64 = "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {p: not-base64-x}}"
	w.deploy(w.yaml(notBase64), "--timeout=10s").exits(1, "data.p")
	hook := job("migrate", preHook, "", "Never", "true")
	hook = strings.Replace(hook, "image:", "resources: {requests: {cpu: 1core}}, image:", 1)
	w.deploy(w.yaml(hook)).exits(1, "Job/migrate", cpu)
	w.deploy(shop, "--set", "web.cpu=1core", "--no-preflight", "--no-hooks").exits(3, cpu)
}

func TestE2OnlyAClusterThatDoesNotAnswerIsOffline(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		values string
		status int
	}{
		"a bad value":              {"values: {web: {cpu: 1core}}", 0},
		"an error of the server's": {"", http.StatusInternalServerError},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
				if row.status != 0 && r.Method == http.MethodPatch {
					http.Error(w, "a panic", row.status)
					return
				}
				cluster.ServeHTTP(w, r)
			})
			f := w.fleet(shop, row.values, "", "", "")
			f.do("apply", "--timeout=5s").exits(3)
			for _, member := range f.status().Members[1:] {
				require.Equal(t, release.NotStarted, member.Phase)
			}
		})
	}
}

func TestE3NoParserQuotesAPassword(t *testing.T) {
	w := newWorld(t)
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
	inline := w.chart(secret + "stringData:\n  p: {{ .Values.p }}")
	for name, args := range map[string][]string{
		"an alias":   {inline, "--set-literal", "p=*canary-one"},
		"a flow map": {inline, "--set-literal", "p={{canary-two}}"},
		"a tag":      {inline, "--set-literal", "p=!!int canary-three"},
		"a map": {
			w.chart(secret + "stringData: {{ toJson .Values.p }}"), "--set", "p.db.password=canary-four",
		},
		"a list": {w.chart(secret + "stringData: [{{ .Values.p }}]"), "--set", "p=canary-five"},
		"a decoded value": {
			w.chart(secret + "stringData:\n  p: {{ b64dec .Values.p }}"), "--set", "p=KmNhbmFyeS1zaXg=",
		},
		"a values file": {inline, "-f", w.files("v.yaml", "p: *canary-seven") + "/v.yaml"},
		"a comma":       {inline, "--set", "p=first,canary-eight"},
		"broken JSON":   {inline, "--set-json", `p={"a": "canary-nine"`},
		"plain YAML":    {w.yaml(secret + "stringData:\n  p: *canary-ten")},
		"a hook": {
			w.chart(strings.Replace(secret, "s}", "s, annotations: {"+preHook+"}}", 1) + "data: {p: [canary-eleven]}"),
		},
		"a template function": {
			w.chart(`{{ mustToDate "2006" (trimPrefix "x" .Values.p) }}`), "--set", "p=xcanary-twelve",
		},
	} {
		require.NotContains(t, w.deploy(args[0], args[1:]...).exits(1).said(), "canary", name)
		if _, err := w.temporal().DescribeWorkflowExecution(background, w.newWorkflowID(), ""); err == nil {
			require.NotContains(t, fmt.Sprint(w.events(w.newWorkflowID())), "canary", name)
		}
	}
}

// The engine's folder is a small file system in a mount namespace of the test's own.
func TestE4AFullDiskIsNamed(t *testing.T) {
	w := newWorld(t).elsewhere()
	gate, open := w.gated()
	require.NoError(t, os.Mkdir(w.home, 0o700))
	const script = `mount -t tmpfs -o size=16m tmpfs "$BELAY_HOME" || exit
trap '"$0" engine stop' EXIT
"$0" install shop "$1" "$2" --settle=0s &
for i in $(seq 1200); do test -e "$3" && break; sleep 0.1; done
cat /dev/zero >"$BELAY_HOME/fill" 2>/dev/null
wait $!; echo "install: $?"
"$0" abort other; "$0" install other "$1"; echo "another install: $?"
rm "$BELAY_HOME/fill"; echo "freed"
"$0" watch shop`
	migrations := filepath.Join(lab.Dir, w.namespace+".migrations")
	run := w.spawn("unshare", "--map-root-user", "--mount", "sh", "-c", script, w.program, shop, gate, migrations)
	run.says("freed")
	open()
	run.exits(0, "install: 1", "another install: 1", "no space left", "BELAY_HOME", "shop is deployed")
	require.Equal(t, 1, w.ran("migrations"))
}

func TestE8TheEngineInheritsNoDescriptor(t *testing.T) {
	w := newWorld(t).elsewhere()
	lock := filepath.Join(t.TempDir(), "lock")
	w.spawn("flock", lock, w.program, "install", "shop", w.yaml(configMap("a"))).exits(0)
	w.spawn("flock", "--nonblock", lock, "true").exits(0)
}

// stallingRelay forwards to an address, and holds all traffic for 1.7 s in every 4.
func (w world) stallingRelay(address string) (relay string, stalling *atomic.Bool) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	w.t.Cleanup(func() { listener.Close() })
	stalling = &atomic.Bool{}
	forward := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(stalledWriter{to, stalling}, from) // the other end sees the connection close
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", address); err == nil {
				go forward(client, server)
				go forward(server, client)
			}
		}
	}()
	return listener.Addr().String(), stalling
}

type stalledWriter struct {
	io.Writer
	stalling *atomic.Bool
}

func (s stalledWriter) Write(data []byte) (int, error) {
	const period, stall = 4 * time.Second, 1700 * time.Millisecond
	if s.stalling.Load() {
		time.Sleep(stall - time.Duration(time.Now().UnixNano())%period)
	}
	return s.Writer.Write(data)
}

func TestE9AShortStallRestartsNothing(t *testing.T) {
	w := newWorld(t).team()
	relay, stalling := w.stallingRelay(strings.TrimPrefix(w.env[len(w.env)-1], "TEMPORAL_ADDRESS="))
	w.worker("--temporal-address", relay)
	run := w.deploy(shop, "--no-hooks", "--timeout=10s", "--set", "web.cpu=9000").says("cannot be scheduled")
	stalling.Store(true)
	run.exits(3)
	show := w.spawn(w.temporalProgram(), "workflow", "show", "--workflow-id", w.workflowID(), "-o", "json")
	history := show.exits(0).said()
	require.NotContains(t, history, "lastFailure")
}

func TestE9ATimeoutRunsFromTheStartOfItsStep(t *testing.T) {
	w := newWorld(t).elsewhere()
	w.deploy(shop, "--no-hooks", "--timeout=20s", "--set", "web.cpu=9000").says("cannot be scheduled")
	// No engine lives for the whole timeout, so only one that counts from the start can reach it.
	var restarted time.Time
	w.until(func() bool {
		if time.Since(restarted) > 15*time.Second {
			w.killEngine()
			w.belay("engine", "start").exits(0)
			restarted = time.Now()
		}
		return w.journal(1).State.Phase == release.Paused
	}, "for the timeout")
}

func TestE10AnyPathIsAHome(t *testing.T) {
	w := newWorld(t)
	parent := t.TempDir()
	w.home = filepath.Join(parent, "a%2Fb #c?d=e [f]* 'ü'")
	t.Cleanup(func() { stopEngine(w.home) })
	w.deploy(w.yaml(configMap("a")), "--require-approval").exits(3)
	w.belay("engine", "stop").exits(0)
	require.NotContains(t, w.belay("approve", "shop").exits(0).said(), "damaged")
	require.FileExists(t, filepath.Join(w.home, "data", "temporal.db"))
	entries, err := os.ReadDir(parent)
	require.NoError(t, err)
	require.Len(t, entries, 1)
}

func TestE11ADamagedRevisionSpoilsOnlyItsOwnRow(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"a", "b", "c"} {
		w.deploy(w.yaml(configMap(name))).exits(0)
	}
	w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: belay.journal.shop.v1},
  type: belay.dev/journal, stringData: {journal: damage}}`)
	w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.shop.v2},
  type: helm.sh/release.v1, stringData: {release: damage}}`)
	w.belay("history", "shop").exits(0, "is damaged", "not a readable Helm release", "Upgrade complete")
	require.Len(t, decode[[]release.Revision](w.belay("history", "shop", "-o", "json").exits(0)), 3)
}
