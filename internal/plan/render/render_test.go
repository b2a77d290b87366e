package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/version"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

const chartYAML = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"

// sourceOf is a chart if one of the files is Chart.yaml.
func sourceOf(files map[string]string) *bundle.Source {
	source := &bundle.Source{Name: "shop", Chart: files["Chart.yaml"] != ""}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		source.Files = append(source.Files, bundle.File{Name: name, Data: []byte(files[name])})
	}
	return source
}

// configMap is a ConfigMap with one value, which may be a template.
func configMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  value: '%s'\n", name, value)
}

func upgradeJob() job {
	return job{
		Release:   "shop",
		Namespace: "prod",
		Revision:  2,
		Operation: release.Upgrade,
		Server:    version.Info{GitVersion: "v1.34.0"},
	}
}

// renderHere does a job that must succeed, with no child process.
func renderHere(t *testing.T, j job, input bundle.Input) Result {
	t.Helper()
	out := j.run(t.Context(), &input, nil, nil)
	require.Empty(t, out.Error)
	return out.result()
}

// valuesOf is the value of each ConfigMap, by its name.
func valuesOf(result Result) map[string]string {
	values := map[string]string{}
	for _, o := range manifest.Objects(result.Objects) {
		values[o.GetName()] = manifest.String(o.Object, "data", "value")
	}
	return values
}

func TestWhichValuesAnUpgradeStartsFrom(t *testing.T) {
	source := sourceOf(map[string]string{
		"Chart.yaml":       chartYAML,
		"values.yaml":      "{a: default, b: default, c: default}",
		"templates/a.yaml": configMap("a", "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }}"),
	})
	given := release.Values{"b": "given"}
	for name, row := range map[string]struct {
		options release.Options
		given   release.Values
		fixes   []release.Values
		want    string
	}{
		"none given keeps the last":  {want: "last default default"},
		"any given replace the last": {given: given, want: "default given default"},
		"reset":                      {options: release.Options{ResetValues: true}, want: "default default default"},
		"reuse keeps the old chart's defaults": {
			options: release.Options{ReuseValues: true},
			given:   given,
			want:    "last given old-default",
		},
		"reset then reuse takes the new chart's": {
			options: release.Options{ResetThenReuseValues: true},
			given:   given,
			want:    "last given default",
		},
		"a fix does not count as given, and the last fix wins": {
			fixes: []release.Values{{"b": "first", "c": "first"}, {"c": "second"}},
			want:  "last first second",
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := upgradeJob()
			j.Options = row.options
			j.Current = &record.Release{
				Config: release.Values{"a": "last"},
				Chart: &chart.Chart{
					Metadata: &chart.Metadata{Name: "shop"},
					Values:   release.Values{"b": "old-default", "c": "old-default"},
				},
			}
			result := renderHere(t, j, bundle.Input{Source: source, Values: row.given, Fixes: row.fixes})
			require.Equal(t, row.want, valuesOf(result)["a"])
			require.Equal(t, release.Values{"b": "given"}, given, "the input must not change")
		})
	}
}

func TestNotes(t *testing.T) {
	source := sourceOf(map[string]string{
		"Chart.yaml":                    chartYAML,
		"templates/NOTES.txt":           "revision {{ .Release.Revision }}",
		"charts/db/Chart.yaml":          "apiVersion: v2\nname: db\nversion: 1.0.0\n",
		"charts/db/templates/NOTES.txt": "of the database",
	})
	for _, row := range []struct {
		subcharts bool
		want      string
	}{
		{false, "revision 2"},
		{true, "of the database\nrevision 2"},
	} {
		j := upgradeJob()
		j.Options.SubchartNotes = row.subcharts
		result := renderHere(t, j, bundle.Input{Source: source})
		require.Equal(t, row.want, result.Record.Info.Notes)
		require.Empty(t, result.Record.Manifest)
	}
}

func TestCapabilitiesIncludeTheChartsOwnCRDs(t *testing.T) {
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets},
  spec: {group: a.test, names: {kind: Widget}, versions: [{name: v1, served: true}, {name: v2, served: false}]}}`
	source := sourceOf(map[string]string{
		"Chart.yaml":       chartYAML,
		"crds/widget.yaml": crd,
		"templates/a.yaml": configMap("a", `{{ join " " .Capabilities.APIVersions }}`),
	})
	for _, row := range []struct {
		skip bool
		want string
		crds int
	}{
		{false, "a.test/v1 a.test/v1/Widget v1", 1},
		{true, "v1", 0},
	} {
		j := upgradeJob()
		j.APIVersions = []string{"v1"}
		j.Options.SkipCRDs = row.skip
		result := renderHere(t, j, bundle.Input{Source: source})
		require.Equal(t, row.want, valuesOf(result)["a"])
		require.Len(t, result.CRDs, row.crds)
	}
}

func TestAFixReplaysRandomFunctions(t *testing.T) {
	const random = "{{ randAlphaNum 20 }} {{ randAlphaNum 20 }} {{ randBytes 12 }} {{ uuidv4 }}"
	source := sourceOf(map[string]string{
		"Chart.yaml":       chartYAML,
		"templates/a.yaml": configMap("always", random),
		// Helm renders this one first, so it would take the other's results if they were one queue.
		"templates/z.yaml": "{{ if .Values.on }}\n" + configMap("optional", random) + "{{ end }}",
	})
	renderWith := func(on bool, replay Recording) Result {
		j := upgradeJob()
		j.Replay = replay
		return renderHere(t, j, bundle.Input{Source: source, Values: release.Values{"on": on}})
	}

	first := renderWith(false, nil)
	require.NotEqual(t, valuesOf(first), valuesOf(renderWith(false, nil)), "with nothing to replay, results are new")

	turnedOn := renderWith(true, first.Recording)
	require.Equal(t, valuesOf(first)["always"], valuesOf(turnedOn)["always"])
	require.NotEqual(t, valuesOf(first)["always"], valuesOf(turnedOn)["optional"])

	turnedOff := renderWith(false, turnedOn.Recording)
	require.Equal(t, valuesOf(turnedOn), valuesOf(renderWith(true, turnedOff.Recording)), "results outlast a template")

	require.Equal(t, configMap("always", random), string(first.Record.Chart.Templates[0].Data),
		"the record has the chart as it was written")
}

func TestPlainYAMLIsNoTemplate(t *testing.T) {
	const hook = "{apiVersion: batch/v1, kind: Job, metadata: {name: seed, annotations: {helm.sh/hook: pre-install}}}"
	result := renderHere(t, upgradeJob(), bundle.Input{Source: sourceOf(map[string]string{
		"a.yaml":    configMap("a", "{{ .Values.a }}"),
		"_b.yaml":   configMap("b", "no partial"),
		"hook.yaml": hook,
	})})
	require.Equal(t, map[string]string{"a": "{{ .Values.a }}", "b": "no partial"}, valuesOf(result))
	require.Len(t, result.Record.Hooks, 1)
	require.Equal(t, "seed", result.Record.Hooks[0].Name)
}

// TestBadInput goes through Render, and so through a child process for each chart.
func TestBadInput(t *testing.T) {
	const password = "hunter22"
	for name, row := range map[string]struct {
		files map[string]string
		want  string
	}{
		"values for plain YAML": {
			files: map[string]string{"a.yaml": configMap("a", "")},
			want:  "values apply only to charts",
		},
		"an old cluster": {
			files: map[string]string{"Chart.yaml": chartYAML + "kubeVersion: '>=1.99'"},
			want:  "the chart needs Kubernetes >=1.99, and the cluster is v1.34.0",
		},
		"a template's error has its own column, and no value": {
			files: map[string]string{"Chart.yaml": chartYAML, "templates/a.yaml": "{{ fail .Values.password }}"},
			want:  "(shop/templates/a.yaml:1:3): ***",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Render(t.Context(), Request{
				Cluster: &kube.Cluster{},
				Catalog: &kube.Catalog{Version: version.Info{GitVersion: "v1.34.0"}},
				Run:     run.Ref{Release: "shop", Namespace: "prod", Revision: 1, Operation: release.Install},
				Input:   &bundle.Input{Source: sourceOf(row.files), Values: release.Values{"password": password}},
			})
			require.ErrorContains(t, err, row.want)
			require.Equal(t, trouble.BadInput, trouble.Classify(err).Kind)
		})
	}
}

func TestDocumentsKeepTheirFileThroughAPostRenderer(t *testing.T) {
	files := map[string]string{
		"shop/templates/one.yaml": configMap("a", "1"),
		"shop/templates/two.yaml": configMap("b", "2") + "---\n" + configMap("c", "3"),
	}
	rendered := maps.Clone(files)
	rendered["shop/templates/_helpers.tpl"] = "not: [YAML"
	rendered["shop/templates/off.yaml"] = "# turned off\n"
	joined, err := joinFiles(rendered)
	require.NoError(t, err)
	require.Equal(t, 3, strings.Count(joined, fileAnnotation))

	split, err := splitFiles(joined + "---\n" + configMap("added", "4"))
	require.NoError(t, err)
	files["generated-by-postrender-3.yaml"] = configMap("added", "4")
	require.Equal(t, files, split)

	_, err = joinFiles(map[string]string{"broken.yaml": "not: [YAML"})
	require.ErrorContains(t, err, "broken.yaml: ")
}
