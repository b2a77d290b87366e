package activities

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/parallel"
	"github.com/belay/belay/internal/run"
)

// freshFor is how long a checkpoint vouches for the next step. It is far inside the silence that a takeover must wait out.
const freshFor = time.Second

// checkpoint is what every step begins with: the state is journaled, which fails for an owner that has lost,
// and the records are listed, to see that nothing else has written to the release.
type checkpoint struct {
	at      time.Time
	journal *journal.Journal
	shelf   journal.Shelf
	// planned is when prepare ended, if checkpoints have been handed on ever since.
	planned time.Time
}

func (s *session) check(ctx context.Context) (c checkpoint, err error) {
	c.at = time.Now()
	err = parallel.Do(func() (err error) {
		c.journal, err = s.store.Update(ctx, s.state.Claim, func(j *journal.Journal) { j.Set(s.state) })
		return err
	}, func() (err error) {
		c.shelf, err = journal.Look(ctx, s.cluster, s.state.Namespace, s.state.Release)
		return err
	})
	if why := c.shelf.Overtaken(s.state); err == nil && why != "" {
		return c, overtaken(why)
	}
	return c, err
}

// try does the work once, behind a checkpoint. Where the last one is still fresh, or the work only reads, the two go side by side,
// which saves a round trip a step.
func (s *session) try(ctx context.Context, do work) (observe.Result, error) {
	if s.checked {
		return s.work(ctx, do)
	}
	if last, fresh := s.takeCheckpoint(); fresh || s.step().Kind == run.KindPrepare && s.task.Fix == nil {
		s.checkpoint = last
		return s.workBeside(ctx, do)
	}
	err := parallel.Do(func() (err error) { s.checkpoint, err = s.check(ctx); return err }, func() error { return s.loadBundle(ctx) })
	if err == nil {
		err = s.syncRecord(ctx)
	}
	if s.checked = err == nil; !s.checked {
		return observe.Result{}, err
	}
	return s.work(ctx, do)
}

func (s *session) work(ctx context.Context, do work) (observe.Result, error) {
	defer func() { s.tries++ }()
	if err := s.loadBundle(ctx); err != nil {
		return observe.Result{}, err
	}
	return do(s, ctx)
}

// workBeside stops the work if its checkpoint fails, and does not count it as done until that has succeeded.
func (s *session) workBeside(ctx context.Context, do work) (result observe.Result, err error) {
	working, stop := context.WithCancel(ctx)
	defer stop()
	var next checkpoint
	err = parallel.Do(func() (err error) {
		if next, err = s.check(ctx); err != nil {
			stop()
		}
		s.checked = err == nil
		return err
	}, func() (err error) {
		result, err = s.work(working, do)
		return err
	})
	if s.checked {
		if s.at, s.shelf = next.at, next.shelf; s.journal == nil { // otherwise the work's own copy is the later one
			s.journal = next.journal
		}
	}
	return result, err
}

// checkpointKey leaves a checkpoint to the very next step of the same execution, with no hold in between.
func (s *session) checkpointKey(step string) string {
	return fmt.Sprint(s.state.Claim.Execution, "/", s.state.Holds, "/", step)
}

func (s *session) leaveCheckpoint() { s.checkpoints.Add(s.checkpointKey(s.task.Step), s.checkpoint) }

func (s *session) takeCheckpoint() (checkpoint, bool) {
	i := slices.IndexFunc(s.state.Steps, func(step run.Step) bool { return step.ID == s.task.Step })
	key := s.checkpointKey(s.state.Steps[max(0, i-1)].ID)
	last, _ := s.checkpoints.Peek(key)
	s.checkpoints.Remove(key)
	lacksRecord := s.state.RecordUID != "" && s.step().Kind == run.KindFinish && last.shelf.Own(s.state).UID == ""
	return last, time.Since(last.at) < freshFor && s.task.Fix == nil && !lacksRecord
}
