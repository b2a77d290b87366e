package run

import (
	"fmt"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// ExplainOpenRun says why no other run can start while this one is open, and what to do about it.
// A suggested command begins with program, and needs flags in order to reach the release.
func ExplainOpenRun(open release.Status, program, flags string) string {
	name := open.Release
	target := name + " -n " + open.Namespace + flags
	about := fmt.Sprintf("the %s to revision %d that %s started at %s",
		open.Operation, open.Revision, open.StartedBy, open.StartedAt.UTC().Format(time.RFC3339))
	switch {
	case open.Phase.Held():
		return fmt.Sprintf("%s is on hold in %s; decide on that run first (%s), or replace it with --supersede",
			name, about, text.List(open.Hold.Choices, 10))
	case open.OwnerLost:
		return fmt.Sprintf("%s is in the middle of %s, and the Belay process that was running it has died; "+
			"`%s retry %s` resumes it, and `%[3]s abort` ends it", name, about, program, target)
	default:
		return fmt.Sprintf("%s is in the middle of %s; nothing was changed. `%s watch %s` follows it, "+
			"and resumes it if its Belay process has died", name, about, program, target)
	}
}
