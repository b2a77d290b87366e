package fleets

import (
	"context"
	"net/url"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/execution"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/temporal/connection"
)

// UI is the address of a fleet's workflow in the embedded engine's web UI. A fleet that nobody is moving is brought
// into this engine first.
func (c *Client) UI(ctx context.Context, fileOrName string) (string, error) {
	found, err := c.findToChange(ctx, fileOrName)
	if err != nil {
		return "", err
	}
	if c.isExternal {
		return "", connection.ErrExternalUI
	}
	conn, err := c.makeWay(ctx, found.home, found)
	if err != nil {
		return "", err
	}
	if found.isUnjournaled {
		edit := fleet.Edit{Earlier: found.journal.Packed}
		if found.journal, err = c.call(ctx, found.home, func(call *fleet.Call) { call.Edit = &edit }); err != nil {
			return "", err
		}
	}
	phase := found.state().LastPhase
	isElsewhere := found.journal.OwnerIn != "" && !c.isMovedHere(ctx, found)
	switch {
	case isElsewhere && (found.journal.OwnerListens || phase.Ended()):
		return "", trouble.Bad("the fleet %s is %s on another machine, which has its history; "+
			"belay fleet status shows it from here", found.home.Fleet, phase)
	case !phase.Ended() || found.isUnjournaled:
		if err := c.wake(ctx, conn, found); err != nil {
			return "", err
		}
	}
	latest, err := execution.Find(ctx, conn, found.home.Fleet)
	if err != nil {
		return "", err
	}
	if latest == nil {
		return "", trouble.Bad("the engine no longer has the history of the fleet %s", found.home.Fleet)
	}
	return conn.UIAddress(url.PathEscape(fleet.WorkflowID(found.home.Fleet)) + "/" + latest.ID + "/user-metadata"), nil
}
