package planner

import (
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/release"
)

// The first versions of Kubernetes with something that Belay relies on.
var (
	// oldestKubernetes has server-side apply complete, with the owners of fields that a subresource has set.
	oldestKubernetes = version.MajorMinor(1, 22)
	// checksFields refuses an unknown field when it is asked to.
	checksFields = version.MajorMinor(1, 25)
	// confirmsNames tells a caller who they are.
	confirmsNames = version.MajorMinor(1, 28)
)

// isOlderThan is false for a cluster whose version cannot be read.
func (p *planning) isOlderThan(first *version.Version) bool {
	found, err := version.ParseGeneric(p.catalog.Version.GitVersion)
	return err == nil && found.LessThan(first)
}

// refuseOldCluster lets an uninstall through, so that no release is left without a way out.
func (p *planning) refuseOldCluster() error {
	if p.Run.Operation == release.Uninstall || !p.isOlderThan(oldestKubernetes) {
		return nil
	}
	return trouble.Bad("this cluster has Kubernetes %.40s, and Belay cannot work before %s, which "+
		"completed server-side apply; upgrade the cluster, or use Helm there",
		p.catalog.Version.GitVersion, oldestKubernetes)
}

// warnOfOldCluster names the guards that the run relies on, and that its cluster is too old for.
func (p *planning) warnOfOldCluster() {
	if p.rendered.Strict && p.isOlderThan(checksFields) {
		p.warn("Kubernetes before %s silently drops unknown fields, so Belay cannot find a misspelt one",
			checksFields)
	}
	if p.policy.Approval.NotBySelf && p.isOlderThan(confirmsNames) {
		p.warn("Kubernetes before %s does not say who runs a command, so under notBySelf an approval works only in a "+
			"team's console, which cannot recognise who started the run", confirmsNames)
	}
}
