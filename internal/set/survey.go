package set

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// open are the members that this command may still have something to do for.
func (s *Set) open() []*member {
	return s.where(func(m *member) bool {
		isUnverified := m.shown.Phase == release.Unchanged && m.shown.Status == nil
		return m.shown.Phase == release.Pending || m.shown.Phase.Held() || isUnverified
	})
}

// survey finds out what each open member needs. It writes nothing. Its error is one of the cluster's, and what is wrong
// with one member's input is in that member.
func (s *Set) survey(ctx context.Context) error {
	members := s.open()
	var stored []*proposal.Proposal
	jobs := []func() error{
		func() (err error) {
			stored, err = s.listProposals(ctx, members)
			return err
		},
		func() error {
			if s.caller.Name == "" {
				s.caller.Name, s.caller.Confirmed = s.runs.Whoami(ctx)
			}
			return nil
		},
	}
	for _, m := range members {
		jobs = append(jobs,
			func() (err error) {
				m.found, err = m.keeper.Look(ctx)
				return err
			},
			func() error {
				s.readInput(ctx, m)
				return nil
			})
	}
	if err := parallel.Do(jobs...); err != nil {
		return err
	}
	return parallel.Each(members, func(_ int, m *member) error {
		m.proposal = m.proposalAmong(stored)
		s.judge(ctx, m)
		return ctx.Err()
	})
}

// otherHomes are where the proposal of a release is kept whose namespace does not exist yet.
func (s *Set) otherHomes() []string {
	return slices.Compact([]string{s.spec.Namespace, meta.NamespaceDefault})
}

func (s *Set) listProposals(ctx context.Context, members []*member) ([]*proposal.Proposal, error) {
	var own []string
	for _, m := range members {
		own = append(own, m.file.Namespace)
	}
	homes := slices.Compact(slices.Sorted(slices.Values(slices.Concat(own, s.otherHomes()))))
	lists := make([][]*proposal.Proposal, len(homes))
	err := parallel.Each(homes, func(i int, home string) (err error) {
		lists[i], err = s.proposals.List(ctx, home)
		if apierrors.IsForbidden(err) && !slices.Contains(own, home) {
			return nil
		}
		return err
	})
	return slices.Concat(lists...), err
}

// proposalAmong takes one from another namespace only for a first install. Whoever may write Secrets there has no say
// over a release that exists.
func (m *member) proposalAmong(stored []*proposal.Proposal) (found *proposal.Proposal) {
	for _, p := range stored {
		switch {
		case p.Namespace != m.file.Namespace || p.Release != m.file.Name:
		case p.Home == p.Namespace:
			return p
		case !m.found.Index.LastRecord().Exists():
			found = p
		}
	}
	return found
}

// readInput reads the values anew, since an earlier release may have changed them. A chart stays as it was first read.
func (s *Set) readInput(ctx context.Context, m *member) {
	var chartErr error
	valuesErr := parallel.Do(
		func() (err error) {
			m.input.Values, err = s.reader.Values(ctx, m.file.BelayRelease)
			return err
		},
		func() error {
			if m.input.Pin == "" {
				m.input.Chart, chartErr = s.charts.get(ctx, m.file)
			}
			return nil
		})
	m.inputErr = cmp.Or(chartErr, valuesErr)
}

// judge works out the need of a member whose input, journal and proposal have been read.
func (s *Set) judge(ctx context.Context, m *member) {
	if m.need = needsInput; m.inputErr != nil {
		return
	}
	own := m.ownProposal()
	isAborted := own.IsAborted() && !m.redeploy
	switch {
	case own.IsOpen(), own.IsApproved():
		m.hadProposal, m.redeploy = true, m.redeploy || own.Redeploy
	case m.hadProposal: // another command has taken it
		m.redeploy = false
	}
	keeper, goal := s.keeperFor(m), s.goalFor(m)
	state := goal.Judge(m.found)
	m.need = situation{
		state:       state,
		seen:        m.found.Seen,
		hasInput:    m.found.Seen.File == goal.Input,
		isOwnerLost: m.found.Journal != nil && s.runs.StatusOf(m.found.Journal).OwnerLost,
		supersede:   keeper.Spec.Supersede,
		isAborted:   isAborted,
	}.need()

	if m.need == needsRun {
		m.inputErr = keeper.CheckNotOlder(ctx, m.found, m.input, m.file.Spec.Source)
	}
	if (state == resource.Due || state == resource.TakenAway) && !m.redeploy && m.inputErr == nil {
		var wouldAdopt bool
		if wouldAdopt, m.inputErr = keeper.WouldAdopt(ctx, m.found, m.input, state); wouldAdopt {
			m.need = needsAdoption
		}
	}
	if m.inputErr != nil {
		m.need = needsInput
	}
	m.hasNeededRun = m.hasNeededRun || m.need != needsInput && !m.need.hasInput()
}
