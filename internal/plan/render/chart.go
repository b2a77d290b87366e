package render

import (
	"context"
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

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// chartFiles runs the chart's templates.
func (r *rendering) chartFiles(ctx context.Context) (map[string]string, error) {
	loaded, err := loadChart(r.input.Source.Files)
	if err != nil {
		return nil, err
	}
	given, err := r.values(loaded)
	if err != nil {
		return nil, err
	}
	r.out.Record.Chart = loaded
	r.out.Record.Config = given
	if loaded.Metadata.Deprecated {
		r.out.Warnings = append(r.out.Warnings, "the chart "+loaded.Name()+" is deprecated")
	}
	if err := chartutil.ProcessDependencies(loaded, given); err != nil {
		return nil, fmt.Errorf("the chart's dependencies: %w", err)
	}
	if err := r.checkKubeVersion(loaded.Metadata.KubeVersion); err != nil {
		return nil, err
	}
	crds, err := r.crds(loaded)
	if err != nil {
		return nil, err
	}
	for _, crd := range crds {
		r.out.CRDs = append(r.out.CRDs, crd.Object)
	}
	values, err := r.templateData(loaded, r.withParentNulls(loaded, given), crds)
	if err != nil {
		return nil, err
	}

	templates := engine.Engine{
		EnableDNS:           r.Options.EnableDNS,
		CustomTemplateFuncs: template.FuncMap{"lookup": r.lookUpBefore(crds)},
	}
	recorder := &recorder{replay: r.Replay, recorded: Recording{}, usesStandIns: r.UsesStandIns}
	files, recording, err := recorder.render(ctx, templates, loaded, values)
	if err != nil {
		return nil, fmt.Errorf("rendering the chart: %w", err)
	}
	r.out.Recording = recording
	r.out.Record.Info.Notes = takeNotes(files, loaded.Name(), r.Options.SubchartNotes)
	return files, nil
}

func loadChart(files []bundle.File) (*chart.Chart, error) {
	var buffered []*archive.BufferedFile
	for _, file := range files {
		buffered = append(buffered, &archive.BufferedFile{Name: file.Name, Data: file.Data})
	}
	loaded, err := loader.LoadFiles(buffered)
	if err != nil {
		return nil, fmt.Errorf("loading the chart: %w", err)
	}
	return loaded, nil
}

func (r *rendering) checkKubeVersion(wanted string) error {
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, r.capabilities(nil).KubeVersion.String()) {
		return fmt.Errorf("the chart needs Kubernetes %s, and the cluster is %s", wanted, r.Server.GitVersion)
	}
	return nil
}

// templateData is what the templates see as the dot: .Values, .Release, .Capabilities and the rest.
func (r *rendering) templateData(
	loaded *chart.Chart, given release.Values, crds []manifest.Object,
) (common.Values, error) {
	options := common.ReleaseOptions{
		Name:      r.Release,
		Namespace: r.Namespace,
		Revision:  r.Revision,
		IsInstall: r.Operation == release.Install,
		IsUpgrade: r.Operation != release.Install,
	}
	if r.AfterUninstall { // Helm counts anew for the chart alone
		options.Revision = 1
	}
	return commonutil.ToRenderValuesWithSchemaValidation(
		loaded, given, options, r.capabilities(crds), r.Options.SkipSchemaValidation)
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

// lookUpBefore is the function lookup as it would answer once crds/ is installed: a kind that is new has no objects.
func (r *rendering) lookUpBefore(crds []manifest.Object) lookupFunc {
	toCome := r.capabilities(crds).APIVersions
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		id := path.Join(apiVersion, kind)
		switch {
		case slices.Contains(r.APIVersions, id) || !toCome.Has(id):
			return r.lookUp(apiVersion, kind, namespace, name)
		case name != "":
			return map[string]any{}, nil
		default:
			return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "items": []any{}}, nil
		}
	}
}

// apiVersionsOf lists what the CRDs among some objects add to .Capabilities.APIVersions.
func apiVersionsOf(objects []manifest.Object) (versions []string) {
	for _, crd := range objects {
		kind := manifest.DefinedKind(crd)
		for _, version := range manifest.Maps(crd.Object, "spec", "versions") {
			if version["served"] == true && manifest.RefOf(crd).IsCRD() {
				groupVersion := kind.Group + "/" + manifest.String(version, "name")
				versions = append(versions, groupVersion, groupVersion+"/"+kind.Kind)
			}
		}
	}
	return versions
}

// capabilities includes what crds/ is about to add, since Helm installs those before it renders.
func (r *rendering) capabilities(crds []manifest.Object) *common.Capabilities {
	versions := slices.Concat(r.APIVersions, r.UpcomingVersions, apiVersionsOf(crds))
	slices.Sort(versions)
	server := r.Server
	return &common.Capabilities{
		APIVersions: slices.Compact(versions),
		HelmVersion: common.DefaultCapabilities.HelmVersion,
		KubeVersion: common.KubeVersion{Version: server.GitVersion, Major: server.Major, Minor: server.Minor},
	}
}

// takeNotes removes every NOTES.txt from the files, and returns the text of those that are to be shown.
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
