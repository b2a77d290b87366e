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
	// longestLoop is the longest life that still counts as a turn of a crash loop.
	longestLoop = 2 * time.Minute
	// reportLag is how late a kubelet may report that a container has ended.
	reportLag = 5 * time.Second
)

func isReady(pod *core.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c core.PodCondition) bool {
		return c.Type == core.PodReady && c.Status == core.ConditionTrue
	})
}

// steady reports whether the pod is ready, and has been up for long enough that this means something.
func (s *Scene) steady(pod *core.Pod) bool {
	return isReady(pod) && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(status core.ContainerStatus) bool {
		return !s.settled(pod, status)
	})
}

func (s *Scene) settled(pod *core.Pod, status core.ContainerStatus) bool {
	var needed time.Duration
	if i := slices.IndexFunc(pod.Spec.Containers, func(c core.Container) bool { return c.Name == status.Name }); i >= 0 && pod.Spec.Containers[i].ReadinessProbe == nil {
		needed = s.Settle
	}
	// Lives in a loop vary, as under a liveness probe, so only one well beyond the last shows that the loop is over.
	if last := status.LastTerminationState.Terminated; last != nil && life(last) <= longestLoop {
		needed = 2*life(last) + max(s.Settle, reportLag)
	}
	since := s.Memory.of(pod, status.Name).upSince
	return status.State.Running != nil && (needed == 0 || !since.IsZero() && s.Now.Sub(since) >= needed)
}

func life(ended *core.ContainerStateTerminated) time.Duration {
	if ended.StartedAt.Unix() <= 0 { // it never started
		return 0
	}
	return ended.FinishedAt.Sub(ended.StartedAt.Time)
}

// diagnose names what is wrong with a pod that is not steady. A pod that is merely starting has nothing wrong with it.
func (s *Scene) diagnose(pod *core.Pod) []trouble.Trouble {
	var found []trouble.Trouble
	for i, status := range statuses(pod) {
		if t, wrong := s.container(pod, status, i < len(pod.Status.InitContainerStatuses)); wrong {
			found = append(found, t)
		}
	}
	if len(found) == 0 {
		if t, wrong := s.wholePod(pod); wrong {
			found = append(found, t)
		}
	}
	for i := range found {
		// Equal causes on many pods must read the same, so that they are shown as one.
		found[i].Message = strings.NewReplacer(string(pod.UID), "…", pod.Name, "…").Replace(found[i].Message)
		if pod.Status.PodIP != "" {
			found[i].Message = strings.ReplaceAll(found[i].Message, pod.Status.PodIP+":", "POD:")
		}
		found[i].Pod = "Pod/" + pod.Name
	}
	return found
}

func (s *Scene) wholePod(pod *core.Pod) (trouble.Trouble, bool) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == core.PodScheduled && condition.Status == core.ConditionFalse {
			message, _, _ := strings.Cut(cmp.Or(condition.Message, condition.Reason), " preemption:")
			return trouble.New(trouble.Slow, ReasonUnschedulable, "the pod cannot be scheduled: %s", message), true
		}
	}
	if pod.Status.Phase == core.PodFailed {
		return counted(trouble.New(trouble.MayHeal, cmp.Or(pod.Status.Reason, run.ReasonPodFailed), "the pod failed: %s", pod.Status.Message), 1), true
	}
	started := slices.ContainsFunc(statuses(pod), func(status core.ContainerStatus) bool { return status.State.Waiting == nil })
	if event := s.warning(pod.UID, because(ReasonMount)); event != nil && !started {
		return counted(trouble.New(trouble.MayHeal, ReasonMount, "%s", event.Message).WithFault(run.FaultLacking), s.failures(pod.UID, because(ReasonMount))), true
	}
	infrastructure := func(e *core.Event) bool {
		return e.Reason == "FailedAttachVolume" || e.Reason == "FailedCreatePodSandBox"
	}
	if event := s.warning(pod.UID, infrastructure); event != nil && !started {
		t := trouble.New(trouble.Slow, event.Reason, "%s", event.Message)
		if strings.Contains(event.Message, "Multi-Attach") {
			t.Fault = run.FaultVolumeInUse
		}
		return t, true
	}
	if event := s.warning(pod.UID, because(ReasonUnhealthy)); event != nil && pod.Status.Phase == core.PodRunning && !isReady(pod) {
		return trouble.New(trouble.Slow, ReasonUnhealthy, "%s", event.Message), true
	}
	return trouble.Trouble{}, false
}

func counted(t trouble.Trouble, attempts int) trouble.Trouble {
	t.Attempts = max(1, attempts)
	return t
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
		t.Kind, t.Fault, t.Reason, t.InInput = trouble.Final, run.FaultTaskFailed, run.ReasonPodFailed, false
		v.Troubles = []trouble.Trouble{t}
	default:
		v.Troubles = s.diagnose(pod)
	}
	return v
}

// HasStarted reports whether any container of the pod has ever run.
func HasStarted(pod *core.Pod) bool {
	return slices.ContainsFunc(statuses(pod), func(status core.ContainerStatus) bool {
		return status.State.Running != nil || status.State.Terminated != nil || status.LastTerminationState.Terminated != nil
	})
}
