package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	autoscaling "k8s.io/api/autoscaling/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/release"
)

func changesOf(diff release.Diff) (lines []string) {
	for _, change := range diff.Changes {
		lines = append(lines, string(change.Action)+" "+change.Object)
	}
	return lines
}

func TestTheRecordSaysWhatChangedAndWhyItPausedAlsoAfterTheFix(t *testing.T) {
	w := newWorld(t)
	w.helm("install", "shop", shop).exits(0)
	w.deploy(shop, "--set=web.image=lab/web:missing,migration.schema=2,password=another-secret", "--description=v2").
		exits(3, `.image: "lab/sh:1" → "lab/web:missing"`)

	onCall := w.elsewhere()
	diff := decode[release.Diff](onCall.belay("diff", "shop", "-o", "json").exits(0))
	require.Equal(t, []string{"update Job/migrate", "update Secret/web", "update Deployment/web"}, changesOf(diff))
	printed := onCall.belay("diff", "shop", "1", "2", "-o", "markdown").exits(0, "```diff", "lab/web:missing").said()
	require.NotRegexp(t, "correct-horse|another-secret", printed)
	onCall.belay("diff", "shop", "1", "9").exits(1, "has no revision 9")
	onCall.belay("drift", "shop").exits(0)
	require.NoDirExists(t, onCall.home)

	w.belay("fix", "shop", "--set", "web.image=lab/web:2", "--reason", "a typo").exits(0)
	w.installShop("--reuse-values")
	status := decode[release.Status](w.belay("status", "shop", "--revision=2", "-o", "json").exits(0))
	require.Equal(t, "v2", status.Description)
	require.Len(t, status.Holds, 1)
	hold := status.Holds[0]
	require.Contains(t, hold.Cause.Message, "lab/web:missing")
	require.NotEmpty(t, hold.Events)
	require.Equal(t, "web.image", hold.Answer.Set)
	for _, step := range status.Steps {
		require.False(t, step.StartedAt.IsZero(), step.ID)
		require.False(t, step.EndedAt.Before(step.StartedAt), step.ID)
	}
	w.belay("history", "shop").exits(0, "lab/web:missing", "set web.image")
	w.belay("status", "shop", "--revision=1").exits(0, "revision 1")
	w.belay("rollback", "shop", "--dry-run").exits(0, "to revision 2, as revision 4")

	var times []time.Time
	for line := range strings.Lines(w.belay("watch", "shop", "-o", "json").exits(0).out.String()) {
		times = append(times, decodeText[view.Event](t, line).Time)
	}
	require.True(t, slices.IsSortedFunc(times, time.Time.Compare), times)
	require.True(t, times[0].Before(times[len(times)-1]), times)
}

func TestAPlanShowsItsDiffBesideARefusal(t *testing.T) {
	w := newWorld(t)
	w.installShop()
	w.belay("plan", "shop", shop, "--set=web.selector=other,migration.schema=2").
		exits(1, "immutable", "update Job/migrate", "update Service/web", "would be refused")
}

func TestDriftIsWhatPeopleChangedAndNotWhatTheClusterDid(t *testing.T) {
	for tool, install := range map[string]func(world) *process{
		"Belay":  func(w world) *process { return w.deploy(shop) },
		"Helm 3": func(w world) *process { return w.helm3("install", "shop", shop, "--wait") },
	} {
		t.Run(tool, func(t *testing.T) {
			w := newWorld(t)
			install(w).exits(0)
			w.patch(web, "sidecar-injector", `{"metadata": {"annotations": {"injected": "yes"}}}`)
			w.belay("drift").exits(0, "matches revision 1")

			w.patch(web, "kubectl-edit", `{"spec": {"replicas": 1, "template": {"spec": {"containers": [
			  {"name": "web", "env": [{"name": "DEBUG", "value": "1"}], "resources": {"requests": null}}]}}}}`)
			w.patch("v1/Secret/web", "kubectl-patch", `{"stringData": {"password": "changed-by-hand"}}`)
			w.delete("v1/ConfigMap/banner")
			w.apply(
				`{apiVersion: v1, kind: ConfigMap, metadata: {name: stray, labels: {app.kubernetes.io/managed-by: Helm},
			  annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: NS}}}`,
			)
			before := w.get(web).GetGeneration()

			report := w.belay("drift", "shop", "-o", "json").exits(2)
			require.NotContains(t, report.said(), "changed-by-hand")
			var found []string
			for _, d := range decode[[]release.Drift](report)[0].Differences {
				found = append(found, strings.TrimSpace(fmt.Sprintln(d.Action, d.Object+d.Field, d.By)))
			}
			const container = `Deployment/web.spec.template.spec.containers[name="web"]`
			require.ElementsMatch(t, []string{
				"update Secret/web.data.password kubectl-patch",
				"delete ConfigMap/banner",
				"update Deployment/web.spec.replicas kubectl-edit",
				"create " + container + ".env kubectl-edit",
				"delete " + container + ".resources.requests",
				"create ConfigMap/stray someone",
			}, found)
			require.Equal(t, before, w.get(web).GetGeneration())
			require.Nil(t, w.get("v1/ConfigMap/banner"))

			_, err := lab.Client.AppsV1().Deployments(w.namespace).UpdateScale(background, "web",
				&autoscaling.Scale{ObjectMeta: meta.ObjectMeta{Name: "web", Namespace: w.namespace}},
				meta.UpdateOptions{})
			require.NoError(t, err)
			w.belay("drift").exits(2, ".spec.replicas: 2 → 0")
		})
	}
}

func TestAHooksLogIsStreamedMaskedToAnyMachine(t *testing.T) {
	w := newWorld(t)
	gate, open := w.gated()
	chatty := strings.Replace(gate, "script=", "script=echo step one with correct-horse-battery; ", 1)
	started := w.deploy(shop, chatty).says("migrate │ step one with ***")
	watching := w.elsewhere().belay("watch", "shop").says("migrate │ step one with ***")
	quiet := w.belay("watch", "shop", "--no-logs").says("Job/migrate")
	open()
	require.Equal(t, 1, strings.Count(started.exits(0).said(), "step one"))
	require.NotContains(t, watching.exits(0).said(), "correct-horse")
	require.NotContains(t, quiet.exits(0).said(), "step one")
	require.NotContains(t, w.history(), "step one")
	require.NotContains(t, w.deploy(shop, chatty, "--no-logs").exits(0).said(), "step one")
}

func TestMaskingSparesTheReleasesNamesAndFollowsValuesFromAPlugin(t *testing.T) {
	w := newWorld(t)
	const script = "echo orders, {{ .Values.token }} and postgres://app:{{ .Values.plain }}@db/x; exit 1"
	chart := w.chart("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {DB_USER: orders}}\n---\n" +
		job("orders-migrate", "helm.sh/hook: post-install", "backoffLimit: 0", "Never", script))
	decrypted := w.files("secrets.yaml.dec", "token: from-the-plugin") + "/secrets.yaml.dec"
	values := []string{"-f", decrypted, "--set=plain=in-a-url"}

	printed := w.belay(append([]string{"plan", "shop", chart}, values...)...).exits(0).said()
	printed += w.deploy(chart, values...).
		exits(3, "Job/orders-migrate", "orders, *** and postgres://app:***@db/x").
		said()
	printed += w.belay("diff", "shop").exits(0, "orders-migrate").said()
	printed += w.belay("plan", "shop", chart, "--reuse-values").exitsAnyhow()
	require.NotRegexp(t, `from-the-plugin|in-a-url|\*\*\*-migrate`, printed)
}
