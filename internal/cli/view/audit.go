package view

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Audit prints audit entries.
func (s Screen) Audit(entries []release.AuditEntry) {
	rows := make([][]string, len(entries))
	for i, e := range entries {
		notes := slices.DeleteFunc([]string{e.Reason, e.Detail}, func(note string) bool { return note == "" })
		rows[i] = []string{
			timeCell(e.At), e.Namespace, e.Release, cmp.Or(revisionCell(e), "-"), e.Action, e.Result,
			nameCell(e.By, e.Claimed), cmp.Or(e.Chart, "-"), cmp.Or(e.CIURL, e.Source, "-"), strings.Join(notes, "; "),
		}
	}
	s.table("TIME NAMESPACE NAME REVISION ACTION RESULT BY CHART SOURCE NOTES", rows, "SOURCE", "CHART")
}

func revisionCell(e release.AuditEntry) string {
	if e.Revision == 0 {
		return ""
	}
	return strconv.Itoa(e.Revision)
}

// AuditCSV writes audit entries for a spreadsheet, which takes each cell for text.
func AuditCSV(w io.Writer, entries []release.AuditEntry) error {
	records := [][]string{{
		"time", "namespace", "release", "revision", "action", "result", "by", "verified", "reason", "detail", "chart",
		"chartDigest", "ciURL", "source", "run",
	}}
	for _, e := range entries {
		records = append(records, []string{
			e.At.UTC().Format(time.RFC3339), e.Namespace, e.Release, revisionCell(e), e.Action, e.Result, e.By,
			strconv.FormatBool(!e.Claimed), e.Reason, e.Detail, e.Chart, e.ChartDigest, e.CIURL, e.Source, e.Run,
		})
	}
	return text.WriteCSV(w, records)
}
