package view

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/belay/belay/release"
)

func phaseCell(line release.Revision) string {
	if line.OwnerLost {
		return string(line.Phase) + " (Belay process died)"
	}
	return cmp.Or(string(line.Phase), "?")
}

func timeCell(t time.Time) string { return t.Local().Format(time.DateTime) }

func helmCell(line release.Revision) string {
	if line.Archived {
		return "(removed)"
	}
	return cmp.Or(line.HelmStatus, "-")
}

func nameCell(name string, isClaimed bool) string {
	if isClaimed {
		return name + " (not verified)"
	}
	return name
}

func causeCell(line release.Revision) string {
	if line.Attention != "" || line.Cause == nil {
		return line.Attention
	}
	return line.Cause.Message
}

// descriptionCell prefers the cause, for a revision that has not succeeded.
func descriptionCell(line release.Revision) string {
	if line.Cause != nil && line.Phase != release.Succeeded {
		return line.Cause.Message
	}
	return line.Description
}

// List prints releases.
func (s Screen) List(lines []release.Revision) {
	var rows [][]string
	for _, line := range lines {
		name, revision, phase := line.Release, strconv.Itoa(line.Revision), phaseCell(line)
		if line.Fleet != "" {
			name, revision = "fleet/"+line.Fleet, "-"
		}
		if line.Phase == release.Succeeded && line.Attention != "" {
			phase += " (in part)"
		}
		if len(line.Freezes) > 0 {
			phase += " (frozen)"
		}
		rows = append(rows, []string{
			name,
			cmp.Or(line.Namespace, "-"),
			revision,
			phase,
			cmp.Or(line.Live, "-"),
			timeCell(line.UpdatedAt),
			line.Chart,
			causeCell(line),
		})
	}
	s.table("NAME NAMESPACE REVISION PHASE LIVE UPDATED CHART CAUSE", rows, "CHART", "UPDATED")
}

// Names prints one a line.
func (s Screen) Names(names []string) {
	for _, name := range names {
		s.verbatim(plain, name)
	}
}

// History prints a release's revisions, and then their holds and decisions.
func (s Screen) History(lines []release.Revision) {
	var revisions, holds, decisions [][]string
	for _, line := range withReplaced(lines) {
		revisions = append(revisions, []string{
			strconv.Itoa(line.Revision),
			timeCell(line.UpdatedAt),
			phaseCell(line),
			helmCell(line),
			line.Chart,
			cmp.Or(line.StartedBy, "-"),
			descriptionCell(line),
		})
		for _, hold := range line.Holds {
			holds = append(holds,
				[]string{strconv.Itoa(line.Revision), timeCell(hold.Since), hold.Step, hold.Cause.Message})
		}
		for _, decision := range line.Decisions {
			decisions = append(decisions, decisionRow(line.Revision, decision))
		}
	}
	s.table("REVISION UPDATED PHASE HELM CHART BY DESCRIPTION", revisions, "HELM", "CHART")
	if len(holds) > 0 {
		fmt.Fprintln(s)
		s.table("REVISION SINCE STEP CAUSE", holds, "STEP")
	}
	if len(decisions) > 0 {
		fmt.Fprintln(s)
		s.table("REVISION DECIDED DECISION BY REASON RESULT", decisions, "DECIDED")
	}
}

func decisionRow(revision int, decision release.Decision) []string {
	by := nameCell(decision.By, decision.Claimed)
	result := "done"
	if decision.Set != "" {
		result = "set " + decision.Set
	}
	if decision.Overrides != "" {
		result = "overrode " + decision.Overrides
	}
	if decision.Refused != "" {
		result = "refused: " + decision.Refused
	}
	return []string{strconv.Itoa(revision), timeCell(decision.At), string(decision.Action), by, decision.Reason, result}
}

// withReplaced puts before each revision the runs that had its number.
func withReplaced(lines []release.Revision) (all []release.Revision) {
	for _, line := range lines {
		all = append(append(all, line.Replaced...), line)
	}
	return all
}
