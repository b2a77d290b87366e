package resourcefile

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write the schema")

// file has its name on line 4, and more from line 7.
func file(name, more string) string {
	return "apiVersion: belay.dev/v1alpha1\nkind: BelayRelease\nmetadata:\n  name: " + name +
		"\nspec:\n  source: {path: chart}\n" + more
}

func dependsOn(name string) string { return "  dependsOn:\n    - name: " + name + "\n" }

// read reads a folder of name and content pairs.
func read(t *testing.T, pairs ...string) (*Files, error) {
	t.Chdir(t.TempDir())
	for pair := range slices.Chunk(pairs, 2) {
		require.NoError(t, os.MkdirAll(filepath.Dir(pair[0]), 0o700))
		require.NoError(t, os.WriteFile(pair[0], []byte(pair[1]), 0o600))
	}
	return Read([]string{".", "."}, nil, "prod")
}

func keys(files *Files) (all []string) {
	for _, r := range files.Releases {
		all = append(all, r.Key().String())
	}
	return all
}

func TestAGitFolderIsReadInTheOrderOfItsDependencies(t *testing.T) {
	files, err := read(t,
		"a.yaml", file("app", dependsOn("db"))+"---\n{apiVersion: v1, kind: Namespace, metadata: {name: x}}\n---\n"+
			file("edge", "  values:\n  valuesFrom:\n"),
		"deep/db.yml", "\ufeff"+strings.ReplaceAll(file("db", "  values: {a: {b: null}}\n"), "\n", "\r\n"),
		"list.json", `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "belay.dev/v1alpha1",
  "kind": "BelayRelease", "metadata": {"name": "exported", "namespace": "x", "uid": "1",
  "managedFields": [{"manager": "m", "fieldsV1": {"f:spec": {}}}]},
  "spec": {"source": {"repo": "oci://r.example/c"}}, "status": {"observedGeneration": 1}}]}`,
		"values.yaml", "replicas: 2", "list.yaml", "[1, 2]", "notes.txt", "{",
		"fleet.yaml", "{apiVersion: belay.dev/v1, kind: Fleet}",
		"chart/Chart.yaml", "", "chart/templates/a.yaml", "{{ no YAML", ".github/a.yaml", file("hidden", ""))
	require.NoError(t, err)
	require.Equal(t, []string{"prod/db", "prod/app", "prod/edge", "x/exported"}, keys(files))
	require.Equal(t, "deep", files.Releases[0].Dir)
	require.Equal(t, "a.yaml, line 12", files.Releases[2].Place())
	require.JSONEq(t, `{"a": {"b": null}}`, string(files.Releases[0].Spec.Values.Raw))
}

func TestAKustomizationIsBuilt(t *testing.T) {
	const patch = "apiVersion: belay.dev/v1alpha1\nkind: BelayRelease\nmetadata: {name: app}\nspec:\n"
	overlay := func(change string) (*Files, error) {
		return read(t, ".base/app.yaml", file("app", ""), ".base/kustomization.yaml", "resources: [app.yaml]",
			"eu/kustomization.yaml", "{namespace: eu, resources: [../.base], patches: [{path: patch.yaml}]}",
			"eu/patch.yaml", patch+change, "eu/unused.yaml", file("unused", ""))
	}
	files, err := overlay("  timeout: 1m")
	require.NoError(t, err)
	require.Equal(t, []string{"eu/app"}, keys(files))
	require.EqualValues(t, "1m", files.Releases[0].Spec.Timeout)
	require.Equal(t, ".base", files.Releases[0].Dir)

	_, err = overlay("  timeOut: 1m")
	require.ErrorContains(t, err, `eu/patch.yaml, line 5: unknown key "timeOut"`)
}

func TestWhatIsRefused(t *testing.T) {
	with := func(old, replacement string) string { return strings.Replace(file("a", ""), old, replacement, 1) }
	for want, content := range map[string]string{
		"a.yaml, line 8: dependsOn has a cycle: prod/a → prod/b → prod/a": file("a", dependsOn("b")) + "---\n" +
			file("b", dependsOn("a")),
		"line 8: a depends on prod/b, which is in none of the files": file("a", dependsOn("b")),
		"line 11: the release prod/a is defined twice; the first is in a.yaml, line 1": file("a", "") + "---\n" +
			file("a", ""),
		`line 7: unknown key "value"`:                      file("a", "  value: {}\n"),
		`line 8: unknown key "release"`:                    file("a", "  dependsOn:\n    - release: b\n"),
		`line 1: unknown key "apiversion"`:                 with("apiVersion", "apiversion"),
		"line 1: the apiVersion of a BelayRelease must be": with("v1alpha1", "v1"),
		"line 2: the only kind":                            with("BelayRelease", "Release"),
		"line 7: spec.drift is not valid":                  file("a", "  drift: correct\n"),
		"line 7: spec.timeout is not valid":                file("a", "  timeout: 5 minutes\n"),
		"line 7: spec.values is not valid":                 file("a", "  values: text\n"),
		"line 7: values must be":                           file("a", "  values: [a]\n"),
		"line 8: spec.valuesFrom.0 is not valid":           file("a", "  valuesFrom:\n    - kind: Secret\n"),
		"line 6: spec.source needs exactly one":            with("path: chart", "path: a, repo: 'oci://b'"),
		"line 6: a Helm repository needs":                  with("path: chart", "repo: 'https://b'"),
		"line 6: chart, version":                           with("path: chart", "path: a, version: '1'"),
		"line 6: version must be text":                     with("path: chart", "repo: 'oci://b', version: 1.10"),
		"line 6: spec.source.repo is not valid":            with("path: chart", "repo: 'oci://me:hunter2@b'"),
		"is not a release name":                            file("A", ""),
		"there is no BelayRelease":                         "kind: HelmRelease",
	} {
		_, err := read(t, "a.yaml", content)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestObjectsBesideTheReleases(t *testing.T) {
	files, err := read(t, "a.yaml", file("a", ""), "b.yaml", `
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {k: v}}
---
{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: x}, data: {a: MQ==}, stringData: {b: "2"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: sealed}, data: {a: "ENC[…]"}, sops: {version: "3"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: broken}, data: {a: "hunter2!"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: twice}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: twice}}`)
	require.NoError(t, err)
	for key, want := range map[besideKey]map[string][]byte{
		{"ConfigMap", "prod", "c"}:   {"k": []byte("v")},
		{"Secret", "x", "s"}:         {"a": []byte("1"), "b": []byte("2")},
		{"Secret", "prod", "s"}:      nil,
		{"Secret", "prod", "sealed"}: nil,
	} {
		got, err := files.Beside(key.kind, key.namespace, key.name)
		require.NoError(t, err)
		require.Equal(t, want, got, key)
	}
	_, err = files.Beside("ConfigMap", "prod", "twice")
	require.ErrorContains(t, err, "defined twice")
	_, err = files.Beside("Secret", "prod", "broken")
	require.ErrorContains(t, err, "not a valid Secret")
	require.NotContains(t, err.Error(), "hunter2")
}

func TestThePublishedSchemaIsTheOneThatIsChecked(t *testing.T) {
	const path = "../../../docs/belayrelease.schema.json"
	want, err := json.MarshalIndent(Schema(), "", "  ")
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(path, append(want, '\n'), 0o644))
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	require.JSONEq(t, string(want), string(got), "run: make docs")
}

func TestEachBuiltReleaseHasTheChartOfItsOwnFolder(t *testing.T) {
	in := func(namespace string) string { return file("shop\n  namespace: "+namespace, "") }
	files, err := read(t, "kustomization.yaml", "{namePrefix: eu-, resources: [a/shop.yaml, b/shop.yaml]}",
		"a/shop.yaml", in("a"), "b/shop.yaml", in("b"))
	require.NoError(t, err)
	for _, r := range files.Releases {
		require.Equal(t, r.Namespace, r.Dir)
	}

	_, err = read(t, "kustomization.yaml", "resources: [a, b]",
		"a/kustomization.yaml", "{namespace: a, resources: [shop.yaml]}", "a/shop.yaml", file("shop", ""),
		"b/kustomization.yaml", "{namespace: b, resources: [shop.yaml]}", "b/shop.yaml", file("shop", ""))
	require.ErrorContains(t, err, "starts from a or b")
}

func TestALinkToAFolderIsFollowedOnce(t *testing.T) {
	_, err := read(t, "top/a.yaml", file("a", ""), ".other/b.yaml", file("b", ""))
	require.NoError(t, err)
	require.NoError(t, os.Symlink("../.other", "top/link"))
	require.NoError(t, os.Symlink("../top", ".other/back"))
	files, err := Read([]string{"top"}, nil, "prod")
	require.NoError(t, err)
	require.Equal(t, []string{"prod/a", "prod/b"}, keys(files))
}
