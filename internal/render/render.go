// Package render makes a release's manifest and hooks from its source, byte for byte as Helm does.
package render

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	helm "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/record"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/internal/trouble"
	"github.com/belay/belay/release"
)

// Request is what rendering depends on.
type Request struct {
	Cluster *kube.Cluster
	Catalog *kube.Catalog
	State   run.State
	Input   *bundle.Input
	// Current is the revision whose values an upgrade may reuse.
	Current *record.Release
	// Tape is an earlier rendering's, to replay.
	Tape Tape
}

// Result is a rendered release.
type Result struct {
	Record *record.Release
	// CRDs are the objects of crds/.
	CRDs []manifest.Object
	Tape Tape
}

// Render renders once. A fault in the chart or the values is bad input.
func Render(ctx context.Context, r Request) (Result, error) {
	result := Result{Record: &record.Release{Name: r.State.Release, Namespace: r.State.Namespace, Version: r.State.Revision, Info: &helm.Info{}}}
	produce := r.plainFiles
	if r.Input.Source.Chart {
		produce = r.chartFiles
	}
	files, err := produce(ctx, &result)
	if err == nil && r.State.Options.PostRenderer != "" {
		files, err = postRender(ctx, files, r.State, r.Cluster.Caller)
	}
	if err == nil {
		err = assemble(files, result.Record)
	}
	if err == nil {
		return result, nil
	}
	// A lookup that could not reach the cluster is no fault of the chart.
	if trouble.Classify(err).Kind == trouble.Unreachable && strings.Contains(err.Error(), "lookup") {
		return result, err
	}
	given := append([]release.Values{r.Input.Values, result.Record.Config}, r.Input.Fixes...)
	return result, trouble.Bad("%s", maskStrings(given).Apply(strings.TrimSpace(err.Error())))
}

// maskStrings hides all of a person's strings, since nothing has been rendered that could say which are secret.
func maskStrings(layers []release.Values) text.Mask {
	var all []string
	for _, values := range layers {
		bundle.MapLeaves(values, func(value any) any {
			if s, ok := value.(string); ok {
				all = append(all, s)
			}
			return value
		})
	}
	return text.NewMask(all...)
}

// plainFiles stands a chart in for YAML, whose text is never run as a template.
func (r Request) plainFiles(_ context.Context, result *Result) (map[string]string, error) {
	if len(r.Input.Values) > 0 || slices.ContainsFunc(r.Input.Fixes, func(fix release.Values) bool { return len(fix) > 0 }) {
		return nil, errors.New("values apply only to charts, and this source is Kustomize or plain YAML; change its files instead")
	}
	result.Record.Chart = &chart.Chart{Metadata: &chart.Metadata{
		APIVersion: chart.APIVersionV2, Name: r.Input.Source.Name, Version: "0.0.0", Description: "Kustomize or plain YAML, installed by Belay",
	}}
	files := map[string]string{}
	for _, file := range r.Input.Source.Files {
		dir, base := path.Split(file.Name)
		files[dir+strings.TrimLeft(base, "_")] += "---\n" + string(file.Data) // to Helm, a name that starts with _ is no manifest
	}
	return files, nil
}

func (r Request) chartFiles(ctx context.Context, result *Result) (map[string]string, error) {
	var buffered []*archive.BufferedFile
	for _, file := range r.Input.Source.Files {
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
	result.Record.Chart, result.Record.Config = loaded, given
	if err := chartutil.ProcessDependencies(loaded, given); err != nil {
		return nil, fmt.Errorf("the chart's dependencies: %w", err)
	}
	if wanted, have := loaded.Metadata.KubeVersion, r.Catalog.Version.GitVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, r.capabilities(nil).KubeVersion.String()) {
		return nil, fmt.Errorf("the chart needs Kubernetes %s, and the cluster is %s", wanted, have)
	}
	if result.CRDs, err = r.crds(loaded); err != nil {
		return nil, err
	}
	installing := r.State.Operation == release.Install
	options := common.ReleaseOptions{Name: r.State.Release, Namespace: r.State.Namespace, Revision: r.State.Revision, IsInstall: installing, IsUpgrade: !installing}
	values, err := commonutil.ToRenderValuesWithSchemaValidation(loaded, given, options, r.capabilities(result.CRDs), r.State.Options.SkipSchemaValidation)
	if err != nil {
		return nil, err
	}
	templates := engine.New(r.Cluster.Config)
	templates.EnableDNS = r.State.Options.EnableDNS
	var files map[string]string
	if files, result.Tape, err = renderTaped(ctx, templates, loaded, values, r.Tape); err != nil {
		return nil, fmt.Errorf("rendering the chart: %w", err)
	}
	result.Record.Info.Notes = takeNotes(files, loaded.Name(), r.State.Options.SubchartNotes)
	return files, nil
}

// values applies Helm's rules for reusing the current revision's values, and then any fixes.
func (r Request) values(loaded *chart.Chart) (release.Values, error) {
	clone := func(values release.Values) release.Values {
		return bundle.MapLeaves(values, func(value any) any { return value })
	}
	given, options := clone(r.Input.Values), r.State.Options
	switch {
	case r.Current == nil, r.State.Operation != release.Upgrade, options.ResetValues:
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
	for _, fix := range r.Input.Fixes {
		given = loader.MergeMaps(given, clone(fix))
	}
	return given, nil
}

func (r Request) crds(loaded *chart.Chart) ([]manifest.Object, error) {
	if r.State.Options.SkipCRDs {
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
func (r Request) capabilities(crds []manifest.Object) *common.Capabilities {
	versions := slices.Clone(r.Catalog.APIVersions)
	for _, crd := range crds {
		kind := manifest.DefinedKind(crd)
		for _, version := range manifest.Maps(crd.Object, "spec", "versions") {
			if groupVersion := kind.Group + "/" + manifest.String(version, "name"); version["served"] == true {
				versions = append(versions, groupVersion, groupVersion+"/"+kind.Kind)
			}
		}
	}
	slices.Sort(versions)
	server := r.Catalog.Version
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

func assemble(files map[string]string, into *record.Release) error {
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	var joined strings.Builder
	for _, one := range manifests {
		fmt.Fprintf(&joined, "---\n# Source: %s\n%s\n", one.Name, one.Content)
	}
	into.Hooks, into.Manifest = hooks, joined.String()
	return err
}
