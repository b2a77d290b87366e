package planner

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// mostKeysTried bounds the renderings that one fix can cost. Beyond it, keys are tried a whole section at a time.
const mostKeysTried = 12

// idleKeys names the keys of the newest fix without which the chart renders the very same. Only rendering can tell,
// since a chart may take values that its own file does not list.
func (p *planning) idleKeys(ctx context.Context) (idle []string) {
	if p.input == nil || len(p.input.Fixes) == 0 || !p.isChart() {
		return nil
	}
	earlier, newest := p.input.Fixes[:len(p.input.Fixes)-1], p.input.Fixes[len(p.input.Fixes)-1]
	whole, isRendered := p.renderWith(ctx, p.input.Fixes)
	for _, path := range keysToTry(newest) {
		rest := withoutKey(newest, path)
		trial, isTried := p.renderWith(ctx, append(slices.Clone(earlier), rest))
		if isRendered && isTried && rendersTheSame(whole.Record, trial.Record) {
			newest = rest // of two keys that stand in for each other, only one is idle
			idle = append(idle, p.rendered.Mask().Line(strings.Join(path, "."), 200))
		}
	}
	return idle
}

// renderWith replays the plan's own random values, so that two renderings differ only by their values.
func (p *planning) renderWith(ctx context.Context, fixes []release.Values) (_ *bundle.Rendered, isRendered bool) {
	input := *p.input
	input.Fixes = fixes
	trial := &planning{
		Request: p.Request, input: &input, catalog: p.catalog, past: p.past, policy: p.policy,
		rendered: &bundle.Rendered{}, notes: &write.Notes{},
	}
	trial.BeforeFix = p.rendered
	_, err := trial.composeRecord(ctx)
	return trial.rendered, err == nil
}

// keysToTry goes as deep into the values as the bound allows.
func keysToTry(values release.Values) (paths [][]string) {
	for depth := 1; ; depth++ {
		deeper := keysDownTo(values, depth)
		if len(deeper) > mostKeysTried || slices.EqualFunc(deeper, paths, slices.Equal) {
			return paths
		}
		paths = deeper
	}
}

func keysDownTo(values release.Values, depth int) (paths [][]string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		inner, _ := values[key].(map[string]any)
		if depth == 1 || len(inner) == 0 {
			paths = append(paths, []string{key})
			continue
		}
		for _, below := range keysDownTo(inner, depth-1) {
			paths = append(paths, append([]string{key}, below...))
		}
	}
	return paths
}

// withoutKey also drops the sections that are left empty.
func withoutKey(values release.Values, path []string) release.Values {
	rest := maps.Clone(values)
	delete(rest, path[0])
	if inner, _ := values[path[0]].(map[string]any); len(path) > 1 {
		if inner = withoutKey(inner, path[1:]); len(inner) > 0 {
			rest[path[0]] = inner
		}
	}
	return rest
}
