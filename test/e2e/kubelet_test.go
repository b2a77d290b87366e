package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These tests run on the simulated node and, with -real-node, on a real kubelet, and expect the same of both.

// serves is a container that runs until it is told to stop.
var serves = runs(`trap "exit 0" TERM; echo listening; sleep 3600 & wait`)

const crash = "echo no such table; exit 1"

// failingProbe allows for a slow machine.
func failingProbe(kind string) string {
	const times = "periodSeconds: 3, timeoutSeconds: 10, failureThreshold: 2"
	return fmt.Sprintf(", %sProbe: {%s, exec: {command: [sh, -c, %q]}}", kind, times, crash)
}

func TestOnAnyNodeEachKindOfFailureNamesItsCause(t *testing.T) {
	t.Parallel()
	web := func(container string) string { return deployment("web", container) }
	for name, row := range map[string]struct {
		object, reason string
		shown          []string
		// mayPass is set for a failure that pauses only at the timeout.
		mayPass bool
	}{
		"missing image": {
			object: web("image: lab/web:missing"),
			reason: "ImagePullBackOff", shown: []string{`image "lab/web:missing" was not found`},
		},
		"no login": {
			object: withPodField(web("image: private.lab/web:1, imagePullPolicy: Always"),
				"imagePullSecrets: [{name: login}]"),
			reason: "ImagePullBackOff", shown: []string{"unauthorized", `pull secret "login" is missing`},
		},
		"registry down": {
			object: web("image: down.lab/web:1"), reason: "ImagePullBackOff", shown: []string{"connection refused"},
		},
		"invalid image name": {
			object: web("image: registry.lab/Web:1"), reason: "InvalidImageName", shown: []string{"must be lowercase"},
		},
		"crash": {
			object: web(runs(crash)), reason: "CrashLoopBackOff", shown: []string{"exit code 1", "│ no such table"},
		},
		"exit code 137 with no OOM kill": {
			object: web(runs("echo killed; exit 137")), reason: "CrashLoopBackOff", shown: []string{"exit code 137"},
		},
		"missing command": {
			object: web("image: lab/sh, command: [no-such-command]"),
			reason: "StartError", shown: []string{"no-such-command", "not found"},
		},
		"OOM kill": {
			object: web(runs("exec dd if=/dev/zero of=/dev/null bs=256M count=99") +
				", resources: {limits: {memory: 32Mi}}"),
			reason: "OOMKilled", shown: []string{"ran out of memory"},
		},
		"missing Secret": {
			object: web(serves + ", env: [{name: A, valueFrom: {secretKeyRef: {name: late, key: a}}}]"),
			reason: "CreateContainerConfigError", shown: []string{`secret "late" not found`},
		},
		"missing key": {
			object: web(serves + ", env: [{name: A, valueFrom: {configMapKeyRef: {name: kube-root-ca.crt, key: a}}}]"),
			reason: "CreateContainerConfigError", shown: []string{"couldn't find key a in ConfigMap"},
		},
		"root": {
			object: web(serves + ", securityContext: {runAsNonRoot: true}"),
			reason: "CreateContainerConfigError", shown: []string{"image will run as root"},
		},
		"missing volume": {
			object: withPodField(web(serves+", volumeMounts: [{name: a, mountPath: /a}]"),
				"volumes: [{name: a, configMap: {name: late}}]"),
			reason: "FailedMount", shown: []string{`configmap "late" not found`},
		},
		"init container": {
			object: withPodField(web(serves), "initContainers: [{name: setup, "+runs(crash)+"}]"),
			reason: "CrashLoopBackOff", shown: []string{`init container "setup" crashed`, "│ no such table"},
		},
		"sidecar": {
			object: withPodField(web(serves),
				"initContainers: [{name: proxy, restartPolicy: Always, "+runs(crash)+"}]"),
			reason: "CrashLoopBackOff", shown: []string{`container "proxy" crashed`, "│ no such table"},
		},
		"readiness probe": {
			object: web(serves + failingProbe("readiness")),
			reason: "Unhealthy", shown: []string{"Readiness probe failed: no such table"}, mayPass: true,
		},
		"liveness probe": {
			object: web(serves + failingProbe("liveness")),
			reason: "LivenessProbeFailed", shown: []string{"Liveness probe failed: no such table"},
		},
		"liveness probe, with SIGTERM ignored": {
			object: withPodField(web(runs(`trap "" TERM; while sleep 1; do :; done`)+failingProbe("liveness")),
				"terminationGracePeriodSeconds: 20"),
			reason: "LivenessProbeFailed", shown: []string{"Liveness probe failed: no such table"},
		},
		"startup probe": {
			object: web(serves + failingProbe("startup")),
			reason: "LivenessProbeFailed", shown: []string{"Startup probe failed: no such table"},
		},
		"no room": {
			object: web(serves + ", resources: {requests: {cpu: '9000'}}"),
			reason: "Unschedulable", shown: []string{"Insufficient cpu"}, mayPass: true,
		},
		"failed Job": {
			object: job("migrate", "", "backoffLimit: 0", "Never", crash),
			reason: "JobFailed", shown: []string{"│ no such table"},
		},
		"Job that loses its pod": {
			object: job("migrate", "", "backoffLimit: 1", "OnFailure", crash),
			reason: "JobFailed", shown: []string{"│ no such table"},
		},
		"Job past its deadline": {
			object: job("migrate", "", fmt.Sprint("activeDeadlineSeconds: ", startTime()), "Never",
				`trap "exit 1" TERM; echo waiting for a lock; sleep 3600 & wait`),
			reason: "JobFailed", shown: []string{"deadline", "│ waiting for a lock"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			timeout := "--timeout=4m"
			if row.mayPass {
				timeout = fmt.Sprintf("--timeout=%ds", startTime())
			}
			w.deploy(w.yaml(row.object), "--settle=2s", timeout).exits(3, row.shown...)
			require.Equal(t, row.reason, w.status().Cause.Reason)
		})
	}
}

// startTime is some seconds within which a pod starts and is probed.
func startTime() int {
	if *onRealNode {
		return 60
	}
	return 15
}

// started counts the pods that the Job controller has made for Jobs of that name.
func (w world) started(job string) (pods int) {
	selector := meta.ListOptions{FieldSelector: "reason=SuccessfulCreate,involvedObject.name=" + job}
	events, err := lab.Client.CoreV1().Events(w.namespace).List(background, selector)
	require.NoError(w.t, err)
	return len(events.Items)
}

func TestOnAnyNodeAFailedUpgradeIsFixedAndThenRolledBackAndRemoved(t *testing.T) {
	w := newWorld(t)
	const one = "--set=web.replicas=1"
	w.deploy(shop, one, "--settle=2s").exits(0)
	w.deploy(shop, one, "--set=migration.script=echo no such column; exit 1").exits(3, "│ no such column")
	w.belay("fix", "shop", "--set=migration.script=true,web.image=lab/web:missing").exits(3, "was not found")
	w.belay("fix", "shop", "--set=web.image=lab/sh:2").exits(0)
	require.Equal(t, []int{3, 2}, []int{w.started("migrate"), w.started("announce")})
	require.Equal(t, "lab/sh:2", w.webImage())

	w.belay("rollback", "shop", "1", "--yes").exits(0)
	require.Equal(t, "lab/sh:1", w.webImage())
	require.Equal(t, []string{"superseded", "superseded", "deployed"}, w.helmHistory())
	w.belay("uninstall", "shop", "--yes").exits(0)
	require.Nil(t, w.get(web))
}

func TestOnAnyNodeALoginThatComesLateNeedsNoDecision(t *testing.T) {
	w := newWorld(t)
	app := withPodField(deployment("web", "image: private.lab/web:1, imagePullPolicy: Always"),
		"terminationGracePeriodSeconds: 1, imagePullSecrets: [{name: login}]")
	run := w.belay("install", "shop", w.yaml(app)).says("Retrying")
	w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/dockerconfigjson,
  stringData: {.dockerconfigjson: '{"auths": {"private.lab": {"username": "lab", "password": "lab"}}}'}}`)
	run.exits(0)
}

func TestOnAnyNodeAHookRunsOnceThoughTheEngineIsKilled(t *testing.T) {
	w := newWorld(t).elsewhere()
	hook := job("migrate", "helm.sh/hook: pre-install", "backoffLimit: 0", "Never", "sleep 5")
	run := w.deploy(w.objects(hook, deployment("web", serves)))
	w.until(func() bool { return w.started("migrate") == 1 })
	w.killEngine()
	run.exits(1, "lost contact")
	w.belay("watch", "shop").exits(0)
	require.Equal(t, 1, w.started("migrate"))
}

func TestOnAnyNodeAStatefulSetsBrokenPodIsDeletedOnRequest(t *testing.T) {
	w := newWorld(t)
	database := func(container string) string {
		return w.yaml(workload("StatefulSet", "db", "serviceName: db", container))
	}
	w.deploy(database("image: lab/db:missing")).exits(3, "was not found")
	w.belay("fix", "shop", database(serves)).exits(3, "--delete-pod")
	w.belay("retry", "shop", "--delete-pod", "db-0").exits(0)
}

func TestOnAnyNodeACrashDuringTheSoakPauses(t *testing.T) {
	w := newWorld(t)
	app := deployment("web", runs("echo serving; sleep 15; echo the cache is full; exit 1"))
	w.deploy(w.yaml(app), "--soak=2m").exits(3, "│ the cache is full")
	require.Contains(t, []string{"Restarted", "LostReadiness"}, w.status().Cause.Reason)
}

func TestOnAnyNodeAJobEndsWellThoughItsSidecarIsStopped(t *testing.T) {
	w := newWorld(t)
	sidecar := "terminationGracePeriodSeconds: 1, initContainers: [{name: proxy, restartPolicy: Always, " +
		runs("sleep 3600") + "}]"
	said := w.deploy(w.yaml(withPodField(job("migrate", "", "backoffLimit: 0", "Never", "sleep 1"), sidecar))).
		exits(0).
		said()
	require.NotContains(t, said, "proxy")
}

func TestAPauseSaysIfTheKubeletGivesNoLog(t *testing.T) {
	w := newWorld(t).behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/log") {
			http.Error(reply, "dial tcp: i/o timeout", http.StatusInternalServerError)
			return
		}
		cluster.ServeHTTP(reply, r)
	})
	w.deploy(w.yaml(job("migrate", "", "backoffLimit: 0", "Never", "echo no such table; exit 1"))).
		exits(3, "could not get a log from the pod's node")
}
