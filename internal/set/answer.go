package set

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/audit"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Approve approves all that awaits approval with the input of its file: the set's plan, and each run that has asked by
// itself. With answer.Hold, it approves only the plan or the hold of that ID. It then continues as Apply does, but
// deploys nothing that has not been approved. With answer.OverrideFreeze, it lets each of those runs through a freeze.
func (s *Set) Approve(
	ctx context.Context, answer release.Answer, each func(release.SetStatus),
) (release.SetStatus, error) {
	s.each, s.isApproving = each, true
	if err := run.CheckOverride(release.ActionApprove, answer); err != nil {
		return release.SetStatus{}, &runs.RefusedError{Message: "approve was refused: " + err.Error()}
	}
	if err := s.begin(ctx); err != nil {
		return s.refusedAsAWhole(err)
	}
	planned := s.where(func(m *member) bool { return m.hasPlan(answer.Hold) })
	held := s.where(func(m *member) bool {
		return m.need == needsPerson && m.hasRunAwaitingApproval(answer.Hold) && m.found.Seen.File == m.input.Digest()
	})
	frozen := s.where(func(m *member) bool {
		hold := m.found.Seen.Hold
		return answer.OverrideFreeze && resource.IsFrozen(m.found) && cmp.Or(answer.Hold, hold) == hold
	})
	if len(planned)+len(held)+len(frozen) == 0 {
		return release.SetStatus{}, nothingAwaits(release.ActionApprove, answer.Hold)
	}
	planned = slices.DeleteFunc(planned, func(m *member) bool { return !m.proposal.IsOpen() || s.mustLeave(m) })

	command := s.commandFor(release.ActionApprove, answer)
	if err := s.checkApprover(ctx, command, planned, slices.Concat(held, frozen)); err != nil {
		return release.SetStatus{}, err
	}
	for _, m := range s.members {
		isMeant := answer.Hold == "" || slices.Contains(slices.Concat(planned, held, frozen), m)
		if answer.OverrideFreeze && isMeant {
			m.override = &command
		}
	}
	if err := s.record(ctx, command, planned); err != nil {
		return release.SetStatus{}, err
	}
	err := parallel.Each(held, func(_ int, m *member) error { return s.answerHold(ctx, m, command) })
	if err != nil {
		return release.SetStatus{}, err
	}
	s.leavesToJob.Store(slices.ContainsFunc(s.members, func(m *member) bool {
		return m.proposal.IsApproved() && m.proposal.AttendedUntil.After(s.runs.Cluster.Now())
	}))
	status, err := s.deploy(ctx)
	if slices.ContainsFunc(planned, func(m *member) bool { return m.proposal.IsApproved() }) &&
		(err != nil || status.Phase == release.Refused) {
		status.Warnings = append(status.Warnings,
			"the approval is stored, and the next belay apply deploys what it covers")
	}
	return status, err
}

// Abort turns down all that Approve could approve, whatever the files say by now. It ends no other run. The status has
// those releases.
func (s *Set) Abort(ctx context.Context, answer release.Answer) (release.SetStatus, error) {
	stored, err := s.listProposals(ctx)
	if err != nil {
		return release.SetStatus{}, err
	}
	err = parallel.Each(s.members, func(_ int, m *member) (err error) {
		m.found, err = m.keeper.Look(ctx)
		m.proposal = m.proposalAmong(stored)
		return err
	})
	if err != nil {
		return release.SetStatus{}, err
	}
	planned := s.where(func(m *member) bool { return m.hasPlan(answer.Hold) })
	// A run that has asked by itself is shown together with a plan, and so goes with that.
	holdID := answer.Hold
	if len(planned) > 0 {
		holdID = ""
	}
	held := s.where(func(m *member) bool { return m.hasRunAwaitingApproval(holdID) })
	s.members = s.where(func(m *member) bool { return slices.Contains(planned, m) || slices.Contains(held, m) })
	if len(s.members) == 0 {
		return release.SetStatus{}, nothingAwaits(release.ActionAbort, answer.Hold)
	}
	s.caller.Name, s.caller.Confirmed = s.runs.Whoami(ctx)
	command := s.commandFor(release.ActionAbort, answer)
	if err := s.record(ctx, command, planned); err != nil {
		return release.SetStatus{}, err
	}
	for _, m := range planned {
		s.showAborted(m)
	}
	err = parallel.Each(held, func(_ int, m *member) error {
		err := s.answerHold(ctx, m, command)
		if err == nil {
			m.found.Journal = nil // it has no open run any more
			cause := release.Cause{Reason: string(release.Aborted), Message: "its run was aborted"}
			s.showCause(m, release.Aborted, cause)
		}
		return err
	})
	return s.status(), err
}

// hasPlan reports whether the member has a proposal that stands. id may name the plan.
func (m *member) hasPlan(id string) bool {
	return m.proposal != nil && !m.proposal.IsAborted() && cmp.Or(id, m.proposal.ID) == m.proposal.ID
}

// hasRunAwaitingApproval counts only one that a file has started. id may name its hold.
func (m *member) hasRunAwaitingApproval(id string) bool {
	seen := m.found.Seen
	return seen.Phase == release.AwaitingApproval && seen.File != "" && cmp.Or(id, seen.Hold) == seen.Hold
}

func (s *Set) answerHold(ctx context.Context, m *member, command run.Command) error {
	command.Hold = m.found.Seen.Hold
	_, err := s.runs.Decide(ctx, m.file.Namespace, m.file.Name, command, nil)
	return err
}

// AbortProposed turns down one release's part of a plan, with no file. It reports whether there was one.
func AbortProposed(
	ctx context.Context, controller runs.Controller, namespace, name string, answer release.Answer,
) (bool, error) {
	stored, err := storedFor(ctx, controller.Cluster, namespace)
	at := slices.IndexFunc(stored, func(p *proposal.Proposal) bool {
		return p.Release == name && (&member{proposal: p}).hasPlan(answer.Hold)
	})
	if at < 0 {
		return false, err
	}
	s := &Set{runs: controller, proposals: proposal.Store{Cluster: controller.Cluster}}
	s.caller.Name, s.caller.Confirmed = controller.Whoami(ctx)
	return true, s.record(ctx, s.commandFor(release.ActionAbort, answer), []*member{{proposal: stored[at]}})
}

func nothingAwaits(action release.Action, hold string) error {
	why := "no plan for these files awaits approval; belay apply --require-approval makes one"
	if hold != "" {
		why = fmt.Sprintf("the plan %s does not await approval; belay apply shows the one that does",
			text.Line(hold, 40))
	}
	return &runs.RefusedError{Message: fmt.Sprintf("%s was refused: %s", action, why)}
}

func (s *Set) commandFor(action release.Action, answer release.Answer) run.Command {
	command := run.Command{Action: action, Answer: answer, Via: s.runs.Via}
	if command.By == "" {
		command.By, command.Confirmed = s.caller.Name, s.caller.Confirmed
	}
	return command
}

// checkApprover refuses the whole approval if the policy would refuse any part of it.
func (s *Set) checkApprover(ctx context.Context, command run.Command, planned, held []*member) error {
	var authors []run.Person
	for _, m := range slices.Concat(planned, held) {
		if m.proposal != nil {
			authors = append(authors, m.proposal.Authors...)
		}
		if m.found.Seen.Phase.Held() && m.found.Seen.File != "" {
			authors = append(authors, m.found.Journal.State.Authors()...)
		}
	}
	if len(authors) == 0 {
		return nil
	}
	policy, err := clusterpolicy.LoadForApproval(ctx, s.runs.Cluster)
	if err != nil {
		return err
	}
	if err := policy.AdmitApproval(command.Sender(), authors); err != nil {
		return &runs.RefusedError{Message: "approve was refused: " + err.Error()}
	}
	return nil
}

// record writes an answer into each member's proposal, provided that this is still the one that was read.
func (s *Set) record(ctx context.Context, command run.Command, members []*member) error {
	now := s.runs.Cluster.SharedTime(time.Now())
	err := parallel.Each(members, func(_ int, m *member) error {
		command := command
		command.ID, command.Hold = string(command.Action)+"-"+m.proposal.ID, m.proposal.ID
		m.proposal.Answer = new(command.Decision(nil, now))
		return s.proposals.Update(ctx, m.proposal)
	})
	if errors.Is(err, proposal.ErrChanged) {
		return fmt.Errorf("%w, so the decision reached only a part of it; look at the plan, "+
			"and decide again", proposal.ErrChanged)
	}
	if err != nil || command.Action != release.ActionAbort {
		return err
	}
	return s.auditAborts(ctx, members)
}

// auditAborts is needed since no run will tell of them, as one does of an approval. A release whose namespace is still
// to be created has no place for a trail.
func (s *Set) auditAborts(ctx context.Context, members []*member) error {
	return parallel.Each(members, func(_ int, m *member) error {
		p, answer := m.proposal, m.proposal.Answer
		if p.Home != p.Namespace {
			return nil
		}
		trail := audit.Trail{Cluster: s.runs.Cluster, Namespace: p.Namespace, Release: p.Release, Keep: p.AuditFor}
		err := trail.Append(ctx, release.AuditEntry{
			At: answer.At, Action: string(answer.Action), Result: release.AuditDone, ID: answer.ID,
			By: answer.By, Claimed: answer.Claimed, Reason: answer.Reason, CIURL: p.Options.CIURL,
			Detail: fmt.Sprintf("the plan %s, which %s had proposed", p.ID, p.Authors[0].Name),
			Source: "BelayRelease " + p.Namespace + "/" + p.Release,
		})
		if err != nil {
			return fmt.Errorf("the plan is aborted, but %w", err)
		}
		return nil
	})
}

// mustLeave reports whether the caller is an approver, and something awaits approval for the member that its file does
// not ask for. It cannot be told which of the two is newer.
func (s *Set) mustLeave(m *member) bool {
	return s.isApproving && (s.termsFor(m).isOtherFile || m.need == needsEnding || m.need == needsWithdrawal)
}
