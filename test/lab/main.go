//go:build unix

// Command lab runs the test cluster for people.
//
//	lab up DIR     start it in the background, and print the exports that reach it
//	lab down DIR   stop it, and delete DIR
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay/belay/test/cluster"
	"github.com/belay/belay/test/cluster/node"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	if len(os.Args) != 3 {
		return errors.New("usage: lab up|down DIR")
	}
	self, selfErr := os.Executable()
	dir, err := filepath.Abs(os.Args[2])
	if err := errors.Join(selfErr, err); err != nil {
		return err
	}
	switch os.Args[1] {
	case "up":
		return up(ctx, self, dir)
	case "down":
		return down(ctx, dir)
	case "serve":
		return serve(ctx, self, dir)
	case "node":
		node.Run(ctx, dir)
		return nil
	}
	return errors.New("usage: lab up|down DIR")
}

func up(ctx context.Context, self, dir string) error {
	helm, helmErr := cluster.Tool(ctx, "helm")
	kubectl, err := cluster.Tool(ctx, "kubectl")
	if err := errors.Join(helmErr, err); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return fmt.Errorf("%w; if it holds a cluster, run: lab down %s", err, dir)
	}
	server := exec.Command(self, "serve", dir)
	server.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	said, err := server.StdoutPipe()
	if err := errors.Join(err, server.Start()); err != nil {
		return err
	}
	answer := bufio.NewReader(said)
	line, _ := answer.ReadString('\n')
	charts, isUp := strings.CutPrefix(strings.TrimSpace(line), "up ")
	if !isUp {
		rest, _ := io.ReadAll(answer)
		return fmt.Errorf("%s%s", line, rest)
	}
	fmt.Printf("export KUBECONFIG=%q LAB_CHARTS=%q PATH=\"$PATH\":%q:%q\n",
		filepath.Join(dir, "kubeconfig"), charts, filepath.Dir(helm), filepath.Dir(kubectl))
	return nil
}

// serve is the parent of the cluster's processes. It stops them when the file "running" goes, so nothing ever signals a
// stored process ID.
func serve(ctx context.Context, self, dir string) error {
	lock := flock.New(filepath.Join(dir, "lock"))
	running := filepath.Join(dir, "running")
	if err := errors.Join(lock.Lock(), os.WriteFile(running, nil, 0o600)); err != nil {
		return err
	}
	defer lock.Close()
	c, err := cluster.Start(ctx, dir, self, "node")
	if err == nil {
		defer c.Stop()
		_, err = c.Far(30 * time.Millisecond)
	}
	if err != nil {
		fmt.Println(err)
		return err
	}
	charts := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(dir, "charts"))))
	defer charts.Close()
	fmt.Println("up", charts.URL)
	for ; err == nil && ctx.Err() == nil; _, err = os.Stat(running) {
		time.Sleep(200 * time.Millisecond)
	}
	return nil
}

func down(ctx context.Context, dir string) error {
	if _, err := os.Stat(filepath.Join(dir, "lock")); err != nil {
		return fmt.Errorf("%s holds no cluster", dir)
	}
	_ = os.Remove(filepath.Join(dir, "running"))
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return os.RemoveAll(dir)
}
