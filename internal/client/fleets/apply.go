package fleets

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// mostTries is how often a file or a decision is sent, while the fleet keeps changing hands.
const mostTries = 10

// applying is one Apply in progress.
type applying struct {
	*Client
	file *loaded
	// first is the rollout that the fleet had when the command first looked, or nil before that.
	first *string
}

// Apply starts a file's rollout in place of any earlier one, and returns once that has the fleet's journal.
// What the members already have is read from their journals, so it can be repeated.
func (c *Client) Apply(ctx context.Context, path string, limits release.Limits) (*Rollout, error) {
	began := time.Now()
	file, err := c.loadToApply(ctx, path)
	if err != nil {
		return nil, err
	}
	file.state.Limits = limits
	a := &applying{Client: c, file: file}
	for range mostTries {
		rollout, err := a.try(ctx)
		if errors.Is(err, errTryAgain) {
			continue
		}
		if err == nil && rollout.found.conn.EngineDir != "" {
			filesOf(rollout.found.conn, file.state.Name).KeepOnly(rollout.found.state.Digests(), began)
		}
		return rollout, err
	}
	return nil, errTryAgain
}

// loadToApply reads a file as the rollout that its caller asks for now.
func (c *Client) loadToApply(ctx context.Context, path string) (*loaded, error) {
	askedAt := time.Now().UTC()
	file, err := c.load(ctx, path)
	if err != nil {
		return nil, err
	}
	name, confirmed := c.whoami(ctx, file.home)
	file.state.MarkApplied(uuid.NewString(), run.Person{Name: name, Confirmed: confirmed}, askedAt)
	file.state.Begin(nil)
	return file, nil
}

func (a *applying) try(ctx context.Context) (*Rollout, error) {
	found, err := a.recall(ctx, a.file.state.Name, a.file.home, startIfNeeded)
	if err != nil {
		return nil, err
	}
	if err := a.checkHome(ctx, &found); err != nil {
		return nil, err
	}
	if err := a.checkStillNewest(found.state); err != nil {
		return nil, err
	}
	state, err := a.file.state.Clone()
	if err != nil {
		return nil, err
	}
	state.Claim = found.newClaim()
	state.Policy, err = a.policyOf(ctx, found)
	if err != nil && state.Rules.ApproveWaves { // with no gate, it has only the link to the console to give
		return nil, err
	}
	rollout := &Rollout{client: a.Client, found: found}
	rollout.id, err = a.send(ctx, found, state)
	if err != nil {
		return nil, err
	}
	if err := rollout.awaitClaim(ctx); err != nil {
		return nil, err
	}
	if dropped := state.Dropped(found.state); len(dropped) > 0 {
		a.say("These targets are no longer in the fleet %s, and stay as they are: %s",
			state.Name, text.List(dropped, 20))
	}
	if names := state.TakenInAgain(found.state); len(names) > 0 {
		a.say("These members were left out or rolled back, and this apply takes them in again: %s",
			text.List(names, 20))
	}
	return rollout, nil
}

// send has the owner take the file, so that no decision on its way there is lost. One elsewhere is replaced at once.
func (a *applying) send(ctx context.Context, found known, state *fleet.State) (rollout string, _ error) {
	if found.owner != thisTemporal {
		if found.state != nil {
			found.state.Requests = nil // their senders send them again, if they are still there
		}
		state.Begin(found.state)
		return state.Rollout.ID, a.start(ctx, found, state)
	}
	packed, err := a.packFor(ctx, found, state)
	if err != nil {
		return "", err
	}
	err = update(ctx, found, fleet.UpdateApply, "apply", packed, &rollout)
	return rollout, err
}

// checkHome refuses a fleet with gates if its home cannot be used, and any fleet whose file names one that never can.
func (a *applying) checkHome(ctx context.Context, found *known) error {
	state := a.file.state
	if found.home == nil {
		return nil
	}
	if found.journal == nil && found.homeTrouble == "" {
		if err := found.home.store(state.Name).CheckWritable(ctx, state.Home.CreateNamespace); err != nil {
			found.noteHomeTrouble(err)
		}
	}
	switch {
	case found.homeTrouble == "":
		return nil
	case state.Rules.ApproveWaves:
		return trouble.Bad("%s. Its waves need approval, and no gate is passed on a guess, so nothing was started. "+
			"Try again when that is mended, or name another home in the file", found.homeIsAway())
	case a.file.namesHome && !found.homeMayBeBack:
		return trouble.Bad("%s. Nothing was started; mend that, or name another home in the file", found.homeIsAway())
	default:
		return nil
	}
}

// checkStillNewest gives way to a newer file that was applied since this command first looked.
func (a *applying) checkStillNewest(current *fleet.State) error {
	var rollout string
	if current != nil {
		rollout = current.Rollout.ID
	}
	if a.first == nil {
		a.first = &rollout
	}
	mine := a.file.state
	isNew := current != nil && rollout != *a.first
	if !isNew || current.Digest == mine.Digest || mine.Generation.After(current.Generation) {
		return nil
	}
	return outdated(current)
}

func outdated(current *fleet.State) error {
	return fmt.Errorf("%w: %s has applied another file to the fleet %s meanwhile; see belay fleet status %[3]s",
		journal.ErrOutdated, current.By, current.Name)
}
