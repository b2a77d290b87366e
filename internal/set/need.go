package set

import (
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/run"
)

// need is what it takes for a release to have the input of its file.
type need int

const (
	// needsInput has none that can be read yet.
	needsInput need = iota
	// needsNothing has the input. needsAdoption has it too, from a revision that no file has made.
	needsNothing
	needsAdoption
	// needsEnding has it, and a run on hold for another input, which has changed nothing.
	needsEnding
	// needsRun is to get a new run, or the input as the fix of the one that is on hold.
	needsRun
	// needsFollowing has a run under way with the input, and needsResuming one whose command was stopped, or which
	// can get past a freeze by now.
	needsFollowing
	needsResuming
	// needsRest has a run under way with another input.
	needsRest
	// needsPerson has a run on hold. needsHookChoice would take the input, but for changed hooks.
	needsPerson
	needsHookChoice
	// needsWithdrawal has a run on hold with the input, which would still take another.
	needsWithdrawal
	// needsRedeploy has had the input, and a person has taken it away.
	needsRedeploy
)

// hasInput reports whether no run is needed.
func (n need) hasInput() bool { return n == needsNothing || n == needsAdoption || n == needsEnding }

// mayNeedRun reports whether the release is to be planned.
func (n need) mayNeedRun() bool { return n == needsRun || n == needsRest || n == needsHookChoice }

// situation is all that a need depends on, but for whether a revision can be adopted.
type situation struct {
	state resource.State
	// seen is the release's newest run, and hasInput is set if that has the file's input.
	seen     run.Report
	hasInput bool
	// isOwnerLost is set if that run is moving, and its process is gone.
	isOwnerLost bool
	// passesFreeze is set if that run is on hold for a freeze which has ended, or which the caller overrides.
	passesFreeze bool
	supersede    bool
	// isAborted is set if a person has turned the plan for this input down.
	isAborted bool
}

func (s situation) need() need {
	isForeign := s.seen.File == ""
	isInterrupted := s.seen.Cause != nil && s.seen.Cause.Reason == run.ReasonInterrupted
	mayEnd := s.supersede && isForeign && s.seen.ErrorCode != run.CodePaused && (s.seen.Phase.Held() || s.isOwnerLost)
	switch {
	case s.state == resource.Deployed:
		return needsNothing
	case s.state == resource.Obsolete:
		return needsEnding
	case s.state == resource.Moving && s.hasInput && s.seen.Phase.Moving():
		return needsFollowing
	case s.state == resource.TakenAway, s.isAborted:
		return needsRedeploy
	case mayEnd:
		return needsRun
	case s.state == resource.Moving:
		return needsRest
	case s.state == resource.Held && s.hasInput && (isInterrupted || s.passesFreeze):
		return needsResuming
	case s.state == resource.Held, s.state == resource.Uninstalling:
		return needsPerson
	case s.state == resource.NeedsHookChoice:
		return needsHookChoice
	case s.state == resource.OfferOutdated:
		return needsWithdrawal
	default:
		return needsRun
	}
}
