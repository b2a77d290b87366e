package workflows

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

const migration = "pre-upgrade/Job/migrate"

var allSteps = []string{
	"claim",
	"prepare",
	"record",
	"crds",
	migration,
	"apply",
	"wait",
	"apply-2",
	"wait-2",
	"prune",
	"post-upgrade/Job/announce",
	"recheck",
	"finish",
}

func newEnvironment() *testsuite.TestWorkflowEnvironment {
	suite := &testsuite.WorkflowTestSuite{}
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment()
	env.SetTestTimeout(time.Minute)
	Register(env)
	return env
}

// rig runs the workflow over activities that do nothing but give results.
type rig struct {
	*testing.T
	env *testsuite.TestWorkflowEnvironment
	// result says how a step ends. The default is Done.
	result func(step string, attempt int) run.Result
	clock  time.Duration
	// claims, if set, is the state that the claim finds in the journal.
	claims *run.State
	// requests are what the journal holds for a step that is declined.
	requests []run.Command

	mu sync.Mutex
	// did lists the steps that were started, done counts those that succeeded, and journal is the last state saved.
	did     []string
	done    map[string]int
	journal run.State
}

func newRig(t *testing.T, result func(step string, attempt int) run.Result) *rig {
	r := &rig{T: t, env: newEnvironment(), result: result, done: map[string]int{}}
	r.requests = []run.Command{{ID: "request", Action: release.ActionAbort}}
	for _, kind := range []run.Kind{
		run.KindClaim, run.KindPrepare, run.ActivityFix, run.KindRecord, run.KindCRDs,
		run.KindHook, run.KindApply, run.KindWait, run.KindPrune, run.KindSoak, run.KindFinish,
	} {
		r.env.RegisterActivityWithOptions(
			r.step,
			activity.RegisterOptions{Name: string(kind), DisableAlreadyRegisteredCheck: true},
		)
	}
	r.env.RegisterActivityWithOptions(func(_ context.Context, task run.Task) (run.Outcome, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if task.State.Seq >= r.journal.Seq { // as the real journal does
			r.journal = task.State
		}
		return run.Outcome{Result: run.Done}, nil
	}, activity.RegisterOptions{Name: run.ActivitySave})
	r.env.RegisterActivityWithOptions(func(context.Context, run.Task) (run.Outcome, error) {
		return run.Outcome{Result: run.Done}, nil
	}, activity.RegisterOptions{Name: run.ActivitySubmit})
	return r
}

func (r *rig) step(_ context.Context, task run.Task) (run.Outcome, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	claimed := task.State
	claimed.Lease.Epoch = 1
	claimed.Revision = 2
	claimed.LastGood = 1
	if r.claims != nil {
		claimed = *r.claims
	}
	outcome := run.Outcome{
		Result:   r.result(task.Step, task.State.Step(task.Step).Attempts),
		Evidence: run.Because("Broken", "it broke"),
	}
	r.did = append(r.did, task.Step)
	switch outcome.Result {
	case run.Failing, run.TimedOut:
		outcome.Late = []object.Ref{{Kind: "Deployment", Name: "web"}}
	case run.Declined:
		outcome.Inbox = r.requests
	case "":
		r.done[task.Step]++
		outcome = run.Outcome{Result: run.Done, Claimed: &claimed, RecordUID: "record", Plan: &run.Plan{
			Fingerprint: fmt.Sprint(r.done["prepare"]), CRDs: 1, Waves: 2, Stale: 1,
			Pre:  run.Hooks{Event: "pre-upgrade", List: []run.Hook{{ID: migration, Runs: true}}},
			Post: run.Hooks{Event: "post-upgrade", List: []run.Hook{{ID: "post-upgrade/Job/announce", Runs: true}}},
		}}
	}
	return outcome, nil
}

func failsOnce(failing string, result run.Result) func(string, int) run.Result {
	return func(step string, attempt int) run.Result {
		if step == failing && attempt == 1 {
			return result
		}
		return ""
	}
}

// later acts a day after the last act, when the run has come to rest.
func (r *rig) later(act func(release.Status)) {
	r.clock += 24 * time.Hour
	r.env.RegisterDelayedCallback(func() {
		var status release.Status
		answer, err := r.env.QueryWorkflow(run.QueryStatus)
		require.NoError(r, errors.Join(err, answer.Get(&status)))
		act(status)
	}, r.clock)
}

func (r *rig) send(action release.Action, payload string) {
	r.later(func(release.Status) { r.signal(action, payload) })
}

func (r *rig) signal(action release.Action, payload string) {
	r.env.SignalWorkflow(string(action), json.RawMessage(payload))
}

// run returns the result, or the next execution's request if the workflow continued as new.
func (r *rig) run(options release.Options) (status release.Status, next string) {
	spec := release.Spec{
		Operation: release.Upgrade,
		Release:   "shop",
		Namespace: "prod",
		Source:    release.Source{Ref: "oci://a"},
		Options:   options,
	}
	r.env.ExecuteWorkflow(run.Workflow, run.Request{Spec: spec})
	if continued, ok := errors.AsType[*workflow.ContinueAsNewError](r.env.GetWorkflowError()); ok {
		return r.journal.Status(), string(continued.Input.GetPayloads()[0].GetData())
	}
	require.NoError(r, r.env.GetWorkflowResult(&status))
	return status, ""
}

func TestARunWalksItsPlan(t *testing.T) {
	r := newRig(t, failsOnce("", ""))
	status, _ := r.run(release.Options{})
	require.Equal(t, release.Succeeded, status.Phase)
	require.Equal(t, allSteps, r.did)
}

func TestNoFailureStartsARollback(t *testing.T) {
	for _, step := range allSteps[2:] {
		for _, result := range []run.Result{run.Stuck, run.Failing, run.TimedOut} {
			t.Run(step+" "+string(result), func(t *testing.T) {
				r := newRig(t, failsOnce(step, result))
				var atThePause []string
				r.later(func(status release.Status) {
					require.Equal(t, release.Paused, status.Phase)
					require.Equal(t, step, status.Hold.Step)
					require.Equal(t, status.Hold, r.journal.Hold)
					atThePause = slices.Clone(r.did)
				})
				r.send(release.ActionAbort, `""`)
				status, next := r.run(release.Options{})
				require.Equal(t, release.Aborted, status.Phase)
				require.Empty(t, next)
				require.Equal(t, atThePause, r.did)
				require.Equal(t, allSteps[:len(r.did)], r.did)
			})
		}
	}
}

func TestDecisions(t *testing.T) {
	for name, row := range map[string]struct {
		action  release.Action
		payload string
		then    []string
	}{
		"retry": {release.ActionRetry, `null`, allSteps[8:]},
		"skip": {
			release.ActionSkip, `{"by": "ada"}`, allSteps[8:],
		}, // it still waits for the objects that were not late
		"fix": {release.ActionFix, `{"values": {"a": 1}}`, slices.Concat(allSteps[1:4], allSteps[5:])},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, failsOnce("wait-2", run.TimedOut))
			r.send(row.action, row.payload)
			status, _ := r.run(release.Options{})
			require.Equal(t, release.Succeeded, status.Phase)
			require.Equal(t, row.then, r.did[9:])
		})
	}
}

func TestOnlyAPersonsRollbackStartsOne(t *testing.T) {
	r := newRig(t, failsOnce("wait", run.Stuck))
	r.send(release.ActionRollback, `{}`)
	status, next := r.run(release.Options{})
	require.Equal(t, release.Aborted, status.Phase)
	require.Contains(t, next, `"operation":"rollback","release":"shop","namespace":"prod","revision":1`)
}

func TestAfterATimeoutContinueEndsWithoutPruning(t *testing.T) {
	r := newRig(t, failsOnce("wait", run.TimedOut))
	status, _ := r.run(release.Options{ContinueOnTimeout: true})
	require.Equal(t, release.Succeeded, status.Phase)
	require.Equal(t, []string{"Deployment/web"}, status.Late)
	require.Equal(t, slices.Delete(slices.Clone(allSteps), 9, 10), r.did)
}

func TestBadInputIsRefusedBeforeTheRecord(t *testing.T) {
	r := newRig(t, failsOnce("prepare", run.Rejected))
	status, _ := r.run(release.Options{})
	require.Equal(t, release.Refused, status.Phase)
	require.Equal(t, allSteps[:2], r.did)
}

func TestAnOwnerThatHasLostStartsNoStep(t *testing.T) {
	r := newRig(t, failsOnce("record", run.Lost))
	r.env.ExecuteWorkflow(
		run.Workflow,
		json.RawMessage(`{"release": "shop", "namespace": "prod", "source": "oci://a"}`),
	)
	require.ErrorContains(t, r.env.GetWorkflowError(), "taken the run over")
	require.Equal(t, allSteps[:3], r.did)
}

// TestPromisesHoldUnderRandomFaultsAndSignals is seeded, so a failure repeats.
func TestPromisesHoldUnderRandomFaultsAndSignals(t *testing.T) {
	actions := []release.Action{"retry", "retry", "retry", "skip", "fix", "approve", "approve", "pause"}
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			faults := rand.New(rand.NewPCG(seed, 1))
			people := rand.New(rand.NewPCG(seed, 2))
			r := newRig(t, func(step string, _ int) run.Result {
				if step == "claim" || faults.IntN(4) > 0 {
					return ""
				}
				return []run.Result{run.Stuck, run.Failing, run.TimedOut}[faults.IntN(3)]
			})
			sent := 0
			last := release.Action("")
			for round := range 20 {
				r.later(func(status release.Status) {
					require.True(t, status.Phase.Held(), "a run at rest is held")
					require.Equal(t, status.Hold, r.journal.Hold, "a hold is journaled before it is shown")
					require.NotEmpty(t, status.Cause.Message, "a hold explains itself")
					require.Len(t, status.Decisions, sent, "every decision is recorded")
					action := actions[people.IntN(len(actions))]
					payload := []string{
						`{}`, fmt.Sprintf(`{"hold": %q}`, status.Hold.ID), `{"hold": "stale"}`, `[1]`,
					}[people.IntN(4)]
					if round == 19 {
						action = []release.Action{"abort", "rollback"}[people.IntN(2)]
						payload = `{}`
						if !slices.Contains(status.Hold.Choices, action) {
							action = "abort"
						}
					} else if action == release.ActionFix {
						payload = `{"values": {"a": 1}}`
					}
					for range 1 + people.IntN(2) {
						sent = sent + 1
						last = action
						r.env.SignalWorkflowSkippingWorkflowTask(string(action), json.RawMessage(payload))
					}
					r.env.SignalWorkflow(run.SignalProgress, nil)
				})
			}
			options := release.Options{RequireApproval: seed%2 == 0}
			status, next := r.run(options)

			require.Equal(t, last == release.ActionRollback, next != "", "only a person starts a rollback")
			require.LessOrEqual(t, r.done[migration], 1, "a hook that succeeded never runs again")
			require.LessOrEqual(t, r.done["post-upgrade/Job/announce"], 1)
			answered, approved := map[string]bool{}, false
			for _, decision := range status.Decisions {
				if decision.Refused == "" {
					require.False(t, answered[decision.Hold], "a hold is answered once")
					answered[decision.Hold] = true
					approved = approved || decision.Action == release.ActionApprove
				}
			}
			require.Len(t, answered, r.journal.Holds, "no hold ends by itself")
			require.False(
				t,
				options.RequireApproval && !approved && slices.Contains(r.did, "record"),
				"nothing changes before an approval",
			)
		})
	}
}

// signalsOf reads the signals that a request carries over from the execution before it.
func signalsOf(t *testing.T, request string) []run.Command {
	var next run.Request
	require.NoError(t, json.Unmarshal([]byte(request), &next))
	return next.Start.Inbox
}

func TestASignalThatComesAsTheWorkflowContinuesAsNewGoesToItsSuccessor(t *testing.T) {
	r := newRig(t, failsOnce("wait", run.Stuck))
	var hold string
	r.later(func(status release.Status) {
		hold = status.Hold.ID
		// Both come with one workflow task, in which the main loop runs first.
		r.env.SignalWorkflowSkippingWorkflowTask(string(release.ActionSkip), json.RawMessage(`{"by": "ada"}`))
		r.env.RegisterDelayedCallback(func() { r.env.SetContinueAsNewSuggested(true) }, 0)
		r.env.SignalWorkflow(run.SignalProgress, nil)
	})
	_, next := r.run(release.Options{})
	carried := signalsOf(t, next)
	require.Len(t, carried, 1)
	require.Equal(t, release.Answer{By: "ada", Hold: hold}, carried[0].Answer)

	journaled := r.journal
	r = newRig(t, failsOnce("", ""))
	r.claims = &journaled
	r.env.ExecuteWorkflow(
		run.Workflow,
		json.RawMessage(strings.Replace(next, `"ticket":{`, `"ticket":{"journalUID":"journal",`, 1)),
	)
	require.NoError(t, r.env.GetWorkflowError())
	require.Equal(t, release.Succeeded, r.journal.Phase)
	require.Equal(t, "ada", r.journal.Decisions[0].By)
}

func TestARequestInTheJournalStopsTheRunBeforeItsNextStep(t *testing.T) {
	r := newRig(t, failsOnce("apply", run.Declined))
	status, _ := r.run(release.Options{})
	require.Equal(t, release.Aborted, status.Phase)
	require.Equal(t, allSteps[:6], r.did)
	require.Zero(t, r.journal.Step("apply").Attempts)
}
