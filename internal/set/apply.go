package set

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/plan/managed"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// Apply deploys all that it can, and returns once each release is deployed or waits for a person. It passes each status
// on the way to each, one at a time. A status comes with an error too, unless the cluster could not be read at all.
func (s *Set) Apply(ctx context.Context, each func(release.SetStatus)) (release.SetStatus, error) {
	s.each = each
	if err := s.begin(ctx); err != nil {
		return s.statusIfRefused(err)
	}
	return s.deploy(ctx)
}

// begin surveys the members, and refuses the set if a controller manages any of them.
func (s *Set) begin(ctx context.Context) error {
	members := s.open()
	checks := make([]func() error, len(members))
	for i, m := range members {
		check := managed.BeginCheck(ctx, s.runs.Cluster, m.keeper.Spec)
		checks[i] = func() error { return check(m.found.Index) }
	}
	if err := s.survey(ctx); err != nil {
		return err
	}
	for i, m := range members {
		switch err := checks[i](); {
		case err == nil:
		case trouble.Classify(err).Kind == trouble.BadInput:
			s.showRefusal(m, err)
		default:
			return err
		}
	}
	return s.refusalOf(members)
}

func ignoreForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

func (s *Set) statusIfRefused(err error) (release.SetStatus, error) {
	if status := s.status(); status.Phase == release.Refused {
		return status, err
	}
	return release.SetStatus{}, err
}

// deploy goes round once, and again after each answer that comes in time.
func (s *Set) deploy(ctx context.Context) (release.SetStatus, error) {
	for {
		err := s.round(ctx)
		isAnswered := false
		if err == nil {
			isAnswered, err = s.awaitAnswer(ctx)
		}
		if isAnswered {
			err = s.survey(ctx)
		}
		if !isAnswered || err != nil {
			return s.status(), err
		}
	}
}

// round plans the members that have been surveyed, gives each its turn, and proposes what needs an approval.
func (s *Set) round(ctx context.Context) error {
	members := s.open()
	isUnreviewed := func(m *member) bool {
		return m.need == needsInput || m.need.mayNeedRun() && !m.ownProposal().IsApproved()
	}
	if slices.ContainsFunc(members, isUnreviewed) {
		s.anticipateRuns(ctx, members)
		if err := s.planAll(ctx, members); err != nil {
			return err
		}
	}
	if err := s.dropStaleProposals(ctx, members); err != nil {
		return err
	}
	hasDeployed, err := s.takeTurns(ctx, members)
	if err != nil || !s.awaitsApproval() {
		return err
	}
	if hasDeployed { // what is left now has other releases to be compared with
		if err := s.survey(ctx); err != nil {
			return err
		}
		if err := s.planAll(ctx, s.open()); err != nil {
			return err
		}
	}
	return s.propose(ctx)
}

// anticipateRuns starts an engine beside the plan, if a run is likely and the engine has no run of its own to resume.
func (s *Set) anticipateRuns(ctx context.Context, members []*member) {
	isLikely := func(m *member) bool { return m.need == needsRun && !s.keeperFor(m).Spec.RequireApproval }
	if s.runs.Temporal.HasNoData() && slices.ContainsFunc(members, isLikely) {
		go func() {
			_, err := s.runs.Temporal.Connect(ctx)
			logs.Dropped(ctx, "starting the engine", err) // the first run reports it
		}()
	}
}

// inOrder calls do for each of the members, once it has returned for all before it. It stops at the end of ctx.
func (s *Set) inOrder(ctx context.Context, members []*member, do func(*member)) {
	finished := map[*member]chan struct{}{}
	for _, m := range members {
		finished[m] = make(chan struct{})
	}
	slots := semaphore.NewWeighted(int64(s.spec.Concurrency))
	var group sync.WaitGroup
	for _, m := range members {
		group.Go(func() {
			defer close(finished[m])
			for _, earlier := range m.before {
				if done, isOne := finished[earlier]; isOne {
					<-done
				}
			}
			if slots.Acquire(ctx, 1) == nil {
				defer slots.Release(1)
				do(m)
			}
		})
	}
	group.Wait()
}

// takeTurns gives a turn to each member whose dependencies are deployed and ready.
func (s *Set) takeTurns(ctx context.Context, members []*member) (hasDeployed bool, _ error) {
	var errs []error
	var mu sync.Mutex
	s.inOrder(ctx, members, func(m *member) {
		if s.showIfBlocked(m) {
			return
		}
		t := &turn{Set: s, member: m}
		err := t.take(ctx)
		mu.Lock()
		defer mu.Unlock()
		errs, hasDeployed = append(errs, err), hasDeployed || t.hasFollowed
	})
	return hasDeployed, cmp.Or(ctx.Err(), errors.Join(errs...))
}

// awaitAnswer waits for the first answer to any hold or to the proposal, and reports whether one has come in time.
func (s *Set) awaitAnswer(ctx context.Context) (isAnswered bool, _ error) {
	timeout := time.Duration(s.spec.DecisionTimeout)
	if timeout == 0 || slices.ContainsFunc(s.members, func(m *member) bool { return m.isOutdated }) {
		return false, nil
	}
	var waits []func(context.Context) (bool, error)
	for _, m := range s.open() {
		held := m.shown.Status
		if p := m.ownProposal(); p.IsOpen() {
			waits = append(waits, func(ctx context.Context) (bool, error) { return s.awaitProposal(ctx, p, timeout) })
		} else if held != nil && held.Hold != nil {
			waits = append(waits, func(ctx context.Context) (bool, error) {
				r, err := s.runs.Find(ctx, held.Namespace, held.Release)
				if err != nil {
					return false, err
				}
				return r.AwaitAnswer(ctx, held.Hold.ID, timeout)
			})
		}
	}
	if len(waits) == 0 {
		return false, nil
	}
	s.each(s.status())
	errAnswered := errors.New("answered")
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var group sync.WaitGroup
	for _, wait := range waits {
		group.Go(func() {
			if answered, err := wait(waiting); answered {
				stop(errAnswered)
			} else if err != nil {
				stop(err)
			}
		})
	}
	group.Wait()
	if err := context.Cause(waiting); !errors.Is(err, errAnswered) {
		return false, err
	}
	return true, nil
}
