package set

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/control/runs"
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
		return s.refusedAsAWhole(err)
	}
	members := s.open()
	isUnreviewed := func(m *member) bool {
		return m.need == needsInput || m.need.mayNeedRun() && s.termsFor(m).approval == nil
	}
	if slices.ContainsFunc(members, isUnreviewed) {
		s.anticipateRuns(ctx, members)
		if err := s.planAll(ctx, members); err != nil {
			return s.refusedAsAWhole(err)
		}
	}
	if err := s.dropOrphans(ctx); err != nil {
		return release.SetStatus{}, err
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

// refusedAsAWhole goes with an error that has come before any change.
func (s *Set) refusedAsAWhole(err error) (release.SetStatus, error) {
	if _, isRefused := errors.AsType[*runs.RefusedError](err); !isRefused {
		return release.SetStatus{}, err
	}
	status := s.status()
	status.Phase = release.Refused
	return status, err
}

// deploy goes round once, and again after each answer that comes in time, or that has come during the round.
func (s *Set) deploy(ctx context.Context) (release.SetStatus, error) {
	for unfinished := 0; ; {
		err := s.round(ctx)
		goesOn := err == nil && !s.isOutdated() && s.status().Phase == release.Running
		if goesOn {
			if unfinished++; unfinished > mostLooks {
				err = errOvertaken
			}
		} else if err == nil {
			goesOn, err = s.awaitAnswer(ctx)
		}
		if goesOn && err == nil {
			err = s.survey(ctx)
		}
		if !goesOn || err != nil {
			return s.status(), err
		}
	}
}

// round gives each member its turn, and proposes what needs an approval.
func (s *Set) round(ctx context.Context) error {
	hasDeployed, err := s.takeTurns(ctx, s.open())
	s.isPlanned = s.isPlanned && !hasDeployed
	if err != nil || s.isOutdated() || !slices.ContainsFunc(s.open(), s.isDueForProposal) || s.leavesToJob.Load() {
		return err
	}
	if !s.isPlanned {
		if err := s.survey(ctx); err != nil {
			return err
		}
		if err := s.planAll(ctx, s.open()); err != nil {
			return ignoreRefusal(err) // the status has it
		}
		for _, m := range s.open() {
			s.holdIfBlocked(m)
		}
	}
	return s.propose(ctx)
}

func (s *Set) isOutdated() bool {
	return slices.ContainsFunc(s.members, func(m *member) bool { return m.isOutdated })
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
		t := &turn{Set: s, member: m}
		take := t.take
		if s.holdIfBlocked(m) {
			take = t.pass
		}
		err := take(ctx)
		mu.Lock()
		defer mu.Unlock()
		errs, hasDeployed = append(errs, err), hasDeployed || t.hasFollowed
	})
	return hasDeployed, cmp.Or(ctx.Err(), errors.Join(errs...))
}

// holdIfBlocked reports whether a release before the member keeps it from its turn. It names only those that are not
// themselves waiting.
func (s *Set) holdIfBlocked(m *member) bool {
	var waitsFor []string
	for _, earlier := range m.before {
		if one := s.shownOf(earlier); !isDone(one) && len(one.WaitsFor) == 0 {
			waitsFor = append(waitsFor, earlier.key().String())
		}
	}
	if len(waitsFor) > 0 {
		s.showBlocked(m, waitsFor)
	}
	return len(waitsFor) > 0
}
