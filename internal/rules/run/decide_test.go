package run

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestAdmit(t *testing.T) {
	moving := before("apply")
	held := heldAt("wait-2", late(TimedOut, web))
	ended := before("")
	retry := func(answer release.Answer) Command { return command(release.ActionRetry, answer) }
	// early is a command whose sender saw the run under way.
	early := func(action release.Action, epoch int, ownerLost bool) Command {
		return Command{Action: action, Expects: Expectation{Run: "run", Epoch: epoch, OwnerLost: ownerLost}}
	}
	takenOver := heldAt("wait-2", late(TimedOut, web))
	takenOver.Lease.Epoch = 2
	for name, row := range map[string]struct {
		state   *State
		command Command
		refusal string
	}{
		"a pause of a moving run":       {moving, Command{Action: release.ActionPause}, ""},
		"a retry of a moving run":       {moving, retry(release.Answer{}), "the run is not on hold"},
		"anything after the end":        {ended, Command{Action: release.ActionAbort}, "has ended"},
		"a second pause":                {held, Command{Action: release.ActionPause}, "already on hold"},
		"a pause that a hold overtook":  {held, early(release.ActionPause, 1, false), ""},
		"an abort that a hold overtook": {held, early(release.ActionAbort, 1, false), ""},
		"a skip that a hold overtook":   {held, early(release.ActionSkip, 1, false), "was not on hold"},
		"an abort that its owner left": {
			takenOver, early(release.ActionAbort, 1, false), "decide again",
		},
		"a decision for an earlier run": {
			held, Command{Action: release.ActionAbort, Expects: Expectation{Run: "other"}}, "an earlier run",
		},
		"an answer to another hold":      {held, retry(release.Answer{Hold: "other"}), "now on hold with the ID"},
		"a resume with the owner alive":  {moving, early(release.ActionRetry, 1, false), "the run is not on hold"},
		"a resume after a takeover":      {moving, early(release.ActionRetry, 0, false), ""},
		"a resume of a known lost owner": {moving, early(release.ActionRetry, 1, true), ""},
		"a pod of a late workload": {
			held, retry(release.Answer{DeletePods: []string{"web-0"}, ForceConflicts: true}), "",
		},
		"a pod of something else": {held, retry(release.Answer{DeletePods: []string{"db-0"}}), "not a pod of"},
		"replacing a hook that is over": {
			held, retry(release.Answer{ReplaceObjects: []string{"Job/migrate"}}), "has ended",
		},
		"replacing a hook that is to come": {held, retry(release.Answer{ReplaceObjects: []string{"Job/announce"}}), ""},
		"skipping a paused apply": {
			pausedAt("apply"), Command{Action: release.ActionSkip}, "nothing to skip",
		},
		"skipping an apply in an outage": {
			heldAt("apply", stuck(CodeOutage)), Command{Action: release.ActionSkip}, "nothing to skip",
		},
		"skipping a convention": {
			heldAt(migrate, stuck(CodePolicy)), Command{Action: release.ActionSkip}, "convention",
		},
		"superseding a person's pause": {
			pausedAt("apply"), Command{Action: release.ActionSupersede}, "a person has paused",
		},
		"superseding a failure": {held, Command{Action: release.ActionSupersede}, ""},
	} {
		err := row.state.Admit(row.command)
		if row.refusal == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, row.refusal, name)
		}
	}
}

func TestARetryBeginsWhereItsOptionsTakeEffect(t *testing.T) {
	for name, row := range map[string]struct {
		held   *State
		answer release.Answer
		next   string
	}{
		"a plain retry":          {heldAt("wait-2", late(TimedOut, web)), release.Answer{}, "wait-2"},
		"an object that is gone": {heldAt("wait-2", stuck(CodeMissing)), release.Answer{}, "apply"},
		"conflicts, at a wait": {
			heldAt("wait-2", late(TimedOut, web)), release.Answer{ForceConflicts: true}, "apply",
		},
		"an object, at a post hook": {
			heldAt(announce, stuck("")), release.Answer{ReplaceObjects: []string{"Deployment/web"}}, "apply",
		},
		"the post hook itself": {
			heldAt(announce, stuck("")), release.Answer{ReplaceObjects: []string{"Job/announce"}}, "wait-2",
		},
	} {
		row.held.Decide(command(release.ActionRetry, row.answer), noon)
		require.Equal(t, row.next, row.held.Current().ID, name)
	}
}

func TestAHoldAfterTheLastWaitHasTheObjectsCheckedAgain(t *testing.T) {
	s := heldAt(announce, stuck(CodeTaskFailed))
	s.Decide(command(release.ActionRetry, release.Answer{}), noon)
	require.True(t, s.Current().Recheck)
	s.doNext(stuck(CodeMissing))
	s.Decide(command(release.ActionRetry, release.Answer{}), noon)
	require.False(t, s.Step("wait-2").Recheck, "what is applied again is waited for in full")
	require.Equal(t, []string{"apply", "wait", "apply-2", "wait-2", announce, "recheck", "finish"}, s.walkTo(""))
}

func TestPodsToDeleteAreKeptUntilAWaitHasDealtWithThem(t *testing.T) {
	s := heldAt("wait-2", late(TimedOut, web))
	s.Decide(command(release.ActionRetry, release.Answer{DeletePods: []string{"web-0"}, ForceConflicts: true}), noon)
	s.walkTo("wait-2")
	require.Equal(t, []string{"web-0"}, s.DeletePods)
	s.Decide(command(release.ActionPause, release.Answer{}), noon)
	s.Decide(command(release.ActionRetry, release.Answer{}), noon.Add(time.Hour))
	require.Equal(t, noon, s.DeletePodsAsked, "its replacement must not be deleted too")
	s.doNext(Outcome{Result: Done, PodsHandled: []string{"web-0"}})
	require.Empty(t, s.DeletePods)
}

func TestOnlyMovesCountAsMoves(t *testing.T) {
	s := before("apply")
	moves := s.Moves
	step, _ := s.Begin(noon)
	s.Observe(Progress{Step: step.ID, Attempt: step.Attempts, Retrying: true})
	s.Record(Command{Action: release.ActionSkip}, errors.New("no"), noon)
	require.Equal(t, moves+1, s.Moves, "the step in flight must not fall behind the journal")
	s.Conclude(step.ID, Outcome{Result: Declined}, noon)
	require.Equal(t, moves+2, s.Moves)
	require.Zero(t, s.Step(step.ID).Attempts)
}

func TestARollbackFollowsUpTheRunThatItEnds(t *testing.T) {
	ended := heldAt("wait-2", late(TimedOut, web))
	ended.Limits.Timeout = time.Hour
	ended.Options.HistoryMax = 3
	ended.Decide(command(release.ActionRollback, release.Answer{}), noon)
	ended.Record(Command{Action: release.ActionRetry}, errors.New("too late"), noon)
	_, rolledBack := ended.RolledBackBy()
	require.True(t, rolledBack)

	var rollback State
	rollback.InheritFrom(*ended, release.Limits{MaxAttempts: new(9)})
	require.Equal(
		t,
		[]any{1, time.Hour, 9, 3},
		[]any{rollback.Target, rollback.Limits.Timeout, rollback.Limits.MaxAttempts, rollback.Options.HistoryMax},
	)
}
