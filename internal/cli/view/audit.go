package view

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Audit prints audit entries.
func (s Screen) Audit(entries []release.AuditEntry) {
	rows := make([][]string, len(entries))
	for i, e := range entries {
		notes := slices.DeleteFunc([]string{e.Reason, e.Detail}, func(note string) bool { return note == "" })
		rows[i] = []string{
			timeCell(e.At), e.Namespace, e.Release, numberCell(e.Revision), e.Action, e.Result,
			nameCell(e.By, e.Claimed), cmp.Or(e.Chart, "-"), cmp.Or(e.CIURL, e.Source, "-"), strings.Join(notes, "; "),
		}
	}
	s.table("TIME NAMESPACE NAME REVISION ACTION RESULT BY CHART SOURCE NOTES", rows, "SOURCE", "CHART")
}

// AuditCSV writes audit entries for a spreadsheet, which takes each cell for text.
func AuditCSV(w io.Writer, entries []release.AuditEntry) error {
	return text.WriteCSV(w, words.AuditRecords(entries))
}
