package e2e

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

const (
	holdPrompt     = "or Enter to leave it on hold: "
	rollbackPrompt = "Roll shop back to revision 1? [y/N] "
	ctrlC          = "\x03"
)

// terminal is a command whose controlling terminal is a pty, as if a person had typed it.
type terminal struct {
	process *process
	device  *os.File
	// drained is closed once all that the command has printed is read.
	drained chan struct{}
	// seen is how much of the output the test has waited for.
	seen int
}

func (w world) onTerminal(args ...string) *terminal {
	w.t.Helper()
	p := w.with("TERM=xterm").command(w.program, args...)
	p.Stdin = nil // pty connects the streams that are not set
	p.Stdout = nil
	p.Stderr = nil
	device, err := pty.StartWithSize(p.Cmd, &pty.Winsize{Rows: 50, Cols: 200})
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = device.Close() })
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(&p.err, device) // a pty's output ends with an error
	}()
	return &terminal{process: p, device: device, drained: drained}
}

// shows waits for each phrase in turn, in the output that follows the last one.
func (tty *terminal) shows(phrases ...string) *terminal {
	p := tty.process
	p.t.Helper()
	for _, phrase := range phrases {
		position := func() int { return strings.Index(p.said()[tty.seen:], phrase) }
		p.until(func() bool { return position() >= 0 }, "for %q after byte %d of: %s", phrase, tty.seen, &p.err)
		tty.seen += position() + len(phrase)
	}
	return tty
}

func (tty *terminal) presses(keys string) *terminal {
	tty.process.t.Helper()
	_, err := tty.device.WriteString(keys)
	require.NoError(tty.process.t, err)
	return tty
}

// answers waits for the question, and then types a line.
func (tty *terminal) answers(question, line string) *terminal {
	tty.process.t.Helper()
	return tty.shows(question).presses(line + "\r")
}

func (tty *terminal) exits(code int, phrases ...string) {
	tty.process.t.Helper()
	tty.process.code()
	<-tty.drained
	tty.process.exits(code, phrases...)
}

// decided lists the actions of the run's decisions, whether carried out or refused.
func (w world) decided() (actions []release.Action) {
	w.t.Helper()
	for _, decision := range w.status().Decisions {
		actions = append(actions, decision.Action)
	}
	return actions
}

// imageChart is one Deployment, whose image is the value image.
func (w world) imageChart() string { return w.chart(deployment("web", "image: '{{ .Values.image }}'")) }

func TestThePromptTakesAChoiceWithItsFlagsAndAsksAgainAfterAWrongOne(t *testing.T) {
	w := newWorld(t)
	tty := w.onTerminal(deployArgs(w.imageChart(), "--set", "image=app:missing")...)
	tty.shows("shop is paused at revision 1", "retry, skip, fix, abort")
	tty.answers(holdPrompt, "approve").shows("that is not one of the choices")
	tty.answers(holdPrompt, "retry --set image=app:1").shows("unknown flag: --set")
	require.Empty(t, w.decided())

	tty.answers(holdPrompt, `fix --set image=app:1 --reason "wrong tag"`).exits(0, "shop is deployed at revision 1")
	require.Equal(t, "app:1", w.webImage())
	require.Equal(t, []release.Action{release.ActionFix}, w.decided())
	require.Equal(t, "wrong tag", w.status().Decisions[0].Reason)
}

func TestThePromptTakesTheSuggestedCommand(t *testing.T) {
	w := newWorld(t)
	tty := w.onTerminal(deployArgs(w.yaml(configMap("a")), "--require-approval", "--kube-context", "lab")...)
	tty.shows(holdPrompt)
	suggested := regexp.MustCompile(`(belay approve [^\r\n]*)`).FindStringSubmatch(tty.process.said())
	require.NotNil(t, suggested, tty.process.said())
	require.Equal(t, w.fill("belay approve shop -n NS --kube-context lab"), suggested[1])
	require.Nil(t, w.get("v1/ConfigMap/a"))

	tty.presses(suggested[1]+"\r").exits(0, "shop is deployed at revision 1")
	require.NotNil(t, w.get("v1/ConfigMap/a"))
}

func TestAtThePromptEnterAndCtrlCLeaveTheHoldAndAbortEndsTheRun(t *testing.T) {
	w := newWorld(t)
	w.onTerminal(deployArgs(w.imageChart(), "--set", "image=app:missing")...).answers(holdPrompt, "").exits(3)
	held := w.status()
	require.Equal(t, release.Paused, held.Phase)

	w.onTerminal("watch", "shop").shows(holdPrompt).presses(ctrlC).exits(3)
	require.Equal(t, held.Hold, w.status().Hold)
	require.Empty(t, w.decided())

	w.onTerminal("retry", "shop").shows(holdPrompt).presses(ctrlC).exits(3)
	require.Equal(t, release.Paused, w.status().Phase)

	w.onTerminal("watch", "shop").answers(holdPrompt, "abort").exits(4, "revision 1 was aborted")
	require.Equal(t, release.Aborted, w.status().Phase)
	require.Equal(t, []release.Action{release.ActionRetry, release.ActionAbort}, w.decided())
}

func TestARollbackOnATerminalNeedsAYes(t *testing.T) {
	w := newWorld(t)
	chart := w.imageChart()
	w.deploy(chart, "--set", "image=app:1").exits(0)
	tty := w.onTerminal(deployArgs(chart, "--set", "image=app:missing")...)
	tty.answers(holdPrompt, "rollback").shows("may have changed data: Deployment/web")
	tty.answers(rollbackPrompt, "").shows("nothing was changed")
	w.onTerminal("rollback", "shop").answers(rollbackPrompt, "n").exits(1, "nothing was changed")
	require.Equal(t, release.Paused, w.status().Phase)
	require.Equal(t, "app:missing", w.webImage())

	tty.answers(holdPrompt, "rollback").answers(rollbackPrompt, "y").exits(0, "revision 3")
	require.Equal(t, "app:1", w.webImage())
	require.Equal(t, []string{"superseded", "failed", "deployed"}, w.helmHistory())
}

// The command starts its own engine here, which the terminal's signal must not reach.
func TestCtrlCDuringARunOnlyDetaches(t *testing.T) {
	w := newWorld(t).elsewhere()
	gate, open := w.gated()
	tty := w.onTerminal(deployArgs(shop, gate)...)
	w.awaitMigrations(1)
	tty.shows("migrate").presses(ctrlC).exits(1, "Detached. The run continues", w.fill("belay watch shop -n NS"))
	require.Equal(t, release.Running, w.status().Phase)

	open()
	w.until(func() bool { return w.ran("announcements") == 1 }, "for the run to go on with nobody watching")
	w.belay("watch", "shop").exits(0, "shop is deployed at revision 1")
	require.Empty(t, w.decided())
	require.Equal(t, 1, w.ran("migrations"))
}
