package run

import (
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Command is a decision on its way to a run.
type Command struct {
	// ID is empty for a signal.
	ID     string         `json:"id,omitempty"`
	Action release.Action `json:"action"`
	release.Answer
	// Confirmed is set when the API server has confirmed the name in By.
	Confirmed   bool   `json:"confirmed,omitempty"`
	Credentials string `json:"credentials,omitempty"`
	// Input is the digest of a fix's uploaded values and source.
	Input string `json:"input,omitempty"`
	// ReplacesInput makes that input replace the run's own, as when a fleet's file has changed.
	ReplacesInput bool `json:"whole,omitempty"`
	// Handoff tells a rollback that the caller starts the next run itself.
	Handoff bool `json:"handoff,omitempty"`
	// Interrupted marks a pause that comes from a cancelled pipeline and not from a person's choice.
	Interrupted bool `json:"interrupted,omitempty"`
	// Fleet replaces the run's membership, when the fleet sends the command.
	Fleet *Membership `json:"fleet,omitempty"`
	// Malformed says why a signal's payload could not be read.
	Malformed string `json:"malformed,omitempty"`
	// Early marks a command that was sent while nothing was held. It never answers a hold.
	Early bool `json:"early,omitempty"`
	// Stale marks a request that the run's owner left unanswered when it stopped. It is refused.
	Stale bool `json:"stale,omitempty"`
	// Resume is set on an early retry, which asks that a run go on if its owner is lost.
	Resume *Resume `json:"resume,omitempty"`
}

// Resume is what the sender of an early retry knew of the run's owner.
type Resume struct {
	// Epoch is that owner's. A later one shows that it was lost.
	Epoch     int  `json:"epoch"`
	OwnerLost bool `json:"ownerLost,omitempty"`
}

// Sender is who has sent the command.
func (c Command) Sender() Person { return Person{Name: c.By, Confirmed: c.Confirmed} }

// repairOptions names the options of a retry that change what the run writes.
func (c Command) repairOptions() string {
	var options []string
	if c.ForceConflicts {
		options = append(options, "--force-conflicts")
	}
	if c.TakeOwnership {
		options = append(options, "--take-ownership")
	}
	for _, label := range c.ReplaceObjects {
		options = append(options, "--replace-object "+label)
	}
	for _, label := range c.PruneFirst {
		options = append(options, "--prune-first "+label)
	}
	return text.Line(text.List(options, 10), 1000)
}

// Stops reports whether the command is one that a moving run takes.
func (c Command) Stops() bool {
	return c.Action == release.ActionPause || c.Action == release.ActionAbort
}

// repairs reports whether the command has an option that an apply acts on.
func (c Command) repairs() bool { return c.changesApply() || len(c.ReplaceObjects) > 0 }

// changesApply is repairs, but for --replace-object, which may be meant for a hook.
func (c Command) changesApply() bool {
	return c.ForceConflicts || c.TakeOwnership || len(c.PruneFirst) > 0
}

// changesPlanning reports whether the command has an option that only planning acts on.
func (c Command) changesPlanning() bool {
	return c.NoPreflight || c.SkipCRDs || c.Test != nil || c.Soak != nil || c.Checks != nil || c.Readiness != nil
}
