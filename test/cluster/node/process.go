//go:build unix

package node

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

var (
	errOutOfMemory = errors.New("it has passed its memory limit")
	errProbeFailed = errors.New("a probe has failed")
)

// spawn runs the container's command, until it ends or is killed.
func (c *container) spawn(ctx context.Context, argv, env []string, attempt int32) (code int32, reason string) {
	c.pod.processes.Add(1)
	defer c.pod.processes.Done()
	path := c.pod.logPath(c.pod.spec, c.spec.Name, attempt)
	os.MkdirAll(filepath.Dir(path), 0o700)
	output, _ := os.Create(path)
	defer output.Close()
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	process := command(running, argv, env, filepath.Dir(path))
	process.Stdout = output
	process.Stderr = output
	kill := process.Cancel
	process.Cancel = func() error {
		if !errors.Is(context.Cause(running), errProbeFailed) {
			return kill()
		}
		// A kubelet asks first, and so a container that failed its probe can end with code 0.
		return syscall.Kill(-process.Process.Pid, syscall.SIGTERM)
	}
	process.WaitDelay = max(time.Second, time.Duration(*c.pod.spec.Spec.TerminationGracePeriodSeconds)*time.Second)
	if process.Start() == nil {
		go c.probe(running, env, process.Dir, func() { stop(errProbeFailed) })
		go c.limitMemory(running, process.Process.Pid, func() { stop(errOutOfMemory) })
		process.Wait()
	}
	switch code := int32(process.ProcessState.ExitCode()); {
	case errors.Is(context.Cause(running), errOutOfMemory):
		return 137, "OOMKilled"
	case code == 0:
		return 0, "Completed"
	case code < 0:
		return 137, "Error"
	default:
		return code, "Error"
	}
}

// limitMemory looks only at the container's first process.
func (c *container) limitMemory(running context.Context, pid int, kill func()) {
	limit := c.spec.Resources.Limits.Memory().Value()
	for limit > 0 && sleep(running, 20*time.Millisecond) {
		process, _ := procfs.NewProc(pid)
		if stat, err := process.Stat(); err == nil && int64(stat.ResidentMemory()) > limit {
			kill()
		}
	}
}

func command(ctx context.Context, argv, env []string, dir string) *exec.Cmd {
	process := exec.CommandContext(ctx, argv[0], argv[1:]...)
	process.Env = env
	process.Dir = dir
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGKILL) } // its own group
	return process
}
