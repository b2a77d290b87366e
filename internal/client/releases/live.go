package releases

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// live lists the revisions that have objects in the cluster. j is the newest run's journal, or nil.
func live(index journal.RevisionIndex, j *journal.Journal) (present []release.Presence) {
	isUninstalling := j != nil && j.State.Operation == release.Uninstall && j.State.MayHaveApplied()
	for _, head := range record.Standing(index.Records, index.LastRecord().Revision+1) {
		switch {
		case head.Status == record.Deployed, head.Status == record.Uninstalling && j != nil:
			present = append(present, release.Presence{Revision: head.Revision, InPart: isUninstalling})
		case head.IsInstalled() && (j == nil || head.Run != j.State.ID || j.State.MayHaveApplied()):
			present = append(present, release.Presence{Revision: head.Revision, InPart: true})
		}
	}
	return present
}

// inBrief is for a cell of a table.
func inBrief(present []release.Presence) string {
	var parts []string
	for _, one := range present {
		if one.InPart {
			parts = append(parts, fmt.Sprintf("parts of %d", one.Revision))
		} else {
			parts = append(parts, strconv.Itoa(one.Revision))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}

// restorable lists the revisions that have a record, other than the newest.
func restorable(index journal.RevisionIndex) (revisions []int) {
	for _, head := range index.Records {
		revisions = append(revisions, head.Revision)
	}
	last := index.LastRecord()
	return slices.DeleteFunc(revisions, func(n int) bool { return n == last.Revision && last.IsInstalled() })
}
