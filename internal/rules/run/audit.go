package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// FormerChart is one that a run had until a fix.
type FormerChart struct {
	Chart  string `json:"chart"`
	Digest string `json:"digest,omitempty"`
	// Until is when the fix was made.
	Until time.Time `json:"until"`
}

// noteFormerChart follows the record of a fix that has led to the plan.
func (s *State) noteFormerChart(next Plan) {
	if was := s.Plan; was.Chart != "" && (was.Chart != next.Chart || was.ChartDigest != next.ChartDigest) {
		former := FormerChart{Chart: was.Chart, Digest: was.ChartDigest, Until: s.Decisions[len(s.Decisions)-1].At}
		s.FormerCharts = append(slices.Clone(s.FormerCharts), former)
	}
}

// AuditEntries tell of the run so far: its start, its decisions with any others that were refused, and its end. An
// entry keeps its ID as the run continues.
//
// They have no message of a cause or of a refusal, since those can quote values.
func (s *State) AuditEntries(refusedElsewhere ...release.Decision) []release.AuditEntry {
	entries := []release.AuditEntry{s.runEntry(startEntry, release.AuditStarted, s.StartedAt)}
	for _, decision := range slices.Concat(s.Decisions, refusedElsewhere) {
		entries = append(entries, s.decisionEntry(decision))
	}
	if s.Phase.Ended() {
		end := s.runEntry(endEntry, string(s.Phase), s.UpdatedAt)
		end.Detail = JoinParts(end.Detail, s.endDetail())
		entries = append(entries, end)
	}
	return entries
}

// The IDs of a run's own two entries, after that of the run.
const (
	startEntry = "start"
	endEntry   = "end"
)

// IsStartOrEnd tells a run's own entries from its decisions.
func IsStartOrEnd(entry release.AuditEntry) bool {
	return entry.ID == entry.Run+"/"+startEntry || entry.ID == entry.Run+"/"+endEntry
}

// entry has what all of the run's entries of that time share.
func (s *State) entry(id string, at time.Time) release.AuditEntry {
	entry := release.AuditEntry{
		At:          at.UTC(),
		Namespace:   s.Namespace,
		Release:     s.Release,
		Revision:    s.Revision,
		Chart:       s.Plan.Chart,
		ChartDigest: s.Plan.ChartDigest,
		CIURL:       text.Line(s.Options.CIURL, 500),
		Run:         s.ID,
		ID:          s.ID + "/" + id,
	}
	if s.Operation != release.Uninstall {
		entry.RecordUID = s.RecordUID
	}
	if i := slices.IndexFunc(s.FormerCharts, func(c FormerChart) bool { return at.Before(c.Until) }); i >= 0 {
		entry.Chart, entry.ChartDigest = s.FormerCharts[i].Chart, s.FormerCharts[i].Digest
	}
	switch {
	case s.Membership.IsOfFleet():
		entry.Source = "fleet " + s.Membership.Name
	case s.Membership.IsOfResource():
		entry.Source = "BelayRelease " + s.Namespace + "/" + s.Release
	}
	return entry
}

func (s *State) runEntry(id, result string, at time.Time) release.AuditEntry {
	entry := s.entry(id, at)
	entry.Action, entry.Result = string(s.Operation), result
	entry.By, entry.Claimed = s.StartedBy, s.StarterUnverified
	entry.Reason = JoinParts(s.Reason, text.Line(s.Options.Description, 500))
	if s.Operation == release.Rollback {
		entry.Detail = fmt.Sprint("to revision ", s.Target)
	}
	return entry
}

func (s *State) decisionEntry(decision release.Decision) release.AuditEntry {
	id := cmp.Or(text.Line(decision.ID, 200), string(decision.Action)+"-"+decision.At.Format(time.RFC3339Nano))
	entry := s.entry("decision/"+id, decision.At)
	entry.Action, entry.Result = string(decision.Action), release.AuditDone
	entry.By, entry.Claimed, entry.Reason = decision.By, decision.Claimed, decision.Reason
	if decision.Refused != "" {
		entry.Result = string(release.Refused)
		return entry
	}
	for _, hold := range s.PastHolds {
		if hold.ID == decision.Hold {
			entry.Detail = fmt.Sprintf("at %s (%s)", hold.Step, JoinParts(hold.Cause.Reason, hold.Cause.Object))
		}
	}
	if decision.Set != "" {
		entry.Detail = JoinParts(entry.Detail, "set "+decision.Set)
	}
	if decision.Overrides != "" {
		entry.Detail = JoinParts(entry.Detail, "overrode "+decision.Overrides)
	}
	return entry
}

// endDetail names what a run that has succeeded went on without, or the reason of one that has not.
func (s *State) endDetail() string {
	if s.Phase != release.Succeeded {
		return s.Evidence.Cause().Reason
	}
	lacking := object.Labels(s.Objects.Late(), s.Namespace)
	for _, omission := range s.Omissions() {
		lacking = append(lacking, cmp.Or(omission.Object, omission.Step))
	}
	if len(lacking) == 0 {
		return ""
	}
	return text.Line("skipped or not ready: "+text.List(lacking, 20), 2000)
}

// JoinParts joins those that are not empty into one line of a record.
func JoinParts(parts ...string) string {
	return strings.Join(without(parts, func(part string) bool { return part == "" }), "; ")
}
