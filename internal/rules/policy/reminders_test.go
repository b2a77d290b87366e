package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestWhenAReminderIsDue(t *testing.T) {
	const never = -1
	since := at("2026-01-01T00:00:00Z")
	for name, row := range map[string]struct {
		every, last, now time.Duration
		isDue            bool
	}{
		"too soon":                   {4 * time.Hour, never, 29 * time.Minute, false},
		"the first":                  {4 * time.Hour, never, 30 * time.Minute, true},
		"the first, after an outage": {4 * time.Hour, never, 100 * time.Hour, true},
		"no catching up":             {4 * time.Hour, 100 * time.Hour, 101 * time.Hour, false},
		"the next":                   {4 * time.Hour, time.Hour, 5 * time.Hour, true},
		"only one is asked for":      {0, time.Hour, 100 * time.Hour, false},
	} {
		rules := Reminders{After: release.Duration(30 * time.Minute), Every: release.Duration(row.every)}
		var last time.Time
		if row.last != never {
			last = since.Add(row.last)
		}
		require.Equal(t, row.isDue, rules.IsDue(since, last, since.Add(row.now)), name)
	}
}
