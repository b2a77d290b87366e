package wait

import (
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
)

// Targets lists what the wait after a wave is for. The last wait is for everything. Those before are only for what a later wave
// needs, or an operator that needs its own custom resource in order to become ready would wait for ever.
func Targets(rendered *bundle.Rendered, state run.State, wave int) []Target {
	blocked, excluded := rendered.Blocked(state.Late), object.SetOf(state.Late, state.Accepted, state.LeftOut())
	var targets []Target
	seen := map[manifest.Need]bool{}
	add := func(need manifest.Need) {
		entry := rendered.Entries[need.On]
		if !seen[need] && !blocked[need.On] && !excluded[entry.Ref().Key()] && (need.Endpoints || readiness.Waits(entry.Object)) {
			expires := readiness.Expires(entry.Object)
			seen[need], targets = true, append(targets, Target{Ref: entry.Ref(), Endpoints: need.Endpoints, Expires: expires})
		}
	}
	for i, entry := range rendered.Entries {
		if wave == state.Plan.Waves-1 {
			add(manifest.Need{On: i})
		} else if entry.Wave == wave+1 && !blocked[i] {
			for _, need := range entry.Needs {
				add(need)
			}
		}
	}
	return targets
}

// HintAtOrder points at --wait=hookOnly where pods look as if they needed something that comes after the wait.
func HintAtOrder(result *Result, plan run.Plan) {
	if len(result.Evidence.Causes) == 0 || result.Evidence.Causes[0].Hint != "" {
		return
	}
	cause := &result.Evidence.Causes[0]
	switch fault := result.Evidence.Fault; {
	case fault == run.FaultLacking && len(plan.Post.List) > 0:
		cause.Hint = "if the pods need what a post hook makes: skip this wait, and use --wait=hookOnly for this chart"
	case fault == run.FaultVolumeInUse && plan.Stale > 0:
		cause.Hint = "if an old pod that is to be pruned holds the volume: skip this wait, and use --wait=hookOnly for this change"
	}
}
