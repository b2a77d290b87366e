package console

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// mostEntries keeps a timeline light. The audit trail has the rest.
const mostEntries = 300

// entry is one thing that has happened.
type entry struct {
	At          time.Time
	Tone, Title string
	// Quote is a person's reason, and Lines say more. Refused is why a decision had no effect.
	Quote, Refused string
	Lines          []string
	// URL is a page with more about it.
	URL string
	// Evidence is that of a hold, where it is at hand.
	Evidence *release.PastHold
}

// day has its entries, newest first.
type day struct {
	Date    string
	Entries []entry
}

// byDay takes entries in the order in which they have happened, as far as their times do not tell.
func byDay(entries []entry) (days []day) {
	slices.SortStableFunc(entries, func(a, b entry) int { return a.At.Compare(b.At) })
	for _, one := range slices.Backward(entries[max(0, len(entries)-mostEntries):]) {
		date := one.At.UTC().Format("Monday, 2 January 2006")
		if len(days) == 0 || days[len(days)-1].Date != date {
			days = append(days, day{Date: date})
		}
		today := &days[len(days)-1]
		today.Entries = append(today.Entries, one)
	}
	return days
}

func rowWithEvidence(status release.Status) release.Revision {
	row := journal.RowOf(status)
	row.Holds, row.Description = status.Holds, status.Description
	return row
}

// releaseEntries joins the revisions that are kept with what only the audit trail tells.
func releaseEntries(at place, history []release.Revision, trail []release.AuditEntry) (entries []entry) {
	for _, row := range history {
		entries = append(entries, runEntries(at, row)...)
	}
	firstKept := time.Now()
	for _, one := range entries {
		if one.At.Before(firstKept) {
			firstKept = one.At
		}
	}
	isKnown := func(one release.AuditEntry) bool {
		return (one.Run != "" || one.Source == "Helm") && !one.At.Before(firstKept.Truncate(time.Second))
	}
	return append(auditEntries(slices.DeleteFunc(slices.Clone(trail), isKnown)), entries...)
}

func runEntries(at place, row release.Revision) (entries []entry) {
	for _, replaced := range row.Replaced {
		earlier := runEntries(at, replaced)
		for i := range earlier {
			earlier[i].URL = "" // its number has gone to another run
		}
		entries = append(entries, earlier...)
	}
	page, name := at.URL("", "revision", strconv.Itoa(row.Revision)), fmt.Sprint("Revision ", row.Revision)
	if row.Operation == release.Uninstall {
		name = "The uninstall"
	}
	if row.StartedBy == "" && row.StartedAt.IsZero() {
		return append(entries, entry{
			At: row.UpdatedAt, Tone: revisionBadge(row).Tone, Title: name + " was made outside Belay", URL: page,
			Lines: lines(row.Chart, row.Description),
		})
	}
	if !row.StartedAt.IsZero() {
		entries = append(entries, entry{
			At: row.StartedAt, Tone: "busy", Title: row.StartedBy + " started " + runName(row), URL: page,
			Quote: row.Reason, Lines: lines(row.Chart, row.ManagedBy),
		})
	}
	for _, hold := range row.Holds {
		entries = append(entries, holdEntry(name, hold))
	}
	for _, decision := range row.Decisions {
		isItsStart := decision.Action == release.ActionRollback && decision.At.Equal(row.StartedAt)
		if !isItsStart {
			entries = append(entries, decisionEntry(decision, strings.ToLower(name)))
		}
	}
	if row.Phase.Ended() {
		entries = append(entries, endEntry(name, row))
	}
	return entries
}

func runName(row release.Revision) string {
	switch row.Operation {
	case release.Uninstall:
		return "the uninstall"
	case release.Rollback:
		return fmt.Sprintf("the rollback to revision %d, as revision %d", row.Target, row.Revision)
	case release.Install:
		return fmt.Sprint("the install, as revision ", row.Revision)
	default:
		return fmt.Sprint("the upgrade to revision ", row.Revision)
	}
}

func holdEntry(name string, hold release.PastHold) entry {
	one := entry{At: hold.Since, Tone: "bad", Title: name + " paused at " + hold.Step}
	one.Lines = lines(describe(hold.Cause))
	switch hold.Cause.Reason {
	case run.ReasonApproval:
		one.Tone, one.Title = "gate", name+" asked for an approval"
	case run.ReasonFrozen:
		one.Tone, one.Title = "gate", name+" met a freeze"
	}
	if hold.Answer != nil && len(hold.Events)+len(hold.Logs)+len(hold.Changed) > 0 {
		one.Evidence = &hold
	}
	return one
}

func endEntry(name string, row release.Revision) entry {
	one := entry{At: row.UpdatedAt, Tone: revisionBadge(row).Tone, Title: name + " " + words.Ending(row.Phase)}
	if run.WasRolledBack(row.Phase, row.Decisions) {
		one.Title = name + " was ended by the rollback"
	}
	if row.Phase == release.Refused && row.Cause != nil {
		one.Lines = lines(describe(*row.Cause))
	}
	if row.Phase == release.Succeeded && len(row.Late) > 0 {
		one.Lines = append(one.Lines, "Not ready: "+text.List(row.Late, 10))
	}
	if row.Phase == release.Succeeded && len(row.LeftOut) > 0 {
		var omitted []string
		for _, omission := range row.LeftOut {
			omitted = append(omitted, omission.String())
		}
		one.Lines = append(one.Lines, "Skipped: "+text.List(omitted, 10))
	}
	return one
}

// decisionEntry is for a decision on the run or the fleet of that name.
func decisionEntry(d release.Decision, on string) entry {
	one := entry{At: d.At, Tone: "person", Quote: d.Reason, Refused: adviceOf(d.Refused).Plain}
	one.Title = fmt.Sprintf("%s chose %s for %s", nameOf(d.By, d.Claimed), d.Action, cmp.Or(d.For, on))
	if d.Refused != "" {
		one.Tone, one.Refused = "idle", cmp.Or(one.Refused, d.Refused)
	}
	for _, part := range [][2]string{{"It set ", d.Set}, {"It overrode ", d.Overrides}, {"It came through ", d.Via}} {
		if part[1] != "" {
			one.Lines = append(one.Lines, part[0]+part[1])
		}
	}
	return one
}

func auditEntries(trail []release.AuditEntry) (entries []entry) {
	for _, e := range trail {
		title := fmt.Sprintf("%s: %s", nameOf(e.By, e.Claimed), e.Action)
		if e.Result != release.AuditDone {
			title += ", " + strings.ToLower(e.Result)
		}
		if e.Revision > 0 {
			title += fmt.Sprintf(" (revision %d)", e.Revision)
		}
		entries = append(entries, entry{
			At: e.At, Tone: "person", Title: title, Quote: e.Reason, Lines: lines(e.Detail),
		})
	}
	return entries
}

func fleetEntries(status release.FleetStatus) (entries []entry) {
	present := release.FleetRollout{
		Chart: status.Chart, Input: status.Input, StartedBy: status.StartedBy, StartedAt: status.StartedAt,
		Decisions: status.Decisions,
	}
	for _, rollout := range append(slices.Clone(status.Earlier), present) {
		if !rollout.StartedAt.IsZero() {
			title := rollout.StartedBy + " applied " + fleet.InputName(rollout.Chart, rollout.Input)
			entries = append(entries, entry{At: rollout.StartedAt, Tone: "busy", Title: title})
		}
		for _, decision := range rollout.Decisions {
			entries = append(entries, decisionEntry(decision, "the fleet"))
		}
	}
	for _, event := range status.Events {
		entries = append(entries, memberEntry(event))
	}
	return entries
}

func memberEntry(event release.FleetEvent) entry {
	const most = 10
	who := strings.Join(event.Members[:min(len(event.Members), most)], ", ")
	if event.Count > most {
		who += fmt.Sprintf(" and %d more", event.Count-most)
	}
	if event.Decision != nil {
		return decisionEntry(*event.Decision, "the run of "+who+" alone")
	}
	what := map[release.Phase]string{
		release.Running: "started or continued", release.Paused: "paused",
		release.AwaitingApproval: "asked for an approval",
	}[event.Phase]
	what = "the run " + cmp.Or(what, words.Ending(event.Phase))
	if event.IsRollback {
		what = strings.Replace(what, "run", "rollback", 1)
	}
	one := entry{At: event.At, Tone: badgeOf(event.Phase, false).Tone, Title: "T" + what[1:] + " on " + who}
	one.Lines = lines(inConsoleWords.Replace(event.Cause))
	if event.Wave > 0 {
		one.Title = fmt.Sprintf("Wave %d: %s on %s", event.Wave, what, who)
	}
	if event.Wave > 0 && event.IsRollback { // which has waves of its own
		one.Title = "The rollback's w" + one.Title[1:]
	}
	if event.Until.Sub(event.At) >= time.Minute {
		one.Lines = append(one.Lines, "The last of them at "+clock(event.Until))
	}
	return one
}

func nameOf(name string, isClaimed bool) string {
	if isClaimed {
		return name + " (name not verified)"
	}
	return name
}

// lines leaves out those that are empty.
func lines(all ...string) []string {
	return slices.DeleteFunc(all, func(line string) bool { return line == "" })
}
