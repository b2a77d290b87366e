package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// requireHidden fails if a command's output, or anything that is kept of the run, has one of the secrets.
func (p *process) requireHidden(secrets ...string) {
	p.t.Helper()
	shown := p.said() + p.belay("status", "shop", "-o", "json").exits(0).said() +
		p.belay("status", "shop", "-o", "markdown").exits(0).said() + p.history()
	for _, secret := range secrets {
		require.NotContains(p.t, shown, secret)
	}
}

// printing is a script that prints the secrets, each of which it has only in two halves.
func printing(secrets ...string) string {
	script := "echo login failed with"
	for _, secret := range secrets {
		script += " " + secret[:2] + "''" + secret[2:]
	}
	return script
}

func TestALogIsMaskedWithAllThatItsPodCanSee(t *testing.T) {
	w := newWorld(t)
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: outside}, stringData: {db.ini: 'password = outsider'}}")
	gate, open := w.gated()
	secrets := []string{"inside-a-file", "outsider", "filled-in-later", "q7Zx2"}
	script := count + "; (" + scriptOf(gate) + "); " + printing(secrets...) + "; exit 1"
	hook := job("check", "helm.sh/hook: post-install", "backoffLimit: 0", "Never", script)
	run := w.deploy(w.yaml(
		`{apiVersion: v1, kind: Secret, metadata: {name: own}, `+
			`stringData: {app.env: "A=b\nDB=inside-a-file", pin: q7Zx2}}`,
		"{apiVersion: v1, kind: Secret, metadata: {name: blank}}",
		withPodField(hook, "volumes: [{name: v, projected: {sources: [{secret: {name: outside}}]}}]")))
	w.awaitMigrations(1)
	w.patch("v1/Secret/blank", "operator", `{"stringData": {"key": "filled-in-later"}}`)
	open()
	run.exits(3, "login failed with *** *** *** ***").requireHidden(secrets...)
}

func TestAProbesOutputAndADiffAreMaskedToo(t *testing.T) {
	w := newWorld(t)
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: referred-to}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {key: looked-up}}")
	const lookup = `{{ (lookup "v1" "Secret" .Release.Namespace "b").data.key | b64dec }}`
	chart := w.chart(deployment("web", runs("sleep 600")+", envFrom: [{secretRef: {name: a}}], "+
		"env: [{name: COPY, value: '"+lookup+"'}, {name: API_TOKEN, value: '{{ .Values.v }}'}], "+
		fmt.Sprintf("readinessProbe: {periodSeconds: 1, exec: {command: [sh, -c, %q]}}",
			printing("referred-to")+"; exit 1")))
	secrets := []string{"referred-to", "looked-up", "in-a-variable"}
	w.deploy(chart, "--set", "v=in-a-variable", "--require-approval", "--timeout=8s").exits(3).requireHidden(secrets...)
	w.belay("approve", "shop").exits(3, "login failed with ***").requireHidden(secrets...)
	w.belay("diff", "shop").exits(0, "COPY").requireHidden(secrets...)
}

func TestALogThatCannotBeMaskedIsOnlyForThoseWhoMayReadIt(t *testing.T) {
	w := newWorld(t)
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: outside}, stringData: {key: unreadable}}")
	hook := job("check", "helm.sh/hook: post-install", "backoffLimit: 0", "Never", printing("unreadable")+"; exit 1")
	source := w.yaml(withPodField(hook, "volumes: [{name: v, secret: {secretName: outside}}]"))
	run := w.blindTo("outside").deploy(source).exits(3, "This log is withheld")
	require.NotContains(t, run.said(), "unreadable")

	w.belay("status", "shop").exits(0, "login failed with unreadable")
	for _, reader := range []world{w, w.as(`[{apiGroups: [""], resources: [secrets], verbs: [get, list]}]`)} {
		require.NotContains(t, reader.belay("status", "shop", "-o", "json").exits(0, "withheld").said(), "unreadable")
	}
	require.NotContains(t, w.with("CI=true").belay("status", "shop").exits(0, "withheld").said(), "unreadable")
}

// blindTo is the same user, who may not read one Secret.
func (w world) blindTo(secret string) world {
	return w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/secrets/"+secret) {
			http.Error(reply, "a policy forbids it", http.StatusForbidden)
			return
		}
		cluster.ServeHTTP(reply, r)
	})
}

func TestAProbesOutputThatCannotBeMaskedIsLeftOut(t *testing.T) {
	w := newWorld(t)
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: outside}, stringData: {key: unreadable}}")
	app := deployment("web", probedBy(printing("unreadable")+"; exit 1")+", envFrom: [{secretRef: {name: outside}}]")
	w.blindTo("outside").deploy(w.yaml(app), "--timeout=6s").exits(3, "probe failed: ***").requireHidden("unreadable")
}

func TestTheValuesToCommitLeaveOutWhatTheChartHashes(t *testing.T) {
	w := newWorld(t)
	chart := w.objects(deployment("web", "image: '{{ .Values.image }}'"),
		"{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: '{{ sha256sum .Values.login }}'}}")
	w.deploy(chart, "--set", "image=app:missing,login=a").exits(3)
	w.belay("fix", "shop", "--set", "image=app:working,login=hunter2x").
		exits(0, "app:working").requireHidden("hunter2x")
}

func TestNotesAreUnmaskedOnlyWhereHelmPrintsThem(t *testing.T) {
	w := newWorld(t)
	chart := w.chart("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: {{ .Values.v }}}}",
		"templates/NOTES.txt", "Log in with {{ .Values.v }}")
	w.helm("install", "shop", chart, "--set", "v=made-by-helm").exits(0)
	require.Equal(t, "Log in with ***", w.status().Notes)

	w.deploy(chart, "--set", "v=tr0ub4dor").exits(0, "Log in with tr0ub4dor")
	w.belay("get", "notes", "shop").exits(0, "Log in with tr0ub4dor")
	w.deploy(chart, "--set", "v=tr0ub4dor", "-o", "json").exits(0, "Log in with ***").requireHidden("tr0ub4dor")
	w.belay("status", "shop", "--revision", "1").exits(0, "Log in with ***")
}

func TestTheWorkersChartMakesItsInstallerChooseTheRights(t *testing.T) {
	w := newWorld(t)
	template := func(args ...string) *process {
		return w.helm(append([]string{"template", "workers", "../../deploy/chart"}, args...)...)
	}
	template().exits(1, "rbac.namespaces", "rbac.impersonateServiceAccount")
	const adminEverywhere = `(?s)kind: ClusterRoleBinding\nmetadata:\n  name: \S+\nroleRef: [^\n]*name: "admin"`
	require.NotRegexp(t, adminEverywhere, template("--set", "rbac.namespaces={prod}").exits(0).said())
	require.NotRegexp(t, adminEverywhere, template("--set", "rbac.impersonateServiceAccount=a").exits(0).said())
	require.Regexp(t, adminEverywhere, template("--set", "rbac.namespaces={*}").exits(0).said())
}

func TestTheStatusSaysIfANotificationHasNotArrived(t *testing.T) {
	w := newWorld(t)
	var isUp atomic.Bool
	hook := w.serve(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		if !isUp.Load() {
			reply.WriteHeader(http.StatusBadGateway)
		}
	}))
	const undelivered = "has not been delivered to the webhook"
	says := func() bool { return strings.Contains(strings.Join(w.status().Warnings, "\n"), undelivered) }
	source := w.yaml(configMap("a"))

	w.elsewhere().with("CI=true").deploy(source, "--notify-url", hook.URL).exits(0, undelivered, "502")
	require.True(t, says(), "its engine has gone with its job")

	w.deploy(source, "--notify-url", hook.URL, "--require-approval").exits(3, undelivered)
	isUp.Store(true)
	w.until(func() bool { return !says() })
	require.NotContains(t, w.belay("approve", "shop").exits(0).said(), undelivered)
}
