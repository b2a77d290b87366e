package conventions

import (
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
)

// A server decodes a template with its own types, and so loses the fields that are newer than those. To lose a
// sidecar's restartPolicy makes it an init container that never ends. A reply does not tell such a loss from a
// removal, so these fields are put back, and the removal of any other is taken as meant.

// newerFields are the endings of the paths that a pod's spec has gained since Kubernetes 1.19, which is older than the
// protocol.
var newerFields = strings.Fields(`
	spec.evictionResponders spec.hostUsers spec.hostnameOverride spec.os spec.resourceClaims spec.resources
	spec.schedulingGates spec.schedulingGroup spec.workloadRef
	containers.restartPolicy initContainers.restartPolicy .restartPolicyRules .resizePolicy resources.claims .fileKeyRef
	lifecycle.stopSignal postStart.sleep preStop.sleep httpGet.protocol Probe.grpc Probe.terminationGracePeriodSeconds
	volumeMounts.bindMountOptions volumeMounts.recursiveReadOnly
	securityContext.appArmorProfile securityContext.seLinuxChangePolicy securityContext.supplementalGroupsPolicy
	windowsOptions.hostProcess
	.matchLabelKeys .mismatchLabelKeys .namespaceSelector
	Constraints.minDomains Constraints.nodeAffinityPolicy Constraints.nodeTaintsPolicy
	volumes.image emptyDir.mode .defaultUser items.user serviceAccountToken.user
	sources.clusterTrustBundle sources.podCertificate spec.dataSourceRef spec.volumeAttributesClassName
`)

// alternatives are those of them that stand in place of another field, such as one handler of a probe for another.
var alternatives = strings.Fields(`
	Probe.grpc .sleep .fileKeyRef volumes.image sources.clusterTrustBundle sources.podCertificate
`)

func endsInAny(path string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(path, ending) })
}

func isNewer(path string) bool { return endsInAny(path, newerFields) }

// restoreDropped gives a reply the newer fields of what was sent, wherever the reply still has their parent.
func restoreDropped(path string, sent, reply map[string]any) {
	hasChosenAnother := false
	for key := range reply {
		hasChosenAnother = hasChosenAnother || sent[key] == nil && manifest.Map(reply, key) != nil
	}
	for key, value := range sent {
		path := path + "." + key
		_, isKept := reply[key]
		isReplaced := hasChosenAnother && endsInAny(path, alternatives)
		if !isKept && isNewer(path) && !isReplaced {
			reply[key] = value
			continue
		}
		if inner := manifest.Map(reply, key); inner != nil {
			restoreDropped(path, manifest.Map(sent, key), inner)
		}
		restoreInList(path, manifest.Maps(sent, key), manifest.Maps(reply, key))
	}
}

// restoreInList finds each item again, though the server may have added, removed or moved some.
func restoreInList(path string, sent, reply []map[string]any) {
	unmatched := slices.Clone(reply)
	var notFound []int
	for i, item := range sent {
		isIt := func(other map[string]any) bool { return other != nil && isSameItem(path, item, other) }
		if at := slices.IndexFunc(unmatched, isIt); at >= 0 {
			restoreDropped(path, item, reply[at])
			unmatched[at] = nil
		} else {
			notFound = append(notFound, i)
		}
	}
	for _, i := range notFound {
		isChangedInPlace := sent[i]["name"] == nil && len(sent) == len(reply) && unmatched[i] != nil
		if isChangedInPlace {
			restoreDropped(path, sent[i], reply[i])
		}
	}
}

// isSameItem goes by the name, or else by all that an older server knows.
func isSameItem(path string, a, b map[string]any) bool {
	if name := manifest.String(a, "name"); name != "" {
		return name == b["name"] && manifest.String(a, "mountPath") == manifest.String(b, "mountPath")
	}
	return reflect.DeepEqual(withoutNewer(path, a), withoutNewer(path, b))
}

func withoutNewer(path string, fields map[string]any) map[string]any {
	older := map[string]any{}
	for key, value := range fields {
		if inner := manifest.Map(fields, key); inner != nil {
			value = withoutNewer(path+"."+key, inner)
		}
		if !isNewer(path + "." + key) {
			older[key] = value
		}
	}
	return older
}
