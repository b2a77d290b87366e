// Package proposal stores a plan of belay apply while it awaits approval, and then the decision on it. Each release has
// its own Secret, which is deleted once a run has recorded the approval. The Secret has masked diffs and digests, but
// no chart and no values.
package proposal

import (
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// Proposal is one release's part of a plan.
type Proposal struct {
	// ID is the same for all that are to be approved together.
	ID        string `json:"id"`
	Namespace string `json:"namespace"`
	Release   string `json:"release"`
	// Authors have shaped it, and the first of them is its run's starter.
	Authors []run.Person `json:"authors"`
	Since   time.Time    `json:"since"`
	// With has the releases of its plan, as NAMESPACE/NAME.
	With []string `json:"with"`

	// AskedAt is when the latest command that has proposed it began. Paths and InNamespace are what that was given.
	AskedAt     time.Time `json:"askedAt"`
	Paths       []string  `json:"paths"`
	InNamespace string    `json:"inNamespace"`
	// AttendedUntil is how long that command waits, to carry out an approval itself.
	AttendedUntil time.Time `json:"attendedUntil,omitzero"`

	Subject
	// Options and Redeploy are what the command has added to the file.
	Options  release.SetOptions `json:"options"`
	Redeploy bool               `json:"redeploy,omitempty"`

	// Shown is what its approver is shown, and Review is what the run compares its own plan with.
	Shown  release.SetRelease `json:"shown"`
	Review bundle.Review      `json:"review"`
	// AuditFor is that of the cluster's policy, as it was when the release was planned.
	AuditFor time.Duration `json:"auditFor,omitempty"`
	// Answer is an approval or an abort, once there is one.
	Answer *release.Decision `json:"answer,omitempty"`

	// Home is the namespace that its Secret is in, and version is that Secret's when it was read.
	Home    string `json:"-"`
	version string
}

// Subject is what a plan is for.
type Subject struct {
	// File is a digest of what the files say of the release. Input is one of the chart and the values that this has
	// come to, or empty if those could not be read yet.
	File  string `json:"file"`
	Input string `json:"input,omitempty"`
	// OpenRun is the ID of the run that was open then, if there was one.
	OpenRun string `json:"openRun,omitempty"`
}

// IsOpen reports whether it awaits an answer. Like the two below, it is false for nil.
func (p *Proposal) IsOpen() bool { return p != nil && p.Answer == nil }

// IsApproved reports whether a person has approved it.
func (p *Proposal) IsApproved() bool {
	return p != nil && p.Answer != nil && p.Answer.Action == release.ActionApprove
}

// IsAborted reports whether a person has turned it down.
func (p *Proposal) IsAborted() bool {
	return p != nil && p.Answer != nil && p.Answer.Action == release.ActionAbort
}

// Approval is what a run is given, or nil if there is none.
func (p *Proposal) Approval() *bundle.Approval {
	if !p.IsApproved() {
		return nil
	}
	return &bundle.Approval{Review: p.Review, Decision: *p.Answer}
}
