package words

import (
	"strconv"
	"time"

	"github.com/belay/belay/release"
)

// AuditRecords are audit entries as the rows of a spreadsheet, below their header.
func AuditRecords(entries []release.AuditEntry) [][]string {
	records := [][]string{{
		"time", "namespace", "release", "revision", "action", "result", "by", "verified", "reason", "detail", "chart",
		"chartDigest", "ciURL", "source", "run",
	}}
	for _, e := range entries {
		var revision string
		if e.Revision > 0 {
			revision = strconv.Itoa(e.Revision)
		}
		records = append(records, []string{
			e.At.UTC().Format(time.RFC3339), e.Namespace, e.Release, revision, e.Action, e.Result, e.By,
			strconv.FormatBool(!e.Claimed), e.Reason, e.Detail, e.Chart, e.ChartDigest, e.CIURL, e.Source, e.Run,
		})
	}
	return records
}
