package console

import (
	"cmp"
	"slices"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// badge is a state in a word or two. Its tone gives it a colour and a sign.
type badge struct{ Tone, Text string }

func badgeOf(phase release.Phase, ownerLost bool) badge {
	switch {
	case ownerLost:
		return badge{"bad", "Belay process died"}
	case phase == release.Paused:
		return badge{"bad", "Paused"}
	case phase == release.AwaitingApproval:
		return badge{"gate", "Needs approval"}
	case phase == release.Retrying:
		return badge{"warn", "Retrying"}
	case phase == release.Running:
		return badge{"busy", "Running"}
	case phase == release.Succeeded:
		return badge{"good", "Succeeded"}
	case phase == release.NotStarted:
		return badge{"idle", "Not started"}
	default:
		return badge{"idle", cmp.Or(string(phase), "Unreadable")}
	}
}

// revisionBadge is green only for a release that is there, and whole.
func revisionBadge(r release.Revision) badge {
	hasSucceeded := r.Phase == release.Succeeded
	switch {
	case r.Cause != nil && r.Cause.Reason == run.ReasonHelmFailed:
		return badge{"bad", "Failed"}
	case r.Phase == release.Paused && r.Cause != nil && r.Cause.Reason == run.ReasonFrozen:
		return badge{"gate", "Frozen"}
	case run.WasRolledBack(r.Phase, r.Decisions):
		return badge{"idle", "Rolled back"}
	case hasSucceeded && r.HelmStatus == "uninstalled":
		return badge{"idle", "Uninstalled"}
	case hasSucceeded && len(r.Late) > 0:
		return badge{"warn", "Not ready"}
	case hasSucceeded && len(r.LeftOut) > 0:
		return badge{"warn", "Partly deployed"}
	default:
		return badgeOf(r.Phase, r.OwnerLost)
	}
}

func runBadge(s release.Status) badge {
	row := release.Revision{Phase: s.Phase, OwnerLost: s.OwnerLost, Cause: s.Cause, Late: s.Late, LeftOut: s.LeftOut}
	row.Decisions = s.Decisions
	if s.Operation == release.Uninstall {
		row.HelmStatus = "uninstalled"
	}
	isUnready := func(now release.Standing) bool { return !now.Ready && !now.Unchecked }
	if shown := revisionBadge(row); shown.Tone != "good" || !slices.ContainsFunc(s.Now, isUnready) {
		return shown
	}
	return badge{"bad", "Not ready now"}
}

func resourceBadge(br v1alpha1.BelayRelease) badge {
	switch br.Status.Phase {
	case v1alpha1.Refused:
		return badge{"bad", "Refused"}
	case "", v1alpha1.Waiting:
		return badge{"idle", "Waiting"}
	default:
		return badgeOf(release.Phase(br.Status.Phase), false)
	}
}
