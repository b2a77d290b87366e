package site

import (
	"cmp"
	"context"
	"errors"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/soak"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/util/parallel"
)

// tryAgainAfter is the pause after a member was out of reach.
const tryAgainAfter = 3 * time.Second

var errMemberWentBad = errors.New("another member has become unhealthy")

// watchAll follows some members through the soak between two waves. It ends early if one goes bad, and then says
// nothing of those that it had not seen through.
func (s Site) watchAll(ctx context.Context, task fleet.Task) ([]*fleet.WatchResult, error) {
	settings, err := s.settings(ctx, task)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	results := make([]*fleet.WatchResult, len(task.Members))
	err = parallel.Each(task.Members, func(n int, at fleet.Address) error {
		result, err := watching{s, task, settings, at}.watch(ctx)
		if err != nil {
			return err
		}
		results[n] = &result
		if result.Bad != nil {
			stop(errMemberWentBad)
		}
		return nil
	})
	if errors.Is(context.Cause(ctx), errMemberWentBad) {
		return results, nil
	}
	return results, err
}

// watching is the watch of one member.
type watching struct {
	site     Site
	task     fleet.Task
	settings fleet.Settings
	at       fleet.Address
}

// watch follows the member until the soak is over, or until it goes bad. It writes nothing, and its only error is from
// ctx.
func (w watching) watch(ctx context.Context) (result fleet.WatchResult, _ error) {
	ctx, member, err := w.site.member(ctx, w.task, w.at)
	if err != nil {
		return fleet.WatchResult{Unseen: causeOf(err)}, nil
	}
	err = apiwait.PollUntilContextCancel(ctx, tryAgainAfter, true, func(ctx context.Context) (done bool, err error) {
		result, err = w.watchOnce(ctx, member)
		return result.Unseen == nil || time.Now().After(w.task.Until), cmp.Or(err, ctx.Err())
	})
	return result, err
}

func (w watching) watchOnce(ctx context.Context, member converge.Release) (fleet.WatchResult, error) {
	briefly, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	found, err := member.Look(briefly)
	if err != nil {
		return fleet.WatchResult{Unseen: causeOf(err)}, nil
	}
	if found.Journal == nil || found.Seen.Run != w.at.Run {
		return fleet.WatchResult{Replaced: new(reportOf(briefly, member, found))}, nil
	}
	state, verification := found.Journal.State, w.settings.Verification
	deployed, err := soak.ReadDeployed(
		briefly, member.Runs.Cluster, state.Ref(), verification.Readiness, found.Journal.Sensitive)
	if err != nil {
		return fleet.WatchResult{Unseen: causeOf(err)}, nil
	}
	deployed = deployed.Without(state.Objects.Unanswered())
	deployed.Waiter.Limits = deployed.Waiter.Limits.With(w.settings.Limits)
	since := w.at.Since // from when a restart counts against the member
	if state.UpdatedAt.After(since) {
		since = state.UpdatedAt
	}
	soaked, err := soak.Run(ctx, soak.Input{
		Waiter:   deployed.Waiter,
		Targets:  deployed.Targets,
		Duration: time.Until(w.task.Until),
		Checks:   verification.Checks,
		Progress: soak.Progress{Baseline: wait.Baseline{Since: since}},
	})
	if err != nil {
		return fleet.WatchResult{}, err
	}
	return w.unlessReplaced(ctx, soaked), nil
}

// unlessReplaced is what the soak has shown, unless someone has changed the member meanwhile or it is out of reach.
func (w watching) unlessReplaced(ctx context.Context, soaked wait.Ending) fleet.WatchResult {
	found := w.site.lookAt(ctx, w.task, w.at)
	switch {
	case found.Offline, found.Error != nil && soaked.Result == run.Done:
		return fleet.WatchResult{Unseen: found.Error}
	case found.Error == nil && found.Report.Run != w.at.Run:
		return fleet.WatchResult{Replaced: &found.Report}
	case soaked.Result == run.Done:
		return fleet.WatchResult{}
	default:
		return fleet.WatchResult{Bad: new(soaked.Evidence.Cause())}
	}
}
