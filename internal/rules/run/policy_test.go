package run

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestWhoMayApprove(t *testing.T) {
	verified := func(name string) Person { return Person{Name: name, Confirmed: true} }
	fix := release.Decision{Action: release.ActionFix, By: "lead"}
	for name, c := range map[string]struct {
		state    State
		approver Person
		refusal  string
	}{
		"someone else":           {State{StartedBy: "ci"}, verified("lead"), ""},
		"the starter":            {State{StartedBy: "ci"}, verified("ci"), "someone else"},
		"in another letter case": {State{StartedBy: "Ada@x.example"}, verified("ada@x.example"), "someone else"},
		"a name that is claimed": {State{StartedBy: "ci"}, Person{Name: "lead"}, "verified name"},
		"after an unknown starter": {
			State{StartedBy: "ci", StarterUnverified: true}, verified("lead"), "name is not verified",
		},
		"who has fixed it": {State{Decisions: []release.Decision{fix}}, verified("lead"), "someone else"},
		"after an unknown fixer": {
			State{Decisions: []release.Decision{{Action: release.ActionFix, Claimed: true}}},
			verified("lead"), "is not verified",
		},
		"whose fix was refused": {
			State{Decisions: []release.Decision{{Action: release.ActionFix, By: "lead", Refused: "no"}}},
			verified("lead"), "",
		},
		"who has asked to replace an object": {
			State{Decisions: []release.Decision{Command{
				Action: release.ActionRetry, Confirmed: true,
				Answer: release.Answer{By: "lead", ReplaceObjects: []string{"a/b"}},
			}.Decision(nil, noon)}},
			verified("lead"), "someone else",
		},
	} {
		require.NoError(t, Policy{}.AdmitApproval(c.approver, c.state.Authors()), name)
		err := Policy{NotBySelf: true}.AdmitApproval(c.approver, c.state.Authors())
		if c.refusal == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, c.refusal, name)
		}
	}
}

func TestAFixThatCannotReadThePolicyKeepsNotBySelf(t *testing.T) {
	s := pausedAt("wait")
	s.Plan.Policy.NotBySelf = true
	require.NoError(t, s.Fix(command(release.ActionFix, release.Answer{}), Outcome{Plan: new(shopPlan())}, noon))
	require.True(t, s.Plan.Policy.NotBySelf)
}

func TestADottedKeyIsRefusedUnlessTheChartHasIt(t *testing.T) {
	known := release.Values{"grafana.ini": nil}
	require.NoError(t, DottedKey(release.Values{"grafana.ini": 1, "labels": release.Values{"a.b/c": 1}}, known))
	require.ErrorContains(t, DottedKey(release.Values{"image.tag": 1}, known), `{"image": {"tag": …}}`)
}

func TestAnApprovalThatComesWithThePlanIsJudgedLikeAnyOther(t *testing.T) {
	for approver, isTaken := range map[string]bool{"lead": true, "ci": false} {
		s := State{StartedBy: "ci", Plan: Plan{
			Fingerprint: "f", Losses: []string{"claim"}, Policy: Policy{NotBySelf: true},
			Approval: &release.Decision{Action: release.ActionApprove, By: approver},
		}}
		s.takeEarlierApproval()
		require.Equal(t, isTaken, s.Approved == "f", approver)
		require.Equal(t, isTaken, len(s.MayLose) == 1, approver)
		require.Equal(t, isTaken, s.Decisions[0].Refused == "", approver)
	}
}
