package fleet

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func TestWaves(t *testing.T) {
	for name, row := range map[string]struct {
		rules        func(*Rules)
		broken, away string
		rounds       string
		phase        release.Phase
	}{
		"all is well":             {rounds: "a bc d ef gh", phase: release.Succeeded},
		"the first is held":       {broken: "a", rounds: "a", phase: release.Paused},
		"one is held in mid-wave": {broken: "c", rounds: "a bc", phase: release.Paused},
		"within maxHeld": {
			rules: func(r *Rules) { r.MaxHeld = 2 }, broken: "a", rounds: "a bc d ef gh", phase: release.Paused,
		},
		"the first is offline": {away: "a", rounds: "a b cd e fg h", phase: release.Retrying},
		"its stand-in is held": {away: "a", broken: "b", rounds: "a b", phase: release.Paused},
		"too many are offline": {away: "bc", rounds: "a bc", phase: release.Paused},
		"waves that need approval": {
			rules: func(r *Rules) { r.ApproveWaves = true }, rounds: "a", phase: release.AwaitingApproval,
		},
		"a soak": {rules: func(r *Rules) { r.Soak = time.Hour }, rounds: "a", phase: release.Running},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlay("abcdefgh", rules(row.rules))
			p.broken = row.broken
			p.away = row.away
			require.Equal(t, row.rounds, p.settle())
			require.Equal(t, row.phase, p.phase())
		})
	}
}

func TestAFixStartsWithAHeldMemberAndGoesNoFurtherIfItFails(t *testing.T) {
	p := newPlay("abcdef", rules(func(r *Rules) { r.MaxHeld = 2 }))
	p.broken = "bcdef"
	require.Equal(t, "a bc", p.settle())
	require.Equal(t, "b", p.command("fix", "invalid"))
	require.Contains(t, p.Decisions[0].Refused, "a template error")
	require.Empty(t, p.Fixes)
	require.Equal(t, "b", p.command("fix", "useless"))
	require.Equal(t, "a", p.command("fix", "aside", "a"), "a fix for others does not let the failed one through")
	require.Equal(t, "b ca d ef", p.command("fix", "good"))
	require.Equal(t, release.Succeeded, p.phase())
	require.EqualValues(t, Amended, p.Members[0].Outcome)
	require.EqualValues(t, FixedInPlace, p.Members[1].Outcome)
}

func TestFixingOnlyTheCanaryLetsNothingThroughToTheRest(t *testing.T) {
	p := newPlay("abcdef", rules(nil))
	p.broken = "abcdef"
	require.Equal(t, "a", p.settle())
	require.Equal(t, "a", p.command("fix", "good", "a"))
	require.Equal(t, "b", p.atGate())
	require.Equal(t, "b", p.command("approve", "1"), "the next member is the canary now")

	p = newPlay("abcdef", rules(nil))
	p.settle()
	p.broken = "abcdef"
	require.Equal(t, "a", p.command("fix", "harmful"))
	require.Equal(t, "a", p.command("fix", "good", "a"))
	require.Equal(t, release.Succeeded, p.phase())
}

func TestAFixForChosenMembersPassesNeitherAGateNorAPause(t *testing.T) {
	p := newPlay("abcd", rules(func(r *Rules) { r.ApproveWaves = true }))
	p.settle()
	require.Empty(t, p.command("fix", "early", "d"))
	p.command("approve", "1")
	p.command("pause", "2")
	require.Equal(t, "a", p.command("fix", "good", "a"))
	require.Equal(t, release.Paused, p.phase())
	p.take(Command{ID: "3", Action: "abort", FleetAnswer: release.FleetAnswer{Only: []string{}}})
	require.NotEqual(t, Aborted, p.Mode, "an empty choice is not the whole fleet")
}

func TestAFixLeavesAMemberThatWasChangedOutsideTheFleet(t *testing.T) {
	p := newPlay("ab", rules(nil))
	p.settle()
	p.happens(0, Observation{Report: run.Report{Run: "a person's", Phase: release.Succeeded}})
	require.Equal(t, "b a", p.command("fix", "good"))
	require.Equal(t, "a person's", p.Members[0].Seen.Run)
	require.Equal(t, release.Paused, p.phase())
	require.Equal(t, "a", p.command("retry", "1"))
	require.Equal(t, release.Succeeded, p.phase())
}

func TestWavesAreCountedOverTheMembersThatChange(t *testing.T) {
	p := newPlay("abcdef", rules(nil))
	p.settle()
	gated := rules(func(r *Rules) { r.ApproveWaves = true })
	p.again("cdef", gated)
	require.Equal(t, "c", p.settle())
	p.again("cdef", gated)
	require.Empty(t, p.settle(), "applying again passes no gate")
	require.Equal(t, "d", p.command("approve", "1"))
	require.Equal(t, "ef", p.command("approve", "2"))
}

func TestAMemberThatWasLeftOutComesBackWithTheFixes(t *testing.T) {
	p := newPlay("abc", rules(nil))
	p.broken = "abc"
	p.settle()
	p.command("abort", "1", "c")
	p.command("fix", "good")
	require.Equal(t, "c", p.command("retry", "2", "c"))
	require.Equal(t, release.Succeeded, p.phase())
}

func TestDecisionsOnAFleet(t *testing.T) {
	p := newPlay("abcd", rules(func(r *Rules) { r.Soak = time.Hour }))
	p.broken = "a"
	p.settle()
	require.Empty(t, p.command("approve", "1"))
	require.NotEmpty(t, p.Decisions[0].Refused)
	require.Equal(t, "a", p.command("abort", "2", "a"))
	require.Equal(t, "b", p.command("approve", "for b"))
	require.Empty(t, p.command("pause", "3"))
	p.now = p.now.Add(2 * time.Hour)
	require.Empty(t, p.command("retry", "4"))
	require.Equal(t, "c", p.watch(t, well))
	require.Equal(t, "a", p.command("rollback", "5"))
	p.now = p.now.Add(2 * time.Hour)
	require.Equal(t, "b", p.settle())
	p.now = p.now.Add(2 * time.Hour)
	require.Equal(t, "c", p.settle())
	require.Equal(t, release.Aborted, p.phase())
}

func TestApplyingAgainKeepsTheFixesOfWhatHasNotChanged(t *testing.T) {
	p := newPlay("ab", rules(nil))
	p.command("fix", "good")
	file := fileOf("abc", "b", rules(nil))
	p.take(file)
	require.Equal(t, [][]string{{"good"}, nil, {"good"}},
		[][]string{p.Members[0].Fixes, p.Members[1].Fixes, p.Members[2].Fixes})

	file = fileOf("abc", "abc", rules(nil))
	file.File.Common = "changed"
	p.take(file)
	require.Empty(t, p.Members[0].Fixes)
}

func TestCausesThatDifferOnlyInPodNamesAddressesOrTimesAreOne(t *testing.T) {
	for _, row := range []struct {
		a, b string
		same bool
	}{
		{`Get "http://10.0.3.7:8080/": refused`, `Get "http://10.9.1.22:8080/": refused`, true},
		{"back-off 10s restarting pod=web-7d9f8c6b5-x2k4z", "back-off 1m20s restarting pod=web-5c4b7d6f98-qq7tw", true},
		{"certificate expired at 2026-01-02T03:04:05Z", "certificate expired at 2026-03-04T05:06:07.8+01:00", true},
		{
			"the API server at eu.test:6443 cannot be reached: dial tcp [::1]:6443",
			"the API server at us.test cannot be reached: dial tcp 10.0.0.1:443",
			true,
		},
		{`0/3 nodes are available: 3 Insufficient cpu`, `0/40 nodes are available: 40 Insufficient cpu`, true},
		{`error looking up service account eu/web`, `error looking up service account us/web`, true},
		{`image "shop:2" was not found`, `image "shop:3" was not found`, false},
		{`secret "a" not found`, `secret "b" not found`, false},
		{"crashed with exit code 1", "crashed with exit code 2", false},
	} {
		same := CauseID(release.Cause{Message: row.a}) == CauseID(release.Cause{Message: row.b})
		require.Equal(t, row.same, same, row.a)
	}
}

func TestTenThousandMembersFitInOnePayload(t *testing.T) {
	p := newPlay("a", rules(nil))
	for i := range 10_000 {
		name := fmt.Sprint("cluster-", i)
		unique := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i)))
		p.Members = append(p.Members, Member{
			Target: Target{Name: name, TaskQueue: name, File: unique[:16]},
			Sent:   unique[:16],
			Seen: run.Report{
				Member: name,
				Run:    unique[28:],
				File:   unique[:16],
				Hold:   unique[28:36],
				Cause:  &release.Cause{Message: "not found", Pod: unique[16:28]},
			},
		})
	}
	packed, err := p.Pack()
	require.NoError(t, err)
	require.Less(t, len(packed), 1<<20)
	unpacked, err := Unpack(packed)
	require.NoError(t, err)
	require.Equal(t, p.Members, unpacked.Members)
}

func TestAMemberThatWasRolledBackStaysOutUntilItIsNamed(t *testing.T) {
	p := newPlay("ab", rules(nil))
	p.settle()
	p.command("fix", "good")
	p.command("fix", "own", "b")
	require.Equal(t, "b", p.command("rollback", "1", "b"))
	p.again("", rules(nil))
	require.Empty(t, p.settle())
	require.Equal(t, []string{"b"}, p.StayingOut())
	require.Equal(t, "b", p.command("retry", "2", "b"))
	require.Equal(t, []string{"good"}, p.Members[1].Fixes, "its own fix does not come back")

	p.command("rollback", "3")
	p.again("", rules(nil))
	require.Empty(t, p.settle())
	p.again("b", rules(nil))
	require.Equal(t, "b", p.settle(), "a new input is deployed")
	require.Empty(t, p.Members[1].Fixes)
}

func TestAMemberThatAPersonHasChangedOutsideTheFleetIsNotDeployedAgainByTheSameFile(t *testing.T) {
	p := newPlay("ab", rules(nil))
	p.settle()
	theirs := run.Report{Run: "a person's", Phase: release.Succeeded, Operation: release.Rollback, Revision: 3}
	p.live["b"] = theirs
	p.again("", rules(nil))
	p.settle()
	require.Equal(t, theirs, p.live["b"])
	require.Contains(t, p.Status(p.now).Members[1].Cause.Message, "it was rolled back outside the fleet")
	require.Equal(t, "b", p.command("retry", "1", "b"))
	require.Equal(t, release.Succeeded, p.phase())
}

func TestAMemberThatIsPausedInItsOutageStaysPausedWhenItIsBack(t *testing.T) {
	p := newPlay("a", rules(nil))
	p.broken = "a"
	p.settle()
	p.away = "a"
	cutOff := p.live["a"]
	cutOff.Seq, cutOff.ErrorCode, cutOff.Member = cutOff.Seq+1, run.CodeOutage, "a"
	p.take(Reported(cutOff))
	p.command("pause", "1", "a")
	p.away, p.broken = "", ""
	p.happens(0, Observation{Report: cutOff})
	require.Empty(t, p.settle())
	require.Equal(t, release.Paused, p.phase())
	require.Equal(t, "a", p.command("retry", "2", "a"))
	require.Equal(t, release.Succeeded, p.phase())
}
