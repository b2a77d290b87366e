package soak

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/belay/belay/internal/rules/metric"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/release"
)

// checker makes each check at its own pace.
type checker struct {
	waiter wait.Waiter
	checks []release.Check
	// now is closed when each check is to be made once more, at once.
	now chan struct{}

	mu      sync.Mutex
	tallies map[string]metric.Tally
	// asked is when the latest query that has ended began, and refused has those that the server calls wrong.
	asked   map[string]time.Time
	refused map[string]bool
}

func startChecks(
	ctx context.Context, waiter wait.Waiter, checks []release.Check, earlier map[string]metric.Tally,
) *checker {
	c := &checker{
		waiter:  waiter,
		checks:  checks,
		now:     make(chan struct{}),
		tallies: map[string]metric.Tally{},
		asked:   map[string]time.Time{},
		refused: map[string]bool{},
	}
	maps.Copy(c.tallies, earlier)
	for _, check := range checks {
		go c.repeat(ctx, check)
	}
	return c
}

func (c *checker) checkNow() { close(c.now) }

func (c *checker) repeat(ctx context.Context, check release.Check) {
	now := c.now
	for {
		tally := c.makeOnce(ctx, check)
		hurry := now
		if tally.Failures > 0 { // failures in a row are to be a whole interval apart
			hurry = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-hurry:
			now = nil
		case <-time.After(metric.Every(check)):
		}
	}
}

func (c *checker) makeOnce(ctx context.Context, check release.Check) metric.Tally {
	began := time.Now()
	result, err := query(ctx, c.waiter.Cluster, c.waiter.Run, check)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.tallies[check.Name] = c.tallies[check.Name].Without(err.Error())
	} else {
		c.tallies[check.Name] = c.tallies[check.Name].Take(check, result, began.UTC())
	}
	c.asked[check.Name] = began
	c.refused[check.Name] = errors.Is(err, errBadQuery)
	return c.tallies[check.Name]
}

// standing is how all the checks stand at one moment.
type standing struct {
	tallies  map[string]metric.Tally
	asked    map[string]time.Time
	troubles []trouble.Trouble
	// anyUnknown is set if some check has no value, or none yet.
	anyUnknown bool
}

func (c *checker) standing() standing {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := standing{tallies: maps.Clone(c.tallies), asked: maps.Clone(c.asked)}
	for _, check := range c.checks {
		tally := c.tallies[check.Name]
		s.anyUnknown = s.anyUnknown || c.asked[check.Name].IsZero() || tally.Unknown != ""
		found, isWrong := tally.Trouble(check, c.waiter.Run)
		if c.refused[check.Name] {
			found.Kind = trouble.Final
			found.Hint = "to replace it, use: fix --checks FILE"
		}
		if isWrong {
			s.troubles = append(s.troubles, found)
		}
	}
	return s
}

// holdSince reports whether every check has passed a query that began no earlier than the time.
func (s standing) holdSince(then time.Time) bool {
	for name, tally := range s.tallies {
		if !tally.Holds() || s.asked[name].Before(then) {
			return false
		}
	}
	return !s.anyUnknown
}
