// Package soak watches a release for a while after it has become ready. It watches the objects, and runs the Prometheus
// queries of its checks.
package soak

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/metric"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	lookEvery = 200 * time.Millisecond
	saveEvery = 2 * time.Second
	// These bound how often the time changes on screen, since each change adds to the workflow's history.
	leastReportEvery = 5 * time.Second
	mostReports      = 60
	mostCauses       = 5
)

// Input is one soak.
type Input struct {
	Waiter   wait.Waiter
	Targets  []wait.Target
	Duration time.Duration
	Checks   []release.Check
	// Progress is what an earlier worker has got through, and Save keeps it for the next. Save may be nil.
	Progress Progress
	Save     func(Progress)
}

// Progress is how far a soak has got.
type Progress struct {
	// Watched counts only the time in which the objects were seen steady, and every check had a value.
	Watched  time.Duration           `json:"watched"`
	Baseline wait.Baseline           `json:"baseline"`
	Tallies  map[string]metric.Tally `json:"tallies,omitempty"`
}

// soaking is a soak in progress.
type soaking struct {
	Input
	watch  *wait.Watch
	checks *checker
	// blind is for how long nothing could be said, and lastLook when the last look was.
	blind    time.Duration
	lastLook time.Time
	// ended is when the time was up. Every check must pass once more after that.
	ended time.Time
}

// Run returns once the release has been well for the whole time, or has gone bad. Its only error is from ctx.
func Run(ctx context.Context, in Input) (wait.Ending, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &soaking{
		Input:    in,
		watch:    in.Waiter.Watch(ctx, in.Targets, in.Progress.Baseline),
		checks:   startChecks(ctx, in.Waiter, in.Checks, in.Progress.Tallies),
		lastLook: time.Now(),
	}
	var saved time.Time
	for {
		result, over := s.look(ctx)
		isDue := time.Since(saved) > saveEvery || over && len(in.Checks) > 0 // a plot must have the last values
		if in.Save != nil && isDue && !s.Progress.Baseline.Since.IsZero() {
			saved = time.Now()
			in.Save(s.Progress)
		}
		if over {
			return result, ctx.Err()
		}
		select {
		case <-ctx.Done():
			return wait.Ending{}, ctx.Err()
		case <-time.After(lookEvery):
		}
	}
}

func (s *soaking) look(ctx context.Context) (_ wait.Ending, over bool) {
	finding := s.watch.Look(ctx)
	checks := s.checks.standing()
	s.Progress.Baseline = s.watch.Baseline()
	s.Progress.Tallies = checks.tallies
	s.Waiter.Mask = finding.Mask
	if finding.Failure != nil {
		return *finding.Failure, true
	}
	s.count(finding, checks)
	troubles := slices.Concat(finding.Troubles, checks.troubles)
	hasFailed := slices.ContainsFunc(checks.troubles, func(t trouble.Trouble) bool { return t.Kind == trouble.Final })
	switch {
	case hasFailed:
		return s.stuck("a check has failed", troubles), true
	case s.blind >= s.Waiter.Limits.Timeout:
		if len(troubles) == 0 {
			troubles = []trouble.Trouble{trouble.Outage("no answer came in time")}
		}
		return s.stuck(fmt.Sprintf("the health of the release could not be "+
			"determined for %s", s.Waiter.Limits.Timeout), troubles), true
	case !s.ended.IsZero() && finding.Steady && checks.holdSince(s.ended):
		return wait.Ending{
			Result:    run.Done,
			Detail:    s.summary(),
			Unchecked: finding.Unchecked,
			Warnings:  finding.Warnings,
		}, true
	}
	s.Waiter.Report(len(troubles) > 0, s.timeSoFar(), trouble.Explain(troubles, s.Waiter.Mask, mostCauses))
	return wait.Ending{}, false
}

// count puts the time since the last look down to what this one shows.
func (s *soaking) count(finding wait.Finding, checks standing) {
	passed := time.Since(s.lastLook)
	s.lastLook = time.Now()
	switch {
	case !finding.Seen || checks.anyUnknown:
		s.blind += passed
	case finding.Steady:
		s.blind = max(0, s.blind-passed)
		s.Progress.Watched += passed
	}
	if s.ended.IsZero() && s.Progress.Watched >= s.Duration {
		s.ended = time.Now()
		s.checks.checkNow()
	}
}

func (s *soaking) stuck(detail string, troubles []trouble.Trouble) wait.Ending {
	return wait.Ending{
		Result:   run.Stuck,
		Detail:   detail,
		Evidence: trouble.Explain(troubles, s.Waiter.Mask, mostCauses),
	}
}

func (s *soaking) summary() string {
	if s.Duration <= 0 {
		return "still ready"
	}
	summary := "steady for " + s.Duration.String()
	if len(s.Checks) > 0 {
		summary += ", with " + text.Count(len(s.Checks), "check")
	}
	return summary
}

func (s *soaking) timeSoFar() string {
	if s.Duration <= 0 {
		return ""
	}
	step := max(leastReportEvery, s.Duration/mostReports).Round(time.Second)
	return fmt.Sprintf("%s of %s", min(s.Progress.Watched, s.Duration).Truncate(step), s.Duration)
}
