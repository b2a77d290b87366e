package fromflux

import (
	"cmp"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
)

func (c *conversion) convertSource() {
	source := map[string]any{}
	c.spec["source"] = source
	ref, path := "chartRef", ""
	if c.left["chartRef"] == nil {
		ref, path = "chart.spec.sourceRef", c.left.takeText("chart.spec.chart")
	}
	kind, name := c.left.takeText(ref+".kind"), c.left.takeText(ref+".name")
	namespace := cmp.Or(c.left.takeText(ref+".namespace"), c.home)
	version := c.left.takeText("chart.spec.version")
	followsRevision := c.left.takeText("chart.spec.reconcileStrategy") == "Revision"
	for _, idle := range []string{ref + ".apiVersion", "chart.kind", "chart.metadata", "chart.spec.interval"} {
		c.left.take(idle)
	}

	switch kind {
	case "HelmRepository":
		set(source, "chart", path)
		set(source, "version", version)
		c.convertRepository(source, namespace, name)
		return
	case "GitRepository", "Bucket":
		if !followsRevision {
			c.note("any change to the chart's files starts a run, and not only a new version in its Chart.yaml")
		}
	case "OCIRepository", "HelmChart":
	default:
		c.block("%s: a source of the kind %q has no counterpart", ref, kind)
	}
	fluxRef := map[string]any{"kind": kind, "name": name}
	set(fluxRef, "path", path)
	source["fluxRef"] = fluxRef
	c.needsCopy(ref, kind+"/"+name, namespace)
}

// convertRepository copies a HelmRepository's address and login, since a BelayRelease needs no such object.
func (c *conversion) convertRepository(source map[string]any, namespace, name string) {
	repository := c.find(sourceGroup, "HelmRepository", namespace, name)
	if repository == nil {
		c.block("chart.spec.sourceRef: the HelmRepository %s is not in the input; add it, or fill in source.repo",
			strings.TrimPrefix(namespace+"/"+name, "/"))
		return
	}
	left := fields(manifest.Map(repository.DeepCopy().Object, "spec"))
	set(source, "repo", left.takeText("url"))
	set(source, "plainHTTP", left.take("insecure"))
	login, certificates := left.takeText("secretRef.name"), left.takeText("certSecretRef.name")
	if secret := cmp.Or(login, certificates); secret != "" {
		source["secretRef"] = map[string]any{"name": secret}
		c.needsCopy("the HelmRepository's login", "Secret/"+secret, namespace)
	}
	if login != "" && certificates != "" && login != certificates {
		c.block("the HelmRepository's certSecretRef: copy the keys of Secret/%s into Secret/%s", certificates, login)
	}
	for _, idle := range []string{"type", "interval", "timeout", "suspend", "accessFrom"} {
		left.take(idle)
	}
	if left["provider"] == "generic" {
		left.take("provider")
	}
	for _, path := range left.paths("spec") {
		c.block("the HelmRepository's %s has no counterpart; refer to a HelmChart with source.fluxRef instead", path)
	}
}
