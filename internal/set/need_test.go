package set

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func TestWhatAReleaseNeeds(t *testing.T) {
	own := func(phase release.Phase) run.Report { return run.Report{Phase: phase, File: "input"} }
	stopped := &release.Cause{Reason: run.ReasonInterrupted}
	interrupted := run.Report{Phase: release.Paused, File: "input", Cause: stopped}
	othersHold, othersRun := run.Report{Phase: release.Paused}, run.Report{Phase: release.Running}
	personsPause := run.Report{Phase: release.Paused, ErrorCode: run.CodePaused}
	for name, c := range map[string]struct {
		situation
		want need
	}{
		"deployed":                 {situation{state: resource.Deployed}, needsNothing},
		"new":                      {situation{state: resource.Due}, needsRun},
		"refused before":           {situation{state: resource.Refused}, needsRun},
		"rolled back":              {situation{state: resource.TakenAway, supersede: true}, needsRedeploy},
		"its plan was aborted":     {situation{state: resource.Due, isAborted: true}, needsRedeploy},
		"its fix was aborted":      {situation{state: resource.Fixable, isAborted: true}, needsRedeploy},
		"back at what is deployed": {situation{state: resource.Obsolete}, needsEnding},
		"moving with the input": {
			situation{state: resource.Moving, seen: own(release.Retrying), hasInput: true}, needsFollowing,
		},
		"moving with another input": {situation{state: resource.Moving, seen: own(release.Running)}, needsRest},
		"about to be rolled back": {
			situation{state: resource.Moving, seen: own(release.Aborted), hasInput: true}, needsRest,
		},
		"failed with the input": {
			situation{state: resource.Held, seen: own(release.Paused), hasInput: true, supersede: true}, needsPerson,
		},
		"cancelled with the input": {situation{state: resource.Held, seen: interrupted, hasInput: true}, needsResuming},
		"cancelled with another":   {situation{state: resource.Fixable, seen: interrupted}, needsRun},
		"another command's hold":   {situation{state: resource.Held, seen: othersHold}, needsPerson},
		"that, with supersede":     {situation{state: resource.Held, seen: othersHold, supersede: true}, needsRun},
		"a person's pause":         {situation{state: resource.Held, seen: personsPause, supersede: true}, needsPerson},
		"another command's run":    {situation{state: resource.Moving, seen: othersRun, supersede: true}, needsRest},
		"that, once it is lost": {
			situation{state: resource.Moving, seen: othersRun, supersede: true, isOwnerLost: true}, needsRun,
		},
	} {
		assert.Equal(t, c.want, c.need(), name)
	}
}

func TestThePhaseOfASet(t *testing.T) {
	type releases = []release.SetRelease
	in := func(phase release.Phase, waitsFor ...string) release.SetRelease {
		return release.SetRelease{Namespace: "n", Release: string(phase), Phase: phase, WaitsFor: waitsFor}
	}
	for _, c := range []struct {
		releases     releases
		want, ofPlan release.Phase
	}{
		{releases{in(release.Unchanged), in(release.Suspended)}, release.Succeeded, release.Unchanged},
		{releases{in(release.Refused), in(release.Paused)}, release.Paused, release.Refused},
		{releases{in(release.Aborted), in(release.AwaitingApproval)}, release.AwaitingApproval, release.Pending},
		{releases{in(release.Suspended), in(release.Pending, "n/Suspended")}, release.Paused, release.Pending},
		{releases{in(release.Succeeded), in(release.Pending, "n/Succeeded")}, release.Succeeded, release.Pending},
		{releases{in(release.Succeeded), in(release.Pending)}, release.Running, release.Pending},
	} {
		assert.Equal(t, c.want, phaseOf(c.releases), c.releases)
		assert.Equal(t, c.ofPlan, phaseOfPlan(c.releases), c.releases)
	}
}
