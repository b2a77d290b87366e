package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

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
	if damaged := keysWhere("", fresh, nil, isDamagedBinary); len(damaged) > 0 {
		return nil, fmt.Errorf("the value of %s is binary, and was damaged when it was stored as YAML or in a release "+
			"Secret; give it with --set-file", text.List(damaged, 5))
	}
	if damaged := keysWhere("", given, fresh, hasLostBytes); len(damaged) > 0 {
		return nil, fmt.Errorf("the value of %s was binary in revision %d, and Helm's release Secret cannot store "+
			"such bytes, so it cannot be reused; give it again with --set-file",
			text.List(damaged, 5), r.Current.Version)
	}
	return given, nil
}

// hasLostBytes looks for the character that JSON has in place of bytes that are not UTF-8.
func hasLostBytes(value string) bool {
	return utf8.ValidString(value) && strings.Contains(value, "\uFFFD")
}

// isDamagedBinary tells such a value from a text that has this character on purpose.
func isDamagedBinary(value string) bool {
	return hasLostBytes(value) &&
		strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

// keysWhere names the values that match, other than those that except has too.
func keysWhere(prefix string, values, except release.Values, matches func(string) bool) (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		_, isExcepted := except[key]
		if inner, isMap := values[key].(map[string]any); isMap {
			keys = append(keys, keysWhere(prefix+key+".", inner, manifest.Map(except, key), matches)...)
		} else if !isExcepted && slices.ContainsFunc(manifest.Scalars(values[key]), matches) {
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
