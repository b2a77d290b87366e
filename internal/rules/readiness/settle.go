package readiness

import (
	"cmp"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/rules/manifest"
)

// This file says how long a container must stay up before its being ready means something.

const (
	// longestLoop is the longest uptime that still counts as a turn of a crash loop.
	longestLoop = 2 * time.Minute
	// reportLag is how late a kubelet may report that a container has ended.
	reportLag = 5 * time.Second
	// eventLag is how late it may report that a probe has failed.
	eventLag = 2 * time.Second
	// longestProbeWait bounds the wait for a liveness probe's result.
	longestProbeWait = 90 * time.Second
)

// settled reports whether the container runs, and has done so for long enough.
func (s *Scene) settled(pod *core.Pod, status core.ContainerStatus) bool {
	if status.State.Running == nil || s.isBeingStopped(pod, status) {
		return false
	}
	needed := s.uptimeNeeded(pod, status)
	if needed == 0 {
		return true
	}
	upSince := s.Memory.of(pod, status.Name).upSince
	return !upSince.IsZero() && s.Now.Sub(upSince) >= needed
}

// EventKilling is the reason of the event by which a kubelet says that it is stopping a container. It is no warning.
const EventKilling = "Killing"

// ReliesOnLiveness reports whether a workload has a container whose only probe is for liveness. The scene then needs
// the events with the reason EventKilling.
func ReliesOnLiveness(o manifest.Object) bool {
	return slices.ContainsFunc(manifest.Containers(o), func(container map[string]any) bool {
		return container["livenessProbe"] != nil && container["readinessProbe"] == nil
	})
}

// isBeingStopped reports whether a probe has had the kubelet stop a running container. One that ignores SIGTERM is
// shown as running and ready, and is probed no more, for all of its pod's termination grace period.
func (s *Scene) isBeingStopped(pod *core.Pod, status core.ContainerStatus) bool {
	return slices.ContainsFunc(s.Events[pod.UID], func(e *core.Event) bool {
		return e.Reason == EventKilling && strings.HasPrefix(e.Message, "Container "+status.Name+" failed") &&
			LastSeen(e).After(status.State.Running.StartedAt.Time)
	})
}

func (s *Scene) uptimeNeeded(pod *core.Pod, status core.ContainerStatus) (needed time.Duration) {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name == status.Name && container.ReadinessProbe == nil {
			needed = max(s.Settle, s.untilProbed(pod, container, status))
		}
	}
	// The turns of a crash loop vary, as under a liveness probe, so only an uptime well beyond the last shows that the
	// loop is over.
	if last := status.LastTerminationState.Terminated; last != nil && uptime(last) <= longestLoop {
		needed = max(needed, 2*uptime(last)+max(s.Settle, reportLag))
	}
	if needed == 0 {
		return 0
	}
	// A busy kubelet that was slow to report the start may well be as slow to report the end.
	return needed + s.Memory.of(pod, status.Name).lag
}

// untilProbed is the uptime at which a liveness probe is known to pass: once its first try has had time to fail, and
// has not, or a further one has passed since the last that failed.
func (s *Scene) untilProbed(pod *core.Pod, container core.Container, status core.ContainerStatus) time.Duration {
	probe := container.LivenessProbe
	if probe == nil {
		return 0
	}
	seconds := func(given, byDefault int32) time.Duration {
		return time.Duration(cmp.Or(given, byDefault)) * time.Second
	}
	period := seconds(probe.PeriodSeconds, 10)
	delay := seconds(probe.InitialDelaySeconds, 0)
	oneTry := period + seconds(probe.TimeoutSeconds, 1) + eventLag
	firstTry := max(delay, startUpTime(pod, container, status)) + oneTry
	isFailure := isProbeFailureOf(container.Name, "Liveness probe")
	switch last := s.latestWarning(pod.UID, isFailure); {
	case last != nil: // the count allows for an event whose time is not kept up, and the time for probes that are late
		failures := s.countWarnings(pod.UID, isFailure)
		sinceStart := max(0, LastSeen(last).Sub(status.State.Running.StartedAt.Time))
		return max(firstTry+time.Duration(failures)*period, sinceStart+oneTry)
	case delay+oneTry > longestProbeWait:
		return 0
	case s.EventsHidden: // only a restart would show
		allTries := time.Duration(cmp.Or(probe.FailureThreshold, 3)) * period
		return firstTry + min(allTries, longestProbeWait-delay-oneTry)
	default:
		return firstTry
	}
}

// startUpTime is how long a running container's startup probe has kept its liveness probe from beginning.
func startUpTime(pod *core.Pod, container core.Container, status core.ContainerStatus) time.Duration {
	for _, condition := range pod.Status.Conditions {
		if container.StartupProbe != nil && condition.Type == core.ContainersReady {
			return condition.LastTransitionTime.Sub(status.State.Running.StartedAt.Time)
		}
	}
	return 0
}

func isProbeFailureOf(container string, probes ...string) func(*core.Event) bool {
	return func(e *core.Event) bool {
		isOfProbe := slices.ContainsFunc(probes, func(probe string) bool { return strings.HasPrefix(e.Message, probe) })
		return e.Reason == ReasonUnhealthy && isOfProbe &&
			strings.Contains(e.InvolvedObject.FieldPath, "{"+container+"}")
	}
}

func uptime(ended *core.ContainerStateTerminated) time.Duration {
	if ended.StartedAt.Unix() <= 0 { // it never started
		return 0
	}
	return ended.FinishedAt.Sub(ended.StartedAt.Time)
}
