package run

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestWhoMayApprove(t *testing.T) {
	strict := Policy{NotBySelf: true}
	require.NoError(t, Policy{}.AdmitApproval("ci", false, "ci"))
	require.NoError(t, strict.AdmitApproval("lead", true, "ci"))
	require.ErrorContains(t, strict.AdmitApproval("ci", true, "ci"), "someone else")
	require.ErrorContains(t, strict.AdmitApproval("lead", false, "ci"), "verified name")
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
