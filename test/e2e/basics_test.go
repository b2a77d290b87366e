package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
)

func TestAFailurePausesAndRetryGoesOnFromThatStep(t *testing.T) {
	w := newWorld(t)
	w.installShop()
	w.belay("upgrade", "shop", shop, "--set", "web.envSecret=late", "--timeout", "10s").
		exits(3, `secret "late" not found`, "2 pods of revision 1 still serve", "Job/migrate ran", "--wait=hookOnly")
	require.Equal(t, release.Paused, w.status().Phase)
	require.Equal(t, []string{"deployed", "failed"}, w.helmHistory())
	require.Equal(t, 1, w.ran("announcements"))
	w.helm("history", "shop").exits(0, "paused at wait")
	w.belay("list", "--held").exits(0, "Paused")
	w.deploy(shop).exits(3, "--supersede")

	w.createLateSecret()
	w.until(func() bool { return w.status().Now[0].Ready }, "for status to show how things stand now")
	w.belay("retry", "shop", "--reason", "made the Secret").exits(0, "deployed at revision 2")
	require.Equal(t, []string{"superseded", "deployed"}, w.helmHistory())
	require.Equal(t, []int{2, 2}, []int{w.ran("migrations"), w.ran("announcements")})
	w.belay("retry", "shop").exits(1, "has ended")
	w.belay("history", "shop").exits(0, "admin", "made the Secret", "refused")
	require.NotContains(t, strings.Join(w.secretNames(), " "), "bundle")

	w.helm("uninstall", "shop").exits(0)
	w.until(func() bool { return len(w.secretNames()) == 1 }, "for the journals to go with their records")
}

func TestBadInputExitsOneAndTouchesNothing(t *testing.T) {
	w := newWorld(t)
	schema := w.chart(configMap("a"), "values.schema.json", `{"properties": {"n": {"type": "integer"}}}`)
	for phrase, args := range map[string][]string{
		"no chart, folder or file":   {"install", "shop", "./nowhere"},
		"all.yaml:1":                 {"install", "shop", w.chart("{{ .Values.a.b }}")},
		"want integer":               {"install", "shop", schema, "--set", "n=x"},
		"does not exist":             {"install", "shop", shop, "-f", "nowhere.yaml"},
		"not a release name":         {"install", "Shop!", shop},
		"add --install":              {"upgrade", "shop", shop},
		"--create-namespace":         {"install", "shop", shop, "-n", "nowhere"},
		"belay rollback NAME --yes":  {"upgrade", "shop", shop, "--atomic"},
		"must be positive":           {"install", "shop", shop, "--timeout=-1s"},
		"there is no shop":           {"status", "shop"},
		"all.yaml:1 and in":          {"install", "shop", w.yaml(configMap("a"), configMap("a"))},
		"would prune the whole":      {"install", "shop", w.yaml("# nothing")},
		"values apply only to chart": {"install", "shop", w.yaml(configMap("a")), "--set", "a=b"},
	} {
		w.belay(args...).exits(1, phrase)
	}
	w.with("KUBECONFIG=/nowhere").belay("install", "shop", shop).exits(1, "no kubeconfig")
	require.Empty(t, w.secretNames())

	w.deploy(schema).exits(0)
	w.belay("install", "shop", shop).exits(1, "is taken")
	require.Equal(t, release.Succeeded, w.status().Phase)
}

func TestNotesDetachAndTheEventStream(t *testing.T) {
	w := newWorld(t)
	withNotes := w.chart(configMap("a"), "templates/NOTES.txt", "Hello from {{ .Release.Name }}")
	w.deploy(withNotes).exits(0, "Hello from shop")
	gate, open := w.gated()
	w.deploy(shop, gate, "--detach").exits(0, "is Running")
	watch := w.belay("watch", "shop", "-o", "json")
	w.until(func() bool { return strings.Contains(watch.out.String(), "pre-upgrade/Job/migrate") })
	open()
	var last view.Event
	for line := range strings.Lines(watch.exits(0).out.String()) {
		require.NoError(t, json.Unmarshal([]byte(line), &last))
	}
	require.Equal(t, release.Succeeded, last.Status.Phase)
}

func TestTheEngineIsSharedStartsOnlyWhenNeededAndExitsOnlyWithNoOpenRun(t *testing.T) {
	w := newWorld(t).elsewhere().with("BELAY_ENGINE_IDLE=1s")
	w.belay("list").exits(0)
	w.belay("plan", "shop", shop).exits(0)
	require.NoDirExists(t, w.home)

	type engine struct{ PID int }
	steady := w.with("BELAY_ENGINE_IDLE=10m")
	first := steady.belay("engine", "start", "-o", "json")
	second := steady.belay("engine", "start", "-o", "json")
	require.Equal(t, decode[engine](first.exits(0)), decode[engine](second.exits(0)))
	steady.holdShop()
	w.belay("engine", "stop").exits(0)

	held := decode[engine](w.belay("engine", "start", "-o", "json").exits(0))
	w.createLateSecret()
	require.Never(t, func() bool { return !enginedir.Dir(w.home).Alive() }, 4e9, 1e8, "it exited with a run open")
	require.Equal(t, held, decode[engine](w.belay("engine", "status", "-o", "json").exits(0)))
	w.belay("retry", "shop").exits(0)
	w.until(func() bool { return !enginedir.Dir(w.home).Alive() }, "for the idle engine to exit")
	require.Equal(t, 2, w.ran("migrations"))
}

func TestDamagedDataIsSetAsideAndNewerFormatsAreRefusedUntouched(t *testing.T) {
	w := newWorld(t).elsewhere()
	w.holdShop()
	w.createLateSecret()
	w.killEngine()
	mark := filepath.Join(w.home, "data", "format.json")
	original, err := os.ReadFile(mark)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(mark, []byte(`{"format": 99, "id": "x"}`), 0o600))
	w.belay("retry", "shop").exits(1, "newer Belay")
	require.NoError(t, os.WriteFile(mark, original, 0o600))

	format := func(n string) {
		w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: belay.journal.shop.v2}, type: belay.dev/journal,
  stringData: {format: "` + n + `"}}`)
	}
	format("99")
	before := w.get("v1/Secret/belay.journal.shop.v2").GetResourceVersion()
	w.belay("retry", "shop").exits(1, "newer Belay")
	w.deploy(shop, "--supersede").exits(1, "newer Belay")
	require.Equal(t, before, w.get("v1/Secret/belay.journal.shop.v2").GetResourceVersion())
	format("1")

	w.killEngine()
	for _, name := range []string{"temporal.db", "temporal.db-wal"} {
		w.write(filepath.Join(w.home, "data", name), strings.Repeat("damage", 999))
	}
	w.belay("retry", "shop").exits(0, "is damaged")
	require.Equal(t, 2, w.ran("migrations"))
}

func TestS7RandomValuesSurviveARetryAndAFix(t *testing.T) {
	w := newWorld(t)
	const (
		made = `{{ $password := randAlphaNum 20 }}{{ $ca := genCA "x" 1 }}
{apiVersion: v1, kind: Secret, metadata: {name: made},
  data: {password: {{ b64enc $password }}, ca: {{ b64enc $ca.Cert }} } }`
		found = `{apiVersion: v1, kind: ConfigMap, metadata: {name: found},
  data: {{ (lookup "v1" "ConfigMap" .Release.Namespace "outside").data | toJson }} }`
		tellUsed = "echo {{ b64enc $password }} {{ b64enc $ca.Cert }} >>$LAB/NS.used"
	)
	hook := job("migrate", "helm.sh/hook: pre-install", "", "Never", tellUsed)
	documents := []string{made, found, hook, deployment("web", `image: "{{ .Values.image }}"`)}
	chart := w.chart(strings.Join(documents, "\n---\n"),
		"templates/z.yaml", `{{ if .Values.more }}# {{ randAlphaNum 20 }}{{ end }}`)
	w.apply(configMap("outside"))
	w.deploy(chart, "--set", "image=app:missing").exits(3)
	secret := w.data("v1/Secret/made")
	require.Equal(t, map[string]any{"a": "b"}, w.data("v1/ConfigMap/found"))

	w.patch("v1/ConfigMap/outside", "someone", `{"data": {"a": "changed"}}`)
	w.delete("v1/Secret/made")
	w.delete("v1/ConfigMap/found")
	w.belay("retry", "shop", "--force-conflicts").exits(3)
	require.Equal(t, secret, w.data("v1/Secret/made"))
	require.Equal(t, map[string]any{"a": "b"}, w.data("v1/ConfigMap/found"), "a retry looks nothing up again")

	w.belay("fix", "shop", "--set", "image=app:1,more=true").exits(0, "revision 1")
	require.Equal(t, secret, w.data("v1/Secret/made"))
	used, err := os.ReadFile(filepath.Join(lab.Dir, w.namespace+".used"))
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintln(secret["password"], secret["ca"]), string(used), "the hook ran once, with these")
}
