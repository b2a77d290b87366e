//go:build unix

package node

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/reference"
)

const (
	shellImage      = "lab/sh"
	privateRegistry = "private.lab/"
	missingTag      = ":missing"
	backOff         = 2 * time.Second // a kubelet starts at 10 s
)

type container struct {
	pod    *pod
	spec   core.Container
	status *core.ContainerStatus
	field  string
	policy core.RestartPolicy
}

func isShell(c core.Container) bool {
	return c.Image == shellImage || strings.HasPrefix(c.Image, shellImage+":")
}

// isInit reports whether the container must end before the next one starts, which a sidecar need not.
func (c *container) isInit() bool { return c.field == "initContainers" && c.spec.RestartPolicy == nil }

// run takes the container through pull, start and restarts, and reports whether it ended well.
func (c *container) run(ctx context.Context) bool {
	for problem := c.pull(ctx); problem != ""; problem = c.pull(ctx) {
		c.event(core.EventTypeNormal, "Pulling", "Pulling image %q", c.spec.Image)
		c.event(core.EventTypeWarning, "Failed", "Failed to pull image %q: %s", c.spec.Image, problem)
		c.event(core.EventTypeWarning, "Failed", "Error: ErrImagePull")
		c.wait(ctx, "ErrImagePull", problem, backOff/2)
		c.event(core.EventTypeNormal, "BackOff", "Back-off pulling image %q", c.spec.Image)
		c.event(core.EventTypeWarning, "Failed", "Error: ImagePullBackOff")
		message := fmt.Sprintf("Back-off pulling image %q: ErrImagePull: %s", c.spec.Image, problem)
		if !c.wait(ctx, "ImagePullBackOff", message, backOff) {
			return false
		}
	}
	for attempt := int32(0); ctx.Err() == nil; {
		env, err := c.environment(ctx)
		if err != nil {
			c.event(core.EventTypeWarning, "Failed", "Error: %v", err)
			c.wait(ctx, "CreateContainerConfigError", err.Error(), backOff/2)
			continue
		}
		code := c.execute(ctx, env, attempt)
		if !restarts(c.policy, code) {
			return code == 0
		}
		attempt++
		sleep(ctx, backOff/4)
		c.pod.change(ctx, func() { c.status.LastTerminationState = c.status.State })
		if attempt > 1 { // the first restart comes at once
			name := fmt.Sprintf("%s_%s(%s)", c.pod.spec.Name, c.pod.spec.Namespace, c.pod.spec.UID)
			c.event(core.EventTypeWarning, "BackOff",
				"Back-off restarting failed container %s in pod %s", c.spec.Name, name)
			delay := backOff << min(attempt-2, 2)
			message := fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", delay, c.spec.Name, name)
			c.wait(ctx, "CrashLoopBackOff", message, delay)
		}
	}
	return false
}

// pull returns why the image cannot be had, or "".
func (c *container) pull(ctx context.Context) string {
	image := c.spec.Image
	prefix := fmt.Sprintf("failed to pull and unpack image %q: failed to resolve reference %q: ", image, image)
	if strings.HasSuffix(image, missingTag) {
		return "rpc error: code = NotFound desc = " + prefix + image + ": not found"
	}
	usable := func(secret core.LocalObjectReference) bool {
		_, err := c.pod.data(ctx, "secret", secret.Name)
		return err == nil
	}
	if strings.HasPrefix(image, privateRegistry) && !slices.ContainsFunc(c.pod.spec.Spec.ImagePullSecrets, usable) {
		return prefix + "pull access denied, repository does not exist or may require authorization: " +
			"authorization failed: no basic auth credentials"
	}
	return ""
}

func (c *container) environment(ctx context.Context) ([]string, error) {
	if !isShell(c.spec) {
		return nil, nil
	}
	env := []string{"PATH=/usr/bin:/bin", "HOSTNAME=" + c.pod.spec.Name, "LAB=" + c.pod.dir}
	for _, variable := range c.spec.Env {
		value := variable.Value
		var kind, name, key string
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			kind = "secret"
			name = from.SecretKeyRef.Name
			key = from.SecretKeyRef.Key
		} else if from != nil && from.ConfigMapKeyRef != nil {
			kind = "configmap"
			name = from.ConfigMapKeyRef.Name
			key = from.ConfigMapKeyRef.Key
		}
		if kind != "" {
			values, err := c.pod.data(ctx, kind, name)
			if err != nil {
				return nil, err
			}
			value = values[key]
		}
		env = append(env, variable.Name+"="+value)
	}
	return env, nil
}

// execute runs the container once and returns its exit code. Only the shell image starts a process.
func (c *container) execute(ctx context.Context, env []string, attempt int32) int32 {
	started := meta.Now()
	code := 0
	wasKilled := false
	argv := slices.Concat(c.spec.Command, c.spec.Args)
	hasProcess := isShell(c.spec) && len(argv) > 0
	c.pod.change(ctx, func() {
		c.status.State = core.ContainerState{Running: &core.ContainerStateRunning{StartedAt: started}}
		c.status.RestartCount = attempt
		c.status.Started = new(true)
		c.status.Ready = !c.isInit() && !hasProcess && (!isShell(c.spec) || c.spec.ReadinessProbe == nil)
	})
	c.event(core.EventTypeNormal, "Started", "Started container %s", c.spec.Name)
	if hasProcess {
		code, wasKilled = c.spawn(ctx, argv, env, attempt)
	} else if c.policy == core.RestartPolicyAlways {
		<-ctx.Done()
	}
	reason := map[int]string{0: "Completed", 137: "OOMKilled"}[code]
	if reason == "" || wasKilled {
		reason = "Error"
	}
	c.pod.change(ctx, func() {
		c.status.State = core.ContainerState{Terminated: &core.ContainerStateTerminated{
			ExitCode: int32(code), Reason: reason, StartedAt: started, FinishedAt: meta.Now()}}
		c.status.Ready = c.isInit() && code == 0
		c.status.Started = new(bool)
	})
	return int32(code)
}

// spawn runs the container's command, until it ends or its liveness probe has it killed.
func (c *container) spawn(ctx context.Context, argv, env []string, attempt int32) (code int, wasKilled bool) {
	c.pod.processes.Add(1)
	defer c.pod.processes.Done()
	path := c.pod.logPath(c.pod.spec, c.spec.Name, attempt)
	os.MkdirAll(filepath.Dir(path), 0o700)
	output, _ := os.Create(path)
	defer output.Close()
	running, kill := context.WithCancel(ctx)
	defer kill()
	process := command(running, argv, env, filepath.Dir(path))
	process.Stdout = output
	process.Stderr = output
	go c.noticeRunning(running)
	go c.probeReadiness(running, env, process.Dir)
	go c.probeLiveness(running, env, process.Dir, kill)
	process.Run()
	switch {
	case running.Err() != nil:
		return 137, true
	case process.ProcessState == nil || process.ProcessState.ExitCode() < 0:
		return 128, false
	default:
		return process.ProcessState.ExitCode(), false
	}
}

// noticeRunning makes a container with no probe ready after a moment. A kubelet looks only once a second, and so
// seldom sees one ready that ends at once.
func (c *container) noticeRunning(running context.Context) {
	const moment = 200 * time.Millisecond
	if c.spec.ReadinessProbe == nil && !c.isInit() && sleep(running, moment) {
		c.pod.change(running, func() { c.status.Ready = c.status.State.Running != nil })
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

func (c *container) wait(ctx context.Context, reason, message string, d time.Duration) bool {
	c.pod.change(ctx, func() {
		c.status.State = core.ContainerState{Waiting: &core.ContainerStateWaiting{Reason: reason, Message: message}}
	})
	return sleep(ctx, d)
}

func (c *container) event(kind, reason, format string, args ...any) {
	fieldPath := fmt.Sprintf("spec.%s{%s}", c.field, c.spec.Name)
	about, _ := reference.GetPartialReference(scheme.Scheme, c.pod.spec, fieldPath)
	c.pod.events.Eventf(about, kind, reason, format, args...)
}

func (n *node) logPath(pod *core.Pod, container string, attempt int32) string {
	return filepath.Join(n.dir, "pods", string(pod.UID), container, fmt.Sprint(attempt, ".log"))
}

// serveLog answers with the log so far; it does not follow.
func (n *node) serveLog(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("container")
	pod, err := n.client.CoreV1().Pods(r.PathValue("namespace")).Get(r.Context(), r.PathValue("pod"), meta.GetOptions{})
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	i := slices.IndexFunc(statuses, func(c core.ContainerStatus) bool { return c.Name == name })
	if i < 0 || statuses[i].State.Waiting != nil && statuses[i].LastTerminationState.Terminated == nil {
		http.Error(w, fmt.Sprintf("container %q in pod %q is waiting to start", name, pod.Name), http.StatusBadRequest)
		return
	}
	attempt := statuses[i].RestartCount
	if r.FormValue("previous") == "true" {
		if statuses[i].LastTerminationState.Terminated == nil {
			message := fmt.Sprintf("previous terminated container %q in pod %q not found", name, pod.Name)
			http.Error(w, message, http.StatusBadRequest)
			return
		}
		if statuses[i].State.Waiting == nil && attempt > 0 {
			attempt--
		}
	}
	text, _ := os.ReadFile(n.logPath(pod, name, attempt))
	if tail, err := strconv.Atoi(r.FormValue("tailLines")); err == nil {
		lines := slices.Collect(strings.Lines(string(text)))
		text = []byte(strings.Join(lines[max(0, len(lines)-tail):], ""))
	}
	if limit, err := strconv.Atoi(r.FormValue("limitBytes")); err == nil {
		text = text[:min(limit, len(text))]
	}
	w.Write(text)
}
