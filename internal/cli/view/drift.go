package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Drift prints how some releases differ from their records.
func (s Screen) Drift(drifts []release.Drift) {
	if len(drifts) == 0 {
		s.line(plain, "There is no release here.")
	}
	for _, drift := range drifts {
		s.line(bold, "%s", driftHeadline(drift))
		for _, difference := range drift.Differences {
			s.field(verbOf(difference), describeDifference(difference)+byWhom(difference))
		}
		for _, difference := range drift.Corrected {
			s.field("Undone", strings.ToLower(verbOf(difference))+" "+describeDifference(difference)+byWhom(difference))
		}
		s.field("Left", drift.Left...)
		s.field("Unread", drift.Unread...)
	}
}

func driftHeadline(drift release.Drift) string {
	subject := fmt.Sprintf("%s in namespace %s", drift.Release, drift.Namespace)
	switch {
	case len(drift.Differences) > 0:
		return fmt.Sprintf("%s has drifted from revision %d in %s.", subject, drift.Revision,
			text.Count(len(drift.Differences), "place"))
	case len(drift.Unread) > 0:
		return subject + " could not be compared completely."
	case len(drift.Corrected) > 0:
		return fmt.Sprintf("%s has been restored to revision %d.", subject, drift.Revision)
	default:
		return fmt.Sprintf("%s matches revision %d.", subject, drift.Revision)
	}
}

func verbOf(difference release.Difference) string {
	switch difference.Action {
	case release.Create:
		return "Added"
	case release.Delete:
		return "Deleted"
	default:
		return "Changed"
	}
}

func describeDifference(d release.Difference) string {
	switch {
	case d.Field == "":
		return d.Object
	case d.Action == release.Create:
		return fmt.Sprintf("%s %s: (none) → %s", d.Object, d.Field, d.After)
	case d.Action == release.Delete:
		return fmt.Sprintf("%s %s: %s → (none)", d.Object, d.Field, d.Before)
	default:
		return fmt.Sprintf("%s %s: %s → %s", d.Object, d.Field, d.Before, d.After)
	}
}

func byWhom(d release.Difference) string {
	switch {
	case d.By == "":
		return ""
	case d.At.IsZero():
		return ", by " + d.By
	default:
		return fmt.Sprintf(", by %s at %s", d.By, d.At.UTC().Format(time.RFC3339))
	}
}
