package fleets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Apply writes a file to its fleet's journal, and returns once an execution has taken the fleet. It can be repeated.
func (c *Client) Apply(ctx context.Context, path string, limits release.Limits) (*Rollout, error) {
	began := time.Now()
	file, err := c.load(ctx, path)
	if err != nil {
		return nil, err
	}
	file.applied.File.Limits = limits
	edit, earlier, err := c.prepareApply(ctx, file, began)
	if err == nil && earlier.isUnjournaled { // as in findToChange
		if _, err = c.Temporal.Connect(ctx); err == nil {
			edit, earlier, err = c.prepareApply(ctx, file, began)
		}
	}
	if err != nil {
		return nil, nothingStarted(err)
	}
	conn, err := c.makeWay(ctx, file.home, earlier)
	if err != nil {
		return nil, err
	}
	reply, err := c.call(ctx, file.home, func(call *fleet.Call) { call.Edit = &edit })
	if err != nil {
		return nil, nothingStarted(err)
	}
	found := known{home: file.home, journal: reply}
	if reply.Outdated {
		return nil, outdated(found.state())
	}
	if edit.Earlier.State != nil && !earlier.isUnjournaled {
		_, err := c.call(ctx, earlier.home, func(call *fleet.Call) { call.Forget = true })
		if err != nil {
			c.say("The fleet has moved to its new home, but its Secrets in the earlier home could not "+
				"be deleted: %v", err)
		}
	}
	c.sayWhoStays(found.state(), earlier.state())
	rollout := &Rollout{client: c, conn: conn, found: found, id: found.state().RolloutID}
	return rollout, rollout.handOver(ctx)
}

func nothingStarted(err error) error {
	if _, isOfHome := errors.AsType[*HomeError](err); isOfHome {
		return fmt.Errorf("%w. A fleet needs its home, so no member was started; apply the file again when the home "+
			"can be used, or name another home in the file", err)
	}
	return err
}

// prepareApply makes the edit for a command that began at that time, and returns the fleet as it was found.
func (c *Client) prepareApply(ctx context.Context, file *loading, began time.Time) (fleet.Edit, known, error) {
	applier := parallel.Begin(func() (run.Person, error) { return c.whoami(ctx, file.home), nil })
	found, err := c.read(ctx, file.home)
	edit := fleet.Edit{Applied: &file.applied}
	file.applied.File.AskedAt = cmp.Or(found.journal.Now, time.Now().UTC()).Add(-time.Since(began))
	file.applied.File.AppliedBy, _ = applier()
	if err != nil || found.state() != nil {
		return edit, found, err
	}
	found, err = c.findElsewhere(ctx, file)
	if err != nil || found.state() == nil || !found.isUnjournaled && found.home.IsAt(file.home.Start) {
		return edit, found, err
	}
	edit.Earlier.State = found.state()
	return edit, found, c.fetchInputs(ctx, found, found.state(), found.state().Digests())
}

// fetchInputs adds to the state those of the inputs that it lacks and its home has.
func (c *Client) fetchInputs(ctx context.Context, found known, state *fleet.State, digests []string) error {
	digests = slices.DeleteFunc(digests, func(digest string) bool { return state.Inputs[digest] != nil })
	if len(digests) == 0 || found.isUnjournaled || found.state() == nil {
		return nil
	}
	reply, err := c.call(ctx, found.home, func(call *fleet.Call) { call.Inputs = digests })
	for digest, data := range reply.Inputs {
		state.KeepInput(digest, data)
	}
	return err
}

func (c *Client) sayWhoStays(state, earlier *fleet.State) {
	if earlier == nil {
		return
	}
	if dropped := state.Dropped(earlier); len(dropped) > 0 {
		c.say("These targets are no longer in the fleet %s, and stay as they are: %s",
			state.Name, text.List(dropped, 20))
	}
	if names := state.StayingOut(); len(names) > 0 {
		c.say("These members were left out or rolled back, and their chart and values have not changed, "+
			"so they are still left out: %s. `belay fleet retry --only NAME` includes one again.", text.List(names, 20))
	}
}

func outdated(current *fleet.State) error {
	return fmt.Errorf("%w: %s has applied another file to the fleet %s meanwhile; see belay fleet status %[3]s",
		journal.ErrOutdated, current.AppliedBy.Name, current.Name)
}
