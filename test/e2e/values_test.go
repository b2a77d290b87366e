package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
)

const settingsTemplate = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, " +
	"data: {all: {{ .Values.settings | toJson | quote }}}}"

func (w world) settings() string { return manifest.String(w.data("v1/ConfigMap/settings"), "all") }

func TestAParentsNullRemovesADefaultForAsLongAsHelm3WouldHaveIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ dependencies, values string }{
		"a folder": {"", "sub: {settings: {debug: null}}"},
		"an alias": {", dependencies: [{name: sub, version: 1.0.0, alias: other}]", "other: {settings: {debug: null}}"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			chart := w.chart("", "Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0"+c.dependencies+"}",
				"values.yaml", c.values+"\nglobal: {trace: null}",
				"charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}",
				"charts/sub/values.yaml", "{settings: {keep: a, debug: b}, global: {trace: c}}",
				"charts/sub/templates/all.yaml", `{{ $_ := merge .Values.settings .Values.global }}`+settingsTemplate)
			w.helm3("install", "shop", chart).exits(0)
			const asByHelm3 = `{"keep":"a"}`
			require.JSONEq(t, asByHelm3, w.settings())
			for _, flag := range []string{
				"--set=a=1", "--reuse-values", "--reuse-values", "--server-side=true", "--set=a=2",
			} {
				w.deploy(chart, flag).exits(0)
				require.JSONEq(t, asByHelm3, w.settings(), flag)
			}
		})
	}
}

func TestANullRemovesAReusedValue(t *testing.T) {
	t.Parallel()
	for _, reuse := range []string{"--reuse-values", "--reset-then-reuse-values"} {
		t.Run(reuse, func(t *testing.T) {
			w := newWorld(t)
			chart := w.chart(settingsTemplate, "values.yaml", "settings: {mode: plain, level: low}")
			w.deploy(chart, "--set", "settings.debug=on,settings.level=high").exits(0)
			w.deploy(chart, reuse, "--set", "settings.debug=null,settings.level=null").exits(0)
			require.JSONEq(t, `{"mode":"plain"}`, w.settings())
			require.JSONEq(t, `{"settings": {"level": null}}`,
				w.helm("get", "values", "shop", "-o", "json").exits(0).said())
			w.deploy(chart, reuse, "--set", "other=1").exits(0)
			require.JSONEq(t, `{"mode":"plain"}`, w.settings())
		})
	}
}

func TestABinaryValueIsNeverReusedDamaged(t *testing.T) {
	w := newWorld(t)
	chart := w.chart(
		"{apiVersion: v1, kind: Secret, metadata: {name: keys}, data: {a: {{ b64enc .Values.tls.store }}}}")
	store := "--set-file=tls.store=" + filepath.Join(w.files("store", "\xfe\xed\xfe\xed\x00"), "store")
	w.deploy(chart, store).exits(0)
	for _, reuse := range [][]string{nil, {"--reuse-values", "--set=a=1"}, {"--reset-then-reuse-values"}} {
		w.deploy(chart, reuse...).exits(1, "tls.store was binary", "--set-file")
	}
	w.deploy(chart, "--reuse-values", store).exits(0)
	require.Equal(t, "/u3+7QA=", w.data("v1/Secret/keys")["a"])
}

func TestTheNextRunDoesNotUndoAFixUnasked(t *testing.T) {
	w := newWorld(t)
	chart := w.imageChart()
	w.deploy(chart, "--set", "image=app:missing").exits(3)
	w.belay("fix", "shop", "--set", "image=app:2,dbPassword=hunter22").exits(0, "image: app:2", "dbPassword: '***'")

	const stale = "image=app:missing,dbPassword=hunter22,other=1"
	w.elsewhere().deploy(chart, "--set", stale).exits(3, "would undo the fix that", "in revision 1", "value of image")
	w.deploy(chart, "--reuse-values", "--set", "other=2", "--supersede").exits(0)
	w.belay("plan", "shop", chart, "--set", stale).exits(0, "would need approval")
	w.deploy(chart, "--set", stale).exits(3, "would undo the fix")
	require.Equal(t, "app:2", w.webImage())

	w.deploy(chart, "--set", "image=app:2,dbPassword=hunter22", "--supersede").exits(0)
	require.NotContains(t, w.belay("plan", "shop", chart, "--set", stale).exits(0).said(), "approval")
}

func TestAFixOfTheSourceIsNotUndoneEither(t *testing.T) {
	w := newWorld(t)
	w.deploy(w.yaml(deployment("web", "image: app:missing"))).exits(3)
	w.belay("fix", "shop", w.yaml(deployment("web", "image: app:2"))).exits(0)
	w.deploy(w.yaml(deployment("web", "image: app:missing"), configMap("new"))).exits(3, "would undo", "Deployment/web")
	w.deploy(w.yaml(deployment("web", "image: app:3")), "--supersede").exits(0)
}

func TestAReleaseWithRecordsInConfigMapsIsNotInstalledAfresh(t *testing.T) {
	w := newWorld(t)
	chart := w.chart(configMap("a"))
	w.with("HELM_DRIVER=configmap").helm("install", "shop", chart).exits(0)
	w.deploy(chart).exits(1, "are stored in ConfigMaps")
}

func TestAFixIsKnownByWhatItRenders(t *testing.T) {
	w := newWorld(t)
	umbrella := func(image string) string {
		return w.chart("", "values.yaml", "a: b",
			"charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}",
			"charts/sub/values.yaml", "image: "+image,
			"charts/sub/templates/all.yaml", deployment("web", "image: '{{ .Values.image }}'"))
	}
	broken, working := umbrella("app:missing"), umbrella("app:1")
	w.deploy(broken).exits(3)
	w.belay("fix", "shop", working).exits(0)
	w.helm("upgrade", "shop", working).exits(0)
	w.deploy(broken).exits(3, "would undo the fix", "Deployment/web")

	w.belay("fix", "shop", "--set", "sub.image=app:2").exits(0)
	w.deploy(umbrella("app:2"), "--reset-values").exits(0)
}

func TestABinaryValueThatYAMLHasDamagedIsRefused(t *testing.T) {
	w := newWorld(t)
	chart := w.chart("{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: '{{ b64enc .Values.store }}'}}")
	values := func(text string) string { return w.files("v.yaml", text) + "/v.yaml" }
	w.deploy(chart, "-f", values("store: !!binary /u0AAg==")).exits(1, "store is binary")
	w.deploy(chart, "-f", values(`store: "a text with \uFFFD"`)).exits(0)
}
