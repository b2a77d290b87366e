package run

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

var (
	weekend  = release.Freeze{Name: "weekend", Until: noon.Add(time.Hour)}
	incident = release.Freeze{By: "bea", Reason: "an incident", Since: noon}
	override = release.Answer{By: "cy", Reason: "urgent", OverrideFreeze: true}
)

// meets takes the run to its record, with those freezes in force. It reports whether the run gets through.
func (s *State) meets(inForce ...release.Freeze) bool {
	for s.Current().Kind != KindRecord {
		s.Begin(noon)
	}
	outcome := s.MeetRules(inForce, false)
	if outcome.Result != Frozen {
		outcome.Result, outcome.RecordUID = Done, "record"
	}
	s.doNext(outcome)
	return !s.IsFrozen()
}

func (s *State) answer(t *testing.T, action release.Action, answer release.Answer) {
	c := s.Bind(command(action, answer), s.Hold)
	require.NoError(t, s.Admit(c))
	s.Decide(c, noon)
}

func TestARunWaitsForAFreezeUntilARetryFindsNone(t *testing.T) {
	s := before("record")
	require.False(t, s.meets(weekend))
	require.Equal(t, "freeze", s.Hold.Step)
	require.Equal(t, []release.Action{"retry", "fix", "abort"}, s.Hold.Choices)
	require.Equal(t, "the freeze weekend lasts until 2026-01-01T13:00:00Z", s.Status().Cause.Message)

	s.answer(t, release.ActionRetry, release.Answer{})
	require.False(t, s.meets(weekend))
	s.answer(t, release.ActionRetry, release.Answer{})
	require.True(t, s.meets())
	require.Equal(t, "crds", s.Current().ID)
}

func TestWhatDoesNotPassAFreeze(t *testing.T) {
	for want, c := range map[string]Command{
		"an approval alone does not override": command(release.ActionApprove, release.Answer{Reason: "urgent"}),
		"needs a reason":                      command(release.ActionApprove, release.Answer{OverrideFreeze: true}),
		"only approve can override":           command(release.ActionRetry, override),
		"skip is not a choice":                command(release.ActionSkip, release.Answer{}),
		"started or changed this": {
			Action: release.ActionApprove, Confirmed: true,
			Answer: release.Answer{By: "ada", Reason: "urgent", OverrideFreeze: true},
		},
	} {
		s := before("record")
		s.meets(weekend)
		s.Plan.Policy.NotBySelf = c.Confirmed
		require.ErrorContains(t, s.Admit(c), want)
	}
}

func TestAnOverrideIsForTheFreezesThatItsHoldHasShown(t *testing.T) {
	s := before("record")
	s.meets(weekend)
	s.answer(t, release.ActionApprove, override)
	require.Equal(t, "the freeze weekend", s.Decisions[0].Overrides)
	require.False(t, s.meets(weekend, incident))

	s.answer(t, release.ActionRetry, release.Answer{})
	require.False(t, s.meets(weekend), "the override has ended with the hold after it")
	s.answer(t, release.ActionApprove, override)
	require.True(t, s.meets(weekend))
	require.Equal(t, []string{"an override has let the run through the freeze weekend"}, s.Warnings)
}

func TestOnlyAnApprovalWithAnOverridePassesAFreezeAfterIt(t *testing.T) {
	for _, answer := range []release.Answer{{}, override} {
		s := before("record")
		s.Plan.Concerns, s.Plan.Fingerprint = []string{RequiredByPolicy}, "plan"
		s.Steps = s.stepsFor(s.Plan, s.Options)
		s.Begin(noon)
		require.Equal(t, CodeApprovalRequired, s.Evidence.ErrorCode)
		s.answer(t, release.ActionApprove, answer)
		require.Equal(t, answer.OverrideFreeze, s.meets(weekend))
	}
}

func TestARunHeedsFreezesUntilItHasChangedSomething(t *testing.T) {
	require.True(t, before("record").HeedsFreezes())
	require.False(t, heldAt(migrate, stuck("")).HeedsFreezes())
	recovery := before("record")
	recovery.Plan.Recovers = true
	require.False(t, recovery.HeedsFreezes())

	uninstall := before("record")
	uninstall.Plan = Plan{Stale: 1, Data: []string{"PersistentVolumeClaim/data"}, Fingerprint: "plan"}
	uninstall.Steps = uninstall.stepsFor(uninstall.Plan, uninstall.Options)
	require.True(t, uninstall.meets())
	uninstall.Begin(noon)
	require.Equal(t, "prune", uninstall.Hold.Step)
	uninstall.answer(t, release.ActionApprove, release.Answer{})
	require.Equal(t, "record", uninstall.Current().ID)
	require.True(t, uninstall.HeedsFreezes())
}

func TestARunIsPlannedAgainIfThePolicyHasComeToRequireAnApproval(t *testing.T) {
	s := before("record")
	s.Plan.Fingerprint = "plan"
	s.doNext(s.MeetRules(nil, true))
	require.Equal(t, "prepare", s.Current().ID)

	s.Approved = "plan"
	require.Empty(t, s.MeetRules(nil, true).Result)
}
