package readiness

import (
	"cmp"
	"slices"
	"strings"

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
