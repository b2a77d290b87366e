package journal

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestOutputIsReplacedByContainerAndTheEarliestMakesRoom(t *testing.T) {
	third := []string{strings.Repeat("x", mostOutputBytes/3)}
	var j Journal
	for _, pod := range []string{"a", "b", "a", "c", "d"} {
		j.KeepOutput(release.Output{Pod: pod, Lines: third})
	}
	kept := ""
	for _, output := range j.Output {
		kept += output.Pod
	}
	require.Equal(t, "acd", kept)
}
