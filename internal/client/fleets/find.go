package fleets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/client/fleetfile"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/fleetjournal"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// ErrNoFleet means that nothing is known of a fleet of that name.
var ErrNoFleet = errors.New("fleet not found")

// engineUse says whether a command may start the embedded engine.
type engineUse int

const (
	ifRunning engineUse = iota
	startIfNeeded
)

// owner says where the execution is that speaks for a fleet.
type owner int

const (
	// nobody is also said of a fleet that rests in another machine's engine, since anyone may take that over.
	nobody owner = iota
	thisTemporal
	anotherMachine
)

// known is what there is of a fleet.
type known struct {
	name string
	// state is nil if there is nothing, and conn is nil if the engine is not running.
	state *fleet.State
	conn  *connection.Conn
	owner owner
	// running is the ID of an open execution in this Temporal, which need not be the owner.
	running string
	// namesakeMoves is set if that one is busy with another fleet of this name, which has another home.
	namesakeMoves bool
	// home is nil if there is none, or if it is not known. journal is nil if that has none, or if homeTrouble says why
	// it could not be read.
	home          *home
	journal       *fleetjournal.Journal
	homeTrouble   string
	homeMayBeBack bool
}

func (k *known) noteHomeTrouble(err error) {
	t := trouble.Classify(err)
	k.homeTrouble = text.Line(t.Message, 300)
	k.homeMayBeBack = t.Fault == run.FaultOutage
}

// find takes a file for the fleet's name and home alone, unless nothing else is left of the fleet.
func (c *Client) find(ctx context.Context, fileOrName string, use engineUse) (known, error) {
	if c.OnlyAtHome || isName(fileOrName) {
		return c.findByName(ctx, fileOrName, use)
	}
	path := fileOrName
	file, err := readFile(path)
	if err != nil {
		return known{}, err
	}
	local, err := c.recallLocal(ctx, file.Name, use)
	if err != nil {
		return local, err
	}
	at, _ := c.homeIn(ctx, file) // with no context, it is out of reach
	found, err := c.withJournal(ctx, local, at)
	if err == nil && found.journal == nil && local.state != nil && at != nil && !at.isOf(local.state) {
		// The file has moved it, and is not applied yet.
		found, err = c.withJournal(ctx, local, c.homeOf(ctx, local.state))
	}
	switch {
	case err != nil:
		return found, err
	case found.state != nil:
		return found, checkTargets(path, file, found.state)
	case c.isExternal && use == ifRunning: // only workers could read the members' journals
		return found, noFleet(file.Name)
	}
	rebuilt, err := c.load(ctx, path)
	if err != nil {
		return found, err
	}
	found.state = rebuilt.state
	found.state.Begin(nil)
	return found, nil
}

func (c *Client) findByName(ctx context.Context, name string, use engineUse) (known, error) {
	found, err := c.recallLocal(ctx, name, use)
	if err == nil && !c.isExternal {
		var at *home
		at, err = c.searchHome(ctx, name, found.state)
		if err != nil {
			return found, err
		}
		found, err = c.withJournal(ctx, found, at)
	}
	switch {
	case err != nil:
		return found, err
	case found.state != nil && (!c.OnlyAtHome || c.isExternal || found.home.isOf(found.state)):
		return found, nil
	case found.homeTrouble != "":
		return found, fmt.Errorf("%w: %s", connection.ErrLostContact, found.homeIsAway())
	default:
		return found, noFleet(name)
	}
}

func isName(fileOrName string) bool {
	info, err := os.Stat(fileOrName)
	isFile := err == nil && !info.IsDir()
	return !isFile && release.ValidateName(fileOrName) == nil
}

func noFleet(name string) error {
	return fmt.Errorf("%w: nothing is known of %s here. Give its file, or its home with --kube-context and -n; "+
		"`belay fleet apply FILE` starts it", ErrNoFleet, name)
}

// checkTargets refuses a file that would make a person think of other members than the fleet has.
func checkTargets(path string, file *fleetfile.File, state *fleet.State) error {
	agrees := func(given, used string) bool { return given == "" || given == used }
	same := func(t fleetfile.Target, m fleet.Member) bool {
		return t.Name == m.Name &&
			agrees(cmp.Or(t.Namespace, file.Namespace), m.Namespace) &&
			agrees(t.Context, m.Context) &&
			agrees(t.TaskQueue, m.TaskQueue)
	}
	if slices.EqualFunc(file.Targets, state.Members, same) {
		return nil
	}
	return trouble.Bad("%s has other targets than the fleet %s was last applied with; "+
		"apply it first, or name the fleet itself: %s", path, file.Name, file.Name)
}

// recall is what is known of the fleet with that home, which is nil with an external Temporal.
func (c *Client) recall(ctx context.Context, name string, at *home, use engineUse) (known, error) {
	local, err := c.recallLocal(ctx, name, use)
	if err != nil {
		return local, err
	}
	return c.withJournal(ctx, local, at)
}

// recallLocal asks the fleet's workflow, and failing that, the engine's folder.
func (c *Client) recallLocal(ctx context.Context, name string, use engineUse) (found known, err error) {
	found.name = name
	if use == startIfNeeded || c.isExternal {
		found.conn, err = c.Temporal.Connect(ctx)
		if err != nil {
			return found, err
		}
	} else {
		found.conn, _ = c.Temporal.Existing(ctx)
	}
	if found.conn != nil {
		found.state, found.running, err = askWorkflow(ctx, found.conn, name)
	}
	if found.running != "" {
		found.owner = thisTemporal
	}
	if found.state != nil || err != nil || c.isExternal {
		return found, err
	}
	found.state, err = c.readEngineDir(name)
	return found, err
}

// withJournal lets the journal's word stand over this machine's. It is read second, so it has any claim that the local
// state knows of.
func (c *Client) withJournal(ctx context.Context, found known, at *home) (_ known, err error) {
	found.home = at
	if at == nil {
		return found, nil
	}
	found.journal, err = at.read(ctx, found.name)
	if _, isUnreadable := errors.AsType[fleetjournal.UnreadableError](err); isUnreadable || ctx.Err() != nil {
		return found, cmp.Or(err, ctx.Err())
	}
	if err != nil {
		found.noteHomeTrouble(err)
	}
	local := found.state
	j := found.journal
	switch {
	case j != nil && !found.outranksJournal():
		found.state = j.State
		found.owner = nobody
		if local != nil && at.isOf(local) {
			found.state.RenewAccess(local.Access) // for the contexts that the caller lacks
		} else if local != nil && found.running != "" {
			phase, _ := local.Phase(time.Now())
			found.namesakeMoves = phase == release.Running
		}
		isOwnEngine := c.Temporal.IsLocalEngine(j.Owner.Engine) // which has no execution for it, then
		if j.OwnerLives(at.cluster.Now()) && !isOwnEngine {
			found.owner = anotherMachine
		}
	case local != nil && local.Claim.Lost:
		found.state = nil
		found.owner = nobody
	case local != nil && local.Claim.Held && j == nil && err == nil && at.isOf(local): // someone has deleted it
		local.Distrust()
		found.owner = nobody
	}
	return found, nil
}

// outranksJournal reports whether the local state is the journal's own or a later one.
func (k known) outranksJournal() bool {
	local := k.state
	switch {
	case local == nil || local.Claim.Lost || !k.home.isOf(local):
		return false
	case k.owner == thisTemporal:
		return local.Claim.Token == k.journal.Owner.Token || local.MayReplace(k.journal.Owner, k.conn.ID)
	default: // it has gone on while the home was away
		return local.Claim.Trouble != "" && local.Generation.After(k.journal.Owner.Generation)
	}
}

func (k known) homeIsAway() string {
	return fmt.Sprintf("the home of the fleet %s, %s, cannot be used: %s", k.name, k.home, k.homeTrouble)
}

// readEngineDir returns the state that the last command left, or nil.
func (c *Client) readEngineDir(name string) (*fleet.State, error) {
	dir, err := enginedir.Find(c.Temporal.EngineDir)
	if err != nil {
		return nil, nil //nolint:nilerr // with no folder there is nothing to recall
	}
	packed, err := enginedir.FleetFiles{Dir: dir, Fleet: name}.Get(stateKey)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	state, err := unpack(packed)
	if err != nil {
		return nil, err
	}
	state.Distrust()
	return state, nil
}
