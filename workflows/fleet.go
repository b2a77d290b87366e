package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// longestHistory is the number of events after which a fleet continues as new.
const longestHistory = 4000

const fleetWasReset = "this execution was reset to an earlier point, and the fleet has gone past that, " +
	"so no member was changed; belay fleet apply goes on from where the members stand"

// fleetWorkflow rolls one file out. It starts ordinary runs and does not own them: they report to it, and outlive it.
// While all its members rest, it waits for a signal or an update and does nothing else.
func fleetWorkflow(ctx workflow.Context, packed []byte) (release.Phase, error) {
	f, err := newFleetExecution(ctx, packed)
	if err != nil {
		return "", temporal.NewNonRetryableApplicationError(err.Error(), run.ReasonBadInput, nil)
	}
	defer f.releaseCallers(ctx)
	f.upgrade(ctx)
	f.publish(ctx)
	f.observeAll(ctx)
	f.listen(ctx) // signals have waited in their channels until it is known what they are about
	for ctx.Err() == nil {
		if wasReset(ctx) {
			return "", temporal.NewNonRetryableApplicationError(fleetWasReset, run.ErrorLost, nil)
		}
		// Nothing may start behind a hold or a pause that is already known.
		for f.inbox.HasPending() {
			f.inbox.Select(ctx)
		}
		f.upgrade(ctx)
		historyIsLong := isHistoryLong(ctx)
		f.act(ctx, historyIsLong)
		phase, _ := f.state.Phase(now(ctx))
		switch {
		case f.hasMoreToDo(), f.inbox.HasPending():
			f.journal.isBehind = true
			continue
		case f.inFlight > 0:
		case f.applied != nil && !f.hasLeftJournal():
			return "", f.handOver(ctx)
		case f.journal.later != nil:
			f.journal.later.Requests = append(f.journal.later.Requests, f.state.Requests...)
			return "", f.continueAsNew(ctx, f.journal.later)
		case f.isOver(phase):
			f.show(ctx)
			return phase, nil
		case historyIsLong:
			return "", f.continueAsNew(ctx, f.state)
		}
		f.show(ctx)
		f.inbox.Select(ctx)
		f.journal.isBehind = true
	}
	return "", ctx.Err()
}

// fleetExecution is the fleet workflow's memory.
type fleetExecution struct {
	state *fleet.State
	// inbox has all that can wake the workflow: signals, updates, the results of activities, and timers.
	inbox workflow.Selector
	// inFlight counts the activities that must end before the execution does. offlineWaits counts those that wait for
	// a cluster to come back, and can be dropped.
	inFlight, offlineWaits int
	// bytesInFlight is the size of the requests of the syncs among those.
	bytesInFlight int
	// beingObserved holds the members that an activity is looking at, and lastHeard says when one last did.
	beingObserved map[int]bool
	lastHeard     map[int]time.Time
	// syncedHere holds the members whose runs this execution has started or answered, and which so report to it.
	syncedHere map[int]bool
	// mustObserve is set when nothing may be decided or started until all members have been observed again.
	mustObserve bool
	// upgradeChances counts the times that a state of format 1 could have been upgraded.
	upgradeChances int
	// isPlan is set in the workflow that only plans.
	isPlan   bool
	watching watching
	journal  fleetJournal
	callers
	// nextTimer is when the earliest timer fires, and lastShown is when the page was last written.
	nextTimer, lastShown time.Time
}

func newFleetExecution(ctx workflow.Context, packed []byte) (*fleetExecution, error) {
	f, err := loadFleet(ctx, packed)
	if err != nil {
		return nil, err
	}
	rulesVersion(ctx) // every version has the same rules for fleets, but the history must say which it has
	cancelledOrReset := inBackground(ctx, func(ctx workflow.Context) {
		until(ctx, func() bool { return wasReset(ctx) })
	})
	f.inbox.AddFuture(cancelledOrReset, func(workflow.Future) {})
	return f, f.answerCallers(ctx)
}

// loadFleet is what rolling out and planning both begin with.
func loadFleet(ctx workflow.Context, packed []byte) (*fleetExecution, error) {
	state, err := fleet.Unpack(packed)
	if err != nil {
		return nil, err
	}
	f := &fleetExecution{
		state:         state,
		inbox:         workflow.NewSelector(ctx),
		beingObserved: map[int]bool{},
		lastHeard:     map[int]time.Time{},
		syncedHere:    map[int]bool{},
	}
	return f, workflow.SetQueryHandler(ctx, fleet.QueryInput, state.Input)
}

// act decides what has been asked, journals what follows from that and from the members' news, and then starts it.
func (f *fleetExecution) act(ctx workflow.Context, historyIsLong bool) {
	if f.journal.isDue && f.state.Claim.Trouble != "" {
		f.publish(ctx) // nothing is decided as if the home were away, if it is back
	}
	if f.mustObserve && f.inFlight == 0 {
		f.observeAgain(ctx)
	}
	if f.mustObserve || f.hasLeftJournal() {
		return
	}
	f.decideRequests(ctx)
	if historyIsLong || f.applied != nil || f.state.OnlyToDecide {
		f.publish(ctx)
		return
	}
	toSync := f.state.Advance(now(ctx))
	f.publish(ctx)
	if len(toSync) > 0 && f.state.Claim.Trouble != "" && f.journal.hasRested {
		f.mustObserve = true // with no journal to ask, only the members can tell of a newer apply
	}
	if !f.hasMoreToDo() && !f.inbox.HasPending() && !f.mustObserve && !f.hasLeftJournal() {
		f.dispatch(ctx, toSync)
	}
}

// hasMoreToDo reports whether something has come up while the journal was being written.
func (f *fleetExecution) hasMoreToDo() bool {
	switch {
	case f.state.HasFirstFormat(), f.hasLeftJournal():
		return false
	case f.mustObserve:
		return f.inFlight == 0
	default:
		return len(f.state.Requests) > 0
	}
}

// isOver reports whether the execution has nothing left to do. An ending waits for a home that is out of reach.
func (f *fleetExecution) isOver(phase release.Phase) bool {
	decisionWasRefused := f.state.OnlyToDecide && f.decisions > 0
	return f.state.Claim.Lost || decisionWasRefused || phase.Ended() && f.state.Claim.Trouble == ""
}

// upgrade brings a state of format 1 to the present one, as soon as the execution has come to the end of its history.
func (f *fleetExecution) upgrade(ctx workflow.Context) {
	if !f.state.HasFirstFormat() {
		return
	}
	f.upgradeChances++
	change := fmt.Sprint("upgrade-at-", f.upgradeChances)
	if workflow.GetVersion(ctx, change, workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return
	}
	isNew := f.upgradeChances == 1 && f.state.Knowledge != fleet.Observed
	f.state.Upgrade()
	f.state.Claim.Token = originalRunID(ctx)
	f.mustObserve = !isNew
	if isNew && !f.state.OnlyToDecide {
		f.state.MarkApplied(originalRunID(ctx), run.Person{Name: f.state.By, Confirmed: !f.state.Unverified}, now(ctx))
	}
}

func isHistoryLong(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > longestHistory
}

// handOver goes on with the file that was applied, which inherits from all that has been decided until now.
func (f *fleetExecution) handOver(ctx workflow.Context) error {
	f.applied.Begin(f.state)
	if f.applied.IsAtHomeOf(f.state) && f.state.Claim.Held && !f.applied.Claim.Blind {
		f.applied.Claim = f.state.AsJournaled().Claim
	}
	f.hasHandedOver = true
	return f.continueAsNew(ctx, f.applied)
}

func (f *fleetExecution) continueAsNew(ctx workflow.Context, state *fleet.State) error {
	packed, err := state.Pack()
	if err != nil {
		return err
	}
	return workflow.NewContinueAsNewError(ctx, fleet.Workflow, packed)
}

// show writes the fleet's page in the web UI. While the fleet is busy, once a second is enough.
func (f *fleetExecution) show(ctx workflow.Context) {
	if f.inFlight == 0 || now(ctx).Sub(f.lastShown) > time.Second {
		f.lastShown = now(ctx)
		workflow.SetCurrentDetails(ctx, fleetPage(f.state.Status(f.lastShown)))
	}
}

func (f *fleetExecution) logger(ctx workflow.Context) log.Logger {
	return log.With(workflow.GetLogger(ctx), "fleet", f.state.Name, "release", f.state.Release)
}
