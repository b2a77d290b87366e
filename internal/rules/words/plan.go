package words

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Summary counts what a plan does.
func Summary(changes []release.Change, unchanged int) string {
	counts := map[release.Effect]int{}
	hooks := 0
	for _, change := range changes {
		if change.Hook != "" {
			hooks++
		} else {
			counts[change.Action]++
		}
	}
	var parts []string
	for _, action := range []release.Effect{release.Create, release.Update, release.Replace, release.Delete} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	if unchanged > 0 || len(parts) == 0 {
		parts = append(parts, fmt.Sprintf("%d unchanged", unchanged))
	}
	summary := text.Count(len(changes)-hooks+unchanged, "object") + ": " + strings.Join(parts, ", ")
	if hooks > 0 {
		summary += "; " + text.Count(hooks, "hook") + " new or changed"
	}
	return summary
}

// SetHeadline says in one sentence how a set stands.
func SetHeadline(set release.SetStatus) string {
	counts := map[string]int{}
	var order []string
	for _, one := range set.Releases {
		stands := setStanding(one, set.Phase)
		if counts[stands]++; counts[stands] == 1 {
			order = append(order, stands)
		}
	}
	var parts []string
	for _, stands := range order {
		parts = append(parts, fmt.Sprint(counts[stands], " ", stands))
	}
	return text.Count(len(set.Releases), "release") + ": " + strings.Join(parts, ", ") + "."
}

func setStanding(one release.SetRelease, ofSet release.Phase) string {
	switch {
	case one.Phase == release.Succeeded:
		return "deployed"
	case one.Phase == release.AwaitingApproval:
		return "awaiting approval"
	case one.Phase == release.Pending && ofSet == release.Pending:
		return "to deploy"
	case one.Phase == release.Pending && len(one.WaitsFor) > 0:
		return "waiting"
	case one.Phase == release.Pending:
		return "not started"
	default:
		return strings.ToLower(string(one.Phase))
	}
}

// SetDetail says in a few words what is to become of a release of a set, or what has.
func SetDetail(one release.SetRelease) string {
	switch {
	case one.Cause != nil && one.Phase == release.Pending:
		return "cannot be planned yet"
	case one.Cause != nil && one.Phase != release.Succeeded:
		return Describe(*one.Cause)
	case one.Phase == release.Pending && len(one.WaitsFor) > 0:
		return "waits for " + text.List(one.WaitsFor, 3)
	case one.Plan != nil:
		return Intent(one) + "; " + Summary(one.Plan.Changes, one.Plan.Unchanged)
	case one.Drift != nil && len(one.Drift.Differences) > 0:
		return "no new revision; " + text.Count(len(one.Drift.Differences), "difference") + " from its stored revision"
	case one.Status == nil:
		return ""
	case len(one.Status.Late) > 0:
		return fmt.Sprintf("revision %d; not ready: %s", one.Status.Revision, text.List(one.Status.Late, 3))
	case len(one.Status.LeftOut) > 0:
		return fmt.Sprintf("revision %d, with something skipped", one.Status.Revision)
	default:
		return fmt.Sprint("revision ", one.Status.Revision)
	}
}

// Intent names the run that a release of a set has a plan for.
func Intent(one release.SetRelease) string {
	if held := one.Status; held != nil && held.Phase.Held() && held.Revision == one.Plan.Revision {
		return fmt.Sprint("continue revision ", held.Revision)
	}
	if one.Plan.Operation == release.Install {
		return "install"
	}
	return fmt.Sprint("upgrade to revision ", one.Plan.Revision)
}

// IdleKeys names the keys of a fix that change nothing.
func IdleKeys(keys []string) string {
	return "these keys change nothing in what is rendered, so they are misspelt, unused or have that value already: " +
		text.List(keys, 12)
}
