package journal

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestWhichRunIsOutdated(t *testing.T) {
	asked := time.Unix(100, 0)
	for name, row := range map[string]struct {
		other Head
		want  error
	}{
		"behind an older one":         {Head{askedAt: asked.Add(-time.Millisecond)}, nil},
		"behind an earlier release's": {Head{}, nil},
		"behind its own":              {Head{askedAt: asked}, nil},
		"behind a newer one":          {Head{askedAt: asked.Add(time.Millisecond)}, ErrOutdated},
		"behind a newer, refused one": {Head{askedAt: asked.Add(time.Hour), Phase: release.Refused}, nil},
	} {
		index := RevisionIndex{Journals: []Head{row.other}}
		require.ErrorIs(t, index.CheckNoneNewer(Turn{AskedAt: asked, PassesOpenRun: true}), row.want, name)
		require.NoError(t, index.CheckNoneNewer(Turn{}), name)
	}
	for phase, want := range map[release.Phase]error{release.Succeeded: ErrOutdated, release.Paused: nil} {
		index := RevisionIndex{Journals: []Head{{askedAt: asked.Add(time.Second), Phase: phase}}}
		require.ErrorIs(t, index.CheckNoneNewer(Turn{AskedAt: asked}), want,
			"with no lock timeout, behind one that is %s", phase)
	}
}
