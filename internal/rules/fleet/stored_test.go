package fleet

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

// format1 packs a state of one member, with the given flags on each.
func format1(t *testing.T, fleetFlags, memberFlags string) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	fmt.Fprintf(writer, `{%s "format": 1, "passes": [{}], "members": [{%s "name": "a"}]}`, fleetFlags, memberFlags)
	require.NoError(t, writer.Close())
	return packed.Bytes()
}

func TestTheFlagsOfFormat1BecomeNamedStatesAndBack(t *testing.T) {
	type states struct {
		mode      Mode
		knowledge Knowledge
		goal      Goal
		sync      SyncState
	}
	for _, row := range []struct {
		fleet, member string
		want          states
	}{
		{``, ``, states{}},
		{`"surveyed": true,`, `"again": true,`, states{knowledge: Observed, sync: Queued}},
		{`"rebuilding": true,`, `"visiting": true,`, states{knowledge: Rebuilding, sync: Syncing}},
		{`"undone": true,`, `"again": true, "visiting": true,`, states{goal: GoalRollback, sync: SyncingThenQueued}},
		{`"paused": "by ada",`, ``, states{mode: Paused}},
		{`"paused": "by ada", "interrupted": true,`, ``, states{mode: Interrupted}},
		{`"interrupted": true,`, ``, states{mode: Active}},
		{`"paused": "by ada", "aborted": true,`, ``, states{mode: Aborted}},
	} {
		s, err := Unpack(format1(t, row.fleet, row.member))
		require.NoError(t, err)
		require.Equal(t, row.want, states{s.Mode, s.Knowledge, s.Goal, s.Members[0].Sync}, "%+v", row)
		packed, err := s.Pack()
		require.NoError(t, err)
		again, err := Unpack(packed)
		require.NoError(t, err)
		require.Equal(t, s, again)
	}
}

func TestWhatIsNotAStateIsRefused(t *testing.T) {
	_, err := Unpack([]byte("{}"))
	require.ErrorIs(t, err, ErrNotAState)
	newer, err := (&State{Format: Format + 1}).Pack()
	require.NoError(t, err)
	_, err = Unpack(newer)
	require.ErrorContains(t, err, "from a newer Belay")
}

func TestFormat1IsUpgradedAndStillServedToThoseWhoKnowNoOther(t *testing.T) {
	const shared = `"shared": {"digest": "sha256:1", "data": "aGk="},`
	s, err := Unpack(format1(t, shared, `"namespace": "eu", "context": "prod", "createNamespace": true,`))
	require.NoError(t, err)
	s.Upgrade()
	require.Equal(t, Home{release.FleetHome{Context: "prod", Namespace: "eu"}, true}, s.Home)
	require.Equal(t, map[string][]byte{"sha256:1": []byte("hi")}, s.Inputs)
	require.Nil(t, s.Shared.Data)

	packed, err := s.PackForFirstFormat()
	require.NoError(t, err)
	require.Nil(t, s.Shared.Data)
	first, err := Unpack(packed)
	require.NoError(t, err)
	require.True(t, first.HasFirstFormat())
	require.Equal(t, "hi", string(first.Shared.Data))

	behindWorker, err := Unpack(format1(t, "", `"taskQueue": "edge", "namespace": "eu",`))
	require.NoError(t, err)
	behindWorker.Upgrade()
	require.False(t, behindWorker.HasHome())
}
