//go:build linux

package main

import (
	"crypto/rand"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/util/ports"
	"github.com/belay/belay/test/cluster"
)

const fleetParallel = 20

// fleetFile writes one for that many new namespaces.
func (b *bench) fleetFile(members int, source, moreValues string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "apiVersion: belay.dev/v1\nkind: Fleet\nname: f%d\nsource: %s\n", members, source)
	fmt.Fprintf(&text, "values: {services: 1, %s}\nrollout: {maxParallel: %d}\ntargets:\n", moreValues, fleetParallel)
	for range members {
		fmt.Fprintf(&text, "  - {name: %s, namespace: %[1]s}\n", b.newNamespace())
	}
	return b.write("fleet.yaml", text.String())
}

// fleet installs five objects in each of many namespaces: with a fleet, and with Helm under xargs at the same
// parallelism. Each has a cluster of its own, since one that is full is slower.
func (b *bench) fleet(sizes []string) {
	if len(sizes) == 0 {
		sizes = []string{"100", "1000"}
	}
	chart := must(filepath.Abs(wide))
	fmt.Println("| Members | Helm, s | Belay, s | Ratio | Engine's peak, MiB " +
		"| Engine's CPU a member, s | `fleet status` from an empty home, s |")
	fmt.Println("|---|---|---|---|---|---|---|")
	for _, size := range sizes {
		n := must(strconv.Atoi(size))
		b.newCluster()
		file := b.fleetFile(n, chart, "")
		b.run(b.belay, "engine", "stop")
		b.run(b.belay, "engine", "start")
		b.rest()
		ours := b.run(b.belay, "fleet", "apply", file, "--settle=0s", "--kubeconfig", b.far)
		cpu := engineCPUSeconds()
		peak := engineMiB("VmHWM")
		emptyHome := "BELAY_HOME=" + filepath.Join(b.dir, "empty")
		status := b.run("env", emptyHome, b.belay, "fleet", "status", file, "--kubeconfig", b.far)
		log.Printf("Belay took %.1f s (engine: %d MiB, %.1f s of CPU; status: %.2f s); now it is Helm's turn",
			ours.seconds, peak, cpu, status.seconds)
		b.run(b.belay, "engine", "stop")
		b.newCluster()
		theirs := b.helmForEach(n, chart)
		fmt.Printf("| %d | %.1f | %.1f | **%.2f** | %d | %.2f | %.2f |\n",
			n, theirs, ours.seconds, ours.seconds/theirs, peak, cpu/float64(n), status.seconds)
	}
}

func (b *bench) helmForEach(members int, chart string) (seconds float64) {
	var namespaces strings.Builder
	for range members {
		fmt.Fprintln(&namespaces, b.newNamespace())
	}
	names := filepath.Join(b.dir, "namespaces")
	check(os.WriteFile(names, []byte(namespaces.String()), 0o600))
	forEach := []string{"-a", names, "-P", strconv.Itoa(fleetParallel), "-I", "{}"}
	install := []string{
		b.helm, "upgrade", "--install", "app", chart, "-n", "{}", "--set", "services=1", "--kubeconfig", b.far,
	}
	b.rest()
	return b.run("xargs", slices.Concat(forEach, install, helmAtItsBest)...).seconds
}

// teamFleet is a fleet on Temporal's development server, with one worker and 100 KB of values that are random text.
func (b *bench) teamFleet(sizes []string) {
	n := must(strconv.Atoi(append(sizes, "1000")[0]))
	port := strconv.Itoa(must(ports.Free(1))[0])
	temporal := must(cluster.Tool(ctx, "temporal"))
	defer start(temporal, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port)()
	check(os.Setenv("TEMPORAL_ADDRESS", "127.0.0.1:"+port))
	defer os.Unsetenv("TEMPORAL_ADDRESS") //nolint:errcheck // the name is valid
	describe := []string{"operator", "namespace", "describe", "-n", "default"}
	until(func() bool { return exec.Command(temporal, describe...).Run() == nil })
	defer start(b.belay, "worker", "--kubeconfig", b.far, "--listen", "127.0.0.1:0")()

	b.run(b.helm, "package", wide, "-d", b.dir)
	charts := httptest.NewServer(http.FileServer(http.Dir(b.dir)))
	defer charts.Close()
	archive := filepath.Base(must(filepath.Glob(b.dir + "/*.tgz"))[0])
	var padding strings.Builder
	for padding.Len() < 100_000 {
		padding.WriteString(rand.Text())
	}
	file := b.fleetFile(n, charts.URL+"/"+archive, "padding: "+padding.String())
	b.rest()
	applied := b.run(b.belay, "fleet", "apply", file, "--settle=0s")
	status := b.run(b.belay, "fleet", "status", file)
	fmt.Printf("%d members on an external Temporal, s: apply %.1f, status %.2f\n", n, applied.seconds, status.seconds)
}

// start runs a server until stop is called.
func start(program string, args ...string) (stop func()) {
	return startCommand(exec.Command(program, args...))
}

func startCommand(server *exec.Cmd) (stop func()) {
	server.SysProcAttr = cluster.DiesWithParent()
	check(server.Start())
	return func() {
		check(server.Process.Kill())
		_ = server.Wait() // it was killed
	}
}
