package readiness

import (
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Memory is what a single look at a pod does not show: how long each container has been up, and how often its pull has failed.
type Memory struct{ containers map[containerKey]*past }

type containerKey struct {
	pod  types.UID
	name string
}

type past struct {
	upSince     time.Time
	restarts    int32
	waitingFor  string
	failedPulls int
	pullError   string
}

// NewMemory is an empty memory.
func NewMemory() *Memory { return &Memory{containers: map[containerKey]*past{}} }

// See takes in a pod's status at the time now. Uptime goes by that clock wherever the start was seen, since a node's may be off.
// For what was there before the first look, it goes by the pod's own times and the API server's.
func (m *Memory) See(pod *core.Pod, now time.Time, serverNow time.Time, firstLook bool) {
	for _, status := range statuses(pod) {
		key := containerKey{pod.UID, status.Name}
		if m.containers[key] == nil {
			m.containers[key] = &past{}
		}
		known := m.containers[key]
		switch running := status.State.Running; {
		case running == nil:
			known.upSince = time.Time{}
		case known.upSince.IsZero() && firstLook:
			known.upSince = now.Add(-max(0, serverNow.Sub(running.StartedAt.Time)-time.Second)) // its times are cut to the second
		case known.upSince.IsZero(), known.restarts != status.RestartCount:
			known.upSince = now
		}
		waiting := core.ContainerStateWaiting{}
		if status.State.Waiting != nil {
			waiting = *status.State.Waiting
		}
		if waiting.Reason == "ErrImagePull" && known.waitingFor != waiting.Reason {
			known.failedPulls, known.pullError = known.failedPulls+1, waiting.Message
		}
		known.restarts, known.waitingFor = status.RestartCount, waiting.Reason
	}
}

func (m *Memory) of(pod *core.Pod, container string) past {
	if known := m.containers[containerKey{pod.UID, container}]; known != nil {
		return *known
	}
	return past{}
}

func statuses(pod *core.Pod) []core.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}
