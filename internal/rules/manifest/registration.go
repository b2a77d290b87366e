package manifest

import (
	"slices"

	"github.com/belay/belay/internal/rules/object"
)

// registeredServices lists the Services to which the object makes the API server, or Belay, send requests.
func registeredServices(o Object) []object.Key {
	var services []map[string]any
	ref := RefOf(o)
	switch {
	case ref.Is("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"):
		for _, webhook := range Maps(o.Object, "webhooks") {
			services = append(services, Map(webhook, "clientConfig", "service"))
		}
	case ref.Is("apiregistration.k8s.io", "APIService"):
		services = append(services, Map(o.Object, "spec", "service"))
	case ref.Is("conventions.carto.run", "ClusterPodConvention"):
		services = append(services, Map(o.Object, "spec", "webhook", "clientConfig", "service"))
	}
	var keys []object.Key
	for _, service := range services {
		keys = append(keys, object.Key{
			Kind:      "Service",
			Namespace: String(service, "namespace"),
			Name:      String(service, "name"),
		})
	}
	return keys
}

// Registers reports whether the object registers a Service that is among the objects.
func Registers(o Object, among object.Set) bool {
	return slices.ContainsFunc(registeredServices(o), func(service object.Key) bool { return among[service] })
}

// guards reports whether a webhook or an APIService gets the requests for an API group.
func guards(registration Object, group string) bool {
	for _, webhook := range Maps(registration.Object, "webhooks") {
		for _, rule := range Maps(webhook, "rules") {
			groups := valueAt[[]any](rule, []string{"apiGroups"})
			if slices.Contains(groups, any(group)) || slices.Contains(groups, any("*")) {
				return true
			}
		}
	}
	return registration.GetKind() == "APIService" && String(registration.Object, "spec", "group") == group
}
