package fleets

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/temporal/connection"
)

// UI is the address of a fleet's workflow in the embedded engine's web UI. A fleet that nobody is moving is brought
// into this engine first, where it waits for a decision.
func (c *Client) UI(ctx context.Context, fileOrName string) (string, error) {
	found, err := c.find(ctx, fileOrName, startIfNeeded)
	if err != nil {
		return "", err
	}
	if c.isExternal {
		return "", connection.ErrExternalUI
	}
	phase, _ := found.state.Phase(time.Now())
	switch {
	case found.owner == thisTemporal, phase.Ended() && found.journal != nil && c.isOwnEngine(found):
	case found.owner == anotherMachine, phase.Ended():
		return "", trouble.Bad("the fleet %s is %s on another machine, which has its history; "+
			"belay fleet status shows it from here", found.name, phase)
	case found.homeTrouble != "":
		return "", trouble.Bad("%s", found.homeIsAway())
	default:
		found.state.Requests = nil
		if err := c.startToDecide(ctx, found); err != nil && !errors.Is(err, errTryAgain) {
			return "", err
		}
	}
	described, err := found.conn.DescribeWorkflowExecution(ctx, fleet.WorkflowID(found.name), "")
	if err != nil {
		return "", err
	}
	execution := described.GetWorkflowExecutionInfo().GetExecution()
	return found.conn.UIAddress(url.PathEscape(execution.GetWorkflowId()) + "/" + execution.GetRunId() +
		"/user-metadata"), nil
}
