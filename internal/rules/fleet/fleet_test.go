package fleet

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// play is a fleet whose members are letters. A member whose letter is in broken pauses, unless it has had a fix named
// good.
type play struct {
	*State
	broken, away string
	now          time.Time
	// log has the members of each round of syncs.
	log []string
}

func newPlay(members string, rules Rules) *play {
	p := &play{State: &State{Rules: rules}}
	for _, name := range members {
		p.Members = append(p.Members, Member{Target: Target{Name: string(name), File: "file"}})
	}
	p.Begin(nil)
	p.FinishObserving()
	return p
}

// settle plays until nothing more starts, and returns the rounds since the last call.
func (p *play) settle() string {
	p.log = nil
	for toSync := p.Advance(p.now); len(toSync) > 0; toSync = p.Advance(p.now) {
		var round string
		for _, i := range toSync {
			request := p.StartSync(i)
			m := &p.Members[i]
			found := MemberObservation{Action: request.ActionFor(m.Seen), Report: run.Report{
				Run: "run" + strings.Join(m.Fixes, ""), Seq: m.Seen.Seq + 1, Phase: release.Succeeded,
				File: m.File, Fixes: m.Fixes, Before: 1,
			}}
			switch {
			case found.Action == Leave:
				found.Report = m.Seen
			case strings.Contains(p.away, m.Name):
				found = MemberObservation{Offline: true, Trouble: &release.Cause{Reason: run.ReasonUnreachable}}
			case slices.Contains(m.Fixes, "invalid"):
				found = MemberObservation{Report: m.Seen, Trouble: &release.Cause{Message: "a template error"}}
			case found.Action == RollBack:
				found.Report.File = RollbackFile
			case strings.Contains(p.broken, m.Name) && !slices.Contains(m.Fixes, "good"):
				found.Report.Phase = release.Paused
				found.Report.Cause = &release.Cause{Reason: "Broken"}
			}
			p.FinishSync(i, request, found)
			round += m.Name
		}
		p.log = append(p.log, round)
	}
	return strings.Join(p.log, " ")
}

func (p *play) command(action release.Action, id string, only ...string) string {
	command := Command{ID: id, Action: action, FleetAnswer: release.FleetAnswer{Only: only}}
	if action == release.ActionFix {
		command.Fix.Digest = id
	}
	p.Decide(command, p.now)
	return p.settle()
}

func (p *play) phase() release.Phase { return p.Status(p.now).Phase }

func rules(change func(*Rules)) Rules {
	r := Rules{Waves: []Amount{{N: 1}, {N: 50, Percent: true}}, MaxParallel: 2, MaxHeld: 1, MaxUnreachable: 1}
	if change != nil {
		change(&r)
	}
	return r
}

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
	require.Equal(t, "b ca de f", p.command("fix", "good"))
	require.Equal(t, release.Succeeded, p.phase())
	require.Equal(t, []string{string(Amend), string(FixInPlace)}, []string{p.Members[0].Outcome, p.Members[1].Outcome})
}

func TestMendingOnlyTheCanaryLetsNothingThroughToTheRest(t *testing.T) {
	p := newPlay("abcdef", rules(nil))
	p.broken = "abcdef"
	require.Equal(t, "a", p.settle())
	require.Equal(t, "a b", p.command("fix", "good", "a"), "the next member is the canary now")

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
	p.Decide(Command{ID: "3", Action: "abort", FleetAnswer: release.FleetAnswer{Only: []string{}}}, p.now)
	require.NotEqual(t, Aborted, p.Mode, "an empty choice is not the whole fleet")
}

func TestAFixLeavesAMemberThatWasChangedOutsideTheFleet(t *testing.T) {
	p := newPlay("ab", rules(nil))
	p.settle()
	p.Observe(0, MemberObservation{Report: run.Report{Run: "a person's", Phase: release.Succeeded}})
	require.Equal(t, "b a", p.command("fix", "good"))
	require.Equal(t, "a person's", p.Members[0].Seen.Run)
	require.Equal(t, release.Paused, p.phase())
	require.Equal(t, "a", p.command("retry", "1"))
	require.Equal(t, release.Succeeded, p.phase())
}

// again applies a file in which the named members' input has changed.
func (p *play) again(changed string, rules Rules) {
	next := &State{Rules: rules, Digest: changed}
	for _, m := range p.Members {
		if strings.Contains(changed, m.Name) {
			m.File = "changed"
		}
		next.Members = append(next.Members, Member{Target: m.Target})
	}
	next.Begin(p.State)
	for i, m := range p.Members {
		next.Observe(i, MemberObservation{Report: m.Seen})
	}
	next.FinishObserving()
	p.State = next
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
	p.again("", rules(nil))
	require.Equal(t, "c", p.settle())
	require.Equal(t, release.Succeeded, p.phase())
}

func TestDecisionsOnAFleet(t *testing.T) {
	p := newPlay("abcd", rules(func(r *Rules) { r.Soak = time.Hour }))
	p.broken = "a"
	p.settle()
	require.Empty(t, p.command("approve", "1"))
	require.NotEmpty(t, p.Decisions[0].Refused)
	require.Equal(t, "a b", p.command("abort", "2", "a"))
	require.Empty(t, p.command("pause", "3"))
	p.now = p.now.Add(2 * time.Hour)
	require.Empty(t, p.settle())
	require.Equal(t, "c", p.command("retry", "4"))
	require.Equal(t, "a", p.command("rollback", "5"))
	p.now = p.now.Add(2 * time.Hour)
	require.Equal(t, "b", p.settle())
	p.now = p.now.Add(2 * time.Hour)
	require.Equal(t, "c", p.settle())
	require.Equal(t, release.Aborted, p.phase())
}

func TestApplyingAgainKeepsTheFixesOfWhatHasNotChanged(t *testing.T) {
	earlier := newPlay("ab", rules(nil))
	earlier.command("fix", "good")
	next := newPlay("abc", rules(nil))
	next.Members[1].File = "changed"
	next.Begin(earlier.State)
	require.Equal(
		t,
		[][]string{{"good"}, nil, {"good"}},
		[][]string{next.Members[0].Fixes, next.Members[1].Fixes, next.Members[2].Fixes},
	)

	next = newPlay("ab", rules(nil))
	next.Common = "changed"
	next.Begin(earlier.State)
	require.Empty(t, next.Members[0].Fixes)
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
		require.Equal(
			t,
			row.same,
			CauseID(release.Cause{Message: row.a}) == CauseID(release.Cause{Message: row.b}),
			row.a,
		)
	}
}

func TestTenThousandMembersFitInOnePayload(t *testing.T) {
	p := newPlay("a", rules(nil))
	for i := range 10_000 {
		name := fmt.Sprint("cluster-", i)
		unique := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i)))
		p.Members = append(p.Members, Member{
			Target:   Target{Name: name, TaskQueue: name, File: unique[:16]},
			LastSent: unique[:16],
			Seen: run.Report{
				Member: name,
				Run:    unique[28:],
				File:   unique[:16],
				Hold:   unique[28:36],
				Cause:  &release.Cause{Message: "not found", Pod: unique[16:28]},
			},
		})
	}
	p.Begin(nil)
	packed, err := p.Pack()
	require.NoError(t, err)
	require.Less(t, len(packed), 1<<20)
	unpacked, err := Unpack(packed)
	require.NoError(t, err)
	require.Equal(t, p.State, unpacked)
}

func TestAFixThatWasRolledBackDoesNotComeBackWithTheFile(t *testing.T) {
	p := newPlay("ab", rules(nil))
	p.settle()
	p.command("fix", "good")
	p.command("fix", "own", "b")
	p.command("rollback", "1", "b")
	earlier := p.State
	p.again("", rules(nil))
	require.Equal(t, []string{"b"}, p.TakenInAgain(earlier))
	require.Equal(t, []string{"good"}, p.Members[1].Fixes, "the others still have that")
	p.settle()
	p.command("rollback", "2")
	p.again("", rules(nil))
	require.Empty(t, p.Members[0].Fixes)
	require.Empty(t, p.Members[1].Fixes)
}
