package e2e

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// logLine has the fields of the engine's log that tests look at.
type logLine struct {
	Msg, Release, Namespace, Step     string
	Action, By, Refused, Doing, Error string
}

// engineLog is the text of the engine's log.
func (w world) engineLog() string {
	w.t.Helper()
	log, err := os.ReadFile(filepath.Join(w.home, "engine.log"))
	require.NoError(w.t, err)
	return string(log)
}

// logged lists the lines with the message. It requires all lines to be JSON, and these to name the release and a step.
func (w world) logged(message string) (lines []logLine) {
	w.t.Helper()
	for text := range strings.Lines(w.engineLog()) {
		var line logLine
		require.NoError(w.t, json.Unmarshal([]byte(text), &line), text)
		if line.Msg != message {
			continue
		}
		require.Equal(w.t, "shop", line.Release, text)
		require.Equal(w.t, w.namespace, line.Namespace, text)
		require.NotEmpty(w.t, line.Step, text)
		lines = append(lines, line)
	}
	return lines
}

func TestTheEngineLogsTriesDecisionsAndDroppedErrorsButNoSecret(t *testing.T) {
	w := newWorld(t).elsewhere()
	const password = "tr0ub4dor-and-three"
	broken := w.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
	}))
	// The API server refuses the selector, and quotes it, with the password in it.
	values := "password=" + password + ",web.selector=" + password + "!"
	w.deploy(shop, "--set", values, "--no-preflight", "--notify-url", broken.URL+"/hook-token").exits(3)
	held := w.status().Hold.Step
	w.belay("approve", "shop").exits(1, "not a choice")
	w.belay("fix", "shop", "--set", "web.selector=web").exits(0)
	steps := w.status().Steps
	w.belay("engine", "stop").exits(0) // so that the log is whole

	var ended []string
	for _, line := range w.logged("Try ended") {
		ended = append(ended, line.Step)
	}
	require.NotEmpty(t, steps)
	for _, step := range steps {
		require.Contains(t, ended, step.ID)
	}

	failed := w.logged("Try failed")
	require.NotEmpty(t, failed)
	require.Equal(t, held, failed[0].Step)
	require.Contains(t, failed[0].Error, `Invalid value: "***!"`)

	decisions := w.logged("Decision")
	require.Len(t, decisions, 2)
	for i, action := range []string{"approve", "fix"} {
		require.Equal(t, action, decisions[i].Action)
		require.Equal(t, "admin", decisions[i].By)
		require.Equal(t, held, decisions[i].Step)
	}
	require.Contains(t, decisions[0].Refused, "not a choice")
	require.Empty(t, decisions[1].Refused)

	var undelivered []string
	for _, line := range w.logged("Error dropped") {
		if line.Doing == "sending a notification" {
			undelivered = append(undelivered, line.Error)
		}
	}
	const answer = "it answered 500 Internal Server Error"
	require.Equal(t, []string{answer}, slices.Compact(undelivered))

	for _, secret := range []string{password, base64.StdEncoding.EncodeToString([]byte(password)), "hook-token"} {
		require.NotContains(t, w.engineLog(), secret)
	}
}

func TestTheLogDoesNotRepeatWhatATemplateSaysOfTheChartsOwnValues(t *testing.T) {
	w := newWorld(t).elsewhere()
	const password = "tr0ub4dor-and-three"
	w.deploy(w.chart("{{ fail .Values.password }}", "values.yaml", "password: "+password)).exits(1)
	w.belay("engine", "stop").exits(0)
	require.Len(t, w.logged("Try refused its input"), 1)
	require.NotContains(t, w.engineLog(), password)
}
