package activities

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
)

func TestWhatIsLeftOfATimeoutWhenAStepIsTakenUp(t *testing.T) {
	for name, row := range map[string]struct {
		attempt              int32
		spent, timeout, left time.Duration
	}{
		"a first attempt that had to queue": {1, 20 * time.Second, time.Minute, time.Minute},
		"a second attempt":                  {2, 20 * time.Second, time.Minute, 40 * time.Second},
		"after a night":                     {2, 8 * time.Hour, time.Minute, leastTime},
		"with a very short timeout":         {3, time.Minute, time.Second, time.Second},
	} {
		now := time.Now()
		theirs := time.Unix(0, 0)
		began := timeoutStart(
			activity.Info{Attempt: row.attempt, ScheduledTime: theirs, StartedTime: theirs.Add(row.spent)},
			row.timeout,
			now,
		)
		require.Equal(t, row.left, began.Add(row.timeout).Sub(now), name)
	}
}
