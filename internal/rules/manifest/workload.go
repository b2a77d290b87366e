package manifest

import (
	"cmp"
	"fmt"

	"github.com/belay/belay/internal/rules/object"
)

// Replicas is the count in the object's spec. It is nil if there is none, or if the field is no count.
func Replicas(o Object) any {
	if count, isCount := Map(o.Object, "spec")["replicas"].(int64); isCount {
		return count
	}
	return nil
}

// Scales reports whether the object is an autoscaler of the workload: a HorizontalPodAutoscaler, or one in its shape,
// such as KEDA's ScaledObject.
func Scales(o Object, workload object.Ref) bool {
	target := Map(o.Object, "spec", "scaleTargetRef")
	kind := cmp.Or(String(target, "kind"), "Deployment") // KEDA's default
	return String(target, "name") == workload.Name && kind == workload.Kind && o.GetNamespace() == workload.Namespace
}

// IsAutoscaler reports whether the object scales any workload.
func IsAutoscaler(o Object) bool { return Map(o.Object, "spec", "scaleTargetRef") != nil }

// HostPorts names the ports of the node that a workload's pods need for themselves, such as "8125/TCP".
func HostPorts(o Object) []string {
	onHostNetwork := Map(PodTemplate(o), "spec")["hostNetwork"] == true
	var ports []string
	for _, container := range Containers(o) {
		for _, port := range Maps(container, "ports") {
			number := port["hostPort"]
			if onHostNetwork {
				number = port["containerPort"]
			}
			if number != nil {
				ports = append(ports, fmt.Sprintf("%v/%s", number, protocolOf(port)))
			}
		}
	}
	return ports
}

// Claims names the claims that a workload's pods mount.
func Claims(o Object) []string {
	var claims []string
	for _, volume := range Maps(PodTemplate(o), "spec", "volumes") {
		if name := String(volume, "persistentVolumeClaim", "claimName"); name != "" {
			claims = append(claims, name)
		}
	}
	return claims
}

// HasSucceeded reports whether a live Job or Pod has ended well.
func HasSucceeded(live Object) bool {
	return podPhase(live) == "Succeeded" || HasCondition(live, "Complete")
}

// HasFailed reports whether a live Job or Pod has ended badly, or is bound to.
func HasFailed(live Object) bool {
	return podPhase(live) == "Failed" || HasCondition(live, "Failed") || HasCondition(live, "FailureTarget")
}

func podPhase(live Object) string { return String(live.Object, "status", "phase") }

// ScaledByOthers picks the workloads that an autoscaler or a Flagger Canary among the objects may scale to zero.
func ScaledByOthers(objects []Object) object.Set {
	scaled := object.Set{}
	for _, o := range objects {
		target := Map(o.Object, "spec", "scaleTargetRef")
		if RefOf(o).Is("flagger.app", "Canary") {
			target = Map(o.Object, "spec", "targetRef")
		}
		if target != nil {
			ref := object.Ref{
				APIVersion: cmp.Or(String(target, "apiVersion"), "apps/v1"),
				Kind:       cmp.Or(String(target, "kind"), "Deployment"),
				Namespace:  o.GetNamespace(),
				Name:       String(target, "name"),
			}
			scaled[ref.Key()] = true
		}
	}
	return scaled
}
