package run

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

const smoke = "test/Pod/smoke"

// heldInSoak is an upgrade whose test has passed, and the plan that it has.
func heldInSoak(code ErrorCode) (*State, Plan) {
	plan := shopPlan()
	plan.Tests = Hooks{Event: EventTest, List: []Hook{{ID: smoke, Digest: "1", Runs: true}}}
	s := before("apply")
	s.Options.Soak = release.Duration(time.Minute)
	s.Plan = plan
	s.Steps = s.stepsFor(plan, s.Options)
	s.walkTo("soak")
	s.doNext(stuck(code))
	return s, plan
}

func TestATestRunsAgainOnlyAfterTheObjectsWereAppliedAgain(t *testing.T) {
	s, _ := heldInSoak("")
	s.Decide(command(release.ActionRetry, release.Answer{}), noon)
	require.Equal(t, []string{"wait-2", "soak", "finish"}, s.walkTo(""))

	s, _ = heldInSoak(CodeMissing)
	s.Decide(command(release.ActionRetry, release.Answer{}), noon)
	require.Equal(t, []string{"apply", "wait", "apply-2", "wait-2", smoke, "soak", "finish"}, s.walkTo(""))

	s, plan := heldInSoak("")
	hooks := map[string]HookProgress{migrate: HookSucceeded, announce: HookSucceeded, smoke: HookSucceeded}
	fix := command(release.ActionFix, release.Answer{Soak: new(release.Duration(0))})
	require.NoError(t, s.Fix(fix, Outcome{Plan: &plan, Hooks: hooks}, noon))
	did := s.walkTo("")
	require.Contains(t, did, smoke)
	require.NotContains(t, did, migrate)
	require.NotContains(t, did, "soak")
}

func TestAFixReplacesOnlyTheVerificationThatItGives(t *testing.T) {
	own := release.Verification{Test: true, Soak: 1, Checks: []release.Check{{Name: "a"}}}
	require.Equal(t, own, VerificationAfter(own, release.Answer{}))
	replaced := VerificationAfter(own, ReplacingVerification(release.Answer{}, release.Verification{Soak: 2}))
	require.Equal(t, release.Duration(2), replaced.Soak)
	require.False(t, replaced.Test)
	require.Empty(t, replaced.Checks)
	require.Empty(t, VerificationAfter(own, release.Answer{Soak: new(release.Duration(0))}).Checks)
}
