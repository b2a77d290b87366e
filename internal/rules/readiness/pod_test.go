package readiness

import (
	"testing"
	"time"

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
