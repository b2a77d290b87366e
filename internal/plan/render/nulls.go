package render

import (
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/release"
)

// nullsOver picks the nulls among some values that would each remove a default.
func nullsOver(values, defaults release.Values) release.Values {
	nulls := release.Values{}
	for key, value := range values {
		if inner := nullsOver(manifest.Map(values, key), manifest.Map(defaults, key)); len(inner) > 0 {
			nulls[key] = inner
		} else if value == nil && defaults[key] != nil {
			nulls[key] = nil
		}
	}
	return nulls
}

// withoutNulled is a copy of the values without the keys that are null in the given ones.
func withoutNulled(values, given release.Values) release.Values {
	kept := cloneValues(values)
	for key, value := range given {
		if inner := manifest.Map(values, key); inner != nil && manifest.Map(given, key) != nil {
			kept[key] = withoutNulled(inner, manifest.Map(given, key))
		} else if value == nil {
			delete(kept, key)
		}
	}
	return kept
}

// nulledDefaults picks the defaults that the nulls among some values remove.
func nulledDefaults(values, defaults release.Values) release.Values {
	nulled := nullsOver(values, defaults)
	for key, value := range nulled {
		if value == nil {
			nulled[key] = defaults[key]
		} else {
			nulled[key] = nulledDefaults(manifest.Map(values, key), manifest.Map(defaults, key))
		}
	}
	return nulled
}

// subchartDefaults has the defaults of a chart's subcharts, each under its name and under each of its aliases, and
// their globals.
func subchartDefaults(parent *chart.Chart) release.Values {
	defaults := release.Values{}
	for _, subchart := range parent.Dependencies() {
		own := loader.MergeMaps(subchartDefaults(subchart), subchart.Values)
		defaults[subchart.Name()] = own
		defaults["global"] = loader.MergeMaps(manifest.Map(defaults, "global"), manifest.Map(own, "global"))
	}
	for _, dependency := range parent.Metadata.Dependencies {
		if dependency != nil && dependency.Alias != "" && defaults[dependency.Name] != nil {
			defaults[dependency.Alias] = defaults[dependency.Name]
		}
	}
	return defaults
}

// parentNulls picks the nulls in a chart's own values, and in those of its subcharts, that remove the default of a
// subchart below. Helm 3 honours them. Helm 4 does so only if it is also given some value for that subchart, so they
// have to be given to it.
func parentNulls(parent *chart.Chart, values release.Values) release.Values {
	nulls := release.Values{}
	for _, subchart := range parent.Dependencies() {
		globals := release.Values{"global": manifest.Map(values, "global")}
		fromAbove := loader.MergeMaps(manifest.Map(values, subchart.Name()), globals)
		ofItsOwn := nullsOver(fromAbove, subchart.Values)
		below := parentNulls(subchart, loader.MergeMaps(subchart.Values, fromAbove))
		if all := loader.MergeMaps(below, ofItsOwn); len(all) > 0 {
			nulls[subchart.Name()] = all
		}
	}
	return nulls
}

// withParentNulls is the values to render with, for a release that Helm 3 has made.
func (r *rendering) withParentNulls(loaded *chart.Chart, given release.Values) release.Values {
	if !r.FromHelm3 {
		return given
	}
	defaults := loaded.Values
	if r.reusesDefaults() {
		// --reuse-values has put that revision's defaults in the place of the chart's, and Helm drops their nulls.
		defaults = loader.MergeMaps(defaults, nullsOver(r.Current.Chart.Values, subchartDefaults(loaded)))
		loaded.Values = defaults // for the next revision that reuses them
	}
	return loader.MergeMaps(parentNulls(loaded, defaults), given)
}

func (r *rendering) reusesDefaults() bool {
	return r.Current != nil && r.Operation == release.Upgrade && r.Options.ReuseValues && !r.Options.ResetValues
}
