package resource

import (
	"context"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/plan/managed"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/logs"
)

// Adopt marks the deployed revision as having the input, if someone else has made it and nothing differs. It reports
// whether it has. It makes no revision and runs no hook.
//
// Nothing differs if the revision was made from the same chart and values, whatever those render now, and none of
// its objects is missing. For a release that is Due, it is also enough that a run would change no object and no hook.
func (k Keeper) Adopt(ctx context.Context, found converge.Found, in Input, state State) (bool, error) {
	deployed, err := k.toAdopt(ctx, found, in, state)
	if deployed == nil {
		return false, err
	}
	records := record.Store{Cluster: k.Runs.Cluster, Namespace: k.Namespace, Release: k.Name}
	return true, records.Adopt(ctx, *deployed, record.Origin{Input: in.Digest(), IsControlled: k.Runs.Account != ""})
}

// WouldAdopt reports whether Adopt would. It writes nothing.
func (k Keeper) WouldAdopt(ctx context.Context, found converge.Found, in Input, state State) (bool, error) {
	deployed, err := k.toAdopt(ctx, found, in, state)
	return deployed != nil, err
}

// toAdopt is the deployed record if it can be adopted, or nil.
func (k Keeper) toAdopt(ctx context.Context, found converge.Found, in Input, state State) (*record.Draft, error) {
	last := found.Index.LastRecord()
	if last.Status != record.Deployed || found.Index.DeployedOrigin().Input != "" {
		return nil, nil
	}
	ref := run.Ref{Release: k.Name, Namespace: k.Namespace, Revision: last.Revision}
	deployed, err := record.For(k.Runs.Cluster, ref).Open(ctx, last)
	if err != nil {
		return nil, err
	}
	contents, err := diff.ContentsOf(deployed.Content)
	logs.Dropped(ctx, "reading the deployed revision", err) // a run reports that
	flux := managed.FluxCheck{
		Cluster:       k.Runs.Cluster,
		Run:           ref,
		Objects:       diff.ObjectsIn(contents.Objects),
		HasRecord:     true,
		TakeOwnership: k.Spec.TakeOwnership,
	}
	if err := flux.Check(ctx); err != nil {
		return nil, err
	}
	input, err := in.bundled()
	if err != nil {
		return nil, err
	}
	isSame := wasMadeFrom(deployed.Content, input) && k.hasAllObjects(ctx, found)
	if !isSame && (state != Due || !k.changesNothing(ctx, found, in)) {
		return nil, nil
	}
	return &deployed, nil
}

func (k Keeper) hasAllObjects(ctx context.Context, found converge.Found) bool {
	var missing []object.Ref
	comparison, err := drift.ReadListed(ctx, k.Runs.Cluster, k.Namespace, k.Name, found.Index)
	if err == nil {
		missing, err = comparison.Missing(ctx)
	}
	logs.Dropped(ctx, "looking for the deployed objects", err)
	return err == nil && len(missing) == 0
}

func (k Keeper) changesNothing(ctx context.Context, found converge.Found, in Input) bool {
	plan, err := k.Plan(ctx, found, in)
	logs.Dropped(ctx, "looking for changes", err) // the run reports what is wrong
	return err == nil && len(slices.DeleteFunc(plan.Changes, managed.OnlyDropsFluxLabels)) == 0
}

// wasMadeFrom compares a record with an input. A record has no subcharts, so it proves nothing of a chart that has any.
func wasMadeFrom(deployed *record.Release, input *bundle.Input) bool {
	var files []*archive.BufferedFile
	for _, file := range input.Source.Files {
		files = append(files, &archive.BufferedFile{Name: file.Name, Data: file.Data})
	}
	given, err := loader.LoadFiles(files)
	recorded := deployed.Chart
	if err != nil || recorded == nil || recorded.Metadata == nil || len(given.Dependencies()) > 0 {
		return false
	}
	return isSameJSON(deployed.Config, input.Values) && identityOf(recorded) == identityOf(given) &&
		hasSameFiles(recorded.Templates, given.Templates) && hasSameFiles(recorded.Files, given.Files) &&
		isSameJSON(recorded.Values, given.Values)
}

// identityOf leaves out a version's build metadata, in which Flux puts the revision of its source.
func identityOf(c *chart.Chart) [3]string {
	version, _, _ := strings.Cut(c.Metadata.Version, "+")
	return [3]string{c.Metadata.Name, version, c.Metadata.AppVersion}
}

func hasSameFiles(a, b []*common.File) bool {
	byName := func(files []*common.File) map[string]string {
		contents := map[string]string{}
		for _, file := range files {
			contents[file.Name] = string(file.Data)
		}
		return contents
	}
	return maps.Equal(byName(a), byName(b))
}

func isSameJSON(a, b map[string]any) bool {
	return len(a)+len(b) == 0 || manifest.Digest(a) == manifest.Digest(b)
}
