package view

import (
	"fmt"
	"time"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// FleetProgress shows a fleet as it moves: a line for each member that comes to rest and, on a terminal, the wave below
// those.
type FleetProgress struct{ Progress }

// Show takes the next status.
func (p *FleetProgress) Show(status release.FleetStatus) {
	p.Clear()
	for _, member := range status.Members {
		untouched := member.Outcome == "has this input" && member.Cause == nil
		c, line := memberLine(member)
		if line != "" && !untouched {
			p.once(member.Name, line, func() { p.line(c, "%s", line) })
		}
	}
	if status.Phase != release.Running {
		return
	}
	wave := fmt.Sprintf("wave %d of %d", status.Wave, status.Waves)
	if !status.SoakUntil.IsZero() {
		wave += " starts after the soak, at " + status.SoakUntil.Local().Format(time.TimeOnly)
	}
	if p.Width > 0 {
		p.redraw(release.Step{ID: wave, State: release.StepRunning, Detail: fleet.Counts(status.Members)}, nil)
	} else {
		p.once("", wave, func() { p.line(cyan, "… %s", wave) })
	}
}

// memberLine is empty for a member that has not come to rest.
func memberLine(member release.Member) (colour, string) {
	switch {
	case member.Pending && member.Phase.Held() && !member.Unreachable:
		return plain, "" // what it is about to get may end its hold
	case member.Cause != nil:
		return yellow, fmt.Sprintf("⏸ %-19s %s", member.Name, text.Line(member.Cause.Message, 300))
	case member.Phase == release.Succeeded && !member.Pending:
		return green, fmt.Sprintf("✓ %-19s revision %d, %s", member.Name, member.Revision, fleet.OutcomeOf(member))
	}
	return plain, ""
}
