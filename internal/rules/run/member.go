package run

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Generation puts a fleet's orders in sequence.
type Generation struct {
	// Apply rises with each apply. It is the time in milliseconds where that is higher, so that it also orders the
	// applies of a fleet whose journal was lost.
	Apply int64 `json:"apply"`
	// Fix counts the fixes and rollbacks since.
	Fix int `json:"fix,omitempty"`
}

// After reports whether g is the newer one.
func (g Generation) After(other Generation) bool {
	return g.Apply > other.Apply || g.Apply == other.Apply && g.Fix > other.Fix
}

// OfResource is the name in the Membership of a BelayRelease's runs. No fleet can have it.
const OfResource = "BelayRelease"

// Membership records which input a run was given by its fleet, or by its BelayRelease.
type Membership struct {
	// Name is that of the fleet, or OfResource.
	Name string `json:"name"`
	// File is the digest of the input, such as a member's share of the fleet file. Fixes are the IDs of those on top.
	File  string   `json:"file"`
	Fixes []string `json:"fixes,omitempty"`
	// FixedBy are those who have given a fleet the fixes.
	FixedBy []Person `json:"fixedBy,omitempty"`
	// Amended is set once a person has fixed the run directly.
	Amended bool `json:"amended,omitempty"`
	// Before is the last revision that succeeded before the file's input came, to which a rollback of the fleet
	// returns.
	Before int `json:"before,omitempty"`
	// BeforeChart is that revision's chart, if it is known.
	BeforeChart string `json:"beforeChart,omitempty"`
	// Watcher is the workflow to tell when the run goes on hold, continues or ends, and Member is the run's name there.
	Watcher string `json:"watcher,omitempty"`
	Member  string `json:"member"`
	// Generation is that of the order which brought the input. The member takes no order of an older one.
	Generation Generation `json:"generation,omitzero"`
}

// IsOfFleet is false for nil.
func (m *Membership) IsOfFleet() bool { return m != nil && m.Name != OfResource }

// IsOfResource is false for nil.
func (m *Membership) IsOfResource() bool { return m != nil && m.Name == OfResource }

// Report tells a fleet how one of its members stands.
type Report struct {
	Member    string            `json:"member"`
	Namespace string            `json:"namespace,omitempty"`
	Revision  int               `json:"revision,omitempty"`
	Seq       int               `json:"seq,omitempty"`
	Run       string            `json:"run,omitempty"`
	Phase     release.Phase     `json:"phase,omitempty"`
	Cause     *release.Cause    `json:"cause,omitempty"`
	ErrorCode ErrorCode         `json:"fault"`
	Chart     string            `json:"chart,omitempty"`
	Operation release.Operation `json:"operation,omitempty"`
	// These five are those of the run's Membership. File is empty for a run that no fleet started.
	File       string     `json:"file,omitempty"`
	Fixes      []string   `json:"fixes,omitempty"`
	Amended    bool       `json:"amended,omitempty"`
	Before     int        `json:"before,omitempty"`
	Generation Generation `json:"generation,omitzero"`

	Hold      string         `json:"hold,omitempty"`
	Suggested release.Action `json:"suggested,omitempty"`
	Shortfall string         `json:"shortfall,omitempty"`
	// CannotSkip is set at a hold that has nothing to continue without.
	CannotSkip bool `json:"cannotSkip,omitempty"`
	// Skipped is set if a person has let the run continue without something that failed.
	Skipped bool `json:"skipped,omitempty"`
	// IsHeldBack is set while the run waits for an approval or a freeze, and has changed nothing.
	IsHeldBack bool `json:"heldBack,omitempty"`
	// Barred are those who may not approve it.
	Barred []string `json:"barred,omitempty"`
	// At is when the run came to stand so, and Own are the last decisions that people have made on it directly.
	At  time.Time          `json:"at,omitzero"`
	Own []release.Decision `json:"own,omitempty"`
	// These are the run's, and BeforeChart is that of its Membership. An unapplied run has
	// written no object, and an untouched one has run no hook either.
	LastGood      int    `json:"lastGood,omitempty"`
	Target        int    `json:"target,omitempty"`
	BeforeChart   string `json:"beforeChart,omitempty"`
	IsUntouched   bool   `json:"untouched,omitempty"`
	IsUnapplied   bool   `json:"unapplied,omitempty"`
	TakesNoValues bool   `json:"takesNoValues,omitempty"`
	// Only a look at the member tells these two: that its run is in another Temporal, which reports to nobody here,
	// and that its objects have become ready since they failed.
	Elsewhere bool `json:"elsewhere,omitempty"`
	Healed    bool `json:"healed,omitempty"`
}

// Report is the state as a fleet sees it.
func (s State) Report() Report {
	report := Report{Run: s.ID, Seq: s.Seq, Namespace: s.Namespace, Revision: s.Revision, Phase: s.Phase}
	report.Chart = s.Plan.Chart
	report.Operation = s.Operation
	report.At, report.LastGood, report.Target = s.UpdatedAt, s.LastGood, s.Target
	if s.TakesApproval() {
		report.Barred = s.Plan.Policy.Barred(s.Authors())
	}
	report.TakesNoValues = s.Plan.TakesNoValues
	if s.Phase != release.Succeeded {
		report.IsUntouched, report.IsUnapplied = !s.HasChanged(), !s.MayHaveApplied()
	}
	report.Skipped = s.hasSkipped()
	report.IsHeldBack = s.TakesApproval() && !s.HasChanged()
	if s.Phase.Held() || s.Phase == release.Refused {
		report.Cause = new(s.Evidence.Cause())
		report.ErrorCode = s.Evidence.ErrorCode
	}
	if s.Phase == release.Succeeded {
		const longest = 200 // a fleet keeps one for each member
		report.Shortfall = text.Cap(strings.TrimPrefix(s.Shortfall(), "; "), longest)
	}
	if s.Hold != nil {
		report.Hold = s.Hold.ID
		report.Suggested = s.Hold.Suggested
		report.CannotSkip = !slices.Contains(s.Hold.Choices, release.ActionSkip)
	}
	if s.Membership != nil {
		report.Member = s.Membership.Member
		report.File = s.Membership.File
		report.Fixes = s.Membership.Fixes
		report.Before = s.Membership.Before
		report.BeforeChart = s.Membership.BeforeChart
		report.Own = s.ownDecisions()
		report.Amended = s.Membership.Amended
		report.Generation = s.Membership.Generation
	}
	return report
}

// ViaFleet is the Via of what a fleet does to its members' runs.
func ViaFleet(name string) string { return "the fleet " + name }

func (s State) ownDecisions() []release.Decision {
	const most = 5
	if !s.Membership.IsOfFleet() {
		return nil
	}
	own := without(s.Decisions, func(d release.Decision) bool { return d.Via == ViaFleet(s.Membership.Name) })
	return own[max(0, len(own)-most):]
}
