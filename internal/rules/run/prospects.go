package run

import (
	"slices"

	"github.com/belay/belay/release"
)

// prospects is zero unless the run is on hold.
func (s *State) prospects() (p release.Prospects) {
	if s.Hold == nil || s.Step(s.Hold.Step) == nil {
		return p
	}
	offers := func(action release.Action) bool { return slices.Contains(s.Hold.Choices, action) }
	if offers(release.ActionSkip) {
		p.Skips = s.wouldSkip()
	}
	if offers(release.ActionRollback) {
		p.RollbackTo = s.RollbackTarget()
	}
	if offers(release.ActionFix) {
		p.TakesNoValues, p.NeedsPostRenderer = s.Plan.TakesNoValues, s.Options.PostRenderer != ""
	}
	if s.TakesApproval() {
		p.NotApprovableBy = s.Plan.Policy.Barred(s.Authors())
	}
	return p
}

// wouldSkip tries a skip on a copy, so that what is promised is what happens. It names only the first omissions.
func (s *State) wouldSkip() []release.Omission {
	const most = 50
	trial := s.Snapshot()
	trial.skip()
	already := s.Omissions()
	added := without(trial.Omissions(), func(o release.Omission) bool { return slices.Contains(already, o) })
	return added[:min(len(added), most)]
}

// Barred names those among a plan's authors who may not approve it.
func (p Policy) Barred(authors []Person) (names []string) {
	for _, author := range authors {
		if p.NotBySelf && !slices.Contains(names, author.Name) {
			names = append(names, author.Name)
		}
	}
	return names
}
