package journal

import (
	"encoding/json"

	"github.com/belay/belay/internal/rules/metric"
	"github.com/belay/belay/release"
)

// checkSeries is what the latest soak has seen of the run's checks.
func (j *Journal) checkSeries() (all []release.CheckSeries) {
	var progress struct{ Tallies map[string]metric.Tally }
	if json.Unmarshal(j.Soak.Progress, &progress) != nil { // there has been no soak
		return nil
	}
	for _, check := range j.State.Options.Checks {
		points := append([]release.CheckPoint{}, progress.Tallies[check.Name].Points...)
		all = append(all, release.CheckSeries{Name: check.Name, Min: check.Min, Max: check.Max, Points: points})
	}
	return all
}
