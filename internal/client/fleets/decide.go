package fleets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/fleetjournal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	requestPoll     = 250 * time.Millisecond
	withdrawTimeout = 2 * time.Second
)

// ErrOnlyJournaled means that a decision stands, and that another machine must act on it.
var ErrOnlyJournaled = errors.New("no member was started")

// Decide carries a decision to a fleet, wherever it is, and returns once that is journaled as carried out or refused.
// A fleet that rests elsewhere, or whose owner is lost, is taken over.
func (c *Client) Decide(ctx context.Context, fileOrName string, command fleet.Command) (*Rollout, error) {
	found, err := c.find(ctx, fileOrName, startIfNeeded)
	if err != nil {
		return nil, err
	}
	if command.Interrupted && found.owner != thisTemporal { // a job that goes away stops no rollout but its own
		return &Rollout{client: c, found: found, id: found.state.Rollout.ID}, nil
	}
	if command.Action == release.ActionApprove && !isName(fileOrName) {
		c.warnOfAnotherInput(ctx, fileOrName, found.state)
	}
	command, err = c.complete(ctx, found, command)
	if err != nil {
		return nil, err
	}
	if err := c.checkApprover(ctx, found, command); err != nil {
		return nil, err
	}
	id := found.state.Rollout.ID
	for range mostTries {
		err = c.deliver(ctx, found, command)
		if !errors.Is(err, errTryAgain) {
			break
		}
		var findErr error
		found, findErr = c.find(ctx, fileOrName, startIfNeeded)
		if findErr != nil {
			return nil, unanswered(findErr)
		}
	}
	return &Rollout{client: c, found: found, id: id, decision: command.ID}, err
}

// warnOfAnotherInput says nothing if the file's source is not at hand, since an approver needs none.
func (c *Client) warnOfAnotherInput(ctx context.Context, path string, state *fleet.State) {
	if file, err := c.load(ctx, path); err == nil && file.state.Digest != state.Digest {
		c.say("Warning: %s is not the input that is being rolled out. This approval is for the one that %s applied.",
			path, cmp.Or(state.Rollout.By, "someone"))
	}
}

// complete gives a command its ID and its sender's name, packs its values, and binds it to the fleet as it stands.
func (c *Client) complete(ctx context.Context, found known, command fleet.Command) (_ fleet.Command, err error) {
	command.ID = uuid.NewString()[:13]
	if command.By == "" {
		command.By, command.Confirmed = c.whoami(ctx, found.home)
	}
	if len(command.Values) > 0 {
		fix := &bundle.Input{Values: command.Values, Sensitive: command.Sensitive}
		command.Set = text.List(fix.Given(), 10)
		command.Values = nil
		command.Fix, err = layerOf(fix)
		if err != nil {
			return command, err
		}
	}
	seen := found.state
	needsGate := command.Action == release.ActionApprove && command.Hold == ""
	if !command.Interrupted && (found.owner == thisTemporal || needsGate) {
		seen, err = c.current(ctx, found)
		if err != nil {
			return command, err
		}
	}
	return seen.Bind(command, time.Now()), nil
}

// deliver takes one step towards an answer. errTryAgain asks for a fresh look, and another step.
func (c *Client) deliver(ctx context.Context, found known, command fleet.Command) error {
	stops := command.Action == release.ActionPause || command.Action == release.ActionAbort
	answer := found.state.DecisionOn(command.ID)
	switch {
	case answer != nil && found.owner != thisTemporal:
		return resultOf(*answer)
	case found.homeTrouble != "" && found.state.Rules.ApproveWaves && (!stops || found.owner != thisTemporal):
		return refused(string(command.Action), found.homeIsAway()+". No gate is passed on a guess; try again later")
	case found.owner == thisTemporal && found.homeTrouble != "" && found.state.Rules.ApproveWaves:
		return cmp.Or(c.sendToWorkflow(ctx, found, command), fmt.Errorf("the %s holds only on this machine, "+
			"and is lost if another decides first, since %s", command.Action, found.homeIsAway()))
	case found.owner == thisTemporal:
		return c.sendToWorkflow(ctx, found, command)
	case found.owner == anotherMachine:
		return c.request(ctx, found, command)
	}
	found.state.Requests = nil // their senders send them again, if they are still there
	lacking := c.lackingContexts(ctx, found)
	phase, _ := found.state.Phase(time.Now())
	// An engine that rests may be waiting for a member, and must not lose the fleet to a decision that is refused.
	if len(lacking) > 0 || phase.Held() && found.journal != nil && !c.isOwnEngine(found) {
		decided, err := c.tryOut(ctx, found, command)
		if err != nil {
			return err
		}
		if len(lacking) > 0 {
			return c.saveWithoutOwner(ctx, found, decided, command.Action, lacking)
		}
	}
	return c.takeOver(ctx, found, command)
}

func (c *Client) isOwnEngine(found known) bool {
	return c.Temporal.IsLocalEngine(found.journal.Owner.Engine)
}

// tryOut decides on a copy of the state, and returns that or the refusal.
func (c *Client) tryOut(ctx context.Context, found known, command fleet.Command) (*fleet.State, error) {
	state, err := c.current(ctx, found)
	if err != nil {
		return nil, err
	}
	fix := command.Fix
	command.Fix.Data = nil // the limit on its size is for Temporal's payloads
	state.OnlyToDecide = true
	state.Decide(command, time.Now().UTC())
	state.KeepInput(&fix)
	return state, resultOf(*state.DecisionOn(command.ID))
}

func resultOf(answer release.Decision) error {
	if answer.Refused != "" {
		return refused(string(answer.Action), answer.Refused)
	}
	return nil
}

// forEngine is the command as the embedded engine gets it: with its values in the folder, and fresh credentials.
func (c *Client) forEngine(ctx context.Context, found known, command fleet.Command) (fleet.Command, error) {
	if found.conn.EngineDir == "" {
		return command, nil
	}
	if err := c.shareCredentials(ctx, found.conn, found.state); err != nil {
		return command, err
	}
	command.Access = found.state.Access
	err := filesOf(found.conn, found.name).Take(&command.Fix)
	return command, err
}

func (c *Client) sendToWorkflow(ctx context.Context, found known, command fleet.Command) error {
	command, err := c.forEngine(ctx, found, command)
	if err != nil {
		return err
	}
	return update(ctx, found, fleet.UpdateDecide, string(command.Action), command, new(struct{}))
}

// takeOver starts an execution that does nothing unless it carries the command out.
func (c *Client) takeOver(ctx context.Context, found known, command fleet.Command) error {
	command, err := c.forEngine(ctx, found, command)
	if err != nil {
		return err
	}
	command.Access = nil // the state has them
	found.state.Queue(command)
	return cmp.Or(c.startToDecide(ctx, found), errTryAgain)
}

func (c *Client) startToDecide(ctx context.Context, found known) error {
	state := found.state
	state.ObserveAgain()
	state.OnlyToDecide = true
	state.Claim = found.newClaim()
	return c.start(ctx, found, state)
}

// request leaves the command in the journal, and waits until it is answered or the owner no longer looks there.
func (c *Client) request(ctx context.Context, found known, command fleet.Command) error {
	store := found.home.store(found.name)
	err := store.Request(ctx, command)
	if errors.Is(err, fleetjournal.ErrMovedOn) {
		return errTryAgain
	}
	if err != nil {
		return err
	}
	err = apiwait.PollUntilContextTimeout(ctx, requestPoll, patience, false, func(ctx context.Context) (bool, error) {
		j, err := store.Read(ctx)
		logs.Dropped(ctx, "reading the fleet's journal", err)
		isOver := j == nil || j.State.DecisionOn(command.ID) != nil || !j.OwnerLives(found.home.cluster.Now())
		return err == nil && isOver, nil
	})
	if err == nil {
		return errTryAgain
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	logs.Dropped(ctx, "withdrawing a decision", store.Withdraw(ctx, command.ID)) // it expires anyway
	return unanswered(err)
}

// lackingContexts names those of the fleet that this machine has no way to, if the fleet was last moved elsewhere.
func (c *Client) lackingContexts(ctx context.Context, found known) (lacking []string) {
	if found.journal == nil || c.isOwnEngine(found) {
		return nil
	}
	reached := c.pinnedClusters(ctx, found.state)
	for _, context := range slices.Sorted(maps.Keys(found.state.Access)) {
		if reached[context] == nil {
			lacking = append(lacking, context)
		}
	}
	return lacking
}

// saveWithoutOwner journals a decision for a machine that reaches the home, and not all members.
func (c *Client) saveWithoutOwner(
	ctx context.Context, found known, state *fleet.State, action release.Action, lacking []string,
) error {
	if err := c.fetchInputs(ctx, found, state); err != nil {
		return err
	}
	state.Claim = found.newClaim()
	writer := fleetjournal.Writer{Store: found.home.store(found.name), Input: state.Input}
	saved, err := writer.Save(ctx, state)
	switch phase, _ := state.Phase(time.Now()); {
	case err != nil:
		return unanswered(err)
	case saved.Lost:
		return errTryAgain
	case phase != release.Running:
		return nil
	default:
		return fmt.Errorf("the fleet's journal has the %s, but %w, since this kubeconfig lacks "+
			"the contexts %s; `belay fleet apply FILE` goes on from a machine that has them",
			action, ErrOnlyJournaled, text.List(lacking, 5))
	}
}
