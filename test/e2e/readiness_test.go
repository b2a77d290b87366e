package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/release"
)

func TestR1R2R13OrdinaryFailuresNameTheirTrueCause(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ set, reason, shown, timeout string }{
		"missing image": {
			"web.image=lab/web:missing", "ImagePullBackOff", `image "lab/web:missing" was not found`, "3m",
		},
		"pull secret": {
			"web.image=private.lab/web:1,web.pullSecret=login", "ImagePullBackOff",
			`pull secret "login" is missing`, "3m",
		},
		"crash":          {"web.script=echo boom; exit 1", "CrashLoopBackOff", "│ boom", "3m"},
		"env Secret":     {"web.envSecret=late", "CreateContainerConfigError", `secret "late" not found`, "3m"},
		"probe":          {"web.probe=echo db unreachable; exit 1", "Unhealthy", "db unreachable", "15s"},
		"unschedulable":  {"web.cpu=9000", "Unschedulable", "Insufficient cpu", "15s"},
		"hook, with log": {"migration.script=echo no such column; exit 1", "JobFailed", "│ no such column", "3m"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.installShop() // its healthy status must not pass for the upgrade's
			w.deploy(shop, "--set", c.set, "--timeout", c.timeout, "--settle=2s").exits(3, c.shown)
			w.quieten()
			events := lab.Client.CoreV1().Events(w.namespace)
			require.NoError(t, events.DeleteCollection(background, meta.DeleteOptions{}, meta.ListOptions{}))
			status := w.status()
			require.Equal(t, c.reason, status.Cause.Reason)
			require.NotEmpty(t, status.Events)
			w.belay("status", "shop").exits(0, c.shown)
		})
	}
}

func TestR2AFailingInitContainerShowsItsLog(t *testing.T) {
	w := newWorld(t)
	setup := "initContainers: [{name: setup, " + runs("echo no schema; exit 3") + "}]"
	w.deploy(w.yaml(withPodField(deployment("web", "image: app"), setup))).
		exits(3, `init container "setup" crashed with exit code 3`, "│ no schema")
}

func TestR3ALatePullSecretIsRetryingAndThenSuccess(t *testing.T) {
	w := newWorld(t)
	run := w.belay("install", "shop", shop, "--set", "web.image=private.lab/web:1,web.pullSecret=late").says("Retrying")
	w.until(func() bool { return w.status().Phase == release.Retrying })
	w.createLateSecret()
	run.exits(0)
	require.Empty(t, w.status().Decisions)
}

func TestR4WithNoPodTheOwnersEventsAreTheCause(t *testing.T) {
	t.Parallel()
	const restricted = `{apiVersion: v1, kind: Namespace,
  metadata: {name: NS, labels: {pod-security.kubernetes.io/enforce: restricted}}}`
	for name, c := range map[string]struct {
		obstruct       func(world)
		account, cause string
	}{
		"quota":          {func(w world) { w.limit("pods", 0) }, "default", "exceeded quota"},
		"ServiceAccount": {func(world) {}, "nobody", `serviceaccount "nobody" not found`},
		"Pod Security":   {func(w world) { w.apply(restricted) }, "default", `violates PodSecurity "restricted`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.until(func() bool { return w.get("v1/ServiceAccount/default") != nil }, "for the default account")
			c.obstruct(w)
			for _, owner := range []struct{ document, object, eventsOf string }{
				{deployment("web", "image: app"), "Deployment/web", "ReplicaSet/web-"},
				{job("migrate", "", "", "Never", "true"), "Job/migrate", "Job/migrate"},
			} {
				source := w.yaml(withPodField(owner.document, "serviceAccountName: "+c.account))
				w.deploy(source, "--supersede").exits(3, c.cause, "FailedCreate")

				status := w.status()
				require.Equal(t, owner.object, status.Cause.Object)
				require.Contains(t, status.Cause.Message, c.cause)
				require.NotEmpty(t, status.Events)
				require.Equal(t, "FailedCreate", status.Events[0].Reason)
				require.Contains(t, status.Events[0].Object, owner.eventsOf)
				require.Contains(t, status.Events[0].Message, c.cause)
			}
		})
	}
}

func TestR5R6OnlyTheLateWorkloadIsNamedAndTheTimeoutIsASignal(t *testing.T) {
	w := newWorld(t)
	probed := func(says string) string {
		return probedBy("echo " + says + "; exit 1")
	}
	w.apply(deployment("neighbour", probed("neighbour")))
	w.deploy(w.yaml(deployment("web", probed("older"))), "--timeout=4s", "--on-timeout=continue").
		exits(5, "Deployment/web")
	w.deploy(w.yaml(deployment("web", probed("newer")), deployment("fine", "image: app")), "--timeout=15s").exits(3)
	status := w.status()
	require.Equal(t, []string{"Deployment/web"}, status.Late)
	var events string
	for _, event := range status.Events {
		events += event.Message
	}
	require.Contains(t, events, "newer")
	require.NotContains(t, events, "older")
	require.NotContains(t, events, "neighbour")
	require.Contains(t, w.signals("timeout"), `"objects":["Deployment/web"]`)
	require.Contains(t, w.signals("timeout"), "newer")
	w.belay("skip", "shop").exits(0)
}

func TestR7ACrashLoopWaitsForItsDatabase(t *testing.T) {
	w := newWorld(t)
	up := "test -e $LAB/NS.gate"
	run := w.deploy(w.yaml(deployment("app", runs(up+" && sleep 600")), deployment("db", probedBy(up))))
	run.says("crashed")
	w.until(func() bool {
		cause := w.status().Cause
		return cause != nil && cause.Attempts >= 3
	})
	_, open := w.gated()
	open()
	run.exits(0)
}

func TestR8AFailedJobOrPodPausesAtOnceWithItsLog(t *testing.T) {
	w := newWorld(t)
	load := job("load", "", "backoffLimit: 0", "Never", "echo bad row; exit 1")
	w.belay("install", "shop", w.yaml(load)).exits(3, "Job/load", "│ bad row")
	w.until(func() bool { return w.get("v1/ServiceAccount/default") != nil })
	pod := `{apiVersion: v1, kind: Pod, metadata: {name: p},
  spec: {restartPolicy: Never, containers: [{name: c, ` + runs("echo oops; exit 1") + `}]}}`
	w.belay("install", "pod", w.yaml(pod)).exits(3, "Pod/p", "│ oops")
}

func TestR9CustomResourcesAreWaitedForWhereTheirCRDPromisesAStatus(t *testing.T) {
	t.Parallel()
	const (
		withStatus       = "subresources: {status: {}}, "
		generationSchema = `schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true,
  properties: {status: {type: object, properties: {observedGeneration: {type: integer}}}}}}`
		readyColumn = anySchema + `, additionalPrinterColumns: [
  {name: R, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}]`
		waitsForSynced = "belay.dev/ready-condition: Synced"
	)
	for name, c := range map[string]struct{ version, annotations, ready string }{
		"observedGeneration": {withStatus + generationSchema, "", "observedGeneration: 1"},
		"Ready column":       {withStatus + readyColumn, "", `conditions: [{type: Ready, status: "True"}]`},
		"annotation":         {withStatus + anySchema, waitsForSynced, `conditions: [{type: Synced, status: "True"}]`},
		"turned off":         {anySchema, waitsForSynced + `, belay.dev/wait: "false"`, ""},
		"no promise":         {anySchema, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.apply(crd(c.version))
			w.client(w.ref("NS.test/v1/Widget/one"))
			annotated := strings.Replace(widget, "name: one", "name: one, annotations: {"+c.annotations+"}", 1)
			run := w.deploy(w.yaml(annotated), "--timeout=4s")
			if c.ready != "" {
				run.exits(3, "Widget/one")
				ready := "{apiVersion: NS.test/v1, kind: Widget, metadata: {name: one}, status: {" + c.ready + "}}"
				w.applyAs("operator", "status", ready)
				run = w.belay("retry", "shop", "--timeout=1m")
			}
			run.exits(0)
		})
	}
}

func TestR10NoWaitForWhatCannotHappen(t *testing.T) {
	w := newWorld(t)
	w.apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NS},
  provisioner: x/y, volumeBindingMode: WaitForFirstConsumer}`)
	source := func(image string) string {
		const unusedClaim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c},
  spec: {storageClassName: NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}`
		return w.yaml(
			unusedClaim,
			job("later", "", "suspend: true", "Never", "true"),
			workload("Deployment", "paused", "paused: true", image),
			workload("Deployment", "zero", "replicas: 0", image),
			workload("StatefulSet", "manual", "updateStrategy: {type: OnDelete}", image),
			workload("DaemonSet", "agent", "", image),
			workload("StatefulSet", "canary", "replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}", image))
	}
	w.deploy(source("image: app:1")).exits(0)
	w.deploy(source("image: app:2")).
		exits(0, "WaitForFirstConsumer", "suspended", "is paused", "no replicas", "OnDelete", "partition")
}

func TestR11AStuckStatefulSetPodIsNamedAndDeletedOnRequest(t *testing.T) {
	w := newWorld(t)
	chart := w.chart(workload("StatefulSet", "db", "", `image: "{{ .Values.image }}"`))
	w.deploy(chart, "--set", "image=db:missing").exits(3)
	w.belay("fix", "shop", "--set", "image=db:1").exits(3, "blocks the rollout", "--delete-pod db-0")
	w.belay("retry", "shop", "--delete-pod", "db-0").exits(0)
}

func TestR12S11AnAccountWithFewRightsInOneNamespace(t *testing.T) {
	w := newWorld(t).as(`[{apiGroups: ["", apps, batch], verbs: [get, list, create, update, patch, delete],
  resources: [secrets, configmaps, services, persistentvolumeclaims, deployments, replicasets, jobs, pods]}]`)
	w.installShop()
	w.deploy(shop, "--set", "web.script=echo boom; exit 1", "--settle=3s").
		exits(3, "crashed with exit code 1", "may not read events", "may not read logs")
	w.belay("rollback", "shop", "--yes").exits(0)
	w.deploy(w.yaml("{apiVersion: v1, kind: ServiceAccount, metadata: {name: x}}")).exits(1, "forbidden")
	w.belay("uninstall", "shop", "--yes").exits(0)
	require.Empty(t, w.secretNames())
}

func TestHostileLogsHarmNeitherTheTerminalNorTheHistory(t *testing.T) {
	w := newWorld(t)
	noise := `printf '\033[2J\033]0;title\007\377\376\000'; head -c 3000000 /dev/zero | tr '\0' x; ` +
		"echo; echo last words; exit 1"
	said := w.deploy(shop, "--set-literal", "migration.script="+noise).exits(3, "last words").said()
	require.NotContains(t, said, "\x1b")
	require.Less(t, len(said), 20_000)
	require.Less(t, len(w.history()), 200_000)
	require.NotContains(t, w.history(), "last words")
}

func TestAnAPIServerInTroubleIsRetryingAndNeverAWrongVerdict(t *testing.T) {
	var mode atomic.Value
	mode.Store("")
	w := newWorld(t).behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		switch mode.Load() {
		case "down":
			hangUp()
		case "throttling":
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			ctx, drop := context.WithTimeout(r.Context(), 20*time.Second)
			defer drop()
			if r.URL.Query().Has("watch") {
				time.AfterFunc(time.Second, drop)
			}
			cluster.ServeHTTP(w, r.WithContext(ctx))
		}
	})
	gate, open := w.gated()
	run := w.deploy(shop, gate, "--timeout=25s")
	w.awaitMigrations(1)
	mode.Store("throttling")
	run.says("throttling")
	mode.Store("down")
	open()
	run.exits(3, "cannot be reached", "only Temporal knows")
	require.Equal(t, release.Paused, w.status().Phase)
	mode.Store("")
	w.belay("retry", "shop").exits(0)
	require.Equal(t, 1, w.ran("migrations"))
}

func TestAReplicationControllerIsJudgedByItsPods(t *testing.T) {
	w := newWorld(t)
	const controller = `{apiVersion: v1, kind: ReplicationController, metadata: {name: %s},
  spec: {template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: %q}]}}}}`
	w.deploy(w.yaml(fmt.Sprintf(controller, "a", "app:missing"))).exits(3, "ReplicationController/a", "was not found")
	w.belay("fix", "shop", w.yaml(fmt.Sprintf(controller, "b", "app:1"))).exits(0, "1 object ready")
}
