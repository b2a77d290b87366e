//go:build node

package e2e

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/test/cluster"
	"github.com/belay/belay/test/cluster/realnode"
)

// These tests run Belay's own image and chart on the real node, one at a time, since the node has one slow processor.

// pushImage puts the image where the node finds the chart's default one.
var pushImage = sync.OnceValue(func() error {
	name, err := exec.Command("make", "-s", "-C", "../..", "image-name").Output()
	if err != nil {
		return err
	}
	_, repository, _ := strings.Cut(strings.TrimSpace(string(name)), "/")
	push := exec.Command("go", "run", "../../deploy/image", realNode.Registry+"/"+repository, belayProgram)
	if said, err := push.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	return nil
})

// installBelay installs the chart as the release belay. The node has no proxy for Services, so the Secret "api" tells
// the pods where the API server is.
func (w world) installBelay(values string) {
	require.NotNil(w.t, realNode, "this test needs -real-node")
	require.NoError(w.t, pushImage())
	w.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: api},
  stringData: {KUBERNETES_SERVICE_HOST: %s, KUBERNETES_SERVICE_PORT: %q}}`, cluster.HostAddress, realnode.APIPort))
	w.belay("upgrade", "--install", "belay", "../../deploy/chart", "--timeout=8m", "--set", w.fill(values)).exits(0)
}

// belayPod is the one pod of the chart that is not being deleted.
func (w world) belayPod() core.Pod {
	selector := meta.ListOptions{LabelSelector: "app.kubernetes.io/instance=belay"}
	list, err := lab.Client.CoreV1().Pods(w.namespace).List(background, selector)
	require.NoError(w.t, err)
	pods := slices.DeleteFunc(list.Items, func(pod core.Pod) bool { return pod.DeletionTimestamp != nil })
	require.Len(w.t, pods, 1)
	return pods[0]
}

func (w world) logBelayPodOnFailure() {
	w.t.Cleanup(func() {
		if w.t.Failed() {
			pod := w.belayPod()
			log, err := lab.Client.CoreV1().Pods(w.namespace).GetLogs(pod.Name, &core.PodLogOptions{}).DoRaw(background)
			w.t.Logf("%v\n%s", cmp.Or[any](err, pod.Status.ContainerStatuses), log)
		}
	})
}

// pushChart returns the source of a chart in the node's registry.
func (w world) pushChart(chart, name string) string {
	dir := w.t.TempDir()
	w.helm("package", chart, "--version=1.0.0", "-d", dir).exits(0)
	folder := "/" + w.namespace + "/" + filepath.Base(dir)
	w.helm("push", dir+"/"+name+"-1.0.0.tgz", "oci://"+realNode.Registry+folder, "--plain-http").exits(0)
	const source = "source: {repo: 'oci://%s:%s%s', chart: %s, version: 1.0.0, plainHTTP: true}"
	return fmt.Sprintf(source, cluster.HostAddress, realnode.RegistryPort, folder, name)
}

const controllerValues = "controller.enabled=true,controller.namespaces={NS},controller.envSecret=api"

func TestInItsPodTheControllerDeploysAndOutlivesARollingUpdate(t *testing.T) {
	g := serialWorld(t).git()
	g.logBelayPodOnFailure()
	g.installBelay(controllerValues)
	first := g.belayPod()
	source := g.pushChart(shop, "shop")
	g.commitAs("shop", source, "values: {web: {replicas: 1}}")
	g.isReadyAt(1)

	g.commitAs(
		"shop",
		source,
		"timeout: 10m, values: {web: {replicas: 1, envSecret: late}, migration: {script: sleep 60}}",
	)
	g.until(func() bool { return g.started("migrate") == 2 })
	require.Zero(t, g.belayPod().Status.ContainerStatuses[0].RestartCount)
	g.installBelay(controllerValues + ",controller.concurrent=10")
	require.NotEqual(t, first.Name, g.belayPod().Name)
	g.shows("Stalled=True", `secret "late" not found`)
	g.createLateSecret()
	g.belay("retry", "shop").exits(0)
	g.isReadyAt(2)
	require.Equal(t, 2, g.started("migrate"))
	require.Zero(t, g.belayPod().Status.ContainerStatuses[0].RestartCount)
}

func TestInItsPodTheControllerOutlivesChartsThatTakeAllMemory(t *testing.T) {
	g := serialWorld(t).git()
	g.logBelayPodOnFailure()
	g.installBelay(controllerValues + ",controller.resources.limits.memory=768Mi")
	greedy := g.pushChart(g.chart(`{{ repeat 900000000 "x" | len }}`), "app")
	g.commitAs("first", greedy)
	g.commitAs("second", greedy)
	g.commitAs("shop", g.pushChart(g.chart(configMap("a")), "app"))
	g.resourceShows("first", "Stalled=True", "out of memory")
	g.resourceShows("second", "Stalled=True", "out of memory")
	g.isReadyAt(1)
	require.Zero(t, g.belayPod().Status.ContainerStatuses[0].RestartCount)
}

func TestInItsPodAWorkerCarriesOutARun(t *testing.T) {
	w := serialWorld(t)
	w.logBelayPodOnFailure()
	require.NotNil(t, realNode, "this test needs -real-node")
	team := w.teamOn(realNode.Spare)
	address := cluster.HostAddress + ":" + realnode.SparePort
	w.installBelay("replicas=1,rbac.namespaces={NS},temporal.envSecret=api,temporal.address=" + address)
	team.deploy(shop, "--set=web.replicas=1").exits(0)
	require.Zero(t, w.belayPod().Status.ContainerStatuses[0].RestartCount)
}
