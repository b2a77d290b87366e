package readiness

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestHowLongALivenessProbeIsWaitedFor(t *testing.T) {
	for name, row := range map[string]struct {
		delay, period, failures int32
		startUp, seconds        int64
	}{
		"the defaults":             {seconds: 13},
		"a failure adds a period":  {failures: 1, seconds: 23},
		"too slow to wait for":     {delay: 120},
		"but not once it fails":    {delay: 30, period: 30, failures: 2, seconds: 123},
		"it follows the start-up":  {startUp: 40, seconds: 53},
		"or its own, longer delay": {startUp: 5, delay: 20, seconds: 33},
	} {
		container := core.Container{
			Name:          "app",
			LivenessProbe: &core.Probe{InitialDelaySeconds: row.delay, PeriodSeconds: row.period},
			StartupProbe:  &core.Probe{},
		}
		pod := &core.Pod{ObjectMeta: meta.ObjectMeta{UID: "pod"}}
		pod.Status.Conditions = []core.PodCondition{
			{Type: core.ContainersReady, LastTransitionTime: meta.Unix(row.startUp, 0)},
		}
		running := core.ContainerState{Running: &core.ContainerStateRunning{StartedAt: meta.Unix(0, 0)}}
		scene := NewScene(time.Now(), 0, NewMemory())
		if row.failures > 0 {
			scene.Add(&core.Event{
				InvolvedObject: core.ObjectReference{UID: "pod", FieldPath: "spec.containers{app}"},
				Type:           core.EventTypeWarning,
				Reason:         ReasonUnhealthy,
				Message:        "Liveness probe failed",
				Count:          row.failures,
			})
		}
		needed := scene.untilProbed(pod, container, core.ContainerStatus{State: running})
		require.Equal(t, time.Duration(row.seconds)*time.Second, needed, name)
	}
}

func TestWhenAContainerThatLooksReadyHasSettled(t *testing.T) {
	// Times are seconds since the container started.
	for name, row := range map[string]struct {
		reportedAt, lastLife  int64
		hasLiveness, isKilled bool
		failures              int32
		failedAt              int64
		notYet, by            int64
	}{
		"a prompt kubelet":            {reportedAt: 1, notYet: 2, by: 3},
		"a slow one is as slow again": {reportedAt: 6, notYet: 12, by: 13},
		"a probe that was late":       {hasLiveness: true, failures: 1, failedAt: 30, notYet: 42, by: 43},
		"it fails again after a crash": {
			hasLiveness: true, lastLife: 1, failures: 1, failedAt: 10, notYet: 22, by: 23,
		},
		"it is being stopped":            {hasLiveness: true, failures: 3, failedAt: 30, isKilled: true, notYet: 600},
		"its failures were not in a row": {hasLiveness: true, failures: 3, failedAt: 50, notYet: 62, by: 63},
		"an earlier life was stopped": {
			hasLiveness: true, lastLife: 1, failures: 3, isKilled: true, notYet: 42, by: 43,
		},
	} {
		at := func(second int64) meta.Time { return meta.Unix(1000+second, 0) }
		status := core.ContainerStatus{Name: "app"}
		status.State.Running = &core.ContainerStateRunning{StartedAt: at(0)}
		if row.lastLife > 0 {
			status.LastTerminationState.Terminated = &core.ContainerStateTerminated{
				StartedAt:  at(-row.lastLife),
				FinishedAt: at(0),
			}
		}
		pod := &core.Pod{ObjectMeta: meta.ObjectMeta{UID: "pod"}}
		pod.Spec.Containers = []core.Container{{Name: "app"}}
		if row.hasLiveness {
			pod.Spec.Containers[0].LivenessProbe = &core.Probe{}
		}
		pod.Status.ContainerStatuses = []core.ContainerStatus{status}
		scene := NewScene(at(0).Time, 2*time.Second, NewMemory())
		scene.Memory.Observe(pod, at(row.reportedAt).Time, at(row.reportedAt).Time, false)
		if row.failures > 0 {
			scene.Add(&core.Event{
				InvolvedObject: core.ObjectReference{UID: "pod", FieldPath: "spec.containers{app}"},
				Type:           core.EventTypeWarning, Reason: ReasonUnhealthy, Message: "Liveness probe failed",
				Count: row.failures, LastTimestamp: at(row.failedAt),
			})
		}
		if row.isKilled {
			scene.Add(&core.Event{
				InvolvedObject: core.ObjectReference{
					UID: "pod",
				},
				Reason:        EventKilling,
				LastTimestamp: at(row.failedAt),
				Message:       "Container app failed liveness probe, will be restarted",
			})
		}
		scene.Now = at(row.notYet).Time
		assert.False(t, scene.settled(pod, status), name)
		scene.Now = at(row.by).Time
		assert.Equal(t, row.by > 0, scene.settled(pod, status), name)
	}
}
