package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// values are those that were given, with what an upgrade reuses under them and any fixes on top.
func (r *rendering) values(loaded *chart.Chart) (release.Values, error) {
	given, err := r.reuseValues(loaded, cloneValues(r.input.Values))
	if err != nil {
		return nil, err
	}
	fresh := cloneValues(r.input.Values)
	for _, fix := range r.input.Fixes {
		given = loader.MergeMaps(given, cloneValues(fix))
		fresh = loader.MergeMaps(fresh, cloneValues(fix))
	}
	if damaged := damagedKeys("", given, fresh); len(damaged) > 0 {
		return nil, fmt.Errorf("the value of %s was binary in revision %d, and Helm's record cannot keep such bytes, "+
			"so it cannot be reused; give it again with --set-file", text.List(damaged, 5), r.Current.Version)
	}
	return given, nil
}

// damagedKeys names the reused values that have the character which a record has in place of bytes that are not UTF-8.
// fresh has the values that are not reused.
func damagedKeys(prefix string, values, fresh release.Values) (keys []string) {
	isDamaged := func(value string) bool { return strings.Contains(value, "\uFFFD") }
	for _, key := range slices.Sorted(maps.Keys(values)) {
		_, isFresh := fresh[key]
		if inner, isMap := values[key].(map[string]any); isMap {
			keys = append(keys, damagedKeys(prefix+key+".", inner, manifest.Map(fresh, key))...)
		} else if !isFresh && slices.ContainsFunc(manifest.Scalars(values[key]), isDamaged) {
			keys = append(keys, prefix+key)
		}
	}
	return keys
}

// reuseValues applies Helm's rules for the current revision's values. --reuse-values replaces the chart's defaults too.
func (r *rendering) reuseValues(loaded *chart.Chart, given release.Values) (release.Values, error) {
	switch {
	case r.Current == nil, r.Operation != release.Upgrade, r.Options.ResetValues:
		return given, nil
	case r.Options.ReuseValues:
		defaults := r.Current.Chart.Values
		merged := mergeReused(given, r.Current.Config, defaults, subchartDefaults(loaded))
		old, err := commonutil.CoalesceValues(r.Current.Chart, withoutNulled(r.Current.Config, given))
		if err != nil {
			return nil, fmt.Errorf("rebuilding the values of revision %d: %w", r.Current.Version, err)
		}
		// A null with no default to remove would bring its key back, with no value.
		loaded.Values = loader.MergeMaps(old, nulledDefaults(merged, defaults))
		return merged, nil
	case r.Options.ResetThenReuseValues:
		return mergeReused(given, r.Current.Config, loaded.Values, subchartDefaults(loaded)), nil
	case len(given) == 0:
		return cloneValues(r.Current.Config), nil
	}
	return given, nil
}

// mergeReused lays the given values over the reused ones. A null takes a reused value away, and stays only if there is
// also a default for it to remove. Helm drops it in both cases, and the key then stays in the release.
func mergeReused(given, reused release.Values, defaults ...release.Values) release.Values {
	merged := commonutil.CoalesceTables(cloneValues(given), cloneValues(reused))
	for _, layer := range defaults {
		merged = loader.MergeMaps(merged, nullsOver(given, layer))
	}
	return merged
}

// cloneValues is a deep copy, since Helm changes the values that it is given.
func cloneValues(values release.Values) release.Values {
	return manifest.MapLeaves(values, func(value any) any { return value })
}
