package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/release"
)

// SetCommands continue with the files of a set. Flags are those that a command about one release needs.
type SetCommands struct{ Apply, Approve, Flags string }

var setHeader = []string{"Release", "Namespace", "After", "Phase", "Detail"}

// setRows puts blank into a cell that has nothing to say.
func setRows(set release.SetStatus, blank string) (rows [][]string) {
	for _, one := range set.Releases {
		var after []string
		for _, dependency := range one.DependsOn {
			after = append(after, strings.TrimPrefix(dependency, one.Namespace+"/"))
		}
		rows = append(rows, []string{
			one.Release, one.Namespace, cmp.Or(strings.Join(after, ", "), blank), string(one.Phase),
			cmp.Or(words.SetDetail(one), blank),
		})
	}
	return rows
}

func (s Screen) setTable(set release.SetStatus) {
	s.table(strings.ToUpper(strings.Join(setHeader, " ")), setRows(set, "-"), "AFTER", "NAMESPACE")
}

// section is what a plan says of one release, below its table.
type section struct {
	title string
	// refusal, notDryRun and notes come before the changes.
	refusal          string
	notDryRun, notes []string
	changes          []release.Change
}

// sectionOf has no title if the table says all.
func sectionOf(one release.SetRelease) (part section) {
	subject := one.Release + " in " + one.Namespace
	if plan := one.Plan; plan != nil {
		part = section{
			title: subject + ": " + words.Intent(one), notDryRun: plan.NotDryRun, changes: plan.Changes,
			notes: slices.Clone(plan.Warnings),
		}
		if open := one.Status; open != nil {
			part.notes = append(part.notes, openRunNote(*open, *plan))
		}
	}
	switch cause := one.Cause; {
	case cause == nil:
	case one.Phase == release.Refused:
		part.title, part.refusal = subject+" is refused ("+one.File+")", cause.String()
	case one.Phase == release.Pending:
		part.title = subject + " cannot be planned before the releases that it depends on are deployed"
		part.notDryRun = []string{"the whole release: " + cause.String()}
	default:
		part.title, part.notes = subject+" is not deployed again", []string{cause.String()}
	}
	if one.Drift != nil {
		part.title = cmp.Or(part.title, driftHeadline(*one.Drift))
		for _, difference := range one.Drift.Differences {
			part.notes = append(part.notes, verbOf(difference)+" "+describeDifference(difference)+byWhom(difference))
		}
	}
	if one.Managed {
		part.title = cmp.Or(part.title, subject)
		part.notes = append(part.notes, "the controller manages it, so belay apply only plans it")
	}
	return part
}

func openRunNote(open release.Status, plan release.Plan) string {
	switch {
	case open.Phase.Held() && open.Revision == plan.Revision:
		return "the run that is on hold continues with this file, and its finished hooks do not run again " +
			"unless you ask"
	case open.Phase.Held():
		return fmt.Sprintf("this ends the run that is on hold at revision %d", open.Revision)
	default:
		return fmt.Sprintf("revision %d is still being deployed, so this may differ by its turn", open.Revision)
	}
}

// SetPlan prints a table of the releases, and then each one's diff.
func (s Screen) SetPlan(set release.SetStatus) {
	s.setTable(set)
	for _, one := range set.Releases {
		s.section(sectionOf(one))
	}
	fmt.Fprintln(s)
	s.line(bold, "%s", words.SetHeadline(set))
}

func (s Screen) section(part section) {
	if part.title == "" {
		return
	}
	fmt.Fprintln(s)
	s.line(cyan, "== %s", part.title)
	if part.refusal != "" {
		s.field("Cause", part.refusal)
	}
	s.field("No dry run", part.notDryRun...)
	s.field("Note", part.notes...)
	if len(part.changes) > 0 {
		fmt.Fprintln(s)
	}
	s.changes(part.changes)
}

// Set says where a set stands. A plan that awaits approval opens with its table. Otherwise the table comes last, below
// each report that has more to say.
func (s Screen) Set(set release.SetStatus, next SetCommands) {
	if set.Proposal != nil {
		s.setTable(set)
	}
	whole := Screen{Writer: s.Writer, Colour: s.Colour, Width: s.Width, Program: s.Program}
	for _, one := range set.Releases {
		switch {
		case one.Phase == release.AwaitingApproval && one.Plan != nil:
			s.section(sectionOf(one))
		case one.Status != nil && hasMoreToSay(one):
			status := *one.Status
			if one.Cause != nil && (status.Cause == nil || *status.Cause != *one.Cause) {
				s.section(sectionOf(release.SetRelease{
					Release: one.Release, Namespace: one.Namespace, File: one.File, Phase: one.Phase, Cause: one.Cause,
				}))
			}
			fmt.Fprintln(s)
			whole.report(status, next.Flags)
		case one.Cause != nil:
			s.section(sectionOf(one))
		}
		if one.Drift != nil {
			fmt.Fprintln(s)
			s.Drift([]release.Drift{*one.Drift})
		}
	}
	fmt.Fprintln(s)
	if set.Proposal == nil {
		s.setTable(set)
		fmt.Fprintln(s)
	}
	s.line(bold, "%s", words.SetHeadline(set))
	s.field("Note", set.Warnings...)
	s.nextForSet(set, next)
}

// hasMoreToSay reports whether a release's row leaves out something of its status.
func hasMoreToSay(one release.SetRelease) bool {
	status := one.Status
	isPlain := one.Phase == release.Succeeded || one.Phase == release.Unchanged || one.Phase == release.Pending
	return !isPlain || status.Notes != "" || status.ToCommit != "" ||
		len(status.Warnings)+len(status.Late)+len(status.LeftOut)+len(status.Unchecked)+len(status.HookLogs) > 0
}

func (s Screen) nextForSet(set release.SetStatus, next SetCommands) {
	has := func(phase release.Phase) bool {
		return slices.ContainsFunc(set.Releases, func(one release.SetRelease) bool { return one.Phase == phase })
	}
	var lines []string
	if set.Proposal != nil {
		proposed := slices.DeleteFunc(slices.Clone(set.Releases), func(one release.SetRelease) bool {
			return one.Phase != release.AwaitingApproval
		})
		command := next.Approve + " --hold " + set.Proposal.ID
		lines = s.explained(command, words.SetChoices(proposed), set.Proposal.NotApprovableBy)
		if page := set.Proposal.ConsoleURL; page != "" {
			lines = append(lines, page)
		}
	}
	asksItself := func(one release.SetRelease) bool {
		return one.Phase == release.AwaitingApproval && one.Plan == nil && one.Status != nil
	}
	if set.Proposal == nil && slices.ContainsFunc(set.Releases, asksItself) {
		lines = s.withAside(next.Approve, "(this approves the plan, and continues with the other releases)")
	}
	if has(release.Paused) {
		lines = append(lines, s.withAside(next.Apply, "(this continues with the other releases, "+
			"and uses any file that you have corrected)")...)
	}
	s.verbatimField("Next", lines...)
}

// Set writes a table of the releases, and then each one's diff.
func (m Markdown) Set(set release.SetStatus) {
	m.fitted(func(m Markdown) {
		m.heading(3, words.SetHeadline(set))
		m.table(setHeader, setRows(set, ""))
		for _, one := range set.Releases {
			part := sectionOf(one)
			if part.title == "" {
				continue
			}
			m.heading(3, part.title)
			if part.refusal != "" {
				m.code("text", part.refusal)
			}
			var lines []string
			for _, line := range part.notDryRun {
				lines = append(lines, "No dry run for "+line)
			}
			m.list(append(lines, part.notes...)...)
			m.changes(part.changes)
			if one.Plan == nil && one.Status != nil {
				m.changes(one.Status.Changes)
			}
		}
	})
}
