// Package object has the type that names a Kubernetes object. It has no dependencies, so workflows can use it.
package object

import (
	"slices"
	"strings"
)

// Ref points at an object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// Key is an object's identity. It leaves out the API version, since all versions show the same object.
type Key struct{ Group, Kind, Namespace, Name string }

// formerExtensions are the groups that kinds moved to from the removed extensions group.
var formerExtensions = map[string]string{
	"Deployment": "apps", "DaemonSet": "apps", "ReplicaSet": "apps",
	"Ingress": "networking.k8s.io", "NetworkPolicy": "networking.k8s.io",
}

// Key returns the object's identity.
func (r Ref) Key() Key {
	group, _, versioned := strings.Cut(r.APIVersion, "/")
	if !versioned {
		group = ""
	}
	if moved, ok := formerExtensions[r.Kind]; ok && group == "extensions" {
		group = moved
	}
	return Key{Group: group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

// Is reports whether the object is of one of the kinds in the API group.
func (r Ref) Is(group string, kinds ...string) bool {
	return slices.Contains(kinds, r.Kind) && r.Key().Group == group
}

// Label is how people read and type the object: Kind/name, after its namespace if that is not the release's.
func (r Ref) Label(releaseNamespace string) string {
	if r.Namespace == "" || r.Namespace == releaseNamespace {
		return r.Kind + "/" + r.Name
	}
	return r.Namespace + "/" + r.Kind + "/" + r.Name
}

// NamedIn reports whether one of the labels, in any letter case, means this object.
func (r Ref) NamedIn(labels []string, releaseNamespace string) bool {
	own := r.Label(releaseNamespace)
	return slices.ContainsFunc(labels, func(label string) bool { return strings.EqualFold(label, own) })
}

// IsCRD reports whether the object is a CustomResourceDefinition.
func (r Ref) IsCRD() bool { return r.Is("apiextensions.k8s.io", "CustomResourceDefinition") }

// IsTask reports whether the object runs to an end: a Job or a bare Pod.
func (r Ref) IsTask() bool { return r.Is("batch", "Job") || r.Is("", "Pod") }

// KeepsPods reports whether the object is a built-in workload whose pods are meant to keep running.
func (r Ref) KeepsPods() bool {
	return r.Is("apps", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet") || r.Is("", "ReplicationController")
}

// HoldsData reports whether deleting the object destroys data.
func (r Ref) HoldsData() bool {
	return r.Is("", "PersistentVolumeClaim", "PersistentVolume", "Namespace") || r.IsCRD()
}

var passiveCoreKinds = []string{
	"ConfigMap", "Secret", "ServiceAccount", "LimitRange", "ResourceQuota", "Endpoints", "Namespace",
	"PersistentVolume",
}

// IsPassive reports whether the object does nothing by existing, so that it has no readiness and is safe to create
// twice.
func (r Ref) IsPassive() bool {
	switch r.Key().Group {
	case "":
		return slices.Contains(passiveCoreKinds, r.Kind)
	case "batch":
		return r.Kind == "CronJob"
	case "rbac.authorization.k8s.io", "networking.k8s.io", "policy", "scheduling.k8s.io", "storage.k8s.io",
		"admissionregistration.k8s.io", "autoscaling", "node.k8s.io", "coordination.k8s.io", "discovery.k8s.io":
		return true
	}
	return false
}

// Labels returns the label of each object.
func Labels(refs []Ref, releaseNamespace string) []string {
	labels := make([]string, len(refs))
	for i, ref := range refs {
		labels[i] = ref.Label(releaseNamespace)
	}
	return labels
}

// Set is a set of objects.
type Set map[Key]bool

// SetOf returns the set of all the objects in the lists.
func SetOf(lists ...[]Ref) Set {
	set := Set{}
	for _, refs := range lists {
		for _, ref := range refs {
			set[ref.Key()] = true
		}
	}
	return set
}
