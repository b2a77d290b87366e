package readiness

import (
	"cmp"
	"slices"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/belay/belay/internal/rules/trouble"
)

func (s *Scene) claim(claim *core.PersistentVolumeClaim) Verdict {
	awaitsPod := slices.ContainsFunc(s.Events[claim.UID], because("WaitForFirstConsumer"))
	if class := claim.Spec.StorageClassName; class != nil {
		awaitsPod = awaitsPod || s.BindsLate[*class]
	}
	switch {
	case claim.Status.Phase == core.ClaimBound:
		return Verdict{Ready: true, Detail: "bound"}
	case claim.Status.Phase == core.ClaimLost:
		return Verdict{Detail: "lost", Troubles: []trouble.Trouble{trouble.New(trouble.Final, "ClaimLost", "the claim has lost its volume")}}
	case awaitsPod && claim.Annotations["volume.kubernetes.io/selected-node"] == "":
		return excused("it is bound only once a pod uses it (WaitForFirstConsumer)") // a pod that does is waited for itself
	}
	return s.slow(claim, "ClaimPending", "the claim is pending")
}

func (s *Scene) service(service *core.Service) Verdict {
	if service.Spec.Type != core.ServiceTypeLoadBalancer || len(service.Status.LoadBalancer.Ingress) > 0 {
		return Verdict{Ready: true}
	}
	return s.slow(service, "LoadBalancerPending", "the load balancer has no address yet")
}

// Backing judges a Service as the target of a registration: it is ready once it has a ready endpoint.
func (s *Scene) Backing(service *core.Service, hasEndpoint bool) Verdict {
	if hasEndpoint || service.Spec.Type == core.ServiceTypeExternalName {
		return Verdict{Ready: true}
	}
	v := waiting("no ready endpoints")
	selector := labels.SelectorFromSet(service.Spec.Selector)
	for _, pods := range s.Pods {
		for _, pod := range pods {
			if !selector.Empty() && pod.Namespace == service.Namespace && selector.Matches(labels.Set(pod.Labels)) {
				v.Pods, v.Troubles = append(v.Pods, pod), append(v.Troubles, s.diagnose(pod)...)
			}
		}
	}
	slices.SortFunc(v.Troubles, func(a, b trouble.Trouble) int { return cmp.Compare(a.Pod, b.Pod) })
	return v
}

// slow is the verdict on an object that is not ready, with its latest warning as the likely cause.
func (s *Scene) slow(o meta.Object, reason, detail string) Verdict {
	t := trouble.New(trouble.Slow, reason, "%s", detail)
	if event := s.warning(o.GetUID(), anyReason); event != nil {
		t.Message += ": " + event.Message
	}
	return Verdict{Detail: detail, Troubles: []trouble.Trouble{t}}
}
