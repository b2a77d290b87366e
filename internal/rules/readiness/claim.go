package readiness

import (
	"slices"

	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/rules/trouble"
)

func (s *Scene) claim(claim *core.PersistentVolumeClaim) Result {
	class := claim.Spec.StorageClassName
	bindsLate := class != nil && s.BindsLate[*class]
	awaitsPod := bindsLate || slices.ContainsFunc(s.Events[claim.UID], hasReason("WaitForFirstConsumer"))
	switch {
	case claim.Status.Phase == core.ClaimBound:
		return Result{Ready: true, Detail: "bound"}
	case claim.Status.Phase == core.ClaimLost:
		return troubled("lost", trouble.New(trouble.Final, "ClaimLost", "the PersistentVolumeClaim has "+
			"lost its volume"))
	case awaitsPod && claim.Annotations["volume.kubernetes.io/selected-node"] == "":
		// A pod that uses it is waited for itself.
		return notWaitedFor("it is bound only once a pod uses it (WaitForFirstConsumer)")
	}
	return s.notReady(claim, "ClaimPending", "the claim is pending")
}
