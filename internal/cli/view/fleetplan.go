package view

import (
	"fmt"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// FleetPlan prints a dry run: the diffs, the waves, and the members that they leave out.
func (s Screen) FleetPlan(status release.FleetStatus) {
	s.fleetDiffs(status.Diffs)
	s.line(bold, "Fleet %s would deploy the release %s to %s. Its source is pinned to %.19s.",
		status.Name, status.Release, text.Count(len(status.Members), "member"), status.Source)
	show := func(label string, match func(release.Member) bool) {
		if names := memberNames(status.Members, match); len(names) > 0 {
			s.field(label, countedList(names, 20))
		}
	}
	for wave := 1; wave <= status.Waves; wave++ {
		show(fmt.Sprint("Wave ", wave), func(m release.Member) bool { return m.Pending && m.Wave == wave })
	}
	show("Offline", func(m release.Member) bool { return m.Unreachable })
	show("On hold", func(m release.Member) bool { return !m.Pending && m.Cause != nil && !m.Unreachable })
	show("Done", func(m release.Member) bool { return !m.Pending && m.Cause == nil })
	s.field("Warning", status.Warnings...)
}

// fleetDiffs prints each diff once, under its members.
func (s Screen) fleetDiffs(diffs []release.FleetDiff) {
	const most = 10
	for _, diff := range diffs[:min(len(diffs), most)] {
		s.line(cyan, "For %s", countedList(diff.Members, 8))
		s.changes(diff.Changes)
		switch {
		case diff.Trouble != "":
			s.line(yellow, "%s\n", diff.Trouble)
		case len(diff.Changes) == 0:
			s.line(plain, "No object and no hook would change.\n")
		}
	}
	if len(diffs) > most {
		var others []string
		for _, diff := range diffs[most:] {
			others = append(others, diff.Members...)
		}
		s.line(yellow, "Use -o json to see the other diffs, which are for %s\n", countedList(others, 20))
	}
}

// FleetApproving says what an approval that is about to be sent covers.
func (s Screen) FleetApproving(status release.FleetStatus) {
	s.fleetDiffs(status.Diffs)
	s.line(bold, "Approving wave %d of %d, for %s", status.Wave, status.Waves, countedList(status.Gate.Members, 8))
	s.fleetInput(status)
	s.field("Warning", status.Warnings...)
}
