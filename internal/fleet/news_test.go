package fleet

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func (p *play) news() (occasions []Occasion) {
	p.settle()
	occasions, p.told = p.told, nil
	return occasions
}

func TestAFleetTellsOnceOfAGateACauseAndItsEnding(t *testing.T) {
	p := newPlay("abcdef", rules(func(r *Rules) { r.ApproveWaves = true; r.Waves = []Amount{{N: 1}} }))
	p.broken = "bcdef"
	p.settle()
	require.Equal(t, []Occasion{AtAGate}, p.news())
	p.again("", p.Rules)
	p.settle()
	require.Empty(t, p.news())
	require.Equal(t, "bc", p.command("approve", "1"))
	require.Equal(t, []Occasion{NewCause}, p.news())
	require.Empty(t, p.news())
	p.command("fix", "good")
	require.Equal(t, []Occasion{AtAGate}, p.news())
	p.command("approve", "2")
	require.Equal(t, []Occasion{Ending}, p.news())
	p.again("", p.Rules)
	require.Empty(t, p.news())
}

func TestOneCauseIsOneGroupWhateverItsNamespace(t *testing.T) {
	for _, row := range []struct {
		namespaceA, a, namespaceB, b string
		groups                       int
	}{
		{"eu", "cannot reach db.eu.svc", "us-1", "cannot reach db.us-1.svc", 1},
		{"shop", `secret "shop/shop-db" is missing`, "shop-us", `secret "shop-us/shop-db" is missing`, 1},
		{"web", `container "web" crashed`, "eu", `container "web" crashed`, 1},
		{"eu", "queue is full", "us", "queue is full", 1},
		{"eu", "cannot reach db.eu.svc", "us", "cannot reach cache.us.svc", 2},
	} {
		s := State{File: File{Release: "shop"}, Members: make([]Member, 2)}
		require.Len(t, s.groupByCause([]release.Member{
			{Namespace: row.namespaceA, Cause: &release.Cause{Message: row.a}},
			{Namespace: row.namespaceB, Cause: &release.Cause{Message: row.b}},
		}), row.groups, row.a)
	}
}

func TestEqualDiffsAreOneGroup(t *testing.T) {
	s := &State{}
	var diffs Diffs
	for i, row := range [][2]string{{"eu", "+host: a"}, {"us", "+host: db.us"}, {"ap", "+host: db.ap"}} {
		s.Members = append(s.Members, Member{Target: Target{Name: row[0], Namespace: row[0]}})
		diffs.Add(s, i, DiffOf(row[0], []release.Change{{Diff: row[1]}}, ""))
	}
	require.Equal(t, []release.FleetDiff{
		{Members: []string{"us", "ap"}, Changes: []release.Change{{Diff: "+host: db.<namespace>"}}},
		{Members: []string{"eu"}, Changes: []release.Change{{Diff: "+host: a"}}},
	}, diffs.Groups(s))
}

func TestAMessageDoesNotSayRunningOfAFleetThatHasStopped(t *testing.T) {
	status := release.FleetStatus{Name: "shop", Phase: release.Running, Why: "1 member is held, and maxHeld is 1"}
	status.Causes = []release.FleetCause{{ID: "abc", Message: "no such image", Members: []string{"eu"}}}
	message, isStillTrue := News{Occasion: NewCause, Cause: "abc"}.Message(status)
	require.True(t, isStillTrue)
	require.Contains(t, message.Lines()[0], ": Stopped")
	_, isStillTrue = News{Occasion: NewCause, Cause: "gone"}.Message(status)
	require.False(t, isStillTrue)
}
