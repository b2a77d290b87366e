package readiness

import (
	"fmt"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/rules/trouble"
)

func (s *Scene) statefulSet(set *apps.StatefulSet) Result {
	replicas := ptr.Deref(set.Spec.Replicas, 1)
	status := set.Status
	strategy := set.Spec.UpdateStrategy
	outdated := status.UpdatedReplicas < status.Replicas
	switch {
	case replicas == 0:
		return notWaitedFor("it has no replicas")
	case status.ObservedGeneration < set.Generation:
		return notObserved()
	case strategy.Type == apps.OnDeleteStatefulSetStrategyType && outdated:
		return notWaitedFor("its pods are replaced only when they are deleted (OnDelete)")
	}
	var partition int32
	if strategy.RollingUpdate != nil && status.CurrentRevision != status.UpdateRevision {
		partition = min(ptr.Deref(strategy.RollingUpdate.Partition, 0), replicas)
	}
	wanted := replicas - partition
	pods, oldPods := splitByRevision(s.Pods[set.UID], apps.ControllerRevisionHashLabelKey, status.UpdateRevision)
	v := s.judgeWorkload(workload{
		creator:   set.UID,
		pods:      pods,
		oldPods:   oldPods,
		wanted:    wanted,
		available: min(status.AvailableReplicas, status.UpdatedReplicas),
		complete:  status.UpdatedReplicas >= wanted && status.AvailableReplicas >= replicas,
	})
	if partition > 0 {
		v.Note = fmt.Sprintf("its partition keeps the first %d pods as they are", partition)
	}
	if !v.Ready && set.Spec.PodManagementPolicy != apps.ParallelPodManagement {
		s.addBlockingPods(&v, oldPods)
	}
	return v
}

// addBlockingPods adds the broken pods of earlier revisions to the result. The controller waits for them to be ready
// before it replaces them, which is for ever.
func (s *Scene) addBlockingPods(v *Result, old []*core.Pod) {
	for _, pod := range old {
		if IsReady(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		for _, t := range s.diagnose(pod) {
			t.Reason = "StuckPod"
			t.Kind = trouble.MayHeal
			t.Message = fmt.Sprintf("Pod/%s is of an earlier revision and blocks the rollout, "+
				"since Kubernetes replaces it only once it is ready: %s", pod.Name, t.Message)
			t.Hint = "to delete just that pod: retry --delete-pod " + pod.Name
			v.Troubles = append(v.Troubles, t)
			v.Pods = append(v.Pods, pod)
		}
	}
}
