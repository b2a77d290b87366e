package run

import (
	"errors"
	"slices"

	"github.com/belay/belay/release"
)

// A BelayRelease gives a run that is on hold its whole new input as a fix. These are the rules that only such a fix
// needs.

// WithOffered completes a fix that only says what becomes of changed hooks. It is the answer that the offered input
// has been waiting for. Any other command stays as it is.
func (s *State) WithOffered(c Command) Command {
	onlyChooses := c.Action == release.ActionFix && c.Hooks != "" && c.Input == "" && len(c.Values) == 0
	if s.Offered == nil || !onlyChooses {
		return c
	}
	c.Input = s.Offered.Input
	c.ReplacesInput = true
	c.Membership = s.Offered.Membership
	c.Options = s.Offered.Options
	c.Limits = c.Or(s.Offered.Limits)
	return c
}

// DropOffered follows the arrival of another input, so that an older one is never taken after a newer one. If that is
// all that the command does, the error says so, and the hold stays open.
func (s *State) DropOffered(c Command) error {
	if c.Membership != nil || c.Withdraws {
		s.Offered = nil
	}
	if c.Withdraws {
		return errors.New("the change that was waiting has been reverted, so there is nothing to fix")
	}
	return nil
}

// replaceOptions keeps only what the run's start has settled, so that a commit can take a harmful option back. An
// object that is named in both is not replaced once more.
func replaceOptions(old, given release.Options) release.Options {
	isDropped := func(label string) bool { return !slices.Contains(given.ReplaceObjects, label) }
	stillNamed := without(old.ReplaceObjects, isDropped)
	added := without(given.ReplaceObjects, func(label string) bool { return slices.Contains(stillNamed, label) })
	given.ReplaceObjects = slices.Concat(stillNamed, added)
	given.ReuseName = old.ReuseName
	given.CIURL = old.CIURL
	return given
}
