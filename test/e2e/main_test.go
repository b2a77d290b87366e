// Package e2e tests the built belay program against a real API server.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/belay/belay/test/cluster"
	"github.com/belay/belay/test/cluster/node"
	"github.com/belay/belay/test/cluster/realnode"
)

// All tests share one program, one cluster and, unless they harm it, one engine.
var (
	lab                       *cluster.Cluster
	belayProgram, helmProgram string
	helm3Program              string
	scratch, shop             string
	// realNode is nil unless the flag asks for it.
	realNode *realnode.Node
)

var onRealNode = flag.Bool("real-node", false, "run the pods on a real kubelet, in an emulated machine")

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "node" {
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		defer stop()
		node.Run(ctx, os.Args[2])
		return
	}
	flag.DurationVar(&eventually, "patience", eventually, "how long a test waits for a condition")
	flag.StringVar(&belayProgram, "program", "",
		"a belay program to test, in place of one that is built from this tree")
	flag.Parse()
	code, err := runAll(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code) //nolint:gocritic // nothing is deferred on this path
}

func runAll(m *testing.M) (code int, err error) {
	ctx := context.Background()
	scratch, err = os.MkdirTemp("", "belay-e2e-")
	if err != nil {
		return 0, err
	}
	shop, err = filepath.Abs("../charts/shop")
	if err != nil {
		return 0, err
	}
	if belayProgram == "" {
		belayProgram, err = buildBelay("bin", *raceEverywhere)
		if err != nil {
			return 0, err
		}
	}
	helmProgram, err = cluster.Tool(ctx, "helm")
	if err != nil {
		return 0, err
	}
	helm3Program, err = cluster.Tool(ctx, cluster.Helm3)
	if err != nil {
		return 0, err
	}
	lab, err = cluster.Start(ctx, filepath.Join(scratch, "lab"), os.Args[0], "node")
	if err != nil {
		return 0, err
	}
	if *onRealNode {
		if realNode, err = realnode.Start(ctx, lab); err == nil {
			defer realNode.Stop()
		}
	}
	if err := errors.Join(err, letEveryoneReadThePolicy()); err != nil {
		lab.Stop()
		return 0, err
	}
	code = m.Run()
	stopEngine(filepath.Join(scratch, "home"))
	lab.Stop()
	if err := racesInEngineLogs(); code != 0 || err != nil {
		fmt.Println("the logs are in", scratch)
		return code, errors.Join(
			err,
			os.RemoveAll(filepath.Join(scratch, "bin")),
			os.RemoveAll(filepath.Join(scratch, "racing")),
		)
	}
	return code, os.RemoveAll(scratch)
}

func stopEngine(home string) {
	stop := exec.Command(belayProgram, "engine", "stop")
	stop.Env = append(os.Environ(), "BELAY_HOME="+home)
	_ = stop.Run() // an engine whose folder is deleted exits by itself
}
