package set

import (
	"context"
	"errors"
	"sync"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/proposal"
)

// awaitAnswer waits for the first answer to any hold or to the proposal, and reports whether one has come in time.
func (s *Set) awaitAnswer(ctx context.Context) (isAnswered bool, _ error) {
	timeout := time.Duration(s.spec.DecisionTimeout)
	if timeout == 0 || s.isOutdated() {
		return false, nil
	}
	var waits []func(context.Context) (bool, error)
	for _, m := range s.open() {
		held := m.shown.Status
		if p := m.proposal; p.IsOpen() && m.hadProposal {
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

// awaitProposal reports whether the proposal has been answered, withdrawn or made for something else in time. A new ID
// alone is none of those, as when another set shares the release.
func (s *Set) awaitProposal(ctx context.Context, p *proposal.Proposal, timeout time.Duration) (bool, error) {
	err := apiwait.PollUntilContextTimeout(ctx, poll, timeout, false, func(context.Context) (bool, error) {
		now, err := s.proposals.Reread(ctx, p)
		if err != nil && trouble.Classify(err).MayPass() {
			return false, nil
		}
		return !now.IsOpen() || now.Subject != p.Subject, err
	})
	if apiwait.Interrupted(err) {
		return false, ctx.Err()
	}
	return err == nil, err
}
