package fromflux

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/rules/manifest"
)

const (
	others = `{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts, namespace: prod},
  spec: {url: "oci://registry.test/charts", type: oci, provider: generic, interval: 1h, secretRef: {name: login}}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: cloud, namespace: prod},
  spec: {url: "oci://registry.test/charts", provider: aws}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: db, namespace: prod},
  spec: {releaseName: postgres, targetNamespace: data}}`
	fromRepository = "serviceAccountName: deployer, " +
		"chart: {spec: {chart: shop, version: 1.x, sourceRef: {kind: HelmRepository, name: charts}}}"
)

func convert(t *testing.T, name, spec string) Result {
	text := "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: " + name +
		", namespace: prod}, spec: {" + spec + "}}\n---\n" + others
	parsed, err := manifest.Parse(manifest.Split("test", text))
	require.NoError(t, err)
	results, err := Convert(parsed, Defaults{})
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalStrict([]byte(results[0].YAML), &v1alpha1.BelayRelease{}))
	return results[0]
}

func TestAUsualHelmRelease(t *testing.T) {
	result := convert(t, "shop", fromRepository+`, interval: 10m, timeout: 7m, maxHistory: 0, suspend: true,
  values: {big: 10000000, tag: "1.10", off: false}, valuesFrom: [{kind: Secret, name: s, valuesKey: k, optional: true}],
  dependsOn: [{name: db}], test: {enable: true}, driftDetection: {mode: enabled},
  install: {remediation: {retries: 3}, crds: CreateReplace}, upgrade: {crds: CreateReplace, preserveValues: false}`)
	require.YAMLEq(t, `{apiVersion: belay.dev/v1alpha1, kind: BelayRelease, metadata: {name: shop, namespace: prod},
  spec: {serviceAccountName: deployer, interval: 10m, timeout: 7m, historyMax: 0, test: true, drift: Correct,
    source: {repo: "oci://registry.test/charts", chart: shop, version: 1.x, secretRef: {name: login}},
    values: {big: 10000000, tag: "1.10", "false": false}, valuesFrom: [{kind: Secret, name: s, key: k, optional: true}],
    dependsOn: [{name: postgres, namespace: data}]}}`, result.YAML)
	require.Empty(t, result.Blockers)
	require.Contains(t, strings.Join(result.Notes, "\n"), "left out install.remediation: Belay pauses")
}

func TestWhatCannotBeConvertedIsNamedAndSuspendsTheResult(t *testing.T) {
	const usual, account = fromRepository + ", ", "serviceAccountName: deployer, "
	chart := func(fields string) string { return account + "chart: {spec: {chart: c, " + fields + "}}" }
	for _, row := range [][2]string{
		{usual + "storageNamespace: vault", "storageNamespace: Flux keeps the release's Secrets in vault"},
		{usual + "targetNamespace: apps", "Secrets in prod, and Belay keeps them beside the objects, in apps"},
		{usual + "postRenderers: [{kustomize: {}}]", "spec.postRenderers has no counterpart"},
		{usual + "kubeConfig: {secretRef: {name: k}}", "spec.kubeConfig.secretRef.name"},
		{usual + "upgrade: {preserveValues: true}", "spec.upgrade.preserveValues"},
		{usual + "addedNextYear: 1", "spec.addedNextYear"},
		{usual + "dependsOn: [{name: db, readyExpr: x}]", "dependsOn.readyExpr"},
		{usual + "valuesFrom: [{kind: Secret, name: s, targetPath: a}]", "valuesFrom.targetPath of Secret/s"},
		{"chartRef: {kind: OCIRepository, name: o}", "serviceAccountName: the HelmRelease has none"},
		{account + "chartRef: {kind: OCIRepository, name: o, namespace: far}", "is in the namespace far"},
		{account + "chartRef: {kind: ExternalArtifact, name: o}", `kind "ExternalArtifact"`},
		{chart("sourceRef: {kind: HelmRepository, name: absent}"), "prod/absent is not in the input"},
		{chart("sourceRef: {kind: HelmRepository, name: cloud}"), "spec.provider"},
		{chart("valuesFiles: [a], sourceRef: {kind: Bucket, name: b}"), "spec.chart.spec.valuesFiles"},
	} {
		result := convert(t, "shop", row[0])
		require.Contains(t, strings.Join(result.Blockers, "\n"), row[1], row[0])
		require.Contains(t, result.YAML, "suspend: true", row[0])
	}
}

func TestTheResourceHasTheNameOfTheHelmRelease(t *testing.T) {
	long := strings.Repeat("a", 60)
	for spec, want := range map[string]string{
		"releaseName: other":    "name: other\n",
		"targetNamespace: prod": "name: prod-shop\n",
		"releaseName: " + long:  "name: " + long[:40] + "-11ee391211c6\n",
	} {
		require.Contains(t, convert(t, "shop", fromRepository+", "+spec).YAML, want)
	}
}

func TestWhatAKustomizationIsToldIsKept(t *testing.T) {
	const ofFlux = "kustomize.toolkit.fluxcd.io/"
	metadata := "shop, labels: {" + ofFlux + "namespace: flux}, annotations: {" + ofFlux + "substitute: disabled}"
	converted := convert(t, metadata, fromRepository).YAML
	require.Contains(t, converted, ofFlux+"substitute: disabled")
	require.NotContains(t, converted, "labels")
}
