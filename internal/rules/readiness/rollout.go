package readiness

import (
	"slices"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/manifest"
)

// An operator's first "ready" after a change is often premature. It may come before the operator has acted, between two
// failures, or from the old pods of a workload that it has just changed. This file checks that word.

// IsRunsWork reports whether the run has created a custom resource, or changed its spec.
func (s *Scene) IsRunsWork(before Before, o meta.Object) bool {
	custom, isUntyped := o.(manifest.Object)
	if !isUntyped || s.Began.IsZero() || !health.IsCustom(manifest.RefOf(custom)) || !health.HasStatus(custom) {
		return false
	}
	return s.isNew(o) || before.Generation > 0 && o.GetGeneration() > before.Generation
}

// isNew allows for a creation time that is cut to the second.
func (s *Scene) isNew(o meta.Object) bool {
	return !o.GetCreationTimestamp().Time.Before(s.RunStarted.Add(-time.Second))
}

// Settling has such a resource stay ready for as long as a container with no probe must.
func (s *Scene) Settling(before Before, o manifest.Object, v Result) Result {
	reading := s.Memory.readings[o.GetUID()]
	isYoung := reading.State == health.Ready && s.Now.Sub(reading.readySince) < s.Settle
	if v.Ready && isYoung && s.IsRunsWork(before, o) {
		return s.withOwned(o, waiting("it reports that it is ready, and must stay so for the settle time"))
	}
	return v
}

// HasRollout reports whether a workload is replacing its pods, or has got any since the run began.
func (s *Scene) HasRollout(workload meta.Object) bool {
	pods := s.Pods[workload.GetUID()]
	for _, set := range s.ReplicaSets[workload.GetUID()] {
		pods = slices.Concat(pods, s.Pods[set.UID])
	}
	return isBehind(workload) || slices.ContainsFunc(pods, func(pod *core.Pod) bool { return s.isNew(pod) })
}

func isBehind(workload meta.Object) bool {
	lags := func(observed int64, updated, all int32) bool {
		return observed < workload.GetGeneration() || updated < all
	}
	switch w := workload.(type) {
	case *apps.Deployment:
		return lags(w.Status.ObservedGeneration, w.Status.UpdatedReplicas, w.Status.Replicas)
	case *apps.StatefulSet:
		all := max(w.Status.Replicas, ptr.Deref(w.Spec.Replicas, 1)) // a pod is gone before its successor comes
		return lags(w.Status.ObservedGeneration, w.Status.UpdatedReplicas, all)
	case *apps.DaemonSet:
		return lags(w.Status.ObservedGeneration, w.Status.UpdatedNumberScheduled, w.Status.DesiredNumberScheduled)
	}
	return false
}
