package run

import (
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
	if c.Limits == (release.Limits{}) {
		c.Limits = s.Offered.Limits
	}
	return c
}

// DropOffered follows the arrival of another input, so that an older one is never taken after a newer one.
func (s *State) DropOffered(c Command) {
	if c.Membership != nil {
		s.Offered = nil
	}
}

// replaceOptions keeps of the old options what the run's start has settled, and what people have allowed at its holds.
// An object that is named in both is replaced only once.
func replaceOptions(old, given release.Options) release.Options {
	union := func(old, given []string) []string {
		return slices.Concat(old, without(given, func(label string) bool { return slices.Contains(old, label) }))
	}
	given.ReuseName = old.ReuseName
	given.CIURL = old.CIURL
	given.ForceConflicts = given.ForceConflicts || old.ForceConflicts
	given.TakeOwnership = given.TakeOwnership || old.TakeOwnership
	given.ReplaceObjects = union(old.ReplaceObjects, given.ReplaceObjects)
	given.PruneFirst = union(old.PruneFirst, given.PruneFirst)
	return given
}
