package fleet

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// plainOutcomes rewords outcomes for people. The constants themselves are stored, and are part of the JSON status.
var plainOutcomes = map[string]string{
	string(Unchanged):       "unchanged",
	string(ReplacedInPlace): "continued with the new file",
}

// OutcomeOf is what the fleet has last done to a member.
func OutcomeOf(member release.Member) string {
	said := member.Outcome
	if plain, ok := plainOutcomes[said]; ok {
		said = plain
	}
	if said == string(Started) && member.Phase == release.Succeeded {
		said = "deployed"
	}
	if member.Phase == release.Superseded && member.Cause != nil {
		said = "changed outside the fleet"
	}
	if said == string(NothingToUndo) && member.HasInput {
		said = "keeps this file, with nothing to roll back to"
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
	GroupHeld        Group = "on hold"
	GroupUnreachable Group = "unreachable"
	GroupToGo        Group = "not started"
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

// Names lists the members' names.
func Names(members []release.Member) (names []string) {
	for _, m := range members {
		names = append(names, m.Name)
	}
	return names
}
