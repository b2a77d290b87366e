package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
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

func TestADryRunOfAFixShowsItsDiffAndSendsNothing(t *testing.T) {
	w := newWorld(t)
	w.holdShop()
	w.belay("fix", "shop", "--set", "web.replicas=5,web.imag=x", "--dry-run").
		exits(0, "+  replicas: 5", "these keys change nothing", "web.imag")
	w.belay("fix", "shop", "--set", "migration.schema=9", "--dry-run").exits(1, "--rerun-hooks")
	status := w.status()
	require.Equal(t, release.Paused, status.Phase)
	require.Empty(t, status.Decisions)
}

func TestAPausedMemberLeadsToItsFleet(t *testing.T) {
	w := newWorld(t)
	f := w.fleet(shop, "values: {web: {image: 'lab/web:missing'}}", "", "")
	f.do("apply", "--grace=1s", "--max-attempts=1").exits(3)
	f.member(1).belay("status", "shop").exits(0, "see belay fleet status "+f.namespace)
	w.belay("fleet", "status", "fleet/"+f.namespace).exits(0, "1 on hold")
	w.belay("list", "--filter", "none").exits(0, "Add -A")
}
