//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/test/cluster"
)

// platform is a dozen releases in three layers. Each has the releases that it depends on.
var platform = [][]int{{}, {}, {}, {0}, {0}, {1}, {1, 2}, {3}, {3, 4}, {5}, {6}, {4, 6}}

const setConcurrency = "4"

// set installs and upgrades a dozen releases of one chart, with belay apply and with helmfile sync over Helm. Each
// release has a namespace of its own, and each belay begins with an empty home.
func (b *bench) set(args []string) {
	if len(args) == 0 {
		args = []string{wide + " tag"}
	}
	helmfile := must(cluster.Tool(ctx, cluster.Helmfile))
	fmt.Println("| Chart | | helmfile, s | Belay, s | Ratio |\n|---|---|---|---|---|")
	for _, arg := range args {
		chart, key, _ := strings.Cut(arg, " ")
		chart = must(filepath.Abs(chart))
		var theirs, ours [3]samples
		for range *rounds {
			b.newCluster()
			for step, seconds := range b.setTurn(func(namespaces []string, value int) []string {
				return []string{helmfile, "sync", "--helm-binary", b.helm, "--concurrency", setConcurrency,
					"-f", b.helmfileFor(namespaces, chart, valuesWith(key, value))}
			}) {
				theirs[step] = append(theirs[step], seconds)
			}
			b.newCluster()
			for step, seconds := range b.setTurn(func(namespaces []string, value int) []string {
				return []string{b.belay, "apply", "--settle=0s", "--concurrency", setConcurrency,
					b.releasesFor(namespaces, chart, valuesWith(key, value))}
			}) {
				ours[step] = append(ours[step], seconds)
			}
		}
		for step, name := range []string{"install", "upgrade", "no change"} {
			fmt.Printf("| %s | %s | %s | %s | **%.2f** |\n",
				filepath.Base(chart), name, theirs[step], ours[step], ours[step].median()/theirs[step].median())
		}
	}
}

// setTurn times a command for an install, an upgrade, and the same files again.
func (b *bench) setTurn(command func(namespaces []string, value int) []string) (seconds [3]float64) {
	var namespaces []string
	for range platform {
		namespaces = append(namespaces, b.newNamespace())
	}
	for step, value := range []int{1, 2, 2} {
		env := []string{
			"KUBECONFIG=" + b.far, "HELM_QPS=1000", "HELM_BURST_LIMIT=1000", "CI=true",
			"BELAY_HOME=" + must(os.MkdirTemp(b.dir, "home-")),
		}
		args := append(env, command(namespaces, value)...)
		b.rest()
		seconds[step] = b.run("env", args...).seconds
	}
	return seconds
}

// valuesWith has one key, which may have dots in it.
func valuesWith(key string, value int) string {
	values := fmt.Sprintf(`"%d"`, value)
	for _, step := range slices.Backward(strings.Split(key, ".")) {
		values = fmt.Sprintf("{%s: %s}", step, values)
	}
	return values
}

func (b *bench) helmfileFor(namespaces []string, chart, values string) string {
	text := "helmDefaults: {wait: true, createNamespace: false, skipDeps: true}\nreleases:\n"
	for i, dependencies := range platform {
		var needs []string
		for _, at := range dependencies {
			needs = append(needs, fmt.Sprintf("%s/r%d", namespaces[at], at))
		}
		text += fmt.Sprintf("  - {name: r%d, namespace: %s, chart: %s, needs: [%s], values: [%s]}\n",
			i, namespaces[i], chart, strings.Join(needs, ", "), values)
	}
	return b.write("helmfile.yaml", text)
}

func (b *bench) releasesFor(namespaces []string, chart, values string) string {
	var text string
	for i, dependencies := range platform {
		var dependsOn []string
		for _, at := range dependencies {
			dependsOn = append(dependsOn, fmt.Sprintf("{name: r%d, namespace: %s}", at, namespaces[at]))
		}
		text += fmt.Sprintf("---\n{apiVersion: belay.dev/v1alpha1, kind: BelayRelease, "+
			"metadata: {name: r%d, namespace: %s},"+
			" spec: {source: {path: %s}, dependsOn: [%s], values: %s}}\n",
			i, namespaces[i], chart, strings.Join(dependsOn, ", "), values)
	}
	return b.write("releases.yaml", text)
}

func (b *bench) write(name, text string) (path string) {
	path = filepath.Join(b.dir, name)
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}
