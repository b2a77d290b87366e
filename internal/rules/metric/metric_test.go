package metric

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/release"
)

func TestWhatResultsLeadTo(t *testing.T) {
	check := release.Check{Name: "errors", Query: "up", Min: new(1.0), Max: new(2.0), Failures: 2}
	nan := math.NaN()
	for name, row := range map[string]struct {
		results [][]float64
		message string
		pauses  bool
	}{
		"on the limits":          {results: [][]float64{{1}, {2}}},
		"one failure":            {[][]float64{{1}, {3}}, "at least 1 and at most 2, and was 1, 3; the", false},
		"two in a row":           {[][]float64{{0.5}, {3}}, "was 0.5, 3", true},
		"two that are apart":     {[][]float64{{3}, {1}, {3}}, "was 3, 1, 3", false},
		"a gap is no pass":       {[][]float64{{3}, {}, {3}}, "was 3, 3", true},
		"no data":                {[][]float64{{1}, {}}, "no data", false},
		"not a number":           {[][]float64{{1, nan}}, "not a number", false},
		"infinite":               {[][]float64{{math.Inf(1)}, {math.Inf(-1)}}, "was +Inf, -Inf", true},
		"the worst series shows": {[][]float64{{1, 9, 3, nan}}, "was 9", false},
	} {
		var tally Tally
		for _, values := range row.results {
			var result []Series
			for _, value := range values {
				result = append(result, Series{Value: value})
			}
			tally = tally.Take(check, result, time.Time{})
		}
		found, isWrong := tally.Trouble(check, run.Ref{})
		require.Equal(t, row.message != "", isWrong, name)
		require.Equal(t, !isWrong, tally.Holds(), name)
		require.Contains(t, found.Message, row.message, name)
		require.Equal(t, row.pauses, isWrong && found.Kind == trouble.Final, name)
	}
	require.False(t, Tally{}.Holds())
}

func TestOnlyTheTwoNamesAreFilledIn(t *testing.T) {
	check := release.Check{Query: `label_replace(a{n="$namespace", r=~"${release}-.*"}, "$1", "$releases")`}
	require.Equal(t, `label_replace(a{n="prod", r=~"shop-.*"}, "$1", "$releases")`,
		Query(check, run.Ref{Namespace: "prod", Release: "shop"}))
}
