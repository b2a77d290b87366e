package remind

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/policy"
	"github.com/belay/belay/release"
)

func TestAReminderThatKeepsFailingIsTriedOnlyAFewTimesUntilTheNextIsDue(t *testing.T) {
	rules := policy.Reminders{After: release.Duration(time.Minute), Every: release.Duration(time.Hour)}
	since := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	var m mark
	var tried []int
	for minute := range 130 {
		if now := since.Add(time.Duration(minute) * time.Minute); m.isDue(rules, since, now) {
			tried = append(tried, minute)
			m = m.sentAt(now).after(errors.New("it answered 404"))
		}
	}
	require.Equal(t, []int{1, 2, 3, 63, 123}, tried)
}
