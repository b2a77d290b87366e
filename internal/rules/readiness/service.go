package readiness

import (
	"cmp"
	"slices"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/belay/belay/internal/rules/trouble"
)

func (s *Scene) service(service *core.Service) Result {
	if service.Spec.Type != core.ServiceTypeLoadBalancer || len(service.Status.LoadBalancer.Ingress) > 0 {
		return Result{Ready: true}
	}
	return s.notReady(service, "LoadBalancerPending", "the load balancer has no address yet")
}

// Backing judges a Service as the target of a registration: it is ready once it has a ready endpoint.
func (s *Scene) Backing(service *core.Service, hasEndpoint bool) Result {
	if hasEndpoint || service.Spec.Type == core.ServiceTypeExternalName {
		return Result{Ready: true}
	}
	v := waiting("no ready endpoints")
	selector := labels.SelectorFromSet(service.Spec.Selector)
	if selector.Empty() {
		return v
	}
	for _, pods := range s.Pods {
		for _, pod := range pods {
			if pod.Namespace == service.Namespace && selector.Matches(labels.Set(pod.Labels)) {
				v.Pods = append(v.Pods, pod)
				v.Troubles = append(v.Troubles, s.diagnose(pod)...)
			}
		}
	}
	slices.SortFunc(v.Troubles, func(a, b trouble.Trouble) int { return cmp.Compare(a.Pod, b.Pod) })
	return v
}
