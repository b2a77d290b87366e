package view

import (
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Markdown writes for a pull request or a post-mortem. All text from users or a cluster shows as it is.
type Markdown struct {
	io.Writer
	// cut is set while a plan is being written that has no room for all of its changes.
	cut *cut
}

func (m Markdown) heading(level int, title string) {
	fmt.Fprintf(m, "%s %s\n\n", strings.Repeat("#", level), inline(title))
}

// harmless matches a word to which GitHub's and GitLab's Markdown give no meaning, unless it is linked.
var (
	harmless = regexp.MustCompile(`^["'(]*[\pL\d→=][-\pL\d./:=']*["')]*[.,:;]?$`)
	linked   = regexp.MustCompile(`(?i)://|www\.`)
)

// inline makes code of only those words that need it.
func inline(s string) string {
	words := strings.Fields(text.Line(s, 2000))
	for i, word := range words {
		if !harmless.MatchString(word) || linked.MatchString(word) {
			words[i] = text.Markdown(word)
		}
	}
	return strings.ReplaceAll(strings.Join(words, " "), " ` ` ", " ")
}

func (m Markdown) list(items ...string) {
	for _, item := range items {
		fmt.Fprintf(m, "- %s\n", inline(item))
	}
	if len(items) > 0 {
		fmt.Fprintln(m)
	}
}

// code has a fence that nothing within it can close.
func (m Markdown) code(language, content string) {
	content = strings.TrimRight(text.Clean(content), "\n")
	fence := "```"
	for strings.Contains(content, fence) {
		fence += "`"
	}
	fmt.Fprintf(m, "%s%s\n%s\n%[1]s\n\n", fence, language, content)
}

func (m Markdown) table(header []string, rows [][]string) {
	fmt.Fprintf(m, "| %s |\n|%s\n", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprintf(m, "| %s ", strings.ReplaceAll(inline(cell), "|", `\|`))
		}
		fmt.Fprintln(m, "|")
	}
	fmt.Fprintln(m)
}

func (m Markdown) changes(changes []release.Change) {
	shown := m.cut.changes(changes)
	for _, change := range shown {
		m.heading(4, words.ChangeTitle(change))
		if change.Diff != "" {
			m.code("diff", change.Diff)
		}
	}
	if rest := len(changes) - len(shown); rest > 0 {
		m.list("There is no room here for " + text.Count(rest, "further change") + ".")
	}
}

// Failure writes why there is no plan.
func (m Markdown) Failure(title, why string) {
	m.heading(3, title)
	m.code("text", text.Cap(why, longestComment/4))
}

// Plan writes what a run would do.
func (m Markdown) Plan(plan release.Plan) { m.fitted(func(m Markdown) { m.plan(plan) }) }

func (m Markdown) plan(plan release.Plan) {
	m.heading(3, planHeadline(plan))
	if plan.Refused != "" {
		m.code("text", plan.Refused)
	}
	m.list(slices.Concat(heldLines(plan), plan.Warnings)...)
	m.changes(plan.Changes)
	if steps := stepsToShow(plan.Steps); len(steps) > 0 {
		m.heading(4, "Steps")
		m.list(steps...)
	}
}

// Diff writes what has changed between two revisions.
func (m Markdown) Diff(diff release.Diff) {
	m.heading(3, diffHeadline(diff))
	m.changes(diff.Changes)
}

// Drift writes how some releases differ from their records.
func (m Markdown) Drift(drifts []release.Drift) {
	for _, drift := range drifts {
		m.heading(3, driftHeadline(drift))
		var rows [][]string
		for _, d := range drift.Differences {
			rows = append(rows, []string{verbOf(d), d.Object, d.Field, d.Before, d.After, d.By, utc(d.At)})
		}
		for _, d := range drift.Corrected {
			change := verbOf(d) + ", and undone"
			rows = append(rows, []string{change, d.Object, d.Field, d.Before, d.After, d.By, utc(d.At)})
		}
		if len(rows) > 0 {
			m.table([]string{"Change", "Object", "Field", "Recorded", "Live", "By", "At"}, rows)
		}
		m.list(slices.Concat(drift.Left, drift.Unread)...)
	}
}

// Status writes a run's timeline, and the evidence of its holds.
func (m Markdown) Status(status release.Status) {
	m.heading(3, words.Headline(status))
	m.list(facts(status)...)
	if job, err := url.Parse(status.CIURL); err == nil && text.IsHTTPURL(status.CIURL) {
		fmt.Fprintf(m, "[The CI job](<%s>)\n\n", strings.NewReplacer("<", "%3C", ">", "%3E").Replace(job.String()))
	}
	if rows := timeline(status); len(rows) > 0 {
		m.table([]string{"Time (UTC)", "What", "Detail"}, rows)
	}
	for _, hold := range status.Holds {
		m.heading(4, "On hold at "+hold.Step+" since "+utc(hold.Since))
		cause := []string{words.Describe(hold.Cause)}
		m.list(slices.Concat(cause, changedLines(hold.Changed), eventLines(hold.Events))...)
		for _, log := range hold.Logs {
			m.code("text", fmt.Sprintf("%s, container %s:\n%s", log.Object, log.Container, log.Text))
		}
	}
	m.changes(status.Changes)
}

func facts(status release.Status) (lines []string) {
	add := func(label, value string) {
		if value != "" {
			lines = append(lines, label+": "+value)
		}
	}
	add("Chart", status.Chart)
	add("Started by", status.StartedBy)
	add("Description", status.Description)
	if status.Cause != nil {
		add("Cause", words.Describe(*status.Cause))
	}
	add("Not ready", text.List(status.Late, 20))
	add("Unchecked", text.List(status.Unchecked, 20))
	for _, omission := range status.LeftOut {
		add("Skipped", omission.String())
	}
	for _, object := range status.Now {
		if !object.Ready {
			add("Now", object.Object+": "+object.Detail)
		}
	}
	for _, warning := range status.Warnings {
		add("Note", warning)
	}
	return lines
}

// timeline has a row for each thing that has happened in a run, in order.
func timeline(status release.Status) (rows [][]string) {
	type moment struct {
		at           time.Time
		what, detail string
	}
	moments := []moment{{status.StartedAt, string(status.Operation) + " started", "by " + status.StartedBy}}
	for _, step := range status.Steps {
		if !words.IsBookkeeping(step) {
			moments = append(moments, moment{step.StartedAt, step.ID, stepOutcome(step)})
		}
	}
	for _, hold := range status.Holds {
		moments = append(moments, moment{hold.Since, "on hold at " + hold.Step, words.Describe(hold.Cause)})
	}
	for _, decision := range status.Decisions {
		moments = append(moments, moment{decision.At, "decision", decision.String()})
	}
	if status.Phase.Ended() {
		moments = append(moments, moment{status.UpdatedAt, "ended", string(status.Phase)})
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return a.at.Compare(b.at) })
	for _, one := range moments {
		if !one.at.IsZero() {
			rows = append(rows, []string{utc(one.at), one.what, one.detail})
		}
	}
	return rows
}

func stepOutcome(step release.Step) string {
	outcome := strings.ToLower(string(step.State))
	if !step.EndedAt.IsZero() {
		outcome += " after " + step.EndedAt.Sub(step.StartedAt).Round(100*time.Millisecond).String()
	}
	return strings.TrimSuffix(outcome+": "+step.Detail, ": ")
}

func utc(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.DateTime)
}
