package readiness

import (
	apps "k8s.io/api/apps/v1"
)

func (s *Scene) daemonSet(set *apps.DaemonSet) Result {
	status := set.Status
	if status.ObservedGeneration < set.Generation {
		return notObserved()
	}
	outdated := status.UpdatedNumberScheduled < status.CurrentNumberScheduled
	if set.Spec.UpdateStrategy.Type == apps.OnDeleteDaemonSetStrategyType && outdated {
		return notWaitedFor("its pods are replaced only when they are deleted (OnDelete)")
	}
	generation := set.Annotations[apps.DeprecatedTemplateGeneration]
	pods, oldPods := splitByRevision(s.Pods[set.UID], "pod-template-generation", generation)
	// Back at an earlier template, Kubernetes takes that one's pods for new ones, whatever their generation.
	if !outdated && status.UpdatedNumberScheduled > int32(len(pods)) {
		pods = s.Pods[set.UID]
		oldPods = nil
	}
	available := min(status.NumberAvailable, status.UpdatedNumberScheduled)
	return s.judgeWorkload(workload{
		creator:   set.UID,
		pods:      pods,
		oldPods:   oldPods,
		wanted:    status.DesiredNumberScheduled,
		available: available,
		complete:  available >= status.DesiredNumberScheduled,
	})
}
