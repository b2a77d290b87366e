package readiness

import (
	"time"

	apps "k8s.io/api/apps/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// IsRollingOut reports whether a workload still has pods of an earlier template, or has not looked at its latest.
func IsRollingOut(workload meta.Object) bool {
	isBehind := func(observed int64, updated, all int32) bool {
		return observed < workload.GetGeneration() || updated < all
	}
	switch w := workload.(type) {
	case *apps.Deployment:
		return isBehind(w.Status.ObservedGeneration, w.Status.UpdatedReplicas, w.Status.Replicas)
	case *apps.StatefulSet:
		return isBehind(w.Status.ObservedGeneration, w.Status.UpdatedReplicas, w.Status.Replicas)
	case *apps.DaemonSet:
		return isBehind(w.Status.ObservedGeneration, w.Status.UpdatedNumberScheduled, w.Status.CurrentNumberScheduled)
	}
	return false
}

// ByOwnStatus judges a workload without its pods.
func ByOwnStatus(workload meta.Object) Result {
	scene := NewScene(time.Time{}, 0, NewMemory())
	scene.PodsHidden = true
	return scene.Judge(workload)
}

// StillRollingOut is the result on a custom resource that says it is ready, while a workload of its own is not.
func (s *Scene) StillRollingOut(o meta.Object, detail string) Result {
	return s.withOwned(o, s.notReady(o, "NotReady", detail))
}
