package run

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

// withOffer is a run that is paused after its migration, and has refused an input that changes that.
func withOffer(t *testing.T) (s *State, changed Outcome) {
	s = heldAt("wait", stuck(""))
	s.Membership = &Membership{Name: OfResource, File: "old"}
	plan := shopPlan()
	plan.Pre.List[1].Digest = "2"
	changed = Outcome{Plan: &plan, Input: "uploaded"}
	offer := Command{
		Action: release.ActionFix, Input: "uploaded", ReplacesInput: true,
		Membership: &Membership{Name: OfResource, File: "new"},
	}
	require.ErrorContains(t, s.Fix(offer, changed, noon), "choose --rerun-hooks")
	return s, changed
}

func TestAChoiceAboutHooksTakesTheOfferedInput(t *testing.T) {
	s, changed := withOffer(t)
	choice := command(release.ActionFix, release.Answer{Hooks: release.KeepHooks})
	require.NoError(t, s.Admit(choice))
	require.NoError(t, s.Fix(s.WithOffered(choice), changed, noon))
	require.Equal(t, &Membership{Name: OfResource, File: "new"}, s.Membership)
	require.Equal(t, release.StepDone, s.Step(migrate).State)
	require.Nil(t, s.Offered)
}

func TestAnOfferedInputIsNotTakenOnceAnotherHasCome(t *testing.T) {
	s, _ := withOffer(t)
	withValues := command(release.ActionFix, release.Answer{Hooks: release.KeepHooks, Values: release.Values{"a": 1}})
	require.Equal(t, withValues, s.WithOffered(withValues))
	require.NoError(t, s.DropOffered(Command{Membership: &Membership{Name: OfResource, File: "newer"}}))
	choice := command(release.ActionFix, release.Answer{Hooks: release.KeepHooks})
	require.ErrorContains(t, s.Admit(choice), "needs values")
}

func TestNewOptionsTakeHarmfulOnesBackAndReplaceNothingTwice(t *testing.T) {
	old := release.Options{TakeOwnership: true, ReplaceObjects: []string{"Job/a", "StatefulSet/db", "Job/a"}}
	given := release.Options{RequireApproval: true, ReplaceObjects: []string{"Job/a", "Job/b"}}
	want := release.Options{RequireApproval: true, ReplaceObjects: []string{"Job/a", "Job/a", "Job/b"}}
	require.Equal(t, want, replaceOptions(old, given))
}
