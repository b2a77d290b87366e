package workflows

import (
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// update sends a command as the SDK does. The answer is filled in once it has come.
func (r *rig) update(command run.Command) (answer *error) {
	answer = new(errors.New("no answer has come"))
	r.env.UpdateWorkflow(run.UpdateDecide, uuid.NewString(), &testsuite.TestUpdateCallback{
		OnReject:   func(err error) { *answer = err },
		OnAccept:   func() {},
		OnComplete: func(_ any, err error) { *answer = err },
	}, command)
	return answer
}

func TestOfDecisionsThatComeAtOnceTheFirstCountsAndAllAreRecorded(t *testing.T) {
	r := newRig(t, failsOnce("wait", run.Stuck))
	r.later(func(release.Status) {
		r.env.SignalWorkflowSkippingWorkflowTask(string(release.ActionRetry), nil)
		r.env.SignalWorkflow(string(release.ActionAbort), nil)
	})
	status, _ := r.run(release.Options{})
	require.Equal(t, release.Succeeded, status.Phase)
	refusals := map[release.Action]string{}
	for _, decision := range r.journal.Decisions {
		refusals[decision.Action] = decision.Refused
	}
	require.Len(t, refusals, 2)
	require.Empty(t, refusals[release.ActionRetry])
	require.Contains(t, refusals[release.ActionAbort], "with the ID")
}

func TestACommandThatIsDeliveredTwiceActsOnceAndGetsTheSameAnswer(t *testing.T) {
	r := newRig(t, func(step string, _ int) run.Result {
		if step == "wait" {
			return run.Stuck
		}
		return ""
	})
	retry := run.Command{ID: "retry", Action: release.ActionRetry}
	approve := run.Command{ID: "approve", Action: release.ActionApprove}
	var retries, approvals []*error
	for range 2 {
		r.later(func(release.Status) { approvals = append(approvals, r.update(approve)) })
		r.later(func(release.Status) { retries = append(retries, r.update(retry)) })
	}
	r.send(release.ActionAbort, `{}`)
	status, _ := r.run(release.Options{})
	for i := range 2 {
		require.NoError(t, *retries[i])
		require.ErrorContains(t, *approvals[i], "approve is not a choice while the run is paused at wait")
	}
	require.Len(t, status.Decisions, 3)
	require.Equal(t, 2, r.journal.Step("wait").Attempts)
}

func TestADecisionIsJudgedWhileAStepIsInFlight(t *testing.T) {
	r := newRig(t, failsOnce("", ""))
	r.env.OnActivity(string(run.KindPrune), mock.Anything, mock.Anything).
		After(36*time.Hour).Return(run.Outcome{Result: run.Stuck}, nil)
	var early *error
	r.later(func(release.Status) { early = r.update(run.Command{ID: "early", Action: release.ActionRetry}) })
	r.later(func(status release.Status) {
		require.Equal(t, release.Paused, status.Phase, "the retry has not waited for this hold")
		r.signal(release.ActionAbort, `{}`)
	})
	r.run(release.Options{})
	require.ErrorContains(t, *early, "the run is not on hold")
}
