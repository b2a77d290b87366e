// Package converge brings one release to a desired source and values, which are called its input. It looks at the
// release's newest run, and then starts a new run, fixes or resumes the current one, or does nothing. It keeps no
// state, so it is safe to call again at any time. Fleets, the controller and belay apply all use it, and they decide
// only when it is a release's turn.
//
// An input is a base, such as a chart with its values, and fixes on top of that. Within one base, a hook that has
// finished does not run again unless a person asks for that.
package converge

import (
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// Action is what it takes to bring a release to an input.
type Action int

// The actions.
const (
	// Nothing is for a release that has the input, or from which a person has taken it away.
	Nothing Action = iota
	// Resume lets a run that is under way finish first, and takes it over if its owner is lost.
	Resume
	// Start starts a run with the whole input. If someone else's run is open, that is refused, and says why.
	Start
	// FixInPlace gives a run that is on hold the fixes that it lacks, and Amend makes a new revision of them.
	FixInPlace
	Amend
	// ReplaceInPlace gives a run that is on hold another base.
	ReplaceInPlace
)

// Goal names an input.
type Goal struct {
	// Base is a digest, and Fixes are IDs, oldest first.
	Base  string
	Fixes []string
	// HadBase is set if a run has taken this base before. If the release no longer has it, a person has meant that.
	HadBase bool
	// Again is set if a release that is deployed with this input is to get it once more.
	Again bool
}

// ActionFor chooses the action. seen is the release's newest run, which has a File only if it is the caller's own.
func (g Goal) ActionFor(seen run.Report) Action {
	isOwn := seen.File != ""
	hasBase := seen.File == g.Base
	hasFixes := !slices.ContainsFunc(g.Fixes, func(id string) bool { return !slices.Contains(seen.Fixes, id) })
	wasEnded := seen.Phase == release.Aborted || seen.Phase == release.Superseded
	// A person's own pause, and a rollback, are not for a new input to end.
	mayReplace := isOwn && seen.Operation != release.Rollback && seen.ErrorCode != run.CodePaused
	switch {
	case isOwn && seen.Phase.Moving():
		return Resume
	case g.HadBase && (!hasBase || wasEnded):
		return Nothing
	case g.Again && seen.Phase == release.Succeeded:
		return Start
	case hasBase && hasFixes && (seen.Phase.Held() || seen.Phase == release.Succeeded):
		return Nothing
	case hasBase && seen.Phase.Held():
		return FixInPlace
	case hasBase && seen.Phase == release.Succeeded:
		return Amend
	case mayReplace && seen.Phase.Held():
		return ReplaceInPlace
	default:
		return Start
	}
}
