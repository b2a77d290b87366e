package readiness

import (
	"cmp"
	"strings"

	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

// diagnose names what is wrong with a pod that is not steady. A pod that is merely starting has nothing wrong with it.
func (s *Scene) diagnose(pod *core.Pod) []trouble.Trouble {
	var found []trouble.Trouble
	for _, status := range containerStatuses(pod) {
		isInit := !keepsRunning(pod, status.Name)
		if t, wrong := s.diagnoseContainer(pod, status, isInit); wrong {
			found = append(found, t)
		}
	}
	if len(found) == 0 {
		if t, wrong := s.diagnoseWholePod(pod); wrong {
			found = append(found, t)
		}
	}
	for i := range found {
		found[i].Message = withoutIdentity(found[i].Message, pod)
		found[i].Pod = "Pod/" + pod.Name
	}
	return found
}

// withoutIdentity removes the pod's UID, name and address. Equal causes on many pods must read the same, so that they
// are shown as one.
func withoutIdentity(message string, pod *core.Pod) string {
	message = strings.NewReplacer(string(pod.UID), "…", pod.Name, "…").Replace(message)
	if pod.Status.PodIP == "" {
		return message
	}
	return strings.ReplaceAll(message, pod.Status.PodIP+":", "POD:")
}

func unschedulable(why string) trouble.Trouble {
	t := trouble.New(trouble.Slow, ReasonUnschedulable, "the pod cannot be scheduled: %s", why)
	switch {
	case strings.Contains(why, "free ports"):
		t.ErrorCode = run.CodePortInUse
	case strings.Contains(why, "ReadWriteOncePod"):
		t.ErrorCode = run.CodeVolumeInUse
	}
	return t
}

// diagnoseWholePod names what is wrong with a pod whose containers report nothing.
func (s *Scene) diagnoseWholePod(pod *core.Pod) (trouble.Trouble, bool) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == core.PodScheduled && condition.Status == core.ConditionFalse {
			message, _, _ := strings.Cut(cmp.Or(condition.Message, condition.Reason), " preemption:")
			return unschedulable(message), true
		}
	}
	if pod.Status.Phase == core.PodFailed {
		reason := cmp.Or(pod.Status.Reason, run.ReasonPodFailed)
		return withAttempts(trouble.New(trouble.MayHeal, reason, "the pod failed: %s", pod.Status.Message), 1), true
	}
	if t, found := s.setupFailure(pod); found {
		return t, true
	}
	failedProbe := s.latestWarning(pod.UID, hasReason(ReasonUnhealthy))
	if failedProbe != nil && pod.Status.Phase == core.PodRunning && !IsReady(pod) {
		return trouble.New(trouble.Slow, ReasonUnhealthy, "%s", failedProbe.Message), true
	}
	return trouble.Trouble{}, false
}

// setupFailure names what keeps the kubelet from giving a pod its volumes or its sandbox.
func (s *Scene) setupFailure(pod *core.Pod) (trouble.Trouble, bool) {
	for _, status := range containerStatuses(pod) {
		if status.State.Waiting == nil {
			return trouble.Trouble{}, false // the pod has been set up since any such warning
		}
	}
	if event := s.latestWarning(pod.UID, hasReason(ReasonMount)); event != nil {
		t := trouble.New(trouble.MayHeal, ReasonMount, "%s", event.Message).WithCode(run.CodeLacking)
		return withAttempts(t, s.countWarnings(pod.UID, hasReason(ReasonMount))), true
	}
	event := s.latestWarning(pod.UID, func(e *core.Event) bool {
		return e.Reason == "FailedAttachVolume" || e.Reason == "FailedCreatePodSandBox"
	})
	if event == nil {
		return trouble.Trouble{}, false
	}
	t := trouble.New(trouble.Slow, event.Reason, "%s", event.Message)
	if strings.Contains(event.Message, "Multi-Attach") {
		t.ErrorCode = run.CodeVolumeInUse
	}
	return t, true
}

func withAttempts(t trouble.Trouble, attempts int) trouble.Trouble {
	t.Attempts = max(1, attempts)
	return t
}
