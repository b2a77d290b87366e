package run

import (
	"cmp"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Command is an entry of a run's inbox: a decision on its way to the run. A signal, an update and a write to the
// journal all lead to one of these, and one rule, Admit, judges it by what its sender expected to find.
type Command struct {
	ID     string         `json:"id,omitempty"`
	Action release.Action `json:"action"`
	// Answer.Hold is the hold that the sender saw. It is empty if the sender saw a run that was not on hold.
	release.Answer
	Expects Expectation `json:"expects,omitzero"`
	// Confirmed is set when the API server has confirmed the name in By.
	Confirmed   bool   `json:"confirmed,omitempty"`
	Credentials string `json:"credentials,omitempty"`
	// Account is set by Belay's controller, which passes the command on. The run continues as that service account.
	Account string `json:"account,omitempty"`
	// BySignal is set if it came as a signal, which brings no credentials.
	BySignal bool `json:"bySignal,omitempty"`
	// Via is as in a Decision.
	Via string `json:"via,omitempty"`
	// Malformed says why a signal's payload could not be read.
	Malformed string `json:"malformed,omitempty"`

	// Input is the digest of a fix's uploaded values and source.
	Input string `json:"input,omitempty"`
	// ReplacesInput makes that input replace the run's own, as when a fleet's file has changed.
	ReplacesInput bool `json:"whole,omitempty"`
	// Rollback has the options of the run that a rollback starts, if there are any.
	Rollback *release.Spec `json:"rollback,omitempty"`
	// Interrupted marks a pause that comes from a cancelled pipeline and not from a person's choice.
	Interrupted bool `json:"interrupted,omitempty"`
	// Membership is set if the fix or the rollback comes from a fleet or a BelayRelease, and not directly from a
	// person.
	Membership *Membership `json:"fleet,omitempty"`
	// Withdraws marks a fix that only takes back the input that was offered to the hold.
	Withdraws bool `json:"withdraws,omitempty"`
	// Options are those that a BelayRelease has by now. They replace the run's own.
	Options *release.Options `json:"options,omitempty"`
}

// Expectation is the run as a command's sender saw it. It is zero until the command is bound.
type Expectation struct {
	Run string `json:"run"`
	// Epoch is that of the run's owner, and OwnerLost is set if that owner was known to be gone.
	Epoch     int  `json:"epoch"`
	OwnerLost bool `json:"ownerLost,omitempty"`
}

// Bind ties a command to the run and to the hold that its sender can see, which may be nil. A command that is bound
// already stays as it is.
func (s *State) Bind(c Command, visible *release.Hold) Command {
	if c.Expects.Run != "" {
		return c
	}
	c.Expects = Expectation{Run: s.ID, Epoch: s.Lease.Epoch}
	if visible != nil {
		c.Hold = cmp.Or(c.Hold, visible.ID)
	}
	return c
}

// ExpectsNoHold reports whether the command's sender saw a run that was not on hold. It then never answers a hold.
func (c Command) ExpectsNoHold() bool { return c.Expects.Run != "" && c.Hold == "" }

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
