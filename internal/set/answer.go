package set

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/plan/conventions"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Approve approves all that awaits approval with the input of its file: the set's plan, and each run that has asked by
// itself. With answer.Hold, it approves only the plan or the hold of that ID. It then goes on as Apply does, but deploys
// nothing that has not been approved.
func (s *Set) Approve(
	ctx context.Context, answer release.Answer, each func(release.SetStatus),
) (release.SetStatus, error) {
	s.each, s.isApproving = each, true
	if err := s.begin(ctx); err != nil {
		return s.statusIfRefused(err)
	}
	isNamed := func(id string) bool { return cmp.Or(answer.Hold, id) == id }
	planned := s.where(func(m *member) bool { return m.proposal != nil && isNamed(m.proposal.ID) && !m.proposal.IsAborted() })
	held := s.where(func(m *member) bool {
		seen := m.found.Seen
		return m.need == needsPerson && seen.Phase == release.AwaitingApproval && isNamed(seen.Hold) &&
			seen.File == m.input.Digest()
	})
	if len(planned)+len(held) == 0 {
		return release.SetStatus{}, nothingAwaits(release.ActionApprove, answer.Hold)
	}
	planned = slices.DeleteFunc(planned, func(m *member) bool { return !m.ownProposal().IsOpen() })

	command := s.commandFor(release.ActionApprove, answer)
	if err := s.checkApprover(ctx, command, planned, held); err != nil {
		return release.SetStatus{}, err
	}
	if err := s.record(ctx, command, planned); err != nil {
		return release.SetStatus{}, err
	}
	err := parallel.Each(held, func(_ int, m *member) error {
		command := command
		command.Hold = m.found.Seen.Hold
		_, err := s.runs.Decide(ctx, m.file.Namespace, m.file.Name, command, nil)
		return err
	})
	if err != nil {
		return release.SetStatus{}, err
	}
	s.leavesToJob.Store(slices.ContainsFunc(s.members, func(m *member) bool {
		return m.proposal.IsApproved() && m.proposal.AttendedUntil.After(s.runs.Cluster.Now())
	}))
	return s.deploy(ctx)
}

// Abort turns the set's plan down, whatever its files say by now. It ends no run. The status has the releases of that
// plan.
func (s *Set) Abort(ctx context.Context, answer release.Answer) (release.SetStatus, error) {
	stored, err := s.listProposals(ctx, s.members)
	if err != nil {
		return release.SetStatus{}, err
	}
	s.caller.Name, s.caller.Confirmed = s.runs.Whoami(ctx)
	s.members = s.where(func(m *member) bool {
		m.proposal = m.proposalAmong(stored)
		return m.proposal != nil && !m.proposal.IsAborted() && cmp.Or(answer.Hold, m.proposal.ID) == m.proposal.ID
	})
	if len(s.members) == 0 {
		return release.SetStatus{}, nothingAwaits(release.ActionAbort, answer.Hold)
	}
	if err := s.record(ctx, s.commandFor(release.ActionAbort, answer), s.members); err != nil {
		return release.SetStatus{}, err
	}
	for _, m := range s.members {
		s.showAborted(m)
	}
	return s.status(), nil
}

func nothingAwaits(action release.Action, hold string) error {
	why := "no plan for these files awaits approval; belay apply --require-approval makes one"
	if hold != "" {
		why = fmt.Sprintf("the plan %s does not await approval; belay apply shows the one that does", text.Line(hold, 40))
	}
	return &runs.RefusedError{Message: fmt.Sprintf("%s was refused: %s", action, why)}
}

func (s *Set) commandFor(action release.Action, answer release.Answer) run.Command {
	command := run.Command{Action: action, Answer: answer}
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
			authors = append(authors, m.proposal.By)
		}
		if m.found.Seen.Phase.Held() && m.found.Seen.File != "" {
			authors = append(authors, m.found.Journal.State.Authors()...)
		}
	}
	if len(authors) == 0 {
		return nil
	}
	policy, err := conventions.LoadForApproval(ctx, s.runs.Cluster)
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
		return fmt.Errorf("%w, so not all of it has been answered; look at it, and answer again", proposal.ErrChanged)
	}
	return err
}

// differsFromPlan reports whether something awaits approval for the member that its file does not ask for. An approver
// leaves such a member alone, since it cannot be told which of the two is newer.
func (m *member) differsFromPlan() bool {
	isForOther := m.proposal != nil && !m.proposal.IsAborted() && m.ownProposal() == nil && m.need != needsInput
	return isForOther || m.need == needsEnding || m.need == needsWithdrawal
}
