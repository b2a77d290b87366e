//go:build unix

package node

import (
	"context"
	"time"

	core "k8s.io/api/core/v1"
)

func (c *container) probeReadiness(ctx context.Context, env []string, dir string) {
	probe := c.spec.ReadinessProbe
	for was := false; probe != nil && probe.Exec != nil && sleep(ctx, time.Duration(probe.PeriodSeconds)*time.Second); {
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

// probeLiveness calls kill once the probe has failed often enough in a row.
func (c *container) probeLiveness(ctx context.Context, env []string, dir string, kill func()) {
	probe := c.spec.LivenessProbe
	if probe == nil || probe.Exec == nil || !sleep(ctx, time.Duration(probe.InitialDelaySeconds)*time.Second) {
		return
	}
	for failures := int32(0); failures < probe.FailureThreshold; {
		if !sleep(ctx, time.Duration(probe.PeriodSeconds)*time.Second) {
			return
		}
		output, err := command(ctx, probe.Exec.Command, env, dir).CombinedOutput()
		if err == nil || ctx.Err() != nil {
			failures = 0
			continue
		}
		failures++
		c.event(core.EventTypeWarning, "Unhealthy", "Liveness probe failed: %s", output)
	}
	c.event(core.EventTypeNormal, "Killing", "Container %s failed liveness probe, will be restarted", c.spec.Name)
	kill()
}
