package planner

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// mostOverrides bounds what a fix with a whole new chart adds to the journal.
const mostOverrides = 300

// concerns are the reasons for which the plan needs an approval that nobody has asked for.
func (p *planning) concerns() (concerns []string) {
	if p.policyRequiresApproval() {
		concerns = append(concerns, run.RequiredByPolicy)
	}
	if p.Run.Operation != release.Upgrade && p.Run.Operation != release.Install {
		return concerns
	}
	if len(p.rendered.Entries) == 0 && len(p.rendered.Stale) > 0 && !p.Options.ApproveDeletions {
		concerns = append(concerns, "it would delete every object of the release")
	}
	overrides := slices.Concat(p.stillInForce(p.overrides), p.rendered.Undone)
	if len(overrides) == 0 {
		return concerns
	}

	input := inputOf(p.rendered.Record)
	byFix := map[string][]journal.Override{}
	for _, o := range overrides {
		fix := fmt.Sprintf("the fix that %s made in revision %d", text.Line(o.By, 100), o.Revision)
		byFix[fix] = append(byFix[fix], o)
	}
	for _, fix := range slices.Sorted(maps.Keys(byFix)) {
		if undone := undoneBy(input, byFix[fix]); len(undone) > 0 {
			concerns = append(concerns, p.rendered.Mask().Line(fmt.Sprintf(
				"it would undo %s, by restoring the earlier value of %s", fix, text.List(undone, 5)), 500))
		}
	}
	return concerns
}

// replacedOverrides are those of the run's own fixes that a whole new input has come after. They are kept for the
// rest of the run, so that each input which undoes one needs an approval, and not only the first.
func (p *planning) replacedOverrides() []journal.Override {
	switch {
	case p.BeforeFix == nil:
		return nil
	case p.ReplacesInput:
		replaced := slices.Concat(p.BeforeFix.Undone, p.BeforeFix.Overrides)
		return replaced[max(0, len(replaced)-mostOverrides):]
	default:
		return p.BeforeFix.Undone
	}
}

// undoneBy names what an input puts back of one fix. That is nothing if it renders all that the fix did.
func undoneBy(input map[string]string, fix []journal.Override) []string {
	var given, rendered []string
	hasRendered, rendersTheFix := false, true
	for _, o := range fix {
		isBack := input[o.Path] == o.Replaced
		if o.IsRendered {
			hasRendered = true
			rendersTheFix = rendersTheFix && input[o.Path] == o.Fixed
		}
		switch {
		case isBack && !o.IsRendered:
			given = append(given, o.Path)
		case isBack && o.Replaced != "": // an object that is named for its revision is missing from every later one
			rendered = append(rendered, o.Path)
		}
	}
	if hasRendered && rendersTheFix {
		return nil
	}
	if len(given) == 0 {
		given = rendered
	}
	return slices.Compact(slices.Sorted(slices.Values(given)))
}

// overriddenRevisions are those whose fixes the run must respect: the standing ones, or the one that it restores.
func (p *planning) overriddenRevisions() []record.Head {
	switch p.Run.Operation {
	case release.Rollback:
		return []record.Head{p.Revisions.Record(p.Target)}
	case release.Upgrade:
		standing := record.Standing(p.Revisions.Records, p.Run.Revision)
		if len(standing) == 0 || standing[0].Run != "" {
			return standing
		}
		// Helm may have carried the fixes on. It has rewritten the record before its own, which now names no run.
		for _, head := range slices.Backward(p.Revisions.Journals) {
			if head.Phase == release.Succeeded && head.Revision < standing[0].Revision {
				return append([]record.Head{{Run: head.Run}}, standing...)
			}
		}
		return standing
	default:
		return nil
	}
}

// ownOverrides are those that the revision has: of its own fixes, and of earlier ones that it has only inherited. Once
// a run is given the fixed value itself, that fix has been committed, and is forgotten.
func (p *planning) ownOverrides() []journal.Override {
	var overrides []journal.Override
	switch {
	case p.ReplacesInput:
	case p.BeforeFix != nil:
		overrides = slices.Clone(p.BeforeFix.Overrides)
	case p.input == nil, p.Options.ReuseValues, p.Options.ResetThenReuseValues,
		len(p.input.Values) == 0 && p.input.Source.Chart && !p.Options.ResetValues:
		overrides = slices.Clone(p.stillInForce(p.overrides))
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
				IsRendered: strings.HasPrefix(path, renderedPrefix),
			})
		}
	}
	overrides = slices.DeleteFunc(overrides, func(o journal.Override) bool {
		return input[o.Path] != o.Fixed || o.Replaced == o.Fixed
	})
	// Some of the rendered fields could not show that all of a fix is still rendered.
	if len(overrides) > mostOverrides {
		overrides = slices.DeleteFunc(overrides, func(o journal.Override) bool { return o.IsRendered })
	}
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

// renderedPrefix begins the paths of what a chart has rendered.
const renderedPrefix = "the rendered "

// inputOf has a digest of each part of a record: a chart's values, templates and version with what those have rendered,
// or the fields of plain YAML.
func inputOf(content *record.Release) map[string]string {
	chart := content.Chart
	if chart == nil || chart.Metadata == nil {
		return nil
	}
	fields := func(prefix string) map[string]string {
		contents, _ := diff.ContentsOf(content) // it has been rendered before
		objects := map[string]any{}
		for _, o := range diff.ObjectsIn(contents.Objects, contents.Hooks) {
			objects[prefix+manifest.RefOf(o).Label(content.Namespace)+" "] = o.Object
		}
		return diff.Leaves(objects)
	}
	if len(chart.Templates) == 0 && len(chart.Values) == 0 && len(chart.Metadata.Dependencies) == 0 {
		return fields("")
	}
	input := fields(renderedPrefix)
	maps.Copy(input, diff.Leaves(loader.MergeMaps(chart.Values, content.Config)))
	input["the chart's version"] = manifest.Digest(chart.Metadata.Version)
	for _, file := range slices.Concat(chart.Templates, chart.Files) {
		input["the file "+file.Name] = manifest.Digest(file.Data)
	}
	return input
}

// stillInForce leaves out the overrides of a revision before Helm's that Helm has not carried on.
func (p *planning) stillInForce(overrides []journal.Override) []journal.Override {
	if len(overrides) == 0 || p.Run.Operation != release.Upgrade || len(p.past.standing) == 0 {
		return overrides
	}
	deployed := p.past.standing[0]
	if p.Revisions.Record(deployed.Version).Run != "" {
		return overrides
	}
	input := inputOf(deployed)
	return slices.DeleteFunc(slices.Clone(overrides), func(o journal.Override) bool {
		return o.Revision < deployed.Version && input[o.Path] != o.Fixed
	})
}
