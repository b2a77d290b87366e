package resource

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

// State is how a release stands towards its resource's input.
type State int

// The states.
const (
	// Due has not been given the input yet, or a person has asked for it again.
	Due State = iota
	// Deployed has it, perhaps with a person's fix on top.
	Deployed
	// Moving has a run under way, with whatever input. That finishes first.
	Moving
	// Held has a run that waits for a person, and that the resource has nothing new for or may not change.
	Held
	// Fixable has a run on hold that is to continue with the input.
	Fixable
	// NeedsHookChoice has a run on hold that takes the input once a person says what becomes of changed hooks.
	NeedsHookChoice
	// OfferOutdated has a run on hold with the input, which would still take another one that is no longer wanted.
	OfferOutdated
	// Obsolete has a run on hold that has changed nothing, for another input than the one that is deployed and wanted.
	Obsolete
	// Uninstalling has an uninstall on hold, which was begun when an earlier resource of this name was deleted.
	Uninstalling
	// Refused has been given the input, as a run or as a fix, and found it invalid. Nothing was changed.
	Refused
	// TakenAway has had the input, and a person has aborted it, rolled it back, replaced it or uninstalled it.
	TakenAway
)

// uninstalling stands in for the input's digest in the membership of an uninstall.
const uninstalling = "uninstall"

// Goal is what a resource wants of its release.
type Goal struct {
	// Input is a digest, and Options is an optionsID.
	Input, Options string
	Hooks          release.HookChoice
	// Account is the service account of the runs. It is empty if they have their caller's rights.
	Account string
	// Earlier is what the caller remembers of the release, which outlasts the release's own Secrets.
	Earlier Memory
	// Redeploy is set if a person has asked for the input again.
	Redeploy bool
}

// Memory says which revision was last given an input, and whether that was the present one.
type Memory struct {
	Revision int
	HadInput bool
}

// Judge works the state out. The first case that fits decides.
func (g Goal) Judge(found converge.Found) State {
	seen := found.Seen
	switch {
	case seen.Phase.Moving(), found.Journal != nil && found.Journal.PendingSuccessor() != nil:
		return Moving
	case seen.Phase.Held():
		return g.judgeHold(found)
	case g.isDeployed(found) && !g.Redeploy:
		return Deployed
	case seen.Phase == release.Refused && g.isIn(seen):
		return Refused
	case !g.Redeploy && g.wasGiven(found):
		return TakenAway
	default:
		return Due
	}
}

func (g Goal) isDeployed(found converge.Found) bool {
	return found.Index.DeployedOrigin().Input == g.Input
}

// isIn reports whether a run has the input and the options.
func (g Goal) isIn(seen run.Report) bool {
	return seen.File == g.Input && slices.Contains(seen.Fixes, g.Options)
}

// TakesNewInput reports whether the run that is on hold would continue with one. A person's own pause or run does not.
func TakesNewInput(found converge.Found) bool {
	return found.Seen.File != "" && found.Seen.ErrorCode != run.CodePaused &&
		slices.Contains(found.Journal.State.Hold.Choices, release.ActionFix)
}

// HasOpenUninstall reports whether an uninstall that a resource has begun is still open. One that a person has paused
// does not count, since it is theirs to end.
func HasOpenUninstall(found converge.Found) bool {
	seen := found.Seen
	return seen.File == uninstalling && !seen.Phase.Ended() && seen.ErrorCode != run.CodePaused
}

// IsFrozen reports whether a run that a resource has started is on hold for a freeze, which may have ended since.
func IsFrozen(found converge.Found) bool {
	return found.Seen.File != "" && found.Journal.State.IsFrozen()
}

// IsOnlyProposed reports whether the open run awaits its approval or the end of a freeze, has changed nothing, and has
// no person's fix in it. Nothing is lost by ending it.
func IsOnlyProposed(found converge.Found) bool {
	seen := found.Seen
	isWaiting := seen.Phase == release.AwaitingApproval || IsFrozen(found)
	return isWaiting && TakesNewInput(found) && !seen.Amended && found.Journal.State.RecordUID == ""
}

func (g Goal) judgeHold(found converge.Found) State {
	seen, state := found.Seen, found.Journal.State
	hasOtherAccount := g.Account != "" && state.Lease.Account != "" && state.Lease.Account != g.Account
	offered := state.Offered
	switch {
	case HasOpenUninstall(found):
		return Uninstalling
	case !TakesNewInput(found), g.isIn(seen) && offered == nil && !hasOtherAccount:
		return Held
	case g.isIn(seen) && !hasOtherAccount:
		return OfferOutdated
	case seen.File != g.Input && g.isDeployed(found) && state.RecordUID == "":
		return Obsolete
	case offered != nil && g.Hooks == "" && strings.HasPrefix(offered.ID, g.fixID(found)):
		return NeedsHookChoice
	case g.RefusedFix(found) != nil:
		return Refused
	default:
		return Fixable
	}
}

// fixID begins the ID of each try to give this goal to the open hold.
func (g Goal) fixID(found converge.Found) string {
	return "input-" + manifest.Digest(found.Seen.Hold, g.Input, g.Options, g.Hooks, g.Account)
}

// RefusedFix is the latest try to give the goal to the open hold, or nil if there has been none.
func (g Goal) RefusedFix(found converge.Found) *release.Decision {
	j := found.Journal
	for _, decision := range slices.Backward(slices.Concat(j.Refused, j.State.Decisions)) {
		if strings.HasPrefix(decision.ID, g.fixID(found)) {
			return &decision
		}
	}
	return nil
}

// wasGiven reports whether this input is the last that the release has taken. The release's Secrets tell, unless an
// uninstall or Helm has removed what they had to say.
func (g Goal) wasGiven(found converge.Found) bool {
	seen := found.Seen
	if seen.File != "" && seen.Phase != release.Refused && seen.Phase != release.Superseded {
		return journal.OriginOf(found.Journal.State).Covers(g.Input)
	}
	origin, revision := found.Index.LastOrigin()
	if !found.Index.LastRecord().IsInstalled() || revision < g.Earlier.Revision {
		return g.Earlier.HadInput
	}
	return origin.Covers(g.Input)
}

// IsUnplanned reports whether a run is under way that may yet refuse its input.
func IsUnplanned(found converge.Found) bool {
	return found.Seen.Phase.Moving() && found.Journal.State.Plan.Bundle == ""
}

// Given is the revision that has taken the input, or 0. A run has not taken it for as long as it may refuse it.
func (g Goal) Given(found converge.Found) (revision int) {
	seen := found.Seen
	mayRefuse := seen.Phase == release.Refused || IsUnplanned(found)
	switch {
	case seen.File == g.Input && !mayRefuse && seen.Phase != release.Superseded:
		return seen.Revision
	case g.isDeployed(found):
		return found.Index.LastRecord().Revision
	default:
		return 0
	}
}
