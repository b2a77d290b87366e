package manifest

import (
	"cmp"
	"path"
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/text"
)

// HoldsData reports whether deleting the object destroys data: it is of such a kind, or takes its claims with it.
func HoldsData(o Object) bool {
	ref := RefOf(o)
	deletesClaims := String(o.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
	return ref.HoldsData() || ref.Is("apps", "StatefulSet") && deletesClaims
}

// statelessKinds are custom resources that hold no data, though their operators may give them finalizers. Each is a
// pattern for GROUP/KIND.
var statelessKinds = []string{
	"acme.cert-manager.io/*", "cert-manager.io/*", "trust.cert-manager.io/*",
	"external-secrets.io/*ExternalSecret", "external-secrets.io/*SecretStore", "bitnami.com/SealedSecret",
	"secrets-store.csi.x-k8s.io/*", "secrets.hashicorp.com/*",
	"monitoring.coreos.com/*", "opentelemetry.io/*", "operator.victoriametrics.com/VMRule",
	"operator.victoriametrics.com/VM*Scrape", "grafana.integreatly.org/GrafanaDashboard",
	"grafana.integreatly.org/GrafanaDatasource",
	"autoscaling.k8s.io/*", "keda.sh/*", "flagger.app/*", "argoproj.io/Rollout", "argoproj.io/*Template",
	"serving.knative.dev/*",
	"gateway.networking.k8s.io/*", "gateway.envoyproxy.io/*", "projectcontour.io/*", "traefik.io/*",
	"traefik.containo.us/*", "configuration.konghq.com/*", "route.openshift.io/*", "elbv2.k8s.aws/*",
	"networking.gke.io/*", "cloud.google.com/BackendConfig", "externaldns.k8s.io/*",
	"networking.istio.io/*", "security.istio.io/*", "telemetry.istio.io/*", "extensions.istio.io/*",
	"linkerd.io/*", "policy.linkerd.io/*", "cilium.io/Cilium*NetworkPolicy",
	"kyverno.io/*Policy", "*.gatekeeper.sh/*",
	"source.toolkit.fluxcd.io/*", "notification.toolkit.fluxcd.io/*", "image.toolkit.fluxcd.io/*",
}

// IsStateless reports whether a custom resource is of a kind that is known to hold no data itself.
func IsStateless(ref object.Ref) bool {
	return slices.ContainsFunc(statelessKinds, func(pattern string) bool {
		matches, _ := path.Match(pattern, ref.Key().Group+"/"+ref.Kind) // the patterns are valid
		return matches
	})
}

// OperatorFinalizer is the first of an object's finalizers that is not the garbage collector's, or "".
func OperatorFinalizer(finalizers []string) string {
	for _, finalizer := range finalizers {
		if finalizer != meta.FinalizerOrphanDependents && finalizer != meta.FinalizerDeleteDependents {
			return finalizer
		}
	}
	return ""
}

// Loss says how a change to a live object would destroy data, or returns "".
func Loss(live, changed Object) string {
	switch ref := RefOf(live); {
	case ref.IsCRD():
		if dropped := droppedFields(live, changed); len(dropped) > 0 {
			return "dropping " + text.List(dropped, 5) + " from its schema"
		}
	case ref.Is("apps", "StatefulSet") && dropsClaims(live, changed):
		return "scaling it down or renumbering it, by its retention policy for claims,"
	case ref.Is("", "PersistentVolume") && reclaimsReleased(live, changed):
		return "changing the reclaim policy of a released volume"
	}
	return ""
}

// reclaimsReleased reports whether a volume that only its policy has kept would now be deleted or wiped.
func reclaimsReleased(live, changed Object) bool {
	policyOf := func(volume Object) string { return String(volume.Object, "spec", "persistentVolumeReclaimPolicy") }
	return String(live.Object, "status", "phase") == "Released" && policyOf(live) == "Retain" &&
		cmp.Or(policyOf(changed), "Retain") != "Retain"
}

// dropsClaims reports whether a StatefulSet loses the number of a pod, and deletes that pod's claims for it.
func dropsClaims(live, changed Object) bool {
	before, _ := Replicas(live).(int64)
	after, isSet := Replicas(changed).(int64)
	if !isSet {
		after = before
	}
	first := func(set Object) int64 { return valueAt[int64](set.Object, []string{"spec", "ordinals", "start"}) }
	losesNumbers := first(changed) > first(live) || first(changed)+after < first(live)+before
	policyOf := func(set Object) string {
		return String(set.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
	}
	// A policy that the manifest does not set may be someone else's, and stay.
	return before > 0 && losesNumbers && cmp.Or(policyOf(changed), policyOf(live)) == "Delete"
}

// droppedFields lists the fields that stored objects would lose if a live CRD became the changed one.
func droppedFields(live, changed Object) []string {
	// With no conversion, an object goes from one storage version to the next as it is.
	converts := String(changed.Object, "spec", "conversion", "strategy") == "Webhook"
	dropped := sets.New[string]()
	keepsAll := func(crd Object) any { return Map(crd.Object, "spec")["preserveUnknownFields"] }
	if keepsAll(live) == true && keepsAll(changed) != true {
		dropped.Insert(".*")
	}
	for _, old := range Maps(live.Object, "spec", "versions") {
		for _, next := range Maps(changed.Object, "spec", "versions") {
			succeeds := old["storage"] == true && next["storage"] == true && !converts
			if old["name"] == next["name"] || succeeds {
				dropped.Insert(schemaOf(old).droppedBy(schemaOf(next), "")...)
			}
		}
	}
	return sets.List(dropped)
}
