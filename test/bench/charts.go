//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/test/cluster"
)

// way is how a command meets the cluster.
type way struct {
	name, kubeconfig string
	// isCold has each command begin with an empty home, as on a CI runner.
	isCold bool
}

// charts has Helm, Belay and the floor take turns at installing and upgrading each chart.
func (b *bench) charts(args []string) {
	if len(args) == 0 {
		args = []string{wide + " --set-string tag=2"}
	}
	fmt.Println("| Chart | Round trip, engine | | Helm, s | Belay, s | Ratio | Floor, s " +
		"| Requests, Helm / Belay | Peak MiB, Helm / Belay |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|")
	for _, arg := range args {
		chart := strings.Fields(arg)[0]
		change := strings.Fields(arg)[1:]
		b.run(b.belay, "engine", "stop")                                        // so that its peak is this chart's
		b.turn(b.helm, way{kubeconfig: b.Kubeconfig}, chart, change, func() {}) // this puts any CRDs in place
		stopOperator := b.startOperator()
		requests := map[string][]int{}
		for _, program := range []string{b.helm, b.belay} {
			t := b.tracer(0)
			noteCount := func() { requests[program] = append(requests[program], len(t.take())) }
			b.turn(program, way{kubeconfig: t.kubeconfig}, chart, change, noteCount)
			t.stop()
		}
		for _, way := range []way{
			{"30 ms, empty home", b.far, true},
			{"30 ms, running", b.far, false},
			{"none, running", b.Kubeconfig, false},
		} {
			var helm, belay, floor [2]samples
			var helmMiB, belayMiB [2]int
			for range *rounds {
				theirs := b.turn(b.helm, way, chart, change, func() {})
				ours := b.turn(b.belay, way, chart, change, func() {})
				bare := b.floor(way.kubeconfig, []string{chart}, change)
				for i := range 2 {
					helm[i] = append(helm[i], theirs[i].seconds)
					belay[i] = append(belay[i], ours[i].seconds)
					floor[i] = append(floor[i], bare[i])
					helmMiB[i] = max(helmMiB[i], theirs[i].peakMiB)
					belayMiB[i] = max(belayMiB[i], ours[i].peakMiB)
				}
			}
			for i, operation := range []string{"install", "upgrade"} {
				name := strings.TrimSuffix(filepath.Base(chart), ".tgz")
				ratio := belay[i].median() / helm[i].median()
				fmt.Printf("| %s | %s | %s | %s | %s | **%.2f** | %.2f | %d / %d | %d / %d |\n",
					name, way.name, operation, helm[i], belay[i], ratio, floor[i].median(),
					requests[b.helm][i], requests[b.belay][i], helmMiB[i], belayMiB[i])
			}
		}
		stopOperator()
	}
}

// startOperator runs the Prometheus operator, if the flag asks for it. Its CRDs must be in place.
func (b *bench) startOperator() (stop func()) {
	if !*withOperator {
		return func() {}
	}
	operator := must(cluster.BuildPrometheusOperator(ctx, "test/operators"))
	process := must(operator.Command(b.Kubeconfig, must(os.MkdirTemp(b.dir, "operator-"))))
	return contender{processes: []*exec.Cmd{process}}.start()
}

// turn installs and upgrades in a new namespace, calling after each time, and then clears up.
func (b *bench) turn(program string, way way, chart string, change []string, after func()) (costs [2]cost) {
	namespace := b.newNamespace()
	args := []string{"app", chart, "-n", namespace, "--kubeconfig", way.kubeconfig, "--timeout", "20m"}
	if program == b.helm {
		args = append(args, helmAtItsBest...)
	} else {
		args = append(args, "--settle", "0s")
	}
	install := slices.Concat([]string{"install"}, args)
	upgrade := slices.Concat([]string{"upgrade"}, args, change)
	for i, command := range [][]string{install, upgrade} {
		if way.isCold && program == b.belay {
			b.run(b.belay, "engine", "stop")
			check(os.RemoveAll(string(must(enginedir.Find("")))))
		}
		b.rest()
		costs[i] = b.run(program, command...)
		if program == b.belay {
			costs[i].peakMiB += engineMiB("VmHWM")
		}
		after()
	}
	b.run(b.belay, "uninstall", "app", "-n", namespace, "--yes", "--no-hooks")
	return costs
}

// scale compares 3,000 objects with 300.
func (b *bench) scale([]string) {
	b.run(b.belay, "engine", "start")
	for _, services := range []int{60, 600} {
		namespace := b.newNamespace()
		size := fmt.Sprint("services=", services)
		args := []string{
			"app", wide, "-n", namespace, "--kubeconfig", b.far, "--settle=0s", "--timeout=20m", "--set", size,
		}
		install := b.run(b.belay, append([]string{"install"}, args...)...)
		b.rest()
		upgrade := b.run(b.belay, slices.Concat([]string{"upgrade"}, args, []string{"--set-string", "tag=2"})...)
		fmt.Printf("%d objects: install %.1f s, upgrade %.1f s; peak %d MiB in the engine, %d MiB in the command\n",
			5*services, install.seconds, upgrade.seconds, engineMiB("VmHWM"), upgrade.peakMiB)
		b.run(b.belay, "uninstall", "app", "-n", namespace)
		floor := b.floor(b.far, []string{wide, "--set", size}, []string{"--set-string", "tag=2"})
		fmt.Printf("its floor: install %.1f s, upgrade %.1f s\n", floor[0], floor[1])
		b.rest()
	}
}
