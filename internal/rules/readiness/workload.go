package readiness

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/rules/trouble"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

// rollout is what all workloads come down to.
type rollout struct {
	// creator is the object whose events tell of pods that could not be created.
	creator types.UID
	pods    []*core.Pod
	old     []*core.Pod
	wanted  int32
	// complete is the workload's own word, from its status.
	complete bool
	ready    int32
}

func (s *Scene) rollout(r rollout) Verdict {
	v := Verdict{Owners: []types.UID{r.creator}}
	var steady, ready int32
	for _, pod := range r.pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		if v.Pods = append(v.Pods, pod); isReady(pod) {
			ready++
		}
		if s.steady(pod) {
			steady++
		} else {
			v.Troubles = append(v.Troubles, s.diagnose(pod)...)
		}
	}
	if s.PodsHidden {
		steady, ready = r.ready, r.ready
	}
	for _, pod := range r.old {
		if isReady(pod) {
			v.OldPods++
		}
	}
	v.Detail = fmt.Sprintf("%d of %d new pods ready", min(steady, r.wanted), r.wanted)
	if v.Ready = r.complete && steady >= r.wanted; v.Ready {
		v.Troubles = nil // an evicted pod may linger beside enough healthy ones
	} else if ready > steady && len(v.Troubles) == 0 {
		v.Detail += fmt.Sprintf(", %d settling", ready-steady)
	} else if len(v.Pods) < int(r.wanted) && len(v.Troubles) == 0 {
		v.Troubles = s.failedCreate(r.creator, v.Pods)
	}
	return v
}

// failedCreate explains pods that do not exist. A refusal from before the newest pod was created has passed.
func (s *Scene) failedCreate(creator types.UID, pods []*core.Pod) []trouble.Trouble {
	event := s.warning(creator, because("FailedCreate"))
	if event == nil || slices.ContainsFunc(pods, func(pod *core.Pod) bool { return pod.CreationTimestamp.After(LastSeen(event)) }) {
		return nil
	}
	return []trouble.Trouble{counted(cannotCreate(event.Message), s.failures(creator, because("FailedCreate")))}
}

func cannotCreate(message string) trouble.Trouble {
	if _, cause, named := strings.Cut(message, " is forbidden: "); named {
		message = cause // what comes before has a new pod name each time
	}
	return trouble.New(trouble.MayHeal, "FailedCreate", "pods cannot be created: %s", message)
}

func (s *Scene) deployment(d *apps.Deployment) Verdict {
	wanted, status := ptr.Deref(d.Spec.Replicas, 1), d.Status
	switch {
	case d.Spec.Paused:
		return excused("its rollout is paused")
	case wanted == 0:
		return excused("it has no replicas")
	case status.ObservedGeneration < d.Generation:
		return unseen()
	}
	r := rollout{
		wanted: wanted, ready: max(0, status.AvailableReplicas-(status.Replicas-status.UpdatedReplicas)),
		complete: status.UpdatedReplicas >= wanted && status.Replicas == status.UpdatedReplicas && status.AvailableReplicas >= wanted,
	}
	for _, set := range s.ReplicaSets[d.UID] {
		if set.Annotations[revisionAnnotation] == d.Annotations[revisionAnnotation] {
			r.creator, r.pods = set.UID, s.Pods[set.UID]
		} else {
			r.old = append(r.old, s.Pods[set.UID]...)
		}
	}
	v := s.rollout(r)
	for _, condition := range status.Conditions {
		switch {
		case v.Ready || len(v.Troubles) > 0:
		case condition.Type == apps.DeploymentReplicaFailure && condition.Status == core.ConditionTrue:
			v.Troubles = []trouble.Trouble{counted(cannotCreate(condition.Message), 1)}
		case condition.Reason == "ProgressDeadlineExceeded":
			v.Troubles = []trouble.Trouble{trouble.New(trouble.Slow, condition.Reason, "%s", condition.Message)}
		}
	}
	return v
}

func (s *Scene) replicaSet(set *apps.ReplicaSet) Verdict {
	if set.Status.ObservedGeneration < set.Generation {
		return unseen()
	}
	wanted, available := ptr.Deref(set.Spec.Replicas, 1), set.Status.AvailableReplicas
	return s.rollout(rollout{creator: set.UID, pods: s.Pods[set.UID], wanted: wanted, ready: available, complete: available >= wanted})
}

func (s *Scene) daemonSet(set *apps.DaemonSet) Verdict {
	status := set.Status
	if status.ObservedGeneration < set.Generation {
		return unseen()
	}
	r := rollout{creator: set.UID, wanted: status.DesiredNumberScheduled, ready: min(status.NumberAvailable, status.UpdatedNumberScheduled)}
	r.complete = r.ready >= r.wanted
	r.pods, r.old = split(s.Pods[set.UID], "pod-template-generation", set.Annotations[apps.DeprecatedTemplateGeneration])
	if set.Spec.UpdateStrategy.Type == apps.OnDeleteDaemonSetStrategyType && status.UpdatedNumberScheduled < status.CurrentNumberScheduled {
		return excused("its pods are replaced only when they are deleted (OnDelete)")
	}
	return s.rollout(r)
}

func (s *Scene) statefulSet(set *apps.StatefulSet) Verdict {
	replicas, status, strategy := ptr.Deref(set.Spec.Replicas, 1), set.Status, set.Spec.UpdateStrategy
	outdated := status.UpdatedReplicas < status.Replicas
	switch {
	case replicas == 0:
		return excused("it has no replicas")
	case status.ObservedGeneration < set.Generation:
		return unseen()
	case strategy.Type == apps.OnDeleteStatefulSetStrategyType && outdated:
		return excused("its pods are replaced only when they are deleted (OnDelete)")
	}
	var partition int32
	if strategy.RollingUpdate != nil && status.CurrentRevision != status.UpdateRevision {
		partition = min(ptr.Deref(strategy.RollingUpdate.Partition, 0), replicas)
	}
	r := rollout{creator: set.UID, wanted: replicas - partition, ready: min(status.AvailableReplicas, status.UpdatedReplicas)}
	r.complete = status.UpdatedReplicas >= r.wanted && status.AvailableReplicas >= replicas
	r.pods, r.old = split(s.Pods[set.UID], apps.ControllerRevisionHashLabelKey, status.UpdateRevision)
	v := s.rollout(r)
	if partition > 0 {
		v.Note = "its partition keeps the first " + strconv.Itoa(int(partition)) + " pods as they are"
	}
	if !v.Ready && set.Spec.PodManagementPolicy != apps.ParallelPodManagement {
		s.blockers(&v, r.old)
	}
	return v
}

// blockers finds broken pods of an earlier revision. The controller waits for them to be ready before it replaces them, which is for ever.
func (s *Scene) blockers(v *Verdict, old []*core.Pod) {
	for _, pod := range old {
		if isReady(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		for _, t := range s.diagnose(pod) {
			t.Reason, t.Kind = "StuckPod", trouble.MayHeal
			t.Message = fmt.Sprintf("Pod/%s is of an earlier revision and blocks the rollout, since Kubernetes replaces it only once it is ready: %s", pod.Name, t.Message)
			t.Hint = "to delete just that pod: retry --delete-pod " + pod.Name
			v.Troubles, v.Pods = append(v.Troubles, t), append(v.Pods, pod)
		}
	}
}

func split(pods []*core.Pod, label, current string) (fresh, old []*core.Pod) {
	for _, pod := range pods {
		if pod.Labels[label] == current {
			fresh = append(fresh, pod)
		} else {
			old = append(old, pod)
		}
	}
	return fresh, old
}
