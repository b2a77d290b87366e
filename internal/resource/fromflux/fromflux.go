// Package fromflux converts Flux's HelmReleases to BelayReleases. It does no I/O.
//
// Each rule takes the fields that it deals with out of a copy of the HelmRelease. Whatever is left at the end is named,
// so that no field is dropped silently, not even one that Flux adds later.
package fromflux

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/rules/manifest"
)

// Defaults are for what a HelmRelease leaves out.
type Defaults struct{ Namespace, ServiceAccount string }

// Result is one converted HelmRelease.
type Result struct {
	// From names the HelmRelease, and YAML is the BelayRelease.
	From, YAML string
	// Blockers would change what is deployed, or where. The BelayRelease is suspended if there are any.
	Blockers []string
	// Notes say where Belay behaves differently.
	Notes []string
}

// Remarks lists the blockers, and then the notes.
func (r Result) Remarks() (remarks []string) {
	for _, blocker := range r.Blockers {
		remarks = append(remarks, "not converted: "+blocker)
	}
	for _, note := range r.Notes {
		remarks = append(remarks, "note: "+note)
	}
	return remarks
}

// Convert converts each HelmRelease among the objects. The others may be the sources that those refer to.
func Convert(parsed []manifest.Parsed, defaults Defaults) (results []Result, _ error) {
	all := manifest.Objects(parsed)
	for _, one := range parsed {
		if !manifest.RefOf(one.Object).Is(helmGroup, "HelmRelease") {
			continue
		}
		c := &conversion{all: all, defaults: defaults, spec: map[string]any{}}
		result, err := c.convert(one.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", one.From.Origin(), err)
		}
		results = append(results, result)
	}
	if len(results) == 0 {
		return nil, errors.New("there is no HelmRelease in the input")
	}
	return results, nil
}

const (
	helmGroup   = "helm.toolkit.fluxcd.io"
	sourceGroup = "source.toolkit.fluxcd.io"
)

// conversion is that of one HelmRelease.
type conversion struct {
	Result
	all      []manifest.Object
	defaults Defaults
	// home is the HelmRelease's namespace, and namespace is the release's. Both are empty if the file names none.
	home, namespace string
	// left is what is still to be converted of the HelmRelease's spec, and spec is the BelayRelease's.
	left fields
	spec map[string]any
}

func (c *conversion) convert(helmRelease manifest.Object) (Result, error) {
	c.left = manifest.Map(helmRelease.DeepCopy().Object, "spec")
	if c.left == nil || helmRelease.GetName() == "" {
		return Result{}, errors.New("the HelmRelease needs a name and a spec")
	}
	var name string
	c.home = c.namespaceOf(helmRelease)
	c.namespace, name = c.releaseOf(helmRelease)
	c.From = "HelmRelease " + strings.TrimPrefix(c.home+"/"+helmRelease.GetName(), "/")
	c.convertPlace(name, helmRelease.GetName())
	c.convertSource()
	c.convertValues()
	c.convertDependencies()
	c.convertOptions()
	for _, path := range c.left.paths("spec") {
		c.block("%s has no counterpart", path)
	}
	if len(c.Blockers) > 0 {
		c.spec["suspend"] = true
	}

	metadata := map[string]any{"name": name}
	set(metadata, "namespace", c.namespace)
	set(metadata, "labels", withoutToolKeys(helmRelease.GetLabels()))
	set(metadata, "annotations", withoutToolKeys(helmRelease.GetAnnotations()))
	text, err := yaml.Marshal(map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(), "kind": v1alpha1.Kind, "metadata": metadata, "spec": c.spec,
	})
	c.YAML = string(text)
	return c.Result, err
}

func (c *conversion) block(format string, args ...any) {
	c.Blockers = append(c.Blockers, fmt.Sprintf(format, args...))
}

func (c *conversion) note(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

func (c *conversion) namespaceOf(o manifest.Object) string {
	return cmp.Or(o.GetNamespace(), c.defaults.Namespace)
}

// find is nil if the input has no such object.
func (c *conversion) find(group, kind, namespace, name string) manifest.Object {
	for _, o := range c.all {
		if manifest.RefOf(o).Is(group, kind) && o.GetName() == name && c.namespaceOf(o) == namespace {
			return o
		}
	}
	return nil
}

// releaseOf names the Helm release as Flux does.
func (c *conversion) releaseOf(helmRelease manifest.Object) (namespace, name string) {
	target := manifest.String(helmRelease.Object, "spec", "targetNamespace")
	name = cmp.Or(manifest.String(helmRelease.Object, "spec", "releaseName"),
		strings.TrimPrefix(target+"-"+helmRelease.GetName(), "-"))
	const longest = 53
	if len(name) > longest {
		name = fmt.Sprintf("%.40s-%.6x", name, sha256.Sum256([]byte(name)))
	}
	return cmp.Or(target, c.namespaceOf(helmRelease)), name
}

// convertPlace deals with the release's name, its namespaces and its account.
func (c *conversion) convertPlace(name, ownName string) {
	c.left.take("releaseName")
	c.left.take("targetNamespace")
	if name != ownName {
		c.note("the BelayRelease is named %s, since that is the name of the Helm release", name)
	}
	if storage := cmp.Or(c.left.takeText("storageNamespace"), c.home); storage != c.namespace {
		c.block("storageNamespace: Flux keeps the release's Secrets in %s, and Belay keeps them beside the objects, "+
			"in %s. Copy them there, as docs/guides/move-from-flux.md shows, or Belay would not see the release",
			cmp.Or(storage, "the HelmRelease's namespace"), cmp.Or(c.namespace, "the HelmRelease's namespace"))
	}
	own := c.left.takeText("serviceAccountName")
	set(c.spec, "serviceAccountName", cmp.Or(own, c.defaults.ServiceAccount, "deployer"))
	switch {
	case own == "" && c.defaults.ServiceAccount == "":
		c.block("serviceAccountName: the HelmRelease has none, and so uses Flux's own rights. Create the account " +
			"deployer, or name another with --service-account")
	case own != "":
		c.needsCopy("serviceAccountName", "ServiceAccount/"+own, c.home)
	}
}

// needsCopy names an object that the BelayRelease cannot use where it is.
func (c *conversion) needsCopy(field, object, namespace string) {
	if namespace != c.namespace {
		c.block("%s: %s is in the namespace %s, and a BelayRelease uses only its own; create it in %s",
			field, object, cmp.Or(namespace, "of the HelmRelease"), cmp.Or(c.namespace, "that"))
	}
}

func (c *conversion) convertValues() {
	set(c.spec, "values", c.left.take("values"))
	var converted []any
	for _, from := range c.left.takeList("valuesFrom") {
		one := map[string]any{"kind": from.take("kind"), "name": from.take("name")}
		set(one, "key", from.take("valuesKey"))
		set(one, "optional", from.take("optional"))
		object := fmt.Sprint(one["kind"], "/", one["name"])
		if unknown := from.paths("valuesFrom"); len(unknown) > 0 {
			c.block("%s of %s has no counterpart; put the value into a values file",
				strings.Join(unknown, ", "), object)
			continue
		}
		c.needsCopy("valuesFrom", object, c.home)
		converted = append(converted, one)
	}
	set(c.spec, "valuesFrom", converted)
}

func (c *conversion) convertDependencies() {
	var converted []any
	for _, dependency := range c.left.takeList("dependsOn") {
		namespace, name := cmp.Or(dependency.takeText("namespace"), c.home), dependency.takeText("name")
		if other := c.find(helmGroup, "HelmRelease", namespace, name); other != nil {
			namespace, name = c.releaseOf(other)
		} else {
			c.note("dependsOn: the HelmRelease %s is not in the input; "+
				"it must become a BelayRelease of that name", name)
		}
		for _, path := range dependency.paths("dependsOn") {
			c.block("%s has no counterpart", path)
		}
		one := map[string]any{"name": name}
		if namespace != c.namespace {
			one["namespace"] = namespace
		}
		converted = append(converted, one)
	}
	set(c.spec, "dependsOn", converted)
}

// bookkeeping begins the labels and annotations that tools have written, or that only helm-controller reads. Those that
// tell a Kustomization how to apply the object are not among them.
var bookkeeping = []string{
	"kustomize.toolkit.fluxcd.io/name", helmGroup + "/", "reconcile.fluxcd.io/", "kubectl.kubernetes.io/",
}

func withoutToolKeys(keys map[string]string) map[string]string {
	maps.DeleteFunc(keys, func(key, _ string) bool {
		return slices.ContainsFunc(bookkeeping, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return keys
}
