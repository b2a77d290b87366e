package manifest

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/rules/object"
)

const dependsOn = "config.kubernetes.io/depends-on"

// Need is a dependency of one object on another of the same release.
type Need struct {
	// On is the other object's index.
	On int `json:"on"`
	// Endpoints marks a registration's wait for its Service. That wait is bounded; the others are not.
	Endpoints bool `json:"endpoints,omitempty"`
}

// Place is where an object stands in the order.
type Place struct {
	Wave  int    `json:"wave,omitempty"`
	Needs []Need `json:"needs,omitempty"`
}

// Order gives each object a wave. There is a further wave only for a real dependency.
func Order(objects []Object, namespace string) ([]Place, error) {
	g := graph{refs: Refs(objects), index: map[object.Key]int{}, places: make([]Place, len(objects)), namespace: namespace}
	for i, ref := range g.refs {
		g.index[ref.Key()] = i
	}
	crds := map[schema.GroupKind]int{}
	var webhooks []int
	for i, o := range objects {
		if g.refs[i].IsCRD() {
			crds[DefinedKind(o)] = i
		}
		for _, service := range registeredServices(o) {
			if on, ours := g.index[service]; ours {
				g.need(i, Need{On: on, Endpoints: true})
			}
		}
		if len(g.places[i].Needs) > 0 {
			webhooks = append(webhooks, i)
		}
		if err := g.declared(i, Annotation(o, dependsOn)); err != nil {
			return nil, err
		}
	}
	for i, o := range objects {
		kind := o.GroupVersionKind().GroupKind()
		if crd, ours := crds[kind]; ours {
			g.need(i, Need{On: crd})
		}
		for _, webhook := range webhooks {
			// Helm applies custom resources after registrations, so charts count on their being guarded.
			if isCustom(kind.Group) && guards(objects[webhook], kind.Group) && !g.reaches(webhook, i, map[int]bool{}) {
				g.need(i, Need{On: webhook})
			}
		}
	}
	return g.places, g.layer()
}

// DefinedKind is the kind that a CRD defines.
func DefinedKind(crd Object) schema.GroupKind {
	return schema.GroupKind{Group: String(crd.Object, "spec", "group"), Kind: String(crd.Object, "spec", "names", "kind")}
}

func isCustom(group string) bool {
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}

// registeredServices lists the Services to which the object makes the API server, or Belay, send requests.
func registeredServices(o Object) []object.Key {
	var services []map[string]any
	switch ref := RefOf(o); {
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
		keys = append(keys, object.Key{Kind: "Service", Namespace: String(service, "namespace"), Name: String(service, "name")})
	}
	return keys
}

// Registers reports whether the object registers a Service that is among the objects.
func Registers(o Object, among object.Set) bool {
	return slices.ContainsFunc(registeredServices(o), func(service object.Key) bool { return among[service] })
}

func guards(registration Object, group string) bool {
	for _, webhook := range Maps(registration.Object, "webhooks") {
		for _, rule := range Maps(webhook, "rules") {
			if groups := at[[]any](rule, []string{"apiGroups"}); slices.Contains(groups, any(group)) || slices.Contains(groups, any("*")) {
				return true
			}
		}
	}
	return registration.GetKind() == "APIService" && String(registration.Object, "spec", "group") == group
}

type graph struct {
	refs      []object.Ref
	index     map[object.Key]int
	places    []Place
	namespace string
}

func (g *graph) need(i int, need Need) {
	if !slices.Contains(g.places[i].Needs, need) {
		g.places[i].Needs = append(g.places[i].Needs, need)
	}
}

func (g *graph) declared(i int, annotation string) error {
	for target := range strings.SplitSeq(annotation, ",") {
		var key object.Key
		switch parts := strings.Split(strings.TrimSpace(target), "/"); {
		case len(parts) == 1 && parts[0] == "":
			continue
		case len(parts) == 5 && parts[1] == "namespaces":
			key = object.Key{Group: parts[0], Namespace: parts[2], Kind: parts[3], Name: parts[4]}
		case len(parts) == 3:
			key = object.Key{Group: parts[0], Kind: parts[1], Name: parts[2]}
		default:
			return fmt.Errorf("%s: depends-on %q must read GROUP/namespaces/NAMESPACE/KIND/NAME or GROUP/KIND/NAME", g.label(i), target)
		}
		on, ours := g.index[key]
		if !ours && key.Namespace == "" { // a source cannot always know its namespace
			key.Namespace = g.refs[i].Namespace
			on, ours = g.index[key]
		}
		if !ours {
			return fmt.Errorf("%s depends on %s, which is not in the release", g.label(i), strings.TrimSpace(target))
		}
		g.need(i, Need{On: on})
	}
	return nil
}

func (g *graph) label(i int) string { return g.refs[i].Label(g.namespace) }

func (g *graph) reaches(from, to int, seen map[int]bool) bool {
	if from == to {
		return true
	}
	seen[from] = true
	return slices.ContainsFunc(g.places[from].Needs, func(need Need) bool { return !seen[need.On] && g.reaches(need.On, to, seen) })
}

// layer puts each object one wave after the last of those that it needs.
func (g *graph) layer() error {
	done := make([]bool, len(g.refs))
	var visit func(i int, path []int) error
	visit = func(i int, path []int) error {
		if start := slices.Index(path, i); start >= 0 {
			var names []string
			for _, member := range append(path[start:], i) {
				names = append(names, g.label(member))
			}
			return fmt.Errorf("depends-on makes a cycle: %s", strings.Join(names, " → "))
		}
		if done[i] {
			return nil
		}
		for _, need := range g.places[i].Needs {
			if err := visit(need.On, append(path, i)); err != nil {
				return err
			}
			g.places[i].Wave = max(g.places[i].Wave, g.places[need.On].Wave+1)
		}
		done[i] = true
		return nil
	}
	for i := range g.refs {
		if err := visit(i, nil); err != nil {
			return err
		}
	}
	return nil
}

// Tier groups Helm's order of kinds into the runs within which order cannot matter, so that each is applied in parallel.
func Tier(ref object.Ref) int {
	switch ref.Kind {
	case "PriorityClass", "Namespace":
		return 0
	case "NetworkPolicy", "ResourceQuota", "LimitRange", "PodDisruptionBudget", "ServiceAccount", "StorageClass",
		"PersistentVolume", "CustomResourceDefinition", "ClusterRole", "Role", "IngressClass":
		return 1
	case "Secret", "ConfigMap", "PersistentVolumeClaim", "ClusterRoleBinding", "RoleBinding", "Service":
		return 2
	case "DaemonSet", "Pod", "ReplicationController", "ReplicaSet", "Deployment", "HorizontalPodAutoscaler", "StatefulSet", "Job", "CronJob", "Ingress":
		return 3
	case "APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return 4
	}
	return 5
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
