package manifest

import (
	"slices"

	"github.com/belay/belay/internal/rules/object"
)

// LastTier is that of the kinds that Helm does not know, such as custom resources.
const LastTier = 5

// Tier groups Helm's order of kinds into the runs within which order cannot matter, so that each is applied in
// parallel.
func Tier(ref object.Ref) int {
	switch ref.Kind {
	case "PriorityClass", "Namespace":
		return 0
	case "NetworkPolicy", "ResourceQuota", "LimitRange", "PodDisruptionBudget", "ServiceAccount", "StorageClass",
		"PersistentVolume", "CustomResourceDefinition", "ClusterRole", "Role", "IngressClass":
		return 1
	case "Secret", "ConfigMap", "PersistentVolumeClaim", "ClusterRoleBinding", "RoleBinding", "Service":
		return 2
	case "DaemonSet", "Pod", "ReplicationController", "ReplicaSet", "Deployment", "HorizontalPodAutoscaler",
		"StatefulSet", "Job", "CronJob", "Ingress":
		return 3
	case "APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return 4
	}
	return LastTier
}

// Batches sorts items into groups of equal rank, lowest first.
func Batches[T any](items []T, rank func(T) int) [][]T {
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(a, b T) int { return rank(a) - rank(b) })
	var batches [][]T
	for i, item := range items {
		if i == 0 || rank(item) != rank(items[i-1]) {
			batches = append(batches, nil)
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], item)
	}
	return batches
}
