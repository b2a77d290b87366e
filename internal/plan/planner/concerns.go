package planner

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// mostOverrides bounds what a fix with a whole new chart adds to the journal.
const mostOverrides = 300

// concerns are the reasons for which the plan needs an approval that nobody has asked for.
func (p *planning) concerns() (concerns []string) {
	if p.Run.Operation != release.Upgrade && p.Run.Operation != release.Install {
		return nil
	}
	if len(p.rendered.Entries) == 0 && len(p.rendered.Stale) > 0 && !p.Options.ApproveDeletions {
		concerns = append(concerns, "it would delete every object of the release")
	}
	if len(p.overrides) == 0 {
		return concerns
	}

	input := inputOf(p.rendered.Record)
	undone := map[string][]string{}
	for _, o := range p.overrides {
		fix := fmt.Sprintf("the fix that %s made in revision %d", text.Line(o.By, 100), o.Revision)
		if input[o.Path] == o.Replaced && !slices.Contains(undone[fix], o.Path) {
			undone[fix] = append(undone[fix], o.Path)
		}
	}
	for _, fix := range slices.Sorted(maps.Keys(undone)) {
		concerns = append(concerns, p.rendered.Mask().Line(fmt.Sprintf(
			"it would undo %s, by putting back what that replaced in %s", fix, text.List(undone[fix], 5)), 500))
	}
	return concerns
}

// overriddenRevisions are those whose fixes the run must respect: the standing ones, or the one that it restores.
func (p *planning) overriddenRevisions() []record.Head {
	switch p.Run.Operation {
	case release.Rollback:
		return []record.Head{p.Revisions.Record(p.Target)}
	case release.Upgrade:
		return record.Standing(p.Revisions.Records, p.Run.Revision)
	default:
		return nil
	}
}

// ownOverrides are those that the revision has: of its own fixes, and of earlier ones that it has only inherited. Once
// a run is given the fixed value itself, that fix has been committed, and is forgotten.
func (p *planning) ownOverrides() []journal.Override {
	var overrides []journal.Override
	switch {
	case p.BeforeFix != nil:
		overrides = slices.Clone(p.BeforeFix.Overrides)
	case p.input == nil, p.Options.ReuseValues, p.Options.ResetThenReuseValues,
		len(p.input.Values) == 0 && p.input.Source.Chart && !p.Options.ResetValues:
		overrides = slices.Clone(p.overrides)
	}
	isPersonsFix := p.FixedBy != "" && p.BeforeFix != nil && !rendersTheSame(p.BeforeFix.Record, p.rendered.Record)
	if len(overrides) == 0 && !isPersonsFix {
		return nil
	}

	input := inputOf(p.rendered.Record)
	if isPersonsFix {
		for i, o := range overrides {
			overrides[i].Fixed = input[o.Path]
		}
		before := inputOf(p.BeforeFix.Record)
		for _, path := range changedPaths(before, input) {
			overrides = append(overrides, journal.Override{
				Path: path, Replaced: before[path], Fixed: input[path], By: p.FixedBy, Revision: p.Run.Revision,
			})
		}
	}
	overrides = slices.DeleteFunc(overrides, func(o journal.Override) bool {
		return input[o.Path] != o.Fixed || o.Replaced == o.Fixed
	})
	return overrides[:min(len(overrides), mostOverrides)]
}

func rendersTheSame(a, b *record.Release) bool {
	return a.Manifest == b.Manifest && reflect.DeepEqual(diff.HooksOf(a), diff.HooksOf(b))
}

// changedPaths has first those that had a value, since to put one of those back is the surest sign of a lost fix.
func changedPaths(before, after map[string]string) (paths []string) {
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if before[path] != after[path] {
			paths = append(paths, path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(after)) {
		if before[path] == "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// inputOf has a digest of each part of what a record was made from: a chart's values, templates and version, or the
// fields of plain YAML.
func inputOf(content *record.Release) map[string]string {
	chart := content.Chart
	if chart == nil || chart.Metadata == nil {
		return nil
	}
	if len(chart.Templates) == 0 && len(chart.Values) == 0 && len(chart.Metadata.Dependencies) == 0 {
		contents, _ := diff.ContentsOf(content) // it has just been rendered
		objects := map[string]any{}
		for _, o := range diff.ObjectsIn(contents.Objects, contents.Hooks) {
			objects[manifest.RefOf(o).Label(content.Namespace)+" "] = o.Object
		}
		return diff.Leaves(objects)
	}
	input := diff.Leaves(loader.MergeMaps(chart.Values, content.Config))
	input["the chart's version"] = manifest.Digest(chart.Metadata.Version)
	for _, file := range slices.Concat(chart.Templates, chart.Files) {
		input["the file "+file.Name] = manifest.Digest(file.Data)
	}
	return input
}
