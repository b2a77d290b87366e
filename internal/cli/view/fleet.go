package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// FleetProgress shows a fleet as it moves: a line for each member that comes to rest and, on a terminal, the wave below those.
type FleetProgress struct{ Progress }

// Show takes the next status.
func (p *FleetProgress) Show(status release.FleetStatus) {
	p.Clear()
	for _, member := range status.Members {
		c, line := memberLine(member)
		if line != "" && (member.Outcome != "has this input" || member.Cause != nil) {
			p.once(member.Name, line, func() { p.line(c, "%s", line) })
		}
	}
	if status.Phase != release.Running {
		return
	}
	wave := fmt.Sprintf("wave %d of %d", status.Wave, status.Waves)
	if !status.SoakUntil.IsZero() {
		wave += " starts after the soak, at " + status.SoakUntil.Local().Format(time.TimeOnly)
	}
	if p.Width > 0 {
		p.redraw(release.Step{ID: wave, State: release.StepRunning, Detail: counts(status.Members)}, nil)
	} else {
		p.once("", wave, func() { p.line(cyan, "… %s", wave) })
	}
}

// memberLine is empty for a member that has not come to rest.
func memberLine(member release.Member) (colour, string) {
	switch {
	case member.Pending && member.Phase.Held() && !member.Unreachable: // what it is about to get may end that
	case member.Cause != nil:
		return yellow, fmt.Sprintf("⏸ %-19s %s", member.Name, text.Line(member.Cause.Message, 300))
	case member.Phase == release.Succeeded && !member.Pending:
		return green, fmt.Sprintf("✓ %-19s revision %d, %s", member.Name, member.Revision, outcome(member))
	}
	return plain, ""
}

func outcome(member release.Member) string {
	words := member.Outcome
	if words == "started" && member.Phase == release.Succeeded {
		words = "deployed"
	}
	if member.Shortfall != "" {
		words += "; " + text.Line(member.Shortfall, 200)
	}
	return words
}

func counts(members []release.Member) string {
	words := []string{"rolled back", "succeeded", "running", "held", "unreachable", "to go", "left out"}
	n := make([]int, len(words))
	for _, m := range members {
		n[slices.Index([]bool{
			m.Phase == release.Succeeded && m.Outcome == "rolled back", m.Phase == release.Succeeded && !m.Pending,
			!m.Unreachable && (m.Phase == release.Running || m.Phase == release.Retrying),
			m.Cause != nil && !m.Unreachable, m.Unreachable, m.Pending, true,
		}, true)]++
	}
	var parts []string
	for i, word := range words {
		if n[i] > 0 {
			parts = append(parts, fmt.Sprint(n[i], " ", word))
		}
	}
	return strings.Join(parts, ", ")
}

// Members prints a line for each member of a small fleet. Of a large one, the causes say more.
func (s Screen) Members(status release.FleetStatus) {
	const most = 50
	if len(status.Members) > most {
		s.line(dim, "For single members, use --only, --cause or -o json.\n")
		return
	}
	var rows [][]string
	for _, m := range status.Members {
		rows = append(rows, []string{m.Name, m.Namespace, number(m.Wave), number(m.Revision), string(m.Phase), cmp.Or(outcome(m), "-"), cmp.Or(m.Cause, &release.Cause{}).Reason})
	}
	s.table("MEMBER NAMESPACE WAVE REVISION PHASE OUTCOME CAUSE", rows)
	fmt.Fprintln(s)
}

func number(n int) string {
	if n == 0 {
		return "-"
	}
	return strconv.Itoa(n)
}

// Fleet says where a fleet stands, with its held members grouped by cause.
func (s Screen) Fleet(status release.FleetStatus, flags string) {
	s.line(bold, "Fleet %s: %s at wave %d of %d. %s.", status.Name, status.Phase, status.Wave, status.Waves, counts(status.Members))
	if status.Why != "" {
		s.field("Why", status.Why)
	}
	const mostCauses = 10
	for _, cause := range status.Causes[:min(len(status.Causes), mostCauses)] {
		s.field("Cause", fmt.Sprintf("[%s] %s", cause.ID, release.Cause{Object: cause.Object, Message: cause.Message, Hint: cause.Hint}),
			fmt.Sprintf("%s: %s", text.Count(len(cause.Members), "member"), text.List(cause.Members, 8)))
	}
	if rest := len(status.Causes) - mostCauses; rest > 0 {
		s.field("", "and "+text.Count(rest, "more cause"))
	}
	s.field("Short", shortfalls(status.Members)...)
	s.decided(status.Decisions)
	command := func(verb string) string { return fmt.Sprintf("belay fleet %s %s%s", verb, status.Name, flags) }
	switch {
	case status.OwnerLost:
		s.field("Next", "no workflow is moving it; belay fleet apply FILE goes on from here")
	case status.Phase == release.AwaitingApproval:
		s.field("Next", command("approve")+"      (or: fix, abort)")
	case status.Phase == release.Paused && slices.ContainsFunc(status.Members, func(m release.Member) bool { return m.Phase == release.Paused && !m.Unreachable }):
		s.field("Next", command("fix")+" --set …      (or: retry, skip, abort; --cause ID chooses members)")
	case status.Phase == release.Paused:
		s.field("Next", command("retry")+"      (or: fix, abort)")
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

// Waves prints a dry run.
func (s Screen) Waves(status release.FleetStatus) {
	s.line(bold, "Fleet %s would roll %s out to %s. Its source is pinned to %.19s.", status.Name, status.Release, text.Count(len(status.Members), "member"), status.Source)
	names := func(match func(release.Member) bool) (found []string) {
		for _, member := range status.Members {
			if match(member) {
				found = append(found, member.Name)
			}
		}
		return found
	}
	show := func(label string, members []string) {
		if len(members) > 0 {
			s.field(label, fmt.Sprintf("%s: %s", text.Count(len(members), "member"), text.List(members, 20)))
		}
	}
	for wave := 1; wave <= status.Waves; wave++ {
		show(fmt.Sprint("Wave ", wave), names(func(m release.Member) bool { return m.Pending && m.Wave == wave }))
	}
	show("Offline", names(func(m release.Member) bool { return m.Unreachable }))
	show("Held", names(func(m release.Member) bool { return !m.Pending && m.Cause != nil && !m.Unreachable }))
	show("Have it", names(func(m release.Member) bool { return !m.Pending && m.Cause == nil }))
}

// Started names the members that a rollback would touch.
func (s Screen) Started(status release.FleetStatus) {
	var started []string
	for _, member := range status.Members {
		if member.Revision > 0 {
			started = append(started, member.Name)
		}
	}
	s.line(plain, "%s ran this file's hooks and workloads, which a rollback does not undo: %s", text.Count(len(started), "member"), text.List(started, 20))
}

// FixLines prints what to put in the file, so that a fix outlasts the file's next change.
func (s Screen) FixLines(fix release.FleetAnswer) {
	where := "the fleet file"
	if len(fix.Only) > 0 || fix.Cause != "" {
		where = "those targets in the fleet file"
	}
	lines, _ := yaml.Marshal(struct { // they came from YAML or JSON
		Values release.Values `json:"values"`
	}{fix.Values})
	s.line(plain, "\nA changed file replaces this fix. Once it has proved right, merge these lines into %s:\n%s", where, strings.TrimSpace(string(lines)))
}
