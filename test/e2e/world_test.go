package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
	"github.com/belay/belay/test/cluster"
)

// eventually is generous, since it costs nothing when all is well and two cores run many tests at once.
var eventually = 2 * time.Minute

var namespaces atomic.Int32

// world is one user with one namespace. Its release is always called shop.
type world struct {
	t                           testing.TB
	namespace, home, kubeconfig string
	env                         []string
	stdin                       string
	// program is the belay that the user has, and dir is the folder that commands run in.
	program, dir string
	// lifetime, if set, is how long its processes may run.
	lifetime time.Duration
	// user, if set, is who its processes run as.
	user *syscall.Credential
}

// newWorld is for a test that runs beside others.
func newWorld(t *testing.T) world {
	t.Parallel()
	return serialWorld(t)
}

func serialWorld(t testing.TB) world {
	w := world{
		t:          t,
		namespace:  fmt.Sprintf("n%d", namespaces.Add(1)),
		home:       filepath.Join(scratch, "home"),
		kubeconfig: lab.Kubeconfig,
	}
	w.program = belayProgram
	w.apply("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}")
	t.Cleanup(w.quieten)
	return w
}

// elsewhere is the same user on another machine: one with an empty home.
func (w world) elsewhere() world {
	w.home = filepath.Join(scratch, fmt.Sprintf("home-%d", namespaces.Add(1)))
	w.t.Cleanup(func() { stopEngine(w.home) })
	return w
}

func (w world) with(env ...string) world {
	w.env = slices.Concat(w.env, env)
	return w
}

// output is what a process has printed so far.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

type process struct {
	world
	*exec.Cmd
	out, err output
}

func (w world) spawn(program string, args ...string) *process {
	w.t.Helper()
	p := w.command(program, args...)
	require.NoError(w.t, p.Start())
	return p
}

// command is a process that has not been started.
func (w world) command(program string, args ...string) *process {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(w.lifetime, 2*eventually))
	p := &process{world: w, Cmd: exec.CommandContext(ctx, program, args...)}
	w.t.Cleanup(cancel)
	p.Env = slices.Concat([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(scratch, "user-"+w.namespace),
		"BELAY_HOME=" + w.home, "KUBECONFIG=" + w.kubeconfig, "HELM_NAMESPACE=" + w.namespace,
		"GORACE=atexit_sleep_ms=0",
	}, w.env)
	p.Stdin = strings.NewReader(w.stdin)
	p.Stdout = &p.out
	p.Stderr = &p.err
	p.WaitDelay = time.Second
	p.SysProcAttr = cmp.Or(cluster.DiesWithParent(), &syscall.SysProcAttr{})
	p.SysProcAttr.Credential = w.user
	p.Dir = w.dir
	return p
}

func (p *process) said() string { return p.err.String() + p.out.String() }

func (p *process) code() int {
	if p.ProcessState == nil {
		_ = p.Wait() // the exit code says how it went
	}
	return p.ProcessState.ExitCode()
}

// exits waits for the process, and checks its exit code and that it said each of the phrases.
func (p *process) exits(code int, phrases ...string) *process {
	p.t.Helper()
	require.Equal(p.t, code, p.code(), "%v said:\n%s", p.Args[1:], p.said())
	for _, phrase := range phrases {
		require.Contains(p.t, p.said(), phrase)
	}
	return p
}

// exitsAnyhow waits for the process, and returns what it said.
func (p *process) exitsAnyhow() string {
	p.code()
	return p.said()
}

func (p *process) says(phrase string) *process {
	p.t.Helper()
	p.until(func() bool { return strings.Contains(p.said(), phrase) }, "for %q in: %s", phrase, &p.err)
	return p
}

func (w world) until(condition func() bool, what ...any) {
	w.t.Helper()
	deadline := time.Now().Add(eventually)
	for !condition() {
		require.True(w.t, time.Now().Before(deadline), what...)
		time.Sleep(100 * time.Millisecond)
	}
}

func (w world) belay(args ...string) *process {
	w.t.Helper()
	return w.spawn(w.program, args...)
}
func (w world) helm(args ...string) *process {
	w.t.Helper()
	return w.spawn(helmProgram, args...)
}

func (w world) helm3(args ...string) *process {
	w.t.Helper()
	return w.spawn(helm3Program, args...)
}

// deploy installs or upgrades from a source, with no settling and little patience for trouble.
func (w world) deploy(source string, args ...string) *process {
	w.t.Helper()
	return w.belay(deployArgs(source, args...)...)
}

func deployArgs(source string, args ...string) []string {
	upgrade := []string{"upgrade", "--install", "shop", source, "--settle=0s", "--grace=1s", "--max-attempts=2"}
	return append(upgrade, args...)
}

func (w world) installShop(args ...string) {
	w.t.Helper()
	w.deploy(shop, args...).exits(0)
}

// holdShop leaves revision 2 paused at its wait, after its migration. Creating the Secret "late" lets a retry go on.
func (w world) holdShop() {
	w.t.Helper()
	w.installShop()
	w.deploy(shop, "--set", "web.envSecret=late").exits(3)
}

func (w world) createLateSecret() {
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: late}, stringData: {token: x}}")
}

// gated is a migration that runs until open is called.
func (w world) gated() (flag string, open func()) {
	gate := filepath.Join(lab.Dir, w.namespace+".gate")
	script := fmt.Sprintf("for i in $(seq 2400); do test -e %s && exit 0; sleep 0.1; done; exit 1", gate)
	return "--set-literal=migration.script=" + script, func() { w.write(gate, "") }
}

func decode[T any](p *process) (value T) {
	p.t.Helper()
	require.NoError(p.t, json.Unmarshal([]byte(p.out.String()), &value), p.said())
	return value
}

func (w world) status() release.Status {
	w.t.Helper()
	return decode[release.Status](w.belay("status", "shop", "-o", "json").exits(0))
}

// helmHistory is the status of each revision, as Helm has it.
func (w world) helmHistory() (statuses []string) {
	w.t.Helper()
	for _, line := range decode[[]struct{ Status string }](w.helm("history", "shop", "-o", "json").exits(0)) {
		statuses = append(statuses, line.Status)
	}
	return statuses
}

// ran counts the lines that one of the chart's hooks has written: "migrations" or "announcements".
func (w world) ran(what string) int {
	lines, _ := os.ReadFile(filepath.Join(lab.Dir, w.namespace+"."+what)) // no file means never
	return bytes.Count(lines, []byte("\n"))
}

func (w world) awaitMigrations(n int) {
	w.t.Helper()
	w.until(func() bool { return w.ran("migrations") == n }, "for migration %d", n)
}

var placeholder = regexp.MustCompile(`\bNS\b`)

// fill puts the namespace in place of the word NS.
func (w world) fill(text string) string { return placeholder.ReplaceAllString(text, w.namespace) }

// files writes name and content pairs to a new folder.
func (w world) files(pairs ...string) string {
	dir := w.t.TempDir()
	for pair := range slices.Chunk(pairs, 2) {
		path := filepath.Join(dir, pair[0])
		require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(w.t, os.WriteFile(path, []byte(w.fill(pair[1])), 0o700))
	}
	return dir
}

func (w world) write(path, content string) {
	require.NoError(w.t, os.WriteFile(path, []byte(content), 0o600))
}

func (w world) yaml(documents ...string) string {
	return w.files("all.yaml", strings.Join(documents, "\n---\n"))
}

func (w world) chart(template string, more ...string) string {
	files := []string{"Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}", "templates/all.yaml", template}
	return w.files(append(files, more...)...)
}

// killEngine kills this world's engine, which holds its home's lock and so still has the ID that it announced.
func (w world) killEngine() {
	w.t.Helper()
	require.NotEqual(w.t, filepath.Join(scratch, "home"), w.home, "the shared engine must not be killed")
	if engine, running := enginedir.Dir(w.home).Running(); running {
		require.NoError(w.t, syscall.Kill(engine.PID, syscall.SIGKILL))
		w.until(func() bool { // a command that had not connected yet starts another engine
			next, isUp := enginedir.Dir(w.home).Running()
			return !enginedir.Dir(w.home).Alive() || isUp && next.PID != engine.PID
		})
	}
}

func decodeText[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}
