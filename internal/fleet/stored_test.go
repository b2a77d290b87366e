package fleet

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

// firstFormat packs a state of one member, with the given fields on each.
func firstFormat(t *testing.T, fleetFields, memberFields string) *State {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	fmt.Fprintf(writer, `{%s "format": 1, "passes": [{"members": [0], "ends": [1]}], "members": [{%s "name": "a"}]}`,
		fleetFields, memberFields)
	require.NoError(t, writer.Close())
	s, err := Unpack(packed.Bytes())
	require.NoError(t, err)
	return s
}

func TestTheFlagsOfEarlierFormatsBecomeAMode(t *testing.T) {
	for fields, want := range map[string]Mode{
		``:                    Active,
		`"paused": "by ada",`: Paused,
		`"paused": "by ada", "interrupted": true,`: Interrupted,
		`"interrupted": true,`:                     Active,
		`"paused": "by ada", "aborted": true,`:     Aborted,
		`"superseded": true,`:                      Superseded,
	} {
		s := firstFormat(t, fields, "")
		require.Equal(t, want, s.Mode, fields)
		packed, err := s.Pack()
		require.NoError(t, err)
		again, err := Unpack(packed)
		require.NoError(t, err)
		require.Equal(t, s, again)
	}
}

func TestAFleetOfTheFirstFormatIsAtHomeWithItsFirstMember(t *testing.T) {
	s := firstFormat(t, `"shared": {"digest": "sha256:1", "data": "aGk="},`,
		`"namespace": "eu", "context": "prod", "createNamespace": true,`)
	require.Equal(t, Home{release.FleetHome{Context: "prod", Namespace: "eu"}, true}, s.Home)
	require.Equal(t, "hi", string(s.Inputs[s.Shared]))
	behindWorker := firstFormat(t, "", `"taskQueue": "edge", "namespace": "eu",`)
	require.Equal(t, release.FleetHome{TaskQueue: "edge", Namespace: "eu"}, behindWorker.Home.FleetHome)
}

func TestAMemberThatAnEarlierReleaseHasLeftPausedStandsAgainstItsInput(t *testing.T) {
	s := firstFormat(t, `"surveyed": true,`,
		`"file": "f", "tried": "f", "seen": {"file": "f", "phase": "Paused", "cause": {"reason": "JobFailed"}},`)
	require.Equal(t, []Failure{{Member: "a", File: "f"}}, s.Failures)
}

func TestWhatIsNotAStateIsRefused(t *testing.T) {
	_, err := Unpack([]byte("{}"))
	require.ErrorIs(t, err, ErrNotAState)
	newer, err := (&State{Format: Format + 1}).Pack()
	require.NoError(t, err)
	_, err = Unpack(newer)
	require.ErrorContains(t, err, "from a newer Belay")
}
