package activities

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
)

func TestANewCauseIsReportedSoonAndMereCountsEverMoreRarely(t *testing.T) {
	began := time.Now()
	reportsIn := func(span time.Duration, at func(second int) run.Progress) int {
		var pace reportPace
		for second := range int(span.Seconds()) {
			now := began.Add(time.Duration(second) * time.Second)
			if progress := at(second); pace.isDue(progress, now) {
				pace.noteSent(progress, now)
			}
		}
		return pace.count
	}
	unchanged := func(int) run.Progress { return run.Progress{Detail: "waiting"} }
	counting := func(second int) run.Progress { return run.Progress{Detail: strconv.Itoa(second)} }
	require.Equal(t, 1, reportsIn(time.Hour, unchanged))
	require.Less(t, reportsIn(time.Hour, counting), 70)

	pace := reportPace{causeDue: began, detailDue: began.Add(time.Hour)}
	newCause := run.Progress{Evidence: run.Because("Broken", "it broke")}
	require.True(t, pace.isDue(newCause, began.Add(time.Millisecond)))
}
