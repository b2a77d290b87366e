package readiness

import (
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/rules/trouble"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

func (s *Scene) deployment(d *apps.Deployment) Result {
	wanted := ptr.Deref(d.Spec.Replicas, 1)
	status := d.Status
	switch {
	case d.Spec.Paused:
		return notWaitedFor("its rollout is paused")
	case wanted == 0:
		return notWaitedFor("it has no replicas")
	case status.ObservedGeneration < d.Generation:
		return notObserved()
	}
	oldReplicas := status.Replicas - status.UpdatedReplicas
	w := workload{
		wanted:      wanted,
		oldReplicas: oldReplicas,
		available:   max(0, status.AvailableReplicas-oldReplicas),
		complete:    status.UpdatedReplicas >= wanted && oldReplicas == 0 && status.AvailableReplicas >= wanted,
	}
	for _, set := range s.ReplicaSets[d.UID] {
		if set.Annotations[revisionAnnotation] == d.Annotations[revisionAnnotation] {
			w.creator = set.UID
			w.pods = s.Pods[set.UID]
		} else {
			w.oldPods = append(w.oldPods, s.Pods[set.UID]...)
		}
	}
	v := s.judgeWorkload(w)
	if !v.Ready && len(v.Troubles) == 0 {
		v.Troubles = deploymentTroubles(status.Conditions)
	}
	return v
}

// deploymentTroubles is what a Deployment's own conditions say, for when its pods say nothing.
func deploymentTroubles(conditions []apps.DeploymentCondition) []trouble.Trouble {
	for _, condition := range conditions {
		switch {
		case condition.Type == apps.DeploymentReplicaFailure && condition.Status == core.ConditionTrue:
			return []trouble.Trouble{withAttempts(cannotCreate(condition.Message), 1)}
		case condition.Reason == "ProgressDeadlineExceeded":
			return []trouble.Trouble{trouble.New(trouble.Slow, condition.Reason, "%s", condition.Message)}
		}
	}
	return nil
}
