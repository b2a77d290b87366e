package fleets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/execution"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Decide writes a decision to a fleet's journal, where it is carried out or refused at once. It returns when an
// execution has taken it up. A fleet that rests elsewhere, or whose owner is lost, is taken over.
func (c *Client) Decide(ctx context.Context, fileOrName string, command fleet.Command) (*Rollout, error) {
	found, err := c.findToChange(ctx, fileOrName)
	if _, isAway := errors.AsType[*HomeError](err); isAway && command.Stops() {
		return nil, c.stopWithoutHome(ctx, found, command, err)
	}
	if err != nil {
		return nil, err
	}
	rollout := &Rollout{client: c, found: found, id: found.state().RolloutID}
	if command.Interrupted && c.localOwner(ctx, found) == nil { // a job that goes away stops no rollout but its own
		return rollout, nil
	}
	edit, err := c.prepareDecision(ctx, fileOrName, found, command)
	if err != nil {
		return nil, err
	}
	rollout.conn, err = c.makeWay(ctx, found.home, found)
	if err != nil {
		return nil, err
	}
	reply, err := c.call(ctx, found.home, func(call *fleet.Call) { call.Edit = &edit })
	if errors.Is(err, connection.ErrLostContact) {
		return nil, fmt.Errorf("%w; the %s may or may not have been carried out, so see belay fleet status",
			err, command.Action)
	}
	if err != nil {
		return nil, err
	}
	rollout.found = known{home: found.home, journal: reply}
	rollout.decision = edit.Command.ID
	if command.Action == release.ActionPause { // which suits a file that was applied meanwhile too
		rollout.id = rollout.found.state().RolloutID
	}
	if err := refusalOf(rollout.found.state(), rollout.decision); err != nil {
		return nil, err
	}
	return rollout, rollout.handOver(ctx)
}

// refusalOf is nil unless the fleet has refused the decision with that ID.
func refusalOf(state *fleet.State, id string) error {
	if answer := state.DecisionOn(id); answer != nil && answer.Refused != "" {
		return &runs.RefusedError{Message: fmt.Sprintf("%s was refused: %s", answer.Action, answer.Refused)}
	}
	return nil
}

// prepareDecision makes the edit for a command, which it binds to the fleet as that stands now.
func (c *Client) prepareDecision(
	ctx context.Context, fileOrName string, found known, command fleet.Command,
) (edit fleet.Edit, err error) {
	command, err = c.complete(ctx, found.home, command)
	if err != nil {
		return edit, err
	}
	if command.Action == release.ActionApprove && !c.OnlyAtHome && !isName(fileOrName) {
		file, err := c.load(ctx, fileOrName)
		if err != nil {
			return edit, fmt.Errorf("%w. So Belay cannot tell whether this is the file that is being rolled out; "+
				"to approve the current rollout anyway, give the fleet's name", err)
		}
		command.File = file.applied.File.Digest
	}
	seen := view{state: found.state()}
	if !command.Stops() || command.Cause != "" { // nothing may delay a pause, and it does not depend on the members
		seen = c.inspect(ctx, found)
	}
	edit = seen.edit
	edit.Command = new(seen.state.Bind(command, time.Now()))
	if found.isUnjournaled {
		edit.Earlier.State = found.state()
	}
	return edit, nil
}

// complete gives a command its ID and its sender's name, and packs its values.
func (c *Client) complete(ctx context.Context, at home, command fleet.Command) (fleet.Command, error) {
	command.ID, command.Via = uuid.NewString()[:13], c.Via
	if command.By == "" {
		sender := c.whoami(ctx, at)
		command.By, command.Confirmed = sender.Name, sender.Confirmed
	}
	if len(command.Values) == 0 {
		return command, nil
	}
	fix := &bundle.Input{Values: command.Values, Sensitive: command.Sensitive}
	packed, err := bundle.Pack(fix)
	command.Set = text.List(fix.Given(), 10)
	command.Values, command.Sensitive = nil, nil
	command.Input, command.Data = packed.Digest, packed.Data
	return command, err
}

// stopWithoutHome leaves a pause or an abort with the fleet's execution, if that is here, so that the fleet does not
// move on in the instant that its home is back. It always fails, since the journal does not have the decision.
func (c *Client) stopWithoutHome(ctx context.Context, found known, command fleet.Command, away error) error {
	conn := c.localOwner(ctx, found)
	if conn == nil || c.isExternal {
		return away
	}
	last, err := execution.Ask(ctx, conn, found.home.Fleet)
	if err != nil || last.Packed.State == nil {
		return away
	}
	command, err = c.complete(ctx, home{}, command)
	if err == nil {
		wake := fleet.Wake{
			Apply: last.Packed.State.Generation.Apply,
			Stop:  new(last.Packed.State.Bind(command, time.Now())),
		}
		err = execution.Wake(ctx, conn, found.home.Start, wake)
	}
	//nolint:errorlint // it must not count as lost contact
	return cmp.Or(err, fmt.Errorf("%v. For now the %s is known only on this machine, whose engine will store it when "+
		"the fleet's home is back", away, command.Action))
}
