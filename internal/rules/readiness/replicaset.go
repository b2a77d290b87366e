package readiness

import (
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func (s *Scene) replicaSet(set *apps.ReplicaSet) Result {
	return s.replicas(set, set.Status.ObservedGeneration, set.Spec.Replicas, set.Status.AvailableReplicas)
}

func (s *Scene) replicationController(c *core.ReplicationController) Result {
	return s.replicas(c, c.Status.ObservedGeneration, c.Spec.Replicas, c.Status.AvailableReplicas)
}

// replicas judges an object that only keeps a count of pods, and does not replace them when its template changes.
func (s *Scene) replicas(owner meta.Object, observed int64, count *int32, available int32) Result {
	if observed < owner.GetGeneration() {
		return notObserved()
	}
	wanted := ptr.Deref(count, 1)
	return s.judgeWorkload(workload{
		creator:   owner.GetUID(),
		pods:      s.Pods[owner.GetUID()],
		wanted:    wanted,
		available: available,
		complete:  available >= wanted,
	})
}
