//go:build unix

package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/reference"
)

const (
	shellImage = "lab/sh"
	backOff    = 2 * time.Second // a kubelet starts at 10 s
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
	if problem := invalidName(c.spec.Image); problem != "" {
		c.event(core.EventTypeWarning, "InspectFailed", "%s", problem)
		c.wait(ctx, "InvalidImageName", problem, 0)
		<-ctx.Done()
		return false
	}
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

// execute runs the container once and returns its exit code. Only the shell image starts a process.
func (c *container) execute(ctx context.Context, env []string, attempt int32) int32 {
	ended := core.ContainerStateTerminated{Reason: "Completed", StartedAt: meta.Now()}
	argv := slices.Concat(c.spec.Command, c.spec.Args)
	hasProcess := isShell(c.spec) && len(argv) > 0
	if problem := missingCommand(argv); hasProcess && problem != "" {
		c.event(core.EventTypeWarning, "Failed", "Error: %s", problem)
		return c.end(ctx, attempt, core.ContainerStateTerminated{ExitCode: 128, Reason: "StartError", Message: problem})
	}
	c.pod.change(ctx, func() {
		c.status.State = core.ContainerState{Running: &core.ContainerStateRunning{StartedAt: ended.StartedAt}}
		c.status.RestartCount = attempt
		c.status.Started = new(!hasProcess || !isRun(c.spec.StartupProbe))
		c.status.Ready = !c.isInit() && !hasProcess && (!isShell(c.spec) || c.spec.ReadinessProbe == nil)
	})
	c.event(core.EventTypeNormal, "Started", "Started container %s", c.spec.Name)
	if hasProcess {
		ended.ExitCode, ended.Reason = c.spawn(ctx, argv, env, attempt)
	} else if c.policy == core.RestartPolicyAlways {
		<-ctx.Done()
	}
	return c.end(ctx, attempt, ended)
}

func (c *container) end(ctx context.Context, attempt int32, ended core.ContainerStateTerminated) (exitCode int32) {
	ended.FinishedAt = meta.Now()
	c.pod.change(ctx, func() {
		c.status.State = core.ContainerState{Terminated: &ended}
		c.status.RestartCount = attempt
		c.status.Ready = c.isInit() && ended.ExitCode == 0
		c.status.Started = new(bool)
	})
	return ended.ExitCode
}

// noticeRunning makes a container with no probe ready after a moment. A kubelet looks only once a second, and so
// seldom sees one ready that ends at once.
func (c *container) noticeRunning(running context.Context) {
	const moment = 200 * time.Millisecond
	if c.spec.ReadinessProbe == nil && !c.isInit() && sleep(running, moment) {
		c.pod.change(running, func() { c.status.Ready = c.status.State.Running != nil })
	}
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
