package render

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	helm "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/version"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// job is all that a rendering needs, in a form that another process can take.
type job struct {
	Release, Namespace string
	Revision           int
	Operation          release.Operation
	Options            release.Options
	PostRendererArgs   []string
	Input              bundle.Packed
	Current            *record.Release
	Tape               Tape

	Server      version.Info
	APIVersions []string
}

// lookupFunc is the template function lookup.
type lookupFunc = func(apiVersion, kind, namespace, name string) (map[string]any, error)

// rendering is a job in progress.
type rendering struct {
	job
	input  *bundle.Input
	lookUp lookupFunc
	out    output
}

// run does the job in this process.
func (j job) run(ctx context.Context, input *bundle.Input, lookUp lookupFunc, beforePostRenderer func() error) output {
	r := &rendering{job: j, input: input, lookUp: lookUp}
	r.out.Record = &record.Release{Name: j.Release, Namespace: j.Namespace, Version: j.Revision, Info: &helm.Info{}}
	produce := r.plainFiles
	if input.Source.Chart {
		produce = r.chartFiles
	}
	files, err := produce(ctx)
	if err != nil {
		return failure(err)
	}
	if j.Options.PostRenderer != "" {
		if err := beforePostRenderer(); err != nil {
			return failure(err)
		}
		if files, err = postRender(ctx, files, j.Options.PostRenderer, j.PostRendererArgs); err != nil {
			return output{Error: err.Error(), PostRendererFailed: true}
		}
	}
	if err := r.assemble(files); err != nil {
		return failure(err)
	}
	return r.out
}

func failure(err error) output { return output{Error: strings.TrimSpace(err.Error())} }

// plainFiles stands a chart in for YAML, whose text is never run as a template.
func (r *rendering) plainFiles(_ context.Context) (map[string]string, error) {
	if len(r.input.Values) > 0 || slices.ContainsFunc(r.input.Fixes, func(fix release.Values) bool { return len(fix) > 0 }) {
		return nil, errors.New("values apply only to charts, and this source is Kustomize or plain YAML; change its files instead")
	}
	r.out.Record.Chart = &chart.Chart{Metadata: &chart.Metadata{
		APIVersion: chart.APIVersionV2, Name: r.input.Source.Name, Version: "0.0.0", Description: "Kustomize or plain YAML, installed by Belay",
	}}
	files := map[string]string{}
	for _, file := range r.input.Source.Files {
		dir, base := path.Split(file.Name)
		files[dir+strings.TrimLeft(base, "_")] += "---\n" + string(file.Data) // to Helm, a name that starts with _ is no manifest
	}
	return files, nil
}

func (r *rendering) chartFiles(ctx context.Context) (map[string]string, error) {
	var buffered []*archive.BufferedFile
	for _, file := range r.input.Source.Files {
		buffered = append(buffered, &archive.BufferedFile{Name: file.Name, Data: file.Data})
	}
	loaded, err := loader.LoadFiles(buffered)
	if err != nil {
		return nil, fmt.Errorf("loading the chart: %w", err)
	}
	given, err := r.values(loaded)
	if err != nil {
		return nil, err
	}
	r.out.Record.Chart, r.out.Record.Config = loaded, given
	if err := chartutil.ProcessDependencies(loaded, given); err != nil {
		return nil, fmt.Errorf("the chart's dependencies: %w", err)
	}
	if wanted, have := loaded.Metadata.KubeVersion, r.Server.GitVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, r.capabilities(nil).KubeVersion.String()) {
		return nil, fmt.Errorf("the chart needs Kubernetes %s, and the cluster is %s", wanted, have)
	}
	crds, err := r.crds(loaded)
	if err != nil {
		return nil, err
	}
	for _, crd := range crds {
		r.out.CRDs = append(r.out.CRDs, crd.Object)
	}
	installing := r.Operation == release.Install
	options := common.ReleaseOptions{Name: r.Release, Namespace: r.Namespace, Revision: r.Revision, IsInstall: installing, IsUpgrade: !installing}
	values, err := commonutil.ToRenderValuesWithSchemaValidation(loaded, given, options, r.capabilities(crds), r.Options.SkipSchemaValidation)
	if err != nil {
		return nil, err
	}
	templates := engine.Engine{EnableDNS: r.Options.EnableDNS, CustomTemplateFuncs: template.FuncMap{"lookup": r.lookUp}}
	var files map[string]string
	if files, r.out.Tape, err = renderTaped(ctx, templates, loaded, values, r.Tape); err != nil {
		return nil, fmt.Errorf("rendering the chart: %w", err)
	}
	r.out.Record.Info.Notes = takeNotes(files, loaded.Name(), r.Options.SubchartNotes)
	return files, nil
}

// values applies Helm's rules for reusing the current revision's values, and then any fixes.
func (r *rendering) values(loaded *chart.Chart) (release.Values, error) {
	clone := func(values release.Values) release.Values {
		return manifest.MapLeaves(values, func(value any) any { return value })
	}
	given, options := clone(r.input.Values), r.Options
	switch {
	case r.Current == nil, r.Operation != release.Upgrade, options.ResetValues:
	case options.ReuseValues:
		old, err := commonutil.CoalesceValues(r.Current.Chart, r.Current.Config)
		if err != nil {
			return nil, fmt.Errorf("rebuilding the values of revision %d: %w", r.Current.Version, err)
		}
		loaded.Values = old
		fallthrough
	case options.ResetThenReuseValues:
		given = commonutil.CoalesceTables(given, r.Current.Config)
	case len(given) == 0:
		given = clone(r.Current.Config)
	}
	for _, fix := range r.input.Fixes {
		given = loader.MergeMaps(given, clone(fix))
	}
	return given, nil
}

func (r *rendering) crds(loaded *chart.Chart) ([]manifest.Object, error) {
	if r.Options.SkipCRDs {
		return nil, nil
	}
	var documents []manifest.Document
	for _, crd := range loaded.CRDObjects() {
		documents = append(documents, manifest.Split(crd.Filename, string(crd.File.Data))...)
	}
	parsed, err := manifest.Parse(documents)
	return manifest.Objects(parsed), err
}

// capabilities includes what crds/ is about to add, since Helm installs those before it renders.
func (r *rendering) capabilities(crds []manifest.Object) *common.Capabilities {
	versions := slices.Clone(r.APIVersions)
	for _, crd := range crds {
		kind := manifest.DefinedKind(crd)
		for _, version := range manifest.Maps(crd.Object, "spec", "versions") {
			if groupVersion := kind.Group + "/" + manifest.String(version, "name"); version["served"] == true {
				versions = append(versions, groupVersion, groupVersion+"/"+kind.Kind)
			}
		}
	}
	slices.Sort(versions)
	server := r.Server
	return &common.Capabilities{
		APIVersions: slices.Compact(versions), HelmVersion: common.DefaultCapabilities.HelmVersion,
		KubeVersion: common.KubeVersion{Version: server.GitVersion, Major: server.Major, Minor: server.Minor},
	}
}

func takeNotes(files map[string]string, chartName string, subcharts bool) string {
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		if subcharts || name == path.Join(chartName, "templates", "NOTES.txt") {
			notes = append(notes, files[name])
		}
		delete(files, name)
	}
	return strings.Join(notes, "\n")
}

// assemble puts the files into the record, and parses them, since YAML with aliases can take far more memory than its text.
func (r *rendering) assemble(files map[string]string) error {
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return err
	}
	var joined strings.Builder
	for _, one := range manifests {
		fmt.Fprintf(&joined, "---\n# Source: %s\n%s\n", one.Name, one.Content)
	}
	r.out.Record.Hooks, r.out.Record.Manifest = hooks, joined.String()
	parsed, err := manifest.Parse(manifest.SplitRendered(r.out.Record.Manifest))
	for _, one := range parsed {
		r.out.Objects = append(r.out.Objects, origin{one.Object.Object, one.From.File})
	}
	return err
}
