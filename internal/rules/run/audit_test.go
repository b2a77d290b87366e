package run

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestARunsAuditEntriesKeepTheChartOfTheirTimeAndQuoteNoValue(t *testing.T) {
	failed := stuck("")
	failed.Evidence.Causes[0].Message = "hunter2 is no image"
	s := heldAt("apply", failed)
	s.Plan.Chart, s.Plan.ChartDigest = "shop-1.0.0", "sha256:1"
	s.Reason, s.Options.CIURL = "ticket 7", "https://ci.example/7"
	s.Record(Command{ID: "bad", Action: release.ActionFix}, errors.New("hunter2 is no number"), noon.Add(time.Minute))
	atFirst := s.AuditEntries()

	fixed := shopPlan()
	fixed.Chart, fixed.ChartDigest = "shop-1.0.1", "sha256:2"
	fix := s.Bind(Command{ID: "good", Action: release.ActionFix, Answer: release.Answer{By: "bea"}}, s.Hold)
	require.NoError(t, s.Fix(fix, Outcome{Plan: &fixed, Set: "image"}, noon.Add(time.Hour)))
	s.walkTo("")
	s.Touch(noon.Add(2 * time.Hour))

	entries := s.AuditEntries()
	var lines []string
	for _, e := range entries {
		lines = append(lines, strings.Join([]string{e.Action, e.Result, e.By, e.Chart, e.Reason, e.Detail}, "|"))
		require.Equal(t, "https://ci.example/7", e.CIURL)
	}
	require.Equal(t, []string{
		"upgrade|Started|ada|shop-1.0.0|ticket 7|",
		"fix|Refused|unknown|shop-1.0.0||",
		"fix|Done|bea|shop-1.0.1||at apply (AnyReason); set image",
		"upgrade|Succeeded|ada|shop-1.0.1|ticket 7|",
	}, lines)
	require.Equal(t, atFirst, entries[:2])
	require.NotContains(t, fmt.Sprint(entries), "hunter2")
}
