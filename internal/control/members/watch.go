package members

import (
	"context"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/soak"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/journal"
)

// tryAgainAfter is the pause after a member was out of reach.
const tryAgainAfter = 3 * time.Second

// Watch follows a member that is done until the soak between two waves is over, or until it goes bad.
// It writes nothing, and its only error is from ctx.
func (m Member) Watch(ctx context.Context, request fleet.WatchRequest, of fleet.Watched) (fleet.WatchResult, error) {
	var result fleet.WatchResult
	err := apiwait.PollUntilContextCancel(ctx, tryAgainAfter, true, func(ctx context.Context) (done bool, err error) {
		result, err = m.watchOnce(ctx, request, of)
		return result.Unseen == nil || time.Now().After(request.Until), err
	})
	return result, err
}

func (m Member) watchOnce(
	ctx context.Context,
	request fleet.WatchRequest,
	of fleet.Watched,
) (fleet.WatchResult, error) {
	briefly, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	found, j := m.observe(briefly)
	if found.Trouble != nil {
		return fleet.WatchResult{Unseen: found.Trouble}, ctx.Err()
	}
	if found.Report.Run != of.Run {
		return fleet.WatchResult{Replaced: &found.Report}, nil
	}
	deployed, err := soak.ReadDeployed(briefly, m.Runs.Cluster, j.State.Ref(), request.Readiness, j.Sensitive)
	if err != nil {
		return fleet.WatchResult{Unseen: Failure(err).Trouble}, ctx.Err()
	}
	deployed = deployed.Without(j.State.Unanswered())
	deployed.Waiter.Limits = deployed.Waiter.Limits.With(request.Limits)
	soaked, err := soak.Run(ctx, soak.Input{
		Waiter:   deployed.Waiter,
		Targets:  deployed.Targets,
		Duration: time.Until(request.Until),
		Checks:   request.Checks,
		Progress: soak.Progress{Baseline: wait.Baseline{Since: watchedSince(j, of)}},
	})
	if err != nil {
		return fleet.WatchResult{}, err
	}
	return m.unlessReplaced(ctx, of, soaked), ctx.Err()
}

// watchedSince is from when a restart counts against the member.
func watchedSince(j *journal.Journal, of fleet.Watched) time.Time {
	if ended := j.State.UpdatedAt; ended.After(of.Since) {
		return ended
	}
	return of.Since
}

// unlessReplaced is what the soak has shown, unless someone has changed the member meanwhile or it is out of reach.
func (m Member) unlessReplaced(ctx context.Context, of fleet.Watched, soaked wait.Result) fleet.WatchResult {
	found := m.Observe(ctx)
	switch {
	case found.Offline, found.Trouble != nil && soaked.Verdict == run.Done:
		return fleet.WatchResult{Unseen: found.Trouble}
	case found.Trouble == nil && found.Report.Run != of.Run:
		return fleet.WatchResult{Replaced: &found.Report}
	case soaked.Verdict == run.Done:
		return fleet.WatchResult{}
	default:
		return fleet.WatchResult{Bad: new(soaked.Evidence.Cause())}
	}
}
