package changes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
)

func TestASeedGivesTheSameChangesAndAllSortsComeUp(t *testing.T) {
	seen := map[string]bool{}
	for number := range 21 {
		chart, err := New(1, number)
		require.NoError(t, err)
		twin, err := New(1, number)
		require.NoError(t, err)
		for range 20 {
			change := chart.Change()
			seen[change.Sort] = true
			require.Equal(t, change, twin.Change())
			require.Equal(t, chart.Manifests(), twin.Manifests())
			_, err := manifest.Parse(manifest.Split("chart", chart.Manifests()))
			require.NoError(t, err)
		}
	}
	for _, sort := range Sorts() {
		require.True(t, seen[sort], sort)
	}
}
