//go:build linux

// Command bench measures the built bin/belay beside the real Helm, on a test cluster of its own. docs/figures.md has
// the method.
//
//	bench chain ['CHART UPGRADE-FLAG…']
//	bench [-rounds N] [-prometheus-operator] charts ['CHART UPGRADE-FLAG…']…
//	bench cause | resume | engine | scale | crowd | history | console | fleet [MEMBERS]… | team-fleet [MEMBERS]
//	bench controller [RELEASES]… | marathon [RUNS]
//	bench [-rounds N] set ['CHART KEY-TO-CHANGE']…
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/belay/belay/test/cluster"
	"github.com/belay/belay/test/cluster/node"
)

const (
	shop = "test/charts/shop"
	wide = "test/charts/wide"
)

var (
	ctx    = context.Background()
	rounds = flag.Int("rounds", 5, "how often each thing is measured")

	withOperator = flag.Bool("prometheus-operator", false, "run the real Prometheus operator beside the charts")
)

// bench is the cluster, and the programs that take turns on it.
type bench struct {
	*cluster.Cluster
	dir, belay, helm, far string
	namespaces            int
}

func main() {
	flag.Parse()
	if flag.Arg(0) == "node" {
		stopped, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
		defer stop()
		node.Run(stopped, flag.Arg(1))
		return
	}
	measure := map[string]func(*bench, []string){
		"charts":     (*bench).charts,
		"chain":      (*bench).chain,
		"cause":      (*bench).cause,
		"resume":     (*bench).resume,
		"engine":     (*bench).engine,
		"scale":      (*bench).scale,
		"crowd":      (*bench).crowd,
		"fleet":      (*bench).fleet,
		"team-fleet": (*bench).teamFleet,
		"controller": (*bench).controller,
		"set":        (*bench).set,
		"marathon":   (*bench).marathon,
		"history":    (*bench).history,
		"console":    (*bench).console,
	}[cmp.Or(flag.Arg(0), "charts")]
	if measure == nil {
		log.Fatal("choose charts, chain, cause, resume, engine, scale, crowd, history, console, fleet, " +
			"team-fleet, controller, marathon or set")
	}
	b := &bench{
		dir:   must(os.MkdirTemp("", "belay-bench-")),
		belay: must(filepath.Abs("bin/belay")),
		helm:  must(cluster.Tool(ctx, "helm")),
	}
	defer os.RemoveAll(b.dir) // an engine whose folder is gone exits by itself
	b.newCluster()
	defer func() { b.Stop() }()
	check(os.Setenv("BELAY_HOME", filepath.Join(b.dir, "home")))
	defer b.run(b.belay, "engine", "stop")
	measure(b, flag.Args()[min(1, flag.NArg()):])
}

// newCluster starts an empty one, in place of any that has been used.
func (b *bench) newCluster() {
	if b.Cluster != nil && b.namespaces == 0 {
		return
	}
	if b.Cluster != nil {
		b.Stop()
	}
	b.namespaces = 0
	b.Cluster = must(cluster.Start(ctx, must(os.MkdirTemp(b.dir, "lab-")), must(os.Executable()), "node"))
	b.far = must(b.Far(30 * time.Millisecond))
	check(os.Setenv("KUBECONFIG", b.Kubeconfig))
}

// check panics, so that the cluster is still stopped.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func (b *bench) namespace() string {
	b.namespaces++
	return fmt.Sprint("b", b.namespaces)
}
