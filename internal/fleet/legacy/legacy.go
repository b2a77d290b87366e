// Package legacy migrates fleets that have no journal. The first release of Belay wrote none, and no earlier release
// wrote one on an external Temporal. Such a fleet is read once, from its workflow's history or from the copy of its
// state in the embedded engine's folder.
package legacy

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/execution"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
)

// Fleet is what an earlier release has left.
type Fleet struct {
	// State has the data of its inputs, as far as that is still to be had.
	State *fleet.State
	// HasJournal is set if its home has had a journal. This state then never replaces that, even if it is deleted.
	HasJournal bool
	// Credentials names those that the embedded engine has used, by context.
	Credentials map[string]string
	// stop is the pause or abort that holds the fleet, if the history has one.
	stop *fleet.Command
}

// Read returns nil if an earlier release has left nothing of the fleet. conn and files are each used if they are given.
func Read(ctx context.Context, conn *connection.Conn, files enginedir.FleetFiles) (*Fleet, error) {
	left, err := readWorkflow(ctx, conn, files.Fleet)
	if files.Dir == "" || err != nil {
		return left, err
	}
	if left == nil {
		packed, err := files.Get("state")
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		left, _, err = unpack(packed)
		if err != nil {
			return nil, err
		}
	}
	for _, digest := range left.State.Digests() {
		data, _ := files.Get(digest) // one that is gone fails only the members that need it, until the next apply
		left.State.KeepInput(digest, data)
	}
	return left, nil
}

func readWorkflow(ctx context.Context, conn *connection.Conn, name string) (*Fleet, error) {
	if conn == nil {
		return nil, nil
	}
	found, err := execution.Find(ctx, conn, name)
	if found == nil || found.Start != nil || err != nil {
		return nil, err
	}
	history, err := conn.History(ctx, fleet.WorkflowID(name), found.ID)
	if err != nil {
		return nil, err
	}
	return FromHistory(history)
}

// input is what an earlier release's state has besides what fleet.Unpack migrates.
type input struct {
	Access   map[string]struct{ Credentials string }
	Home     struct{ Namespace string }
	Claim    struct{ Blind, Held bool }
	Requests []command
}

func unpack(packed []byte) (_ *Fleet, in input, _ error) {
	state, err := fleet.Unpack(packed)
	if err != nil {
		return nil, in, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		err = json.NewDecoder(reader).Decode(&in)
	}
	left := &Fleet{State: state, Credentials: map[string]string{}}
	left.HasJournal = in.Home.Namespace != "" && (in.Claim.Held || !in.Claim.Blind)
	left.renew(in.Access)
	return left, in, err
}

func (f *Fleet) renew(access map[string]struct{ Credentials string }) {
	for context, given := range access {
		f.Credentials[context] = cmp.Or(given.Credentials, f.Credentials[context])
	}
}

// Replace ends an earlier release's open execution, once the home has the fleet's journal. A new execution continues
// the fleet if the ended one was moving it. home reaches the home with the credentials of that name.
func Replace(ctx context.Context, conn *connection.Conn, name string, home func(credentials string) fleet.Hands) error {
	old, err := execution.Find(ctx, conn, name)
	if old == nil || !old.IsOpen || old.Start != nil || err != nil {
		return err
	}
	files := enginedir.FleetFiles{Dir: conn.EngineDir, Fleet: name}
	left, err := Read(ctx, conn, files)
	if left == nil || err != nil {
		return err
	}
	start := left.State.Start()
	wake := fleet.Wake{Credentials: left.Credentials, HomeCredentials: left.Credentials[start.Home.Context]}
	call := start.Call()
	if !left.HasJournal {
		call.Edit = &fleet.Edit{Earlier: fleet.Packed{State: left.State}}
	}
	reply := home(wake.HomeCredentials).AtHome(ctx, call)
	if reply.Error != nil {
		return fmt.Errorf("writing the journal of the fleet %s: %s", name, reply.Error.Message)
	}
	if err := old.Terminate(ctx, "Belay was upgraded, and the fleet continues from its stored state"); err != nil {
		return err
	}
	state := reply.Packed.State
	if state != nil && state.Generation.Apply == left.State.Generation.Apply &&
		cmp.Or(reply.OwnerIn, conn.ID) == conn.ID {
		wake.Apply = state.Generation.Apply
		// An outage may have kept a pause out of the journal, or it may have come just now.
		if last, _ := Read(ctx, conn, files); last != nil && last.stop != nil && last.State.Mode != state.Mode {
			wake.Stop = last.stop
		}
		err = execution.Wake(ctx, conn, start, wake)
	}
	if conn.EngineDir != "" {
		err = cmp.Or(err, files.SetHome(start))
	}
	return err
}
