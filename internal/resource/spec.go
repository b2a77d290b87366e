// Package resource turns a BelayRelease into a release. It has everything that the controller and belay apply share.
//
//	spec.go      the options of its runs
//	input.go     its values, and locate.go where its chart is
//	order.go     the dependencies between resources
//	state.go     the state of a release compared with its resource, as one value
//	keeper.go    acting on that state, through package converge
//	adopt.go     taking over a release that already has the input
//	explain.go   the causes that only a resource has
package resource

import (
	"cmp"
	"encoding/json"
	"time"

	"k8s.io/utils/ptr"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/plan/verifyfile"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/release"
)

const defaultInterval = 5 * time.Minute

// RunSpec has the options of the resource's runs. An error is bad input.
func RunSpec(r *v1alpha1.BelayRelease) (release.Spec, error) {
	spec := release.Spec{Release: r.Name, Namespace: r.Namespace}
	options, err := json.Marshal(r.Spec.RunOptions)
	if err == nil {
		err = json.Unmarshal(options, &spec) // the two have the same names
	}
	spec.HistoryMax = int(ptr.Deref(r.Spec.HistoryMax, run.DefaultHistoryMax))
	spec.Ref = describeSource(r.Spec.Source)
	if err := cmp.Or(err, spec.Validate(), verifyfile.Check(spec.Verification)); err != nil {
		return spec, trouble.Bad("%v", err)
	}
	return spec, nil
}

func describeSource(from v1alpha1.Source) string {
	if ref := from.FluxRef; ref != nil {
		return ref.Kind + "/" + string(ref.Name)
	}
	return cmp.Or(from.Chart, from.Repo, from.Path)
}

// Interval is how often the resource is to be looked at.
func Interval(r *v1alpha1.BelayRelease) time.Duration {
	given, _ := time.ParseDuration(string(r.Spec.Interval)) // the API server has checked it, unless it is missing
	return max(cmp.Or(given, defaultInterval), time.Second)
}

// hookChoice is empty if a person is to choose.
func hookChoice(changed v1alpha1.ChangedHooks) release.HookChoice {
	switch changed {
	case v1alpha1.KeepHooks:
		return release.KeepHooks
	case v1alpha1.RerunHooks:
		return release.RerunHooks
	default:
		return ""
	}
}

// optionsID covers the options that can get a run past a pause. A change to any other is no reason to try again.
func optionsID(spec release.Spec) string {
	options := spec.Options
	options.Description, options.CIURL, options.Cascade = "", "", ""
	options.KeepHistory, options.NoLogs, options.CreateNamespace = false, false, false
	options.HistoryMax = 0
	return "options-" + manifest.Digest(options, spec.Limits)
}
