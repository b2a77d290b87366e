//go:build linux

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/test/cluster"
)

const releasesInNamespace = 10

// contender is a controller with its resources.
type contender struct {
	kind object.Ref
	// spec is that of a resource, without its values.
	spec      string
	processes []*exec.Cmd
}

// many is a cluster with a Helm repository, and the namespaces for some releases.
type many struct {
	*bench
	admin      *kube.Cluster
	repository *httptest.Server
	// namespaces has that of each release.
	namespaces []string
}

func (b *bench) many(releases int) many {
	b.newCluster()
	dir := must(os.MkdirTemp(b.dir, "charts-"))
	b.run(b.helm, "package", "test/charts/small", "-d", dir)
	b.run(b.helm, "repo", "index", dir)
	repository := httptest.NewServer(http.FileServer(http.Dir(dir)))
	m := many{bench: b, admin: must(kube.Connect(b.Config)), repository: repository}
	for len(m.namespaces) < releases {
		namespace := b.newNamespace()
		for range min(releasesInNamespace, releases-len(m.namespaces)) {
			m.namespaces = append(m.namespaces, namespace)
		}
	}
	return m
}

func (m many) apply(document string) {
	o := must(manifest.Parse(manifest.Split("bench", document)))[0].Object
	client := must(m.admin.ClientFor(ctx, manifest.RefOf(o)))
	must(client.Apply(ctx, o.GetName(), o, meta.ApplyOptions{FieldManager: "bench"}))
}

func (m many) inEachNamespace(format string, args ...any) {
	for i := 0; i < len(m.namespaces); i += releasesInNamespace {
		m.apply(fmt.Sprintf(format, append([]any{m.namespaces[i]}, args...)...))
	}
}

func (m many) belayController() contender {
	m.run(m.belay, "install", "crd", "deploy/chart/crds")
	m.run(m.belay, "install", "policy-reader", "deploy/policy-reader.yaml")
	m.run(m.belay, "engine", "stop")
	m.inEachNamespace(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: d, namespace: %s},
  roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: ServiceAccount, name: deployer}]}`)
	command := exec.Command(m.belay, "controller", "--kubeconfig", m.far, "--leader-elect=false")
	command.Env = append(os.Environ(), "BELAY_HOME="+must(os.MkdirTemp(m.dir, "controller-")))
	return contender{
		kind:      object.Ref{APIVersion: "belay.dev/v1alpha1", Kind: "BelayRelease"},
		spec:      "serviceAccountName: deployer, source: {repo: " + m.repository.URL + ", chart: small}",
		processes: []*exec.Cmd{command},
	}
}

// fluxControllers has Flux at its best: with no throttle, and with its own rights in place of an account's.
func (m many) fluxControllers() contender {
	c := contender{
		kind: object.Ref{APIVersion: "helm.toolkit.fluxcd.io/v2", Kind: "HelmRelease"},
		spec: "interval: 5m, chart: {spec: {chart: small, sourceRef: {kind: HelmRepository, name: charts}}}",
	}
	for _, name := range []string{"source", "helm"} {
		flux := must(cluster.BuildFlux(ctx, "test/operators", name))
		m.run(m.belay, "install", name, flux.CRDs)
		c.processes = append(c.processes, must(flux.Command(m.far, must(os.MkdirTemp(m.dir, "flux-")),
			"--concurrent=20", "--kube-api-qps=1000", "--kube-api-burst=1000")))
	}
	m.run(m.belay, "engine", "stop")
	m.inEachNamespace(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository,
  metadata: {name: charts, namespace: %s},
  spec: {url: %q, interval: 5m}}`, m.repository.URL)
	return c
}

// start starts the processes, and gives them a moment to fill their caches.
func (c contender) start() (stop func()) {
	var stops []func()
	for _, process := range c.processes {
		stops = append(stops, startCommand(process))
	}
	time.Sleep(5 * time.Second)
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

func (c contender) memoryMiB(field string) (sum int) {
	for _, process := range c.processes {
		sum += processMiB(process.Process.Pid, field)
	}
	return sum
}

// sampleMemory follows the processes' resident memory, with that which their children have of their own.
func (c contender) sampleMemory() (peakMiB func() int) {
	peak, stop := make(chan int), make(chan struct{})
	go func() {
		for most := 0; ; {
			select {
			case <-stop:
				peak <- most
				return
			case <-time.After(250 * time.Millisecond):
				now := c.memoryMiB("VmRSS")
				for _, process := range c.processes {
					now += childrenMiB(process.Process.Pid)
				}
				most = max(most, now)
			}
		}
	}()
	return func() int {
		close(stop)
		return <-peak
	}
}

// round gives every resource a new value, and returns the seconds until all are ready with it.
func (m many) round(c contender, round int) float64 {
	resources := dynamic.NewForConfigOrDie(m.Config).Resource(must(m.admin.Resolve(ctx, c.kind)).GroupVersionResource)
	since := must(resources.List(ctx, meta.ListOptions{Limit: 1})).GetResourceVersion()
	began := time.Now()
	check(parallel.Each(m.namespaces, func(i int, namespace string) error {
		const form = "{apiVersion: %s, kind: %s, metadata: {name: r%d, namespace: %s}, spec: {%s, values: {round: %d}}}"
		m.apply(fmt.Sprintf(form,
			c.kind.APIVersion, c.kind.Kind, i, namespace, c.spec, round))
		return nil
	}))
	for ready := map[string]bool{}; len(ready) < len(m.namespaces); {
		watcher := must(resources.Watch(ctx, meta.ListOptions{ResourceVersion: since, TimeoutSeconds: new(int64(60))}))
		for event := range watcher.ResultChan() {
			if event.Type == watch.Error {
				break
			}
			o := event.Object.(manifest.Object)
			if stalled := conditionAt(o, "Stalled", round); stalled["status"] == "True" {
				panic(fmt.Sprint(o.GetName(), " has stalled: ", stalled["message"]))
			}
			if since = o.GetResourceVersion(); conditionAt(o, "Ready", round)["status"] == "True" {
				ready[o.GetName()] = true
			}
			if len(ready) == len(m.namespaces) {
				break
			}
		}
		watcher.Stop()
		if time.Since(began) > 30*time.Minute {
			panic("the releases never became ready")
		}
	}
	return time.Since(began).Seconds()
}

// conditionAt is nil unless the resource has the condition for that generation.
func conditionAt(o manifest.Object, kind string, generation int) map[string]any {
	for _, c := range manifest.Maps(o.Object, "status", "conditions") {
		if c["type"] == kind && c["observedGeneration"] == int64(generation) {
			return c
		}
	}
	return nil
}

// controller installs and then upgrades many small releases, with Belay's controller and with Flux's.
func (b *bench) controller(sizes []string) {
	if len(sizes) == 0 {
		sizes = []string{"100", "1000"}
	}
	fmt.Println("| Releases | Controller | Install, s | Upgrade, s | Peak MiB |\n|---|---|---|---|---|")
	for _, size := range sizes {
		for _, entrant := range []struct {
			name  string
			setUp func(many) contender
		}{{"Belay", many.belayController}, {"Flux", many.fluxControllers}} {
			m := b.many(must(strconv.Atoi(size)))
			c := entrant.setUp(m)
			stop := c.start()
			peakMiB := c.sampleMemory()
			install := m.round(c, 1)
			b.rest()
			upgrade := m.round(c, 2)
			fmt.Printf("| %s | %s | %.1f | %.1f | %d |\n", size, entrant.name, install, upgrade, peakMiB())
			stop()
			m.repository.Close()
		}
	}
}

// marathon upgrades twenty releases again and again, and prints the controller's own memory on the way.
func (b *bench) marathon(args []string) {
	const releases, roundsInRow = 20, 15
	runs := must(strconv.Atoi(append(args, "3000")[0]))
	m := b.many(releases)
	defer m.repository.Close()
	c := m.belayController()
	defer c.start()()
	fmt.Println("| Runs | Anonymous memory, MiB |\n|---|---|")
	var memory samples
	for round := 1; round*releases <= runs; round++ {
		m.round(c, round)
		if memory = append(memory, float64(c.memoryMiB("RssAnon"))); len(memory) == roundsInRow {
			fmt.Printf("| %d | %.0f |\n", round*releases, memory.median())
			memory = nil
		}
	}
}
