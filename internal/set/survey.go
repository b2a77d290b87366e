package set

import (
	"cmp"
	"context"
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/internal/store/record"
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
			stored, err = s.listProposals(ctx)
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
				s.readInput(ctx, m, s.reader)
				return nil
			})
	}
	if err := parallel.Do(jobs...); err != nil {
		return err
	}
	s.stored, s.isPlanned = stored, false
	return parallel.Each(members, func(_ int, m *member) error {
		m.proposal = m.proposalAmong(stored)
		return s.judge(ctx, m)
	})
}

// homesFor are where proposals of releases in these namespaces may be kept. That of a release whose namespace does not
// exist yet is in default or, if the caller may not write there, in the caller's own namespace.
func homesFor(callers string, namespaces ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(namespaces, meta.NamespaceDefault, callers))))
}

func (s *Set) listProposals(ctx context.Context) ([]*proposal.Proposal, error) {
	var own []string
	isMember := map[resource.Key]bool{}
	for _, m := range s.members {
		own, isMember[m.key()] = append(own, m.file.Namespace), true
	}
	isWanted := func(namespace, name string) bool { return isMember[resource.Key{Namespace: namespace, Name: name}] }
	isNeeded := func(home string) bool {
		isThere := func(m *member) bool { return m.file.Namespace == home && !m.file.Spec.Suspend }
		return slices.ContainsFunc(s.members, isThere)
	}
	return listIn(ctx, s.proposals, homesFor(s.spec.Namespace, own...), isNeeded, isWanted)
}

// listIn passes over a home that the caller may not read, unless that is needed.
func listIn(
	ctx context.Context,
	store proposal.Store,
	homes []string,
	isNeeded func(home string) bool,
	isWanted func(namespace, name string) bool,
) ([]*proposal.Proposal, error) {
	lists := make([][]*proposal.Proposal, len(homes))
	err := parallel.Each(homes, func(i int, home string) (err error) {
		lists[i], err = store.List(ctx, home, isWanted)
		if !isNeeded(home) {
			return ignoreForbidden(err)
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
func (s *Set) readInput(ctx context.Context, m *member, reader resource.Reader) {
	var chartErr error
	valuesErr := parallel.Do(
		func() (err error) {
			m.input.Values, err = reader.Values(ctx, m.file.BelayRelease)
			return err
		},
		func() error {
			if m.input.Pin == "" {
				m.input.Chart, chartErr = s.charts.get(ctx, m.file)
			}
			return nil
		})
	m.inputErr = cmp.Or(chartErr, valuesErr)
	if m.fileDigest == "" {
		m.fileDigest = s.files.Digest(m.file, m.input.Pin)
	}
}

// judge works out the need of a member whose input, journal and proposal have been read.
func (s *Set) judge(ctx context.Context, m *member) error {
	if m.need = needsInput; m.inputErr != nil {
		return ctx.Err()
	}
	if err := s.recallAdoption(ctx, m); err != nil {
		return err
	}
	terms, keeper, goal := s.termsFor(m), s.keeperFor(m), s.goalFor(m)
	state := goal.Judge(m.found)
	passesFreeze, err := s.passesFreeze(ctx, m)
	if err != nil {
		return err
	}
	m.need = situation{
		state:        state,
		seen:         m.found.Seen,
		hasInput:     m.found.Seen.File == goal.Input,
		isOwnerLost:  m.found.Journal != nil && s.runs.StatusOf(m.found.Journal).OwnerLost,
		passesFreeze: passesFreeze,
		supersede:    terms.options.Supersede,
		isAborted:    terms.isAborted,
	}.need()

	if m.need == needsRun {
		m.inputErr = keeper.CheckNotOlder(ctx, m.found, m.input, m.file.Spec.Source)
	}
	if (state == resource.Due || state == resource.TakenAway) && !terms.redeploy && m.inputErr == nil {
		var wouldAdopt bool
		if wouldAdopt, m.inputErr = keeper.WouldAdopt(ctx, m.found, m.input, state); wouldAdopt {
			m.need = needsAdoption
		}
	}
	if m.inputErr != nil {
		m.need = needsInput
	}
	m.hasNeededRun = m.hasNeededRun || m.need != needsInput && !m.need.hasInput()
	m.hadProposal = m.hadProposal || terms.approval != nil
	return ctx.Err()
}

func (s *Set) recordsOf(m *member) record.Store {
	return record.Store{Cluster: s.runs.Cluster, Namespace: m.file.Namespace, Release: m.file.Name}
}

// recallAdoption is needed only where no file has made the newest revision.
func (s *Set) recallAdoption(ctx context.Context, m *member) error {
	index := m.found.Index
	if m.adopted = (resource.Memory{}); !index.LastRecord().IsInstalled() || index.DeployedOrigin().Input != "" {
		return nil
	}
	revision, input, err := s.recordsOf(m).ReadAdoption(ctx, index.Records)
	m.adopted = resource.Memory{Revision: revision, HadInput: input == m.input.Digest()}
	return err
}
