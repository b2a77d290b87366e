package fleets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/fleetfile"
	"github.com/belay/belay/internal/fleet/legacy"
	"github.com/belay/belay/internal/rules/clusterid"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// ErrNoFleet means that nothing is known of a fleet of that name.
var ErrNoFleet = errors.New("fleet not found")

// known is a fleet as it was found.
type known struct {
	home home
	// journal has no state if there is no fleet.
	journal fleet.Reply
	// isUnjournaled is set if the state is one that an earlier release has left, and the home has none yet.
	isUnjournaled bool
}

func (k known) state() *fleet.State { return k.journal.Packed.State }

// read reads the journal in one home.
func (c *Client) read(ctx context.Context, at home) (known, error) {
	reply, err := c.call(ctx, at, func(call *fleet.Call) { call.WithDiffs = true })
	return known{home: at, journal: reply}, err
}

// find takes a file only for the fleet's name and home. With a *HomeError, it still returns the home.
func (c *Client) find(ctx context.Context, fileOrName string) (found known, err error) {
	if listed, ok := strings.CutPrefix(fileOrName, "fleet/"); ok && isName(listed) && !isFile(fileOrName) {
		fileOrName = listed // as belay list shows it
	}
	name := fileOrName
	if c.OnlyAtHome || isName(fileOrName) {
		found, err = c.findByName(ctx, name)
	} else {
		found, name, err = c.findByFile(ctx, fileOrName)
	}
	switch {
	case err != nil || found.state() != nil:
	case name != fileOrName:
		err = fmt.Errorf("%w: it is not stored in its home, %s; "+
			"`belay fleet apply FILE` starts it", ErrNoFleet, found.home)
	default:
		err = fmt.Errorf("%w: this machine does not know %s. Give its file, or its home with --kube-context and -n; "+
			"`belay fleet apply FILE` starts it", ErrNoFleet, name)
	}
	return found, err
}

// findToChange is find for a command that writes. The engine's folder may be behind an earlier release's workflow, so
// that is read before it becomes the journal.
func (c *Client) findToChange(ctx context.Context, fileOrName string) (known, error) {
	found, err := c.find(ctx, fileOrName)
	if err != nil || !found.isUnjournaled {
		return found, err
	}
	if _, err := c.Temporal.Connect(ctx); err != nil {
		return found, err
	}
	return c.find(ctx, fileOrName)
}

func isName(fileOrName string) bool {
	return !isFile(fileOrName) && release.ValidateName(fileOrName) == nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

func (c *Client) findByName(ctx context.Context, name string) (known, error) {
	last, left, err := c.recall(ctx, name)
	if err != nil {
		return known{}, err
	}
	at, err := c.searchHome(ctx, name, last)
	if at == nil || err != nil {
		return known{}, err
	}
	if last != nil && at.IsAt(last.Start) {
		return c.readOr(ctx, *last, left)
	}
	return c.read(ctx, *at)
}

// readOr is read, and falls back on what an earlier release has left, which may be nil.
func (c *Client) readOr(ctx context.Context, at home, left *legacy.Fleet) (known, error) {
	found, err := c.read(ctx, at)
	if err == nil && found.state() == nil && left != nil && !left.HasJournal {
		found = unjournaled(at, left)
	}
	return found, err
}

// recall is where the fleet was last known to be, and what an earlier release has left of it. Either may be nil.
func (c *Client) recall(ctx context.Context, name string) (*home, *legacy.Fleet, error) {
	if last, err := c.lastHome(ctx, name); last != nil || err != nil {
		return last, nil, err
	}
	conn, _ := c.Temporal.Existing(ctx) // with no engine running, its folder has the state
	left, err := legacy.Read(ctx, conn, c.files(name))
	if err != nil {
		return nil, nil, err
	}
	if left == nil { // a worker may have migrated it just now
		last, err := c.lastHome(ctx, name)
		return last, nil, err
	}
	return new(c.homeOf(ctx, left.State.Start())), left, nil
}

func unjournaled(at home, left *legacy.Fleet) known {
	return known{home: at, journal: fleet.Reply{Packed: fleet.Packed{State: left.State}}, isUnjournaled: true}
}

func (c *Client) findByFile(ctx context.Context, path string) (_ known, name string, _ error) {
	file, err := readFile(path)
	if err != nil {
		return known{}, "", err
	}
	at, err := c.homeIn(ctx, file)
	if err != nil {
		return known{}, "", trouble.Bad("%v", file.Lines.Errorf([]any{"home"}, "%v", err))
	}
	found, err := c.read(ctx, at)
	if err == nil && found.state() == nil {
		var placed *loading
		if placed, err = c.place(ctx, path, file); err == nil {
			found, err = c.findElsewhere(ctx, placed)
		}
	}
	if err == nil && found.state() != nil {
		err = checkTargets(path, file, found.state())
	}
	return found, file.Name, err
}

// findElsewhere looks for the fleet of a file whose own home has no journal. The file may name a new home, or have a
// new first target, and what people have decided must not be lost by that. Another fleet of the same name shares no
// member.
func (c *Client) findElsewhere(ctx context.Context, file *loading) (known, error) {
	name := file.applied.File.Name
	last, left, err := c.recall(ctx, name)
	if err != nil {
		return known{}, err
	}
	if last != nil && last.IsAt(file.home.Start) { // a worker may have migrated it to there just now
		if found, err := c.read(ctx, file.home); err != nil || found.state() != nil {
			return found, err
		}
	}
	homes := c.namesakesAmong(ctx, file.applied)
	if last != nil && !slices.ContainsFunc(homes, func(at home) bool { return at.IsAt(last.Start) }) {
		homes = append(homes, *last)
	}
	for _, at := range homes {
		if at.IsAt(file.home.Start) {
			continue
		}
		found, err := c.read(ctx, at)
		if err != nil {
			c.say("The fleet %s may have had another home before, and nothing is taken over from there: %v", name, err)
		} else if found.state() != nil && file.applied.SharesAMemberWith(found.state()) {
			return found, nil
		}
	}
	if left != nil && !left.HasJournal && file.applied.SharesAMemberWith(left.State) {
		return unjournaled(*last, left), nil
	}
	return known{home: file.home}, nil
}

// namesakesAmong finds the journals with a file's name in those of its clusters that answer.
func (c *Client) namesakesAmong(ctx context.Context, applied fleet.Applied) []home {
	var places []release.FleetHome
	isSearched := map[clusterid.ID]bool{}
	for _, target := range applied.Targets {
		if id := applied.File.Clusters[target.Context].ID; id.IsKnown() && !isSearched[id] {
			isSearched[id] = true
			places = append(places, release.FleetHome{Context: target.Context, Namespace: target.Namespace})
		}
	}
	found := make([][]home, len(places))
	lookErr := parallel.Each(places, func(i int, place release.FleetHome) error {
		here, err := c.homeAt(ctx, applied.File.Name, place)
		if err == nil {
			found[i], err = namesakesBeside(ctx, here)
		}
		return err
	})
	logs.Dropped(ctx, "looking for the fleet's earlier home", lookErr)
	return slices.Concat(found...)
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
