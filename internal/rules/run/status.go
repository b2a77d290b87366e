package run

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Status is the public view of the state. The journal adds what history must not carry: logs, diffs and notes.
func (s State) Status() release.Status {
	status := release.Status{
		Release:     s.Release,
		Namespace:   s.Namespace,
		Revision:    s.Revision,
		Operation:   s.Operation,
		Chart:       s.Plan.Chart,
		ChartDigest: s.Plan.ChartDigest,
		Phase:       s.Phase,
		StartedBy:   s.StartedBy,
		StartedAt:   s.StartedAt,
		UpdatedAt:   s.UpdatedAt,
		Description: text.Line(s.Options.Description, 2000),
		CIURL:       text.Line(s.Options.CIURL, 500),
		Reason:      s.Reason,
		Target:      s.Target,
		Prospects:   s.prospects(),
		Holds:       s.holds(),
		Late:        object.Labels(s.Objects.Late(), s.Namespace),
		Unchecked:   s.Unchecked(),
		LeftOut:     s.Omissions(),
		Steps:       PublicSteps(s.Steps),
		Serving:     cmp.Or(s.Evidence.Serving, s.untouched()),
		Hold:        s.Hold,
		Events:      append([]release.Event{}, s.Evidence.Events...),
		Decisions:   append([]release.Decision{}, s.Decisions...),
		Warnings:    slices.Concat(s.Plan.Warnings, s.Warnings),
		WorkflowID:  s.Lease.WorkflowID,
		ConsoleURL:  s.Plan.Policy.PageURL(ReleasePages, s.Namespace, s.Release),
	}
	if s.Lease.Account != "" {
		status.ManagedBy = "BelayRelease " + s.Namespace + "/" + s.Release
	}
	if s.Offered != nil && s.Hold != nil {
		status.Warnings = append(status.Warnings, "a newer change is waiting, and it changes a hook that has run; "+
			"to continue with it, run belay fix with only --rerun-hooks or --keep-hooks")
	}
	if m := s.Membership; m.IsOfFleet() && s.Hold != nil {
		status.Warnings = append(status.Warnings, fmt.Sprintf("this is the member %s of the fleet %s, and a decision "+
			"here is for this member alone; to decide for all members, see belay fleet status %[2]s", m.Member, m.Name))
	}
	for _, step := range s.Steps {
		if step.Kept {
			warning := "a fix changed the hook " + step.ID + ", and its new version was not run"
			status.Warnings = append(status.Warnings, warning)
		}
	}
	if s.Phase == release.Succeeded && s.SawNothingReady() {
		status.Warnings = slices.Insert(status.Warnings, 0,
			"it was applied and not waited for, so nothing was seen ready; --wait does that")
	}
	if causes := s.Evidence.Causes; len(causes) > 0 {
		status.Cause = new(causes[0])
		status.OtherCauses = causes[1:]
	}
	if s.IsFrozen() {
		status.Freezes = s.Evidence.Freezes
	}
	if s.Phase == release.AwaitingApproval {
		status.Changes = s.Plan.Changes
	}
	return status
}

// untouched says what still serves, for a run that has paused before it changed any object.
func (s State) untouched() string {
	changesNothingYet := s.Phase == release.Paused && !s.MayHaveApplied() && s.Operation != release.Uninstall
	switch {
	case !changesNothingYet || s.LastGood == 0:
		return ""
	case s.LastGood == s.Revision-1:
		return fmt.Sprintf("revision %d still serves, since no object has been changed", s.LastGood)
	default:
		return fmt.Sprintf("what revision %d left still serves, since no object has been changed", s.Revision-1)
	}
}

// Description is the line that Helm shows for the run's record while it is held or aborted.
func (s State) Description() string {
	switch {
	case s.Phase == release.AwaitingApproval:
		return fmt.Sprintf("Belay paused for approval at %s: %s", s.Hold.Step, s.Evidence.Cause().Message)
	case s.Phase == release.Paused:
		return fmt.Sprintf("Belay paused at %s: %s", s.Hold.Step, s.Evidence.Cause().Message)
	case s.Phase == release.Aborted && s.Operation == release.Uninstall:
		return "Its uninstall was aborted in Belay"
	case s.Phase == release.Aborted:
		return "Aborted in Belay; nothing was rolled back"
	case s.Phase.Ended():
		return "Ended by a later run"
	}
	return fmt.Sprintf("Belay %s in progress", s.Operation)
}
