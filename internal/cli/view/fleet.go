package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Members prints a line for each member of a small fleet. Of a large one, the causes say more.
func (s Screen) Members(status release.FleetStatus) {
	const most = 50
	if len(status.Members) > most {
		s.field("Charts", chartCounts(status.Members)...)
		s.line(dim, "For single members, use --only, --cause or -o json.\n")
		return
	}
	var rows [][]string
	for _, member := range status.Members {
		var reason string
		if member.Cause != nil {
			reason = member.Cause.Reason
		}
		rows = append(rows, []string{
			member.Name,
			member.Namespace,
			numberCell(member.Wave),
			numberCell(member.Revision),
			cmp.Or(member.Chart, "-"),
			string(member.Phase),
			cmp.Or(fleet.OutcomeOf(member), "-"),
			reason,
		})
	}
	s.table("MEMBER NAMESPACE WAVE REVISION CHART PHASE OUTCOME CAUSE", rows, "OUTCOME", "NAMESPACE")
	fmt.Fprintln(s)
}

// chartCounts has a line for each chart that members have.
func chartCounts(members []release.Member) (lines []string) {
	byChart := map[string][]string{}
	for _, member := range members {
		chart := cmp.Or(member.Chart, "none")
		byChart[chart] = append(byChart[chart], member.Name)
	}
	for _, chart := range slices.Sorted(maps.Keys(byChart)) {
		lines = append(lines, chart+" on "+countedList(byChart[chart], 5))
	}
	return lines
}

func numberCell(n int) string {
	if n == 0 {
		return "-"
	}
	return strconv.Itoa(n)
}

// Fleet says where a fleet stands, with its held members grouped by cause.
func (s Screen) Fleet(status release.FleetStatus, flags string) {
	s.fleetDiffs(status.Diffs)
	s.line(bold, "Fleet %s: %s at wave %d of %d. %s.",
		status.Name, status.Phase, status.Wave, status.Waves, fleet.Counts(status.Members))
	if status.Why != "" {
		s.field("Why", status.Why)
	}
	s.fleetInput(status)
	if status.Gate != nil {
		s.field("Wave", countedList(status.Gate.Members, 8))
	}
	s.fleetCauses(status.Causes)
	s.field("Short", shortfalls(status.Members)...)
	s.decided(status.Decisions)
	s.field("Warning", status.Warnings...)
	s.fleetNext(status, flags)
	if status.Phase.Held() && status.ConsoleURL != "" {
		s.verbatimField("", status.ConsoleURL)
	}
}

func (s Screen) fleetInput(status release.FleetStatus) {
	if status.StartedAt.IsZero() {
		return
	}
	s.field("Input", fmt.Sprintf("%s, applied by %s at %s",
		fleet.InputName(status.Chart, status.Input), status.StartedBy, timeCell(status.StartedAt)))
}

func (s Screen) fleetCauses(causes []release.FleetCause) {
	const most = 10
	for _, cause := range causes[:min(len(causes), most)] {
		sentence := release.Cause{Object: cause.Object, Message: cause.Message, Hint: cause.Hint}
		s.field("Cause", fmt.Sprintf("[%s] %s", cause.ID, sentence), countedList(cause.Members, 8))
	}
	if rest := len(causes) - most; rest > 0 {
		s.field("", "and "+text.Count(rest, "more cause"))
	}
}

// countedList is as in "2 members: a, b".
func countedList(members []string, most int) string {
	return text.Count(len(members), "member") + ": " + text.List(members, most)
}

// fleetNext suggests what the status of the members with the commonest cause would.
func (s Screen) fleetNext(status release.FleetStatus, flags string) {
	switch {
	case status.OwnerLost:
		s.field("Next", "the Belay process that was running it has died; belay fleet apply FILE continues it")
	case status.Phase.Held():
		choices := fleet.Choices(status)
		command := fmt.Sprintf("belay fleet %s %s%s%s", choices[0].Action, status.Name, flags, choices[0].Options)
		if !choices[0].Fits && len(status.Causes) > 0 { // as when people have paused members' own runs
			command = fmt.Sprintf("belay fleet retry %s%s --cause %s", status.Name, flags, status.Causes[0].ID)
		}
		barred := cmp.Or(status.Gate, &release.FleetGate{}).NotApprovableBy
		s.verbatimField("Next", s.explained(command, choices, barred)...)
		if len(status.Causes) > 0 {
			s.field("", "With --cause ID, a decision is for the members of one cause.")
		}
	}
}

// shortfalls has a line for each of the first members that succeeded without doing all.
func shortfalls(members []release.Member) []string {
	const most = 10
	var lines []string
	for _, member := range members {
		if member.Shortfall != "" {
			lines = append(lines, member.Name+": "+member.Shortfall)
		}
	}
	if rest := len(lines) - most; rest > 0 {
		return append(lines[:most], "and "+text.Count(rest, "more member"))
	}
	return lines
}

func memberNames(members []release.Member, match func(release.Member) bool) []string {
	var names []string
	for _, member := range members {
		if match(member) {
			names = append(names, member.Name)
		}
	}
	return names
}

// FleetRollbackWarning says what a rollback would make of each member.
func (s Screen) FleetRollbackWarning(status release.FleetStatus) {
	const most = 20
	groups := fleet.GroupBy(status.Members, fleet.RollbackFate)
	for _, group := range groups[:min(len(groups), most)] {
		s.line(plain, "%s: %s", text.List(fleet.Names(group.Members), 8), group.Key)
	}
	if rest := len(groups) - most; rest > 0 {
		s.line(plain, "and %s; belay fleet status -o json has each member", text.Count(rest, "more group"))
	}
	for _, warning := range fleet.RollbackWarnings(status) {
		s.line(plain, "%s", warning)
	}
}

// FixLines prints what to put in the file, so that a fix outlasts the file's next change.
func (s Screen) FixLines(fix release.FleetAnswer) {
	where := "the fleet file"
	if len(fix.Only) > 0 || fix.Cause != "" {
		where = "those targets in the fleet file"
	}
	lines, _ := yaml.Marshal(map[string]release.Values{"values": fix.Values}) // they came from YAML or JSON
	s.line(plain, "\nAdd these lines to %s, or its next change will undo the fix:\n%s",
		where, strings.TrimSpace(string(lines)))
}
