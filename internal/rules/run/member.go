package run

import (
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Generation puts a fleet's orders in sequence. It is zero in those of a fleet's state of format 1.
type Generation struct {
	// Apply rises with each apply. It is the time in milliseconds where that is higher, so that it also rises among
	// machines that cannot read the fleet's journal.
	Apply int64 `json:"apply"`
	// Fix counts the fixes and rollbacks since.
	Fix int `json:"fix,omitempty"`
}

// After reports whether g is the newer one.
func (g Generation) After(other Generation) bool {
	return g.Apply > other.Apply || g.Apply == other.Apply && g.Fix > other.Fix
}

// Membership records which input of a fleet a member was given.
type Membership struct {
	Name string `json:"name"`
	// File is the digest of the member's share of the fleet file, and Fixes are the IDs of the fixes on top.
	File  string   `json:"file"`
	Fixes []string `json:"fixes,omitempty"`
	// Amended is set once a person has fixed the run directly.
	Amended bool `json:"amended,omitempty"`
	// Before is the last revision that succeeded before the file's input came, to which a rollback of the fleet
	// returns.
	Before int `json:"before,omitempty"`
	// Watcher is the workflow to tell when the run holds, goes on or ends, and Member is the run's name there.
	Watcher string `json:"watcher,omitempty"`
	Member  string `json:"member"`
	// Generation is that of the order which brought the input. The member takes no order of an older one.
	Generation Generation `json:"generation,omitzero"`
}

// FleetNotifies reports whether the run's fleet tells people of it, so that the run itself must not.
func (m *Membership) FleetNotifies() bool { return m != nil && m.Generation != Generation{} }

// InputLayer is one part of the input that a fleet gives to a member, as a packed bundle.Input.
type InputLayer struct {
	Digest string `json:"digest,omitempty"`
	// Data is empty where it is kept by its digest: in the embedded engine's folder, or once in the fleet's state.
	Data []byte `json:"data,omitempty"`
	// Values are those of a signal, which come unpacked.
	Values release.Values `json:"values,omitempty"`
}

// FleetFix is values on top of a fleet file's. A member's journal keeps those that it was given.
type FleetFix struct {
	ID string `json:"id"`
	InputLayer
	// Everyone is set unless the fix was for chosen members.
	Everyone bool `json:"everyone,omitempty"`
	// Answer has the rest of the decision, for the members that are fixed in place.
	Answer release.Answer `json:"answer,omitzero"`
	// Confirmed is set if an API server has confirmed the name in the answer.
	Confirmed bool `json:"confirmed,omitempty"`
}

// Report tells a fleet how one of its members stands.
type Report struct {
	Member    string         `json:"member"`
	Namespace string         `json:"namespace,omitempty"`
	Revision  int            `json:"revision,omitempty"`
	Seq       int            `json:"seq,omitempty"`
	Run       string         `json:"run,omitempty"`
	Phase     release.Phase  `json:"phase,omitempty"`
	Cause     *release.Cause `json:"cause,omitempty"`
	Fault     Fault          `json:"fault"`
	Chart     string         `json:"chart,omitempty"`
	// These five are those of the run's Membership. File is empty for a run that no fleet started.
	File       string     `json:"file,omitempty"`
	Fixes      []string   `json:"fixes,omitempty"`
	Amended    bool       `json:"amended,omitempty"`
	Before     int        `json:"before,omitempty"`
	Generation Generation `json:"generation,omitzero"`

	Hold      string `json:"hold,omitempty"`
	Shortfall string `json:"shortfall,omitempty"`
}

// Report is the state as a fleet sees it.
func (s State) Report() Report {
	report := Report{Run: s.ID, Seq: s.Seq, Namespace: s.Namespace, Revision: s.Revision, Phase: s.Phase}
	report.Chart = s.Plan.Chart
	if s.Phase.Held() || s.Phase == release.Refused {
		report.Cause = new(s.Evidence.Cause())
		report.Fault = s.Evidence.Fault
	}
	if s.Phase == release.Succeeded {
		const longest = 200 // a fleet keeps one for each member
		report.Shortfall = text.Cap(strings.TrimPrefix(s.Shortfall(), "; "), longest)
	}
	if s.Hold != nil {
		report.Hold = s.Hold.ID
	}
	if s.Fleet != nil {
		report.Member = s.Fleet.Member
		report.File = s.Fleet.File
		report.Fixes = s.Fleet.Fixes
		report.Before = s.Fleet.Before
		report.Amended = s.Fleet.Amended
		report.Generation = s.Fleet.Generation
	}
	return report
}
