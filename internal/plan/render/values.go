package render

import (
	"fmt"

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
	return given, nil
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
