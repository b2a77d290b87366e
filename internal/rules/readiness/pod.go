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
)

func isReady(pod *core.Pod) bool {
	if pod.DeletionTimestamp != nil {
		return false
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(c core.PodCondition) bool {
		return c.Type == core.PodReady && c.Status == core.ConditionTrue
	})
}

// steady reports whether the pod is ready, and has been up for long enough that this means something.
func (s *Scene) steady(pod *core.Pod) bool {
	for _, status := range pod.Status.ContainerStatuses {
		if !s.settled(pod, status) {
			return false
		}
	}
	return isReady(pod)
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
	for _, container := range pod.Spec.Containers {
		if container.Name == status.Name && container.ReadinessProbe == nil {
			return s.Settle
		}
	}
	return 0
}

func uptime(ended *core.ContainerStateTerminated) time.Duration {
	if ended.StartedAt.Unix() <= 0 { // it never started
		return 0
	}
	return ended.FinishedAt.Sub(ended.StartedAt.Time)
}

// barePod is ready once it has run to its end or, if it is meant to keep running, once it is steady.
func (s *Scene) barePod(pod *core.Pod) Verdict {
	v := Verdict{Pods: []*core.Pod{pod}, Detail: strings.ToLower(cmp.Or(string(pod.Status.Phase), "pending"))}
	serves := pod.Spec.RestartPolicy == core.RestartPolicyAlways && !isHook(pod)
	switch {
	case pod.Status.Phase == core.PodSucceeded, serves && s.steady(pod):
		v.Ready = true
	case pod.Status.Phase == core.PodFailed:
		t := s.diagnose(pod)[0]
		t.Kind = trouble.Final
		t.Fault = run.FaultTaskFailed
		t.Reason = run.ReasonPodFailed
		t.InInput = false
		v.Troubles = []trouble.Trouble{t}
	default:
		v.Troubles = s.diagnose(pod)
	}
	return v
}

// HasStarted reports whether any container of the pod has ever run.
func HasStarted(pod *core.Pod) bool {
	return slices.ContainsFunc(containerStatuses(pod), func(status core.ContainerStatus) bool {
		hasEnded := status.State.Terminated != nil || status.LastTerminationState.Terminated != nil
		return status.State.Running != nil || hasEnded
	})
}
