package legacy

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/belay/belay/release"
)

// Each history is of a fleet of three. The second member has paused on its image, and again after a fix of its own.
func TestEachReleasesHistoryLeadsToWhereItsFleetStood(t *testing.T) {
	for commit, hasJournal := range map[string]bool{"1892139": false, "1536efd": true} {
		t.Run(commit, func(t *testing.T) {
			file, err := os.Open("testdata/" + commit + "-fleet.json")
			require.NoError(t, err)
			defer file.Close()
			history, err := client.HistoryFromJSON(file, client.HistoryJSONOptions{})
			require.NoError(t, err)
			left, err := FromHistory(history.GetEvents())
			require.NoError(t, err)
			require.Equal(t, hasJournal, left.HasJournal)
			require.NotEmpty(t, left.Credentials[left.State.Home.Context])

			status := left.State.Status(time.Now())
			var phases []release.Phase
			for _, member := range status.Members {
				phases = append(phases, member.Phase)
			}
			require.Equal(t, []release.Phase{release.Succeeded, release.Paused, release.Succeeded}, phases)
			require.Equal(t, release.Paused, status.Phase)
			require.Contains(t, status.Causes[0].Message, "lab/other:missing")
			require.Len(t, status.Decisions, 1)
			require.Empty(t, status.Decisions[0].Refused)
			fixed := left.State.Members[1]
			require.Equal(t, []string{left.State.Fixes[0].ID}, fixed.Fixes)
			require.Equal(t, fixed.Fixes, fixed.Seen.Fixes, "or it would get the fix again")
		})
	}
}
