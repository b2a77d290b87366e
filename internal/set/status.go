package set

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/release"
)

// The reasons that only a release of a set has.
const (
	reasonFileDiffers = "FileDiffers"
	reasonOpenRun     = "OpenRun"
)

// byUrgency has the phases that need a person. A set has the first of them that any of its releases has.
var byUrgency = []release.Phase{
	release.Paused, release.AwaitingApproval, release.Refused, release.Aborted, release.Superseded,
}

// phaseOf is that of a set in which no more is being done.
func phaseOf(releases []release.SetRelease) release.Phase {
	has := func(phase release.Phase) bool {
		return slices.ContainsFunc(releases, func(one release.SetRelease) bool { return one.Phase == phase })
	}
	waitsForSuspended := func(one release.SetRelease) bool {
		return slices.ContainsFunc(releases, func(other release.SetRelease) bool {
			return other.Phase == release.Suspended && slices.Contains(one.WaitsFor, other.Namespace+"/"+other.Release)
		})
	}
	isUnfinished := func(one release.SetRelease) bool {
		return one.Phase.Moving() || one.Phase == release.Pending && len(one.WaitsFor) == 0
	}
	switch urgent := slices.IndexFunc(byUrgency, has); {
	case urgent >= 0:
		return byUrgency[urgent]
	case slices.ContainsFunc(releases, waitsForSuspended):
		return release.Paused
	case slices.ContainsFunc(releases, isUnfinished):
		return release.Running
	default:
		return release.Succeeded
	}
}

func phaseOfPlan(releases []release.SetRelease) release.Phase {
	phase := release.Unchanged
	for _, one := range releases {
		if one.Phase == release.Refused {
			return release.Refused
		}
		if one.Phase != release.Unchanged && one.Phase != release.Suspended || one.Drift != nil {
			phase = release.Pending
		}
	}
	return phase
}

// isDone reports whether a release is deployed and ready, so that those after it may have their turn.
func isDone(one release.SetRelease) bool {
	isDeployed := one.Phase == release.Succeeded || one.Phase == release.Unchanged
	return isDeployed && (one.Status == nil || len(one.Status.Late) == 0)
}

func (s *Set) status() release.SetStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.snapshot()
	status.Phase = phaseOf(status.Releases)
	if s.isOutdated() && status.Phase == release.AwaitingApproval { // it is the newer command's plan that does
		status.Phase = release.Superseded
	}
	if slices.ContainsFunc(status.Releases, func(one release.SetRelease) bool {
		return one.Phase == release.AwaitingApproval && (one.Status == nil || one.Plan != nil)
	}) {
		status.Proposal = s.proposed
	}
	return status
}

func (s *Set) snapshot() release.SetStatus {
	status := release.SetStatus{Phase: release.Running, Warnings: slices.Clone(s.warnings)}
	for _, m := range s.members {
		status.Releases = append(status.Releases, m.shown)
	}
	return status
}

func (s *Set) warn(warning string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warnings = append(s.warnings, warning)
}

func (s *Set) shownOf(m *member) release.SetRelease {
	s.mu.Lock()
	defer s.mu.Unlock()
	return m.shown
}

// show changes what is shown of a member, and tells the caller.
func (s *Set) show(m *member, edit func(*release.SetRelease)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.shown.WaitsFor = nil
	edit(&m.shown)
	s.each(s.snapshot())
}

func (s *Set) showPhase(m *member, phase release.Phase) {
	s.show(m, func(shown *release.SetRelease) { shown.Phase = phase })
}

// showResuming comes before a decision on the member's run, so that a caller that is stopped then pauses that run.
func (s *Set) showResuming(m *member) {
	s.show(m, func(shown *release.SetRelease) {
		shown.Phase, shown.Cause, shown.Status = release.Running, nil, nil
	})
}

// showCause is for a member that will not get the run of its plan.
func (s *Set) showCause(m *member, phase release.Phase, cause release.Cause) {
	s.show(m, func(shown *release.SetRelease) {
		shown.Phase, shown.Cause, shown.Plan, shown.Status = phase, &cause, nil, s.openRunOf(m)
	})
}

// openRunOf is the status of the run that the member was last found with, or nil if that has ended.
func (s *Set) openRunOf(m *member) *release.Status {
	if m.found.Journal == nil || m.found.Seen.Phase.Ended() {
		return nil
	}
	return new(s.runs.StatusOf(m.found.Journal))
}

func (s *Set) showRun(m *member, status release.Status) {
	if status.Phase == release.Refused && status.Cause != nil {
		status.Cause = new(resource.InTermsOfTheSpec(*status.Cause))
	}
	s.show(m, func(shown *release.SetRelease) {
		shown.Phase, shown.Cause, shown.Plan, shown.Status = status.Phase, status.Cause, nil, &status
	})
}

func causeOf(err error) release.Cause {
	cause := trouble.Classify(err).Cause
	if cause.Reason == "Failed" {
		cause.Reason = run.ReasonBadInput
	}
	return resource.InTermsOfTheSpec(cause)
}

func (s *Set) showRefusal(m *member, err error) { s.showCause(m, release.Refused, causeOf(err)) }

func (s *Set) showOutdated(m *member, err error) {
	m.isOutdated = true
	s.showCause(m, release.Superseded, release.Cause{Reason: run.ReasonOvertaken, Message: err.Error()})
}

func (s *Set) showNotPlanned(m *member, err error) {
	cause := causeOf(err)
	cause.Reason = reasonNotPlanned
	s.showCause(m, release.Pending, cause)
}

// showPlan takes the refusal that has come with the plan, or nil.
func (s *Set) showPlan(m *member, plan release.Plan, refusal error) {
	s.show(m, func(shown *release.SetRelease) {
		shown.Phase, shown.Cause, shown.Plan, shown.Status = release.Pending, nil, &plan, s.openRunOf(m)
		if refusal != nil {
			shown.Phase, shown.Cause = release.Refused, new(causeOf(refusal))
			plan.Refused = shown.Cause.String()
		}
		if plan.Release == "" { // it has not come to a plan
			shown.Plan = nil
		}
	})
}

// showStanding shows a member that gets no new run from this command.
func (s *Set) showStanding(m *member) {
	switch {
	case m.need.hasInput():
		s.show(m, func(shown *release.SetRelease) {
			shown.Phase, shown.Cause, shown.Plan, shown.Status = release.Unchanged, nil, nil, nil
		})
	case m.need == needsRedeploy && s.termsFor(m).isAborted:
		s.showAborted(m)
	case m.need == needsRedeploy:
		phase, cause := resource.WhyTakenAway(m.found)
		cause.Hint = s.redeployHint(m)
		s.showCause(m, phase, cause)
	case m.need == needsHookChoice:
		cause := s.goalFor(m).WhyHookChoice(m.found)
		cause.Hint = "run belay apply with --rerun-hooks or --keep-hooks, or set spec.changedHooks"
		s.showCause(m, release.Paused, cause)
	case m.found.Seen.Phase.Held():
		status := s.runs.StatusOf(m.found.Journal)
		if m.found.Seen.File != m.input.Digest() {
			status.Warnings = append(status.Warnings, "this run cannot continue with the file, "+
				"so the file is deployed only after someone has decided on the run")
		}
		s.showRun(m, status)
	default:
		s.show(m, func(shown *release.SetRelease) { shown.Phase, shown.Status = release.Pending, s.openRunOf(m) })
	}
}

func (s *Set) showAborted(m *member) {
	s.showCause(m, release.Aborted, release.Cause{
		Reason: string(release.Aborted), Message: "its plan was rejected: " + m.proposal.Answer.String(),
		Hint: s.redeployHint(m),
	})
}

func (s *Set) redeployHint(m *member) string {
	return "this file is not deployed again unless you add " + s.redeployFlag(m)
}

func (s *Set) redeployFlag(m *member) string {
	if len(s.where(func(other *member) bool { return other.file.Name == m.file.Name })) > 1 {
		return "--redeploy " + m.key().String()
	}
	return "--redeploy " + m.file.Name
}

func (s *Set) showDiffers(m *member) {
	s.showCause(m, release.AwaitingApproval, release.Cause{
		Reason:  reasonFileDiffers,
		Message: "its file is not the one that was planned, so it was not approved",
		Hint:    "approve with the files that were planned, or plan these with belay apply --require-approval",
	})
}

func (s *Set) showWaitingFor(m *member, open release.Status) {
	cause := release.Cause{
		Reason: reasonOpenRun,
		Message: fmt.Sprintf("waiting for the %s to revision %d that %s started at %s",
			open.Operation, open.Revision, open.StartedBy, open.StartedAt.UTC().Format(time.RFC3339)),
	}
	s.show(m, func(shown *release.SetRelease) { shown.Cause = &cause })
}

func (s *Set) showBlocked(m *member, waitsFor []string) {
	mayNeedRun := m.need.mayNeedRun() || m.need == needsInput
	if !mayNeedRun {
		s.showStanding(m)
	}
	s.show(m, func(shown *release.SetRelease) {
		if mayNeedRun || shown.Phase == release.Pending {
			shown.Phase, shown.WaitsFor, shown.Status = release.Pending, waitsFor, s.openRunOf(m)
		}
	})
}
