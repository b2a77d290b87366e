//go:build unix

package node

import (
	"context"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
)

func isRun(probe *core.Probe) bool { return probe != nil && probe.Exec != nil }

// probe runs the container's probes, and calls kill if one calls for a restart.
func (c *container) probe(running context.Context, env []string, dir string, kill func()) {
	if c.hasFailed(running, "Startup", c.spec.StartupProbe, env, dir) {
		kill()
		return
	}
	if isRun(c.spec.StartupProbe) {
		c.pod.change(running, func() { c.status.Started = new(c.status.State.Running != nil) })
	}
	go c.noticeRunning(running)
	go c.probeReadiness(running, env, dir)
	if c.hasFailed(running, "Liveness", c.spec.LivenessProbe, env, dir) {
		kill()
	}
}

func (c *container) probeReadiness(ctx context.Context, env []string, dir string) {
	probe := c.spec.ReadinessProbe
	for was := false; isRun(probe) && sleep(ctx, time.Duration(probe.PeriodSeconds)*time.Second); {
		output, err := command(ctx, probe.Exec.Command, env, dir).CombinedOutput()
		if err != nil && ctx.Err() == nil {
			c.event(core.EventTypeWarning, "Unhealthy", "Readiness probe failed: %s", output)
		}
		if ready := err == nil; ready != was {
			was = ready
			c.pod.change(ctx, func() { c.status.Ready = ready && c.status.State.Running != nil })
		}
	}
}

// hasFailed probes until there have been enough failures in a row. A startup probe ends at its first success.
func (c *container) hasFailed(ctx context.Context, kind string, probe *core.Probe, env []string, dir string) bool {
	if !isRun(probe) || !sleep(ctx, time.Duration(probe.InitialDelaySeconds)*time.Second) {
		return false
	}
	for failures := int32(0); failures < probe.FailureThreshold; {
		if !sleep(ctx, time.Duration(probe.PeriodSeconds)*time.Second) {
			return false
		}
		switch output, err := command(ctx, probe.Exec.Command, env, dir).CombinedOutput(); {
		case ctx.Err() != nil, err == nil && kind == "Startup":
			return false
		case err == nil:
			failures = 0
		default:
			failures++
			c.event(core.EventTypeWarning, "Unhealthy", "%s probe failed: %s", kind, output)
		}
	}
	const message = "Container %s failed %s probe, will be restarted"
	c.event(core.EventTypeNormal, "Killing", message, c.spec.Name, strings.ToLower(kind))
	return true
}
