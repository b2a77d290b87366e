package render

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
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
	AfterUninstall     bool
	FromHelm3          bool
	Replay             Recording
	UsesStandIns       bool

	Server version.Info
	// APIVersions are served, and UpcomingVersions are about to be.
	APIVersions, UpcomingVersions []string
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
	assemble := r.sort
	if j.Options.PostRenderer != "" {
		if err := beforePostRenderer(); err != nil {
			return failure(err)
		}
		assemble = func(files map[string]string) error { return r.postRender(ctx, files) }
	}
	if err := assemble(files); err != nil {
		return failure(err)
	}
	if err := r.parseManifest(); err != nil {
		return failure(err)
	}
	return r.out
}

func failure(err error) output {
	return output{Error: strings.TrimSpace(err.Error()), PostRendererFailed: errors.Is(err, errPostRenderer)}
}

// plainFiles stands a chart in for YAML, whose text is never run as a template.
func (r *rendering) plainFiles(_ context.Context) (map[string]string, error) {
	fixHasValues := slices.ContainsFunc(r.input.Fixes, func(fix release.Values) bool { return len(fix) > 0 })
	if len(r.input.Values) > 0 || fixHasValues {
		return nil, errors.New("values apply only to charts, and this source is Kustomize or plain YAML; " +
			"change its files instead")
	}
	r.out.Record.Chart = &chart.Chart{Metadata: &chart.Metadata{
		APIVersion:  chart.APIVersionV2,
		Name:        r.input.Source.Name,
		Version:     "0.0.0",
		Description: "Kustomize or plain YAML, installed by Belay",
	}}
	files := map[string]string{}
	for _, file := range r.input.Source.Files {
		dir, base := path.Split(file.Name)
		name := dir + strings.TrimLeft(base, "_") // to Helm, a name that starts with _ is no manifest
		files[name] += "---\n" + string(file.Data)
	}
	return files, nil
}

// sort puts the files into the record, as its hooks and its manifest.
func (r *rendering) sort(files map[string]string) error {
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return err
	}
	var joined strings.Builder
	for _, one := range manifests {
		fmt.Fprintf(&joined, "---\n# Source: %s\n%s\n", one.Name, one.Content)
	}
	r.out.Record.Hooks = hooks
	r.out.Record.Manifest = joined.String()
	return nil
}

// parseManifest is done here, within the limits, since YAML with aliases can take far more memory than its text.
func (r *rendering) parseManifest() error {
	parsed, err := manifest.Parse(manifest.SplitRendered(r.out.Record.Manifest))
	if err != nil {
		return err
	}
	for _, one := range parsed {
		r.out.Objects = append(r.out.Objects, origin{Object: one.Object.Object, File: one.From.File})
	}
	return nil
}
