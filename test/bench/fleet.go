//go:build linux

package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// fleet installs five objects in each of many namespaces: with a fleet, and with Helm under xargs at the same
// parallelism.
func (b *bench) fleet(sizes []string) {
	const parallel = 20
	if len(sizes) == 0 {
		sizes = []string{"100", "1000"}
	}
	chart := must(filepath.Abs(wide))
	fmt.Println("| Members | Helm, s | Belay, s | Ratio | Engine's peak, MiB " +
		"| Engine's CPU a member, s | `fleet status`, s |")
	fmt.Println("|---|---|---|---|---|---|---|")
	for _, size := range sizes {
		n := must(strconv.Atoi(size))
		file := filepath.Join(b.dir, "fleet.yaml")
		names := filepath.Join(b.dir, "namespaces")
		var targets, namespaces strings.Builder
		for range n {
			fmt.Fprintf(&targets, "  - {name: %s, namespace: %[1]s}\n", b.newNamespace())
			fmt.Fprintln(&namespaces, b.newNamespace())
		}
		check(os.WriteFile(names, []byte(namespaces.String()), 0o600))
		const fleetFile = "apiVersion: belay.dev/v1\nkind: Fleet\nname: f%d\nsource: %s\n" +
			"values: {services: 1}\nrollout: {maxParallel: %d}\ntargets:\n%s"
		check(os.WriteFile(file, fmt.Appendf(nil, fleetFile, n, chart, parallel, &targets), 0o600))

		b.run(b.belay, "engine", "stop")
		b.run(b.belay, "engine", "start")
		b.rest()
		ours := b.run(b.belay, "fleet", "apply", file, "--settle=0s", "--kubeconfig", b.far)
		cpu := engineCPUSeconds()
		status := b.run(b.belay, "fleet", "status", file, "--kubeconfig", b.far)
		log.Printf("Belay took %.1f s (engine: %d MiB, %.1f s of CPU; status: %.2f s); now it is Helm's turn",
			ours.seconds, engineMiB("VmHWM"), cpu, status.seconds)
		b.rest()
		forEach := []string{"-a", names, "-P", strconv.Itoa(parallel), "-I", "{}"}
		install := []string{
			b.helm, "upgrade", "--install", "app", chart, "-n", "{}", "--set", "services=1", "--kubeconfig", b.far,
		}
		theirs := b.run("xargs", slices.Concat(forEach, install, helmAtItsBest)...)
		ratio := ours.seconds / theirs.seconds
		fmt.Printf("| %d | %.1f | %.1f | **%.2f** | %d | %.2f | %.2f |\n",
			n, theirs.seconds, ours.seconds, ratio, engineMiB("VmHWM"), cpu/float64(n), status.seconds)
	}
}
