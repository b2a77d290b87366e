package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// OutcomeOf is what the fleet has last done to a member.
func OutcomeOf(member release.Member) string {
	said := member.Outcome
	if said == string(Started) && member.Phase == release.Succeeded {
		said = "deployed"
	}
	if member.Phase == release.Superseded && member.Cause != nil {
		said = "changed outside the fleet"
	}
	if member.Shortfall != "" {
		said += "; " + text.Line(member.Shortfall, 200)
	}
	return said
}

// Group is the heading under which a member is counted.
type Group string

// The groups.
const (
	GroupRolledBack  Group = "rolled back"
	GroupSucceeded   Group = "succeeded"
	GroupRunning     Group = "running"
	GroupHeld        Group = "held"
	GroupUnreachable Group = "unreachable"
	GroupToGo        Group = "to go"
	GroupLeftOut     Group = "left out"
)

var groupOrder = []Group{
	GroupRolledBack, GroupSucceeded, GroupRunning, GroupHeld, GroupUnreachable, GroupToGo, GroupLeftOut,
}

// GroupOf is the member's.
func GroupOf(member release.Member) Group {
	switch {
	case member.Phase == release.Succeeded && member.Outcome == string(RolledBack):
		return GroupRolledBack
	case member.Outcome == string(NothingToUndo) && !member.Pending && !member.Phase.Held():
		return GroupLeftOut
	case member.Phase == release.Succeeded && !member.Pending && member.Cause == nil:
		return GroupSucceeded
	case member.Unreachable:
		return GroupUnreachable
	case member.Phase.Moving():
		return GroupRunning
	case member.Cause != nil:
		return GroupHeld
	case member.Pending:
		return GroupToGo
	}
	return GroupLeftOut
}

// Counts sums members up, as in "3 succeeded, 1 held".
func Counts(members []release.Member) string {
	sizes := map[Group]int{}
	for _, member := range members {
		sizes[GroupOf(member)]++
	}
	var parts []string
	for _, group := range groupOrder {
		if sizes[group] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", sizes[group], group))
		}
	}
	return strings.Join(parts, ", ")
}

// InputName is as in "shop-1.2.0 (1a2b3c4d)", since one version of a chart may well come with other contents or values.
func InputName(chart, input string) string {
	digest := fmt.Sprintf("%.8s", strings.TrimPrefix(input, "sha256:"))
	if chart == "" {
		return digest
	}
	return chart + " (" + digest + ")"
}

// Choices lists the decisions that fit a fleet as a whole, the likeliest first.
func Choices(s release.FleetStatus) []release.Action {
	switch s.Phase {
	case release.Superseded:
		return nil
	case release.Aborted:
		return []release.Action{release.ActionRollback, release.ActionRetry}
	case release.Succeeded:
		return []release.Action{release.ActionFix, release.ActionRollback}
	}
	choices := []release.Action{release.ActionFix, release.ActionRollback, release.ActionAbort}
	switch {
	case s.Gate != nil:
		return slices.Insert(choices, 0, release.ActionApprove)
	case s.Phase == release.Paused || s.OwnerLost:
		return slices.Insert(choices, 0, release.ActionRetry)
	default:
		return slices.Insert(choices, 0, release.ActionPause)
	}
}

// CauseChoices lists the decisions that fit the members of one cause.
func CauseChoices(members []release.Member) []release.Action {
	anyIs := func(phase release.Phase) bool {
		return slices.ContainsFunc(members, func(m release.Member) bool { return m.Phase == phase && !m.Unreachable })
	}
	switch {
	case !slices.ContainsFunc(members, func(m release.Member) bool { return !m.Unreachable }):
		return []release.Action{release.ActionAbort}
	case anyIs(release.AwaitingApproval):
		return []release.Action{release.ActionApprove, release.ActionFix, release.ActionAbort}
	case anyIs(release.Paused), anyIs(release.Succeeded):
		return []release.Action{release.ActionRetry, release.ActionFix, release.ActionSkip, release.ActionAbort}
	default:
		return []release.Action{release.ActionRetry, release.ActionFix, release.ActionAbort}
	}
}

// RollbackWarning names the members that a fleet's rollback would touch, if there are any.
func RollbackWarning(s release.FleetStatus) string {
	var started []string
	for _, m := range s.Members {
		if m.Revision > 0 && m.Phase != release.NotStarted && m.Phase != release.Superseded {
			started = append(started, m.Name)
		}
	}
	if len(started) == 0 {
		return ""
	}
	return fmt.Sprintf("%s ran this file's hooks and workloads, which a rollback does not undo: %s",
		text.Count(len(started), "member"), text.List(started, 20))
}
