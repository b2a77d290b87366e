package set

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// belongsInProposal reports whether the member needs a run that nobody has approved.
func (s *Set) belongsInProposal(m *member) bool {
	mayNeedRun := m.need.mayNeedRun() || m.need == needsInput
	return mayNeedRun && s.termsFor(m).approval == nil && !s.mustLeave(m)
}

// isDueForProposal reports whether the member has come to its turn and lacks only an approval, or has a proposal that
// its file has outdated.
func (s *Set) isDueForProposal(m *member) bool {
	return s.belongsInProposal(m) && (m.shown.Phase == release.AwaitingApproval || s.termsFor(m).isOtherFile)
}

// propose stores one plan for all members that still need a run, also those that have not come to their turn.
func (s *Set) propose(ctx context.Context) error {
	members := slices.DeleteFunc(s.open(), func(m *member) bool { return !s.belongsInProposal(m) })
	var with []string
	for _, m := range members {
		if err := s.checkNewest(m, m.found.Index); err != nil {
			s.showOutdated(m, err)
		}
		with = append(with, m.key().String())
	}
	if len(members) == 0 || s.isOutdated() {
		return nil
	}

	// A plan that is the same as before keeps its ID, and nobody is told of it again.
	first := members[0].proposal
	isNew := slices.ContainsFunc(members, func(m *member) bool {
		return !s.isProposed(m) || m.proposal.ID != first.ID || !slices.Equal(m.proposal.With, with)
	})
	shared := proposal.Proposal{ID: uuid.NewString()[:8], Since: s.runs.Cluster.SharedTime(time.Now()), With: with}
	if !isNew {
		shared = *first
	}
	for _, m := range members {
		s.showPhase(m, release.AwaitingApproval)
	}
	err := parallel.Each(members, func(_ int, m *member) error { return s.store(ctx, m, shared) })
	if errors.Is(err, proposal.ErrChanged) {
		return trouble.Bad("%v; run this one again", proposal.ErrChanged)
	}
	if err != nil {
		return err
	}
	var authors []run.Person
	for _, m := range members {
		authors = append(authors, m.proposal.Authors...)
	}
	s.mu.Lock()
	s.proposed = &release.Proposal{
		ID: shared.ID, By: members[0].proposal.Authors[0].Name, Since: shared.Since,
		ConsoleURL: s.policy().SetURL(shared.ID), NotApprovableBy: s.policy().Barred(authors),
	}
	s.mu.Unlock()
	if isNew {
		s.announce(ctx)
	}
	return nil
}

// review is the zero Review for a member that could not be planned.
func (m *member) review() bundle.Review {
	if m.preview == nil {
		return bundle.Review{}
	}
	return m.preview.Review
}

// isProposed reports whether the member's plan awaits an answer already.
func (s *Set) isProposed(m *member) bool {
	p, terms := m.proposal, s.termsFor(m)
	return p.IsOpen() && p.Subject == m.subject() && p.Redeploy == terms.redeploy &&
		whatIsDone(p.Options) == whatIsDone(terms.options) &&
		p.Review.Rendered == m.review().Rendered && slices.Equal(p.Review.Effects, m.review().Effects)
}

func (s *Set) store(ctx context.Context, m *member, shared proposal.Proposal) error {
	terms := s.termsFor(m)
	p := *cmp.Or(m.proposal, &proposal.Proposal{Namespace: m.file.Namespace, Release: m.file.Name})
	p.ID, p.Since, p.With, p.Answer = shared.ID, shared.Since, shared.With, nil
	p.Subject, p.Authors, p.Options, p.Redeploy = m.subject(), terms.authors, terms.options, terms.redeploy
	p.Shown, p.Review, p.AuditFor = m.shown, m.review(), s.policy().AuditFor
	if m.proposal == nil || !s.isApproving && !s.isNewer(m.proposal) {
		p.AskedAt, p.Paths, p.InNamespace = s.runs.Cluster.SharedTime(s.askedAt), s.spec.Paths, s.spec.Namespace
	}
	if timeout := time.Duration(s.spec.DecisionTimeout); timeout > 0 {
		p.AttendedUntil = s.runs.Cluster.Now().Add(timeout)
	}
	var err error
	if m.proposal == nil {
		err = s.proposals.Create(ctx, &p, meta.NamespaceDefault, s.spec.Namespace)
	} else {
		err = s.proposals.Update(ctx, &p)
	}
	if err == nil {
		m.proposal, m.hadProposal, m.redeploy = &p, true, false
	}
	return err
}

// dropProposal deletes one that a run has taken over, or that no run is needed for, unless a newer command has made it
// for another file. If that fails, the next command does it.
func (s *Set) dropProposal(ctx context.Context, m *member) {
	mayBeNewer := s.termsFor(m).isOtherFile && (s.isApproving || s.isNewer(m.proposal))
	if m.proposal != nil && !mayBeNewer {
		logs.Dropped(ctx, "deleting a plan that is no longer needed", s.proposals.Delete(ctx, m.proposal))
		m.proposal, m.hadProposal = nil, false
	}
}

// dropOrphans deletes the proposals that no turn will come to: those of suspended releases, those that do not count,
// and those that the same paths have made for a release whose file is gone.
func (s *Set) dropOrphans(ctx context.Context) error {
	orphans := slices.DeleteFunc(slices.Clone(s.stored), func(p *proposal.Proposal) bool {
		return slices.ContainsFunc(s.members, func(m *member) bool { return m.proposal == p })
	})
	isOfSamePaths := func(p *proposal.Proposal) bool {
		return slices.Equal(p.Paths, s.spec.Paths) && p.InNamespace == s.spec.Namespace &&
			!slices.Contains(p.Paths, "-")
	}
	gone := map[string]bool{}
	for _, p := range s.stored {
		for _, key := range p.With {
			gone[key] = gone[key] || isOfSamePaths(p)
		}
	}
	for _, m := range s.members {
		delete(gone, m.key().String())
	}
	for key, isGone := range gone {
		if !isGone {
			continue
		}
		namespace, name, _ := strings.Cut(key, "/")
		stored, err := storedFor(ctx, s.runs.Cluster, namespace)
		logs.Dropped(ctx, "looking for the plan of a release whose file is gone", err)
		orphans = append(orphans, slices.DeleteFunc(stored, func(p *proposal.Proposal) bool {
			return p.Release != name || !isOfSamePaths(p)
		})...)
	}
	return parallel.Each(orphans, func(_ int, p *proposal.Proposal) error {
		if p.IsAborted() || s.isNewer(p) {
			return nil
		}
		return ignoreForbidden(s.proposals.Delete(ctx, p))
	})
}
