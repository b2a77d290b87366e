package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACommandInTheWrongNamespaceGetsAHint(t *testing.T) {
	w := newWorld(t)
	name := "only-" + w.namespace
	chart := w.chart(configMap("a"))
	w.belay("install", name, chart).exits(0)
	wrong := serialWorld(t)
	for _, args := range [][]string{
		{"status", name}, {"retry", name}, {"history", name}, {"rollback", name, "--yes"}, {"upgrade", name, chart},
	} {
		wrong.belay(args...).exits(1, "release not found", "add -n "+w.namespace+"\n")
	}
	require.NotContains(t, wrong.belay("status", name+"-not").exits(1).said(), "add -n")

	confined := wrong.as(`[{apiGroups: [""], resources: [secrets], verbs: [get, list]}]`)
	confined.belay("status", name).exits(1, "add -n NAMESPACE")
}

func TestAnErrorThatQuotesAnotherProgramIsLabelledOnce(t *testing.T) {
	w := newWorld(t)
	renderer := w.files("fail", "#!/bin/sh\necho 'Error: boom' >&2; exit 1") + "/fail"
	require.NoError(t, os.Chmod(renderer, 0o700))
	said := w.belay("plan", "shop", shop, "--post-renderer", renderer).exits(1, "boom").said()
	require.Equal(t, 1, strings.Count(said, "Error:"), said)
}
