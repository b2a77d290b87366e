package readiness

import (
	"cmp"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

// The reasons that pods give.
const (
	ReasonPull          = "ImagePullBackOff"
	ReasonImageName     = "InvalidImageName"
	ReasonConfig        = "CreateContainerConfigError"
	ReasonMount         = "FailedMount"
	ReasonCrash         = "CrashLoopBackOff"
	ReasonOOM           = "OOMKilled"
	ReasonStart         = "StartError"
	ReasonLiveness      = "LivenessProbeFailed"
	ReasonUnhealthy     = "Unhealthy"
	ReasonUnschedulable = "Unschedulable"
)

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

// IsReady reports whether Kubernetes calls the pod ready, and it is not being deleted.
func IsReady(pod *core.Pod) bool {
	if pod.DeletionTimestamp != nil {
		return false
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(c core.PodCondition) bool {
		return c.Type == core.PodReady && c.Status == core.ConditionTrue
	})
}

// steady reports whether the pod is ready, and has been up for long enough that this means something.
func (s *Scene) steady(pod *core.Pod) bool {
	for _, status := range LastingContainers(pod) {
		if !s.settled(pod, status) {
			return false
		}
	}
	return IsReady(pod)
}

// LastingContainers is the statuses of those that keep running.
func LastingContainers(pod *core.Pod) []core.ContainerStatus {
	return slices.DeleteFunc(containerStatuses(pod), func(status core.ContainerStatus) bool {
		return !keepsRunning(pod, status.Name)
	})
}

// keepsRunning reports whether a container runs for as long as its pod does: a main one, or a sidecar.
func keepsRunning(pod *core.Pod, name string) bool {
	isInit := func(c core.Container) bool { return c.Name == name && c.RestartPolicy == nil }
	return !slices.ContainsFunc(pod.Spec.InitContainers, isInit)
}

func isSidecar(pod *core.Pod, name string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c core.Container) bool {
		return c.Name == name && c.RestartPolicy != nil
	})
}

// WasStoppedWithPod reports whether a container is a sidecar whose pod has ended. A kubelet kills those.
func WasStoppedWithPod(pod *core.Pod, name string) bool {
	goesOn := func(status core.ContainerStatus) bool {
		ended := status.State.Terminated
		policy := pod.Spec.RestartPolicy
		return ended == nil || policy == core.RestartPolicyAlways ||
			policy == core.RestartPolicyOnFailure && ended.ExitCode != 0
	}
	mains := pod.Status.ContainerStatuses
	hasEnded := pod.Status.Phase == core.PodFailed || len(mains) > 0 && !slices.ContainsFunc(mains, goesOn)
	return hasEnded && isSidecar(pod, name)
}

// settled reports whether the container runs, and has done so for long enough.
func (s *Scene) settled(pod *core.Pod, status core.ContainerStatus) bool {
	if status.State.Running == nil {
		return false
	}
	needed := s.uptimeNeeded(pod, status)
	if needed == 0 {
		return true
	}
	upSince := s.Memory.of(pod, status.Name).upSince
	return !upSince.IsZero() && s.Now.Sub(upSince) >= needed
}

func (s *Scene) uptimeNeeded(pod *core.Pod, status core.ContainerStatus) time.Duration {
	// The turns of a crash loop vary, as under a liveness probe, so only an uptime well beyond the last shows that the
	// loop is over.
	if last := status.LastTerminationState.Terminated; last != nil && uptime(last) <= longestLoop {
		return 2*uptime(last) + max(s.Settle, reportLag)
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name == status.Name && container.ReadinessProbe == nil {
			return max(s.Settle, s.untilProbed(pod, container, status))
		}
	}
	return 0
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
	failures := s.countWarnings(pod.UID, isProbeFailureOf(container.Name, "Liveness probe"))
	switch {
	case failures > 0:
		return firstTry + time.Duration(failures)*period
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

// barePod is ready once it has run to its end or, if it is meant to keep running, once it is steady.
func (s *Scene) barePod(pod *core.Pod) Result {
	v := Result{Pods: []*core.Pod{pod}, Detail: strings.ToLower(cmp.Or(string(pod.Status.Phase), "pending"))}
	serves := pod.Spec.RestartPolicy == core.RestartPolicyAlways && !isHook(pod)
	switch {
	case pod.Status.Phase == core.PodSucceeded, serves && s.steady(pod):
		v.Ready = true
	case pod.Status.Phase == core.PodFailed:
		t := s.diagnose(pod)[0]
		t.Kind = trouble.Final
		t.ErrorCode = run.CodeTaskFailed
		t.Reason = run.ReasonPodFailed
		t.InInput = false
		v.Troubles = []trouble.Trouble{t}
	default:
		v.Troubles = s.diagnose(pod)
	}
	if !v.Ready && len(v.Troubles) == 0 && !serves && !isHook(pod) && pod.Status.Phase == core.PodRunning {
		v.Troubles = []trouble.Trouble{awaitedToEnd(pod)}
	}
	return v
}

func awaitedToEnd(pod *core.Pod) trouble.Trouble {
	t := trouble.New(trouble.Slow, "StillRunning",
		"it is running, and is waited for until it ends, since its restartPolicy is %s", pod.Spec.RestartPolicy)
	t.Hint = "if it is meant to keep running, give it the annotation " + WaitAnnotation + `: "false"`
	return t
}

// HasStarted reports whether any container of the pod has ever run.
func HasStarted(pod *core.Pod) bool {
	return slices.ContainsFunc(containerStatuses(pod), func(status core.ContainerStatus) bool {
		hasEnded := status.State.Terminated != nil || status.LastTerminationState.Terminated != nil
		return status.State.Running != nil || hasEnded
	})
}

// MayBeStarting reports whether a kubelet is at work on one of the pod's containers. It starts one before it says so.
func MayBeStarting(pod *core.Pod) bool {
	next := pod.Status.ContainerStatuses
	if inits := pod.Status.InitContainerStatuses; len(inits) > 0 {
		next = inits[:1]
	}
	isBeingMade := func(status core.ContainerStatus) bool {
		waiting := status.State.Waiting
		return waiting == nil || waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing"
	}
	return pod.Spec.NodeName != "" && (len(next) == 0 || slices.ContainsFunc(next, isBeingMade))
}

// Restarts counts those of all the pod's containers.
func Restarts(pod *core.Pod) (restarts int32) {
	for _, status := range containerStatuses(pod) {
		restarts += status.RestartCount
	}
	return restarts
}
