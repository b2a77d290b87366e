//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/temporal/enginedir"
)

// says starts belay, and returns when it has printed the phrase. The command continues until wait is called.
func (b *bench) says(phrase string, env []string, args ...string) (wait func()) {
	command := exec.Command(b.belay, args...)
	command.Env = append(os.Environ(), env...)
	lines := bufio.NewScanner(must(command.StderrPipe()))
	check(command.Start())
	for !strings.Contains(lines.Text(), phrase) {
		if !lines.Scan() {
			panic(fmt.Sprint(args, " never said: ", phrase))
		}
	}
	return func() { _ = command.Wait() } // it ends as aborted, or with its engine
}

// cause is the time from a pod's status showing a failure to Belay printing its cause.
func (b *bench) cause([]string) {
	var delays samples
	failed := func(c core.ContainerStatus) bool {
		return c.State.Terminated != nil || c.State.Waiting != nil && c.State.Waiting.Reason != "ContainerCreating"
	}
	for range *rounds {
		faults := []string{"web.image=lab/web:missing", "web.envSecret=late", "web.script=sleep 1; exit 1"}
		for _, fault := range faults {
			namespace := b.newNamespace()
			known := make(chan time.Time, 1)
			ofWeb := meta.ListOptions{LabelSelector: "app=web", ResourceVersion: "0"}
			pods := must(b.Client.CoreV1().Pods(namespace).Watch(ctx, ofWeb))
			go func() {
				defer pods.Stop()
				for event := range pods.ResultChan() {
					pod, ok := event.Object.(*core.Pod)
					if ok && slices.ContainsFunc(pod.Status.ContainerStatuses, failed) {
						known <- time.Now()
						return
					}
				}
			}()
			install := []string{"install", "app", shop, "-n", namespace, "--kubeconfig", b.far, "--set", fault}
			wait := b.says("Retrying:", nil, install...)
			delays = append(delays, time.Since(<-known).Seconds())
			b.run(b.belay, "abort", "app", "-n", namespace, "--kubeconfig", b.far)
			wait()
			b.run(b.belay, "uninstall", "app", "-n", namespace, "--yes")
		}
	}
	fmt.Println("from the cluster knowing a cause to Belay showing it, s:", delays)
}

// resume is the time from a kill in the middle of a migration, which then ends at once, to the next step being done.
func (b *bench) resume([]string) {
	other := []string{"BELAY_HOME=" + filepath.Join(b.dir, "other")}
	var here, elsewhere, held samples
	for range *rounds {
		for _, way := range []struct {
			env   []string
			times *samples
		}{{nil, &here}, {other, &elsewhere}} {
			namespace := b.newNamespace()
			gate := filepath.Join(b.Dir, namespace+".gate")
			wait := b.says("running", nil, "install", "app", shop, "-n", namespace,
				"--set-literal", "migration.script=for i in $(seq 1200); do test -e "+gate+" && exit; sleep 0.05; done")
			check(syscall.Kill(enginePID(), syscall.SIGKILL))
			killed := time.Now()
			check(os.WriteFile(gate, nil, 0o600))
			wait()
			wait = b.says("✓ apply", way.env, "watch", "app", "-n", namespace)
			*way.times = append(*way.times, time.Since(killed).Seconds())
			wait()
			check(os.RemoveAll(filepath.Join(b.dir, "other")))
		}
		namespace := b.newNamespace()
		b.says("approval", nil, "install", "app", wide, "--set", "services=1", "-n", namespace, "--require-approval")()
		began := time.Now()
		wait := b.says("✓ apply", other, "approve", "app", "-n", namespace)
		held = append(held, time.Since(began).Seconds())
		wait()
		must(enginedir.Dir(filepath.Join(b.dir, "other")).Stop(ctx))
	}
	fmt.Printf("from a kill to the next step being done, s: here %s, from another home %s\n", here, elsewhere)
	fmt.Println("from a decision in another home to the next step being done, s:", held)
}

// engine is what the embedded engine costs when it is cold and when it is idle, and what a status costs without it.
func (b *bench) engine([]string) {
	var fresh, cold, warm, ours, theirs samples
	install := func() float64 {
		namespace := b.newNamespace()
		return b.run(b.belay, "install", "app", wide, "--set", "services=1", "--settle=0s", "-n", namespace).seconds
	}
	for range *rounds {
		b.run(b.belay, "engine", "stop")
		check(os.RemoveAll(os.Getenv("BELAY_HOME")))
		fresh = append(fresh, install())
		warm = append(warm, install())
		b.run(b.belay, "engine", "stop")
		for range 5 {
			status := []string{"status", "app", "-n", "b1", "--kubeconfig", b.far}
			ours = append(ours, b.run(b.belay, status...).seconds)
			theirs = append(theirs, b.run(b.helm, status...).seconds)
		}
		cold = append(cold, install())
	}
	fmt.Printf("a small install, s: with an empty home %s, with a stopped engine %s, with a running one %s\n",
		fresh, cold, warm)
	fmt.Printf("status, s: Belay %s, Helm %s\n", ours, theirs)
	time.Sleep(15 * time.Second)
	before := engineCPUSeconds()
	time.Sleep(30 * time.Second)
	fmt.Printf("the idle engine: %d MiB, %.1f%% of one core\n", engineMiB("VmRSS"), (engineCPUSeconds()-before)/30*100)
}
