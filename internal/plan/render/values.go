package render

import (
	"fmt"
	"slices"
	"strings"

	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/release"
)

// values are those that were given, with what an upgrade reuses under them and any fixes on top.
func (r *rendering) values(loaded *chart.Chart) (release.Values, error) {
	given, err := r.reuseValues(loaded, cloneValues(r.input.Values))
	if err != nil {
		return nil, err
	}
	for _, fix := range r.input.Fixes {
		given = loader.MergeMaps(given, cloneValues(fix))
	}
	if r.reusesDamagedValue(given) {
		r.out.Warnings = append(r.out.Warnings, "a reused value was binary, and Helm's record cannot keep its bytes; "+
			"give it again with --set-file")
	}
	return given, nil
}

// reusesDamagedValue looks for the character that a record has in place of bytes that are not UTF-8.
func (r *rendering) reusesDamagedValue(given release.Values) bool {
	if r.Current == nil {
		return false
	}
	return slices.ContainsFunc(manifest.Scalars(given), func(value string) bool {
		return strings.Contains(value, "\uFFFD") && slices.Contains(manifest.Scalars(r.Current.Config), value)
	})
}

// reuseValues applies Helm's rules for the current revision's values. --reuse-values replaces the chart's defaults too.
func (r *rendering) reuseValues(loaded *chart.Chart, given release.Values) (release.Values, error) {
	switch {
	case r.Current == nil, r.Operation != release.Upgrade, r.Options.ResetValues:
		return given, nil
	case r.Options.ReuseValues:
		old, err := commonutil.CoalesceValues(r.Current.Chart, r.Current.Config)
		if err != nil {
			return nil, fmt.Errorf("rebuilding the values of revision %d: %w", r.Current.Version, err)
		}
		loaded.Values = old
		return commonutil.CoalesceTables(given, r.Current.Config), nil
	case r.Options.ResetThenReuseValues:
		return commonutil.CoalesceTables(given, r.Current.Config), nil
	case len(given) == 0:
		return cloneValues(r.Current.Config), nil
	}
	return given, nil
}

// cloneValues is a deep copy, since Helm changes the values that it is given.
func cloneValues(values release.Values) release.Values {
	return manifest.MapLeaves(values, func(value any) any { return value })
}
