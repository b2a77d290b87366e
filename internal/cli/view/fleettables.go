package view

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/release"
)

func rolloutCells(row release.FleetRollout) []string {
	started := "-"
	if !row.StartedAt.IsZero() {
		started = timeCell(row.StartedAt)
	}
	return []string{
		started,
		cmp.Or(row.StartedBy, "-"),
		fleet.InputName(row.Chart, row.Input),
		phaseCell(release.Revision{Phase: row.Phase, OwnerLost: row.OwnerLost}),
		fmt.Sprintf("%d/%d", row.Wave, row.Waves),
		fmt.Sprintf("%d/%d", row.Done, row.Members),
		row.Why,
	}
}

const rolloutHeader = "STARTED BY INPUT PHASE WAVE DONE WHY"

// Fleets prints the latest rollout of each.
func (s Screen) Fleets(rollouts []release.FleetRollout) {
	var rows [][]string
	for _, row := range rollouts {
		rows = append(rows, append([]string{row.Name, cmp.Or(row.Home.Namespace, "-")}, rolloutCells(row)...))
	}
	s.table("NAME HOME "+rolloutHeader, rows, "BY", "STARTED", "HOME")
}

// FleetHistory prints a fleet's rollouts, and then their decisions.
func (s Screen) FleetHistory(rollouts []release.FleetRollout) {
	var rows, decisions [][]string
	for _, row := range rollouts {
		rows = append(rows, append([]string{strconv.Itoa(row.Number)}, rolloutCells(row)...))
		for _, decision := range row.Decisions {
			decisions = append(decisions, decisionRow(row.Number, decision))
		}
	}
	s.table("ROLLOUT "+rolloutHeader, rows, "BY", "STARTED")
	if len(decisions) > 0 {
		fmt.Fprintln(s)
		s.table("ROLLOUT DECIDED DECISION BY REASON RESULT", decisions, "DECIDED")
	}
}
