package readiness

import (
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/manifest"
)

// Memory is what one snapshot of a pod does not show: how long each container has been up, and how often its pull has
// failed.
type Memory struct {
	containers map[containerKey]*containerHistory
	// readings spares evaluating a rule again for an object that has not changed.
	readings map[types.UID]versionedReading
}

type versionedReading struct {
	of manifest.Object
	health.Reading
	// readySince is since when every status of this generation has said that it is ready.
	readySince time.Time
}

// ObserveCustom takes in a custom resource's status at the time now. It is to see each one that a watch brings.
func (m *Memory) ObserveCustom(rules *health.Rules, o manifest.Object, now time.Time) health.Reading {
	last := m.readings[o.GetUID()]
	if last.of == o {
		return last.Reading
	}
	next := versionedReading{o, rules.Read(o), now}
	if last.State == health.Ready && next.State == health.Ready && last.of.GetGeneration() == o.GetGeneration() {
		next.readySince = last.readySince
	}
	m.readings[o.GetUID()] = next
	return next.Reading
}

// longestLag bounds what a slow kubelet, or a node whose clock is behind, adds to a wait.
const longestLag = 20 * time.Second

type containerKey struct {
	pod  types.UID
	name string
}

type containerHistory struct {
	upSince time.Time
	// lag is how long after its start the container was first seen to run.
	lag         time.Duration
	restarts    int32
	waitingFor  string
	failedPulls int
	pullError   string
}

// NewMemory is an empty memory.
func NewMemory() *Memory {
	return &Memory{containers: map[containerKey]*containerHistory{}, readings: map[types.UID]versionedReading{}}
}

// Observe takes in a pod's status at the time now. Uptime goes by that clock wherever the start was seen, since a
// node's may be off. For what was there before the watch began, which initial marks, it goes by the pod's own times and
// the API server's.
func (m *Memory) Observe(pod *core.Pod, now, serverNow time.Time, initial bool) {
	for _, status := range containerStatuses(pod) {
		key := containerKey{pod: pod.UID, name: status.Name}
		history := m.containers[key]
		if history == nil {
			history = &containerHistory{}
			m.containers[key] = history
		}
		history.trackUptime(status, now, serverNow, initial)
		history.trackPulls(status.State.Waiting)
	}
}

func (h *containerHistory) trackUptime(status core.ContainerStatus, now, serverNow time.Time, initial bool) {
	running := status.State.Running
	if running == nil {
		h.upSince, h.restarts = time.Time{}, status.RestartCount
		return
	}
	uptime := serverNow.Sub(running.StartedAt.Time) - time.Second // a pod's times are cut to the second
	switch {
	case h.upSince.IsZero() && initial:
		h.upSince = now.Add(-max(0, uptime))
	case h.upSince.IsZero(), h.restarts != status.RestartCount:
		h.upSince = now
		h.lag = min(max(0, uptime).Truncate(time.Second), longestLag)
	}
	h.restarts = status.RestartCount
}

// trackPulls counts each change to ErrImagePull as one failed pull.
func (h *containerHistory) trackPulls(waiting *core.ContainerStateWaiting) {
	if waiting == nil {
		h.waitingFor = ""
		return
	}
	if waiting.Reason == "ErrImagePull" && h.waitingFor != waiting.Reason {
		h.failedPulls++
		h.pullError = waiting.Message
	}
	h.waitingFor = waiting.Reason
}

func (m *Memory) of(pod *core.Pod, container string) containerHistory {
	if known := m.containers[containerKey{pod.UID, container}]; known != nil {
		return *known
	}
	return containerHistory{}
}

func containerStatuses(pod *core.Pod) []core.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}
