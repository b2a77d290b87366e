package workflows

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	// pickUpTimeout is how long a cluster's worker may take to accept an errand before the cluster counts as offline.
	pickUpTimeout = 10 * time.Second
	// quietLimit is how long a moving member may say nothing before its journal is looked at.
	quietLimit = 15 * time.Second
	// surveySize and mostWatches keep payloads and pending activities within Temporal's limits.
	surveySize  = 200
	mostWatches = 400
	mostSurveys = 400
)

// surveyAll reads every member's journal, unless an earlier execution has.
func (r *rollout) surveyAll(ctx workflow.Context) {
	for !r.state.Surveyed && ctx.Err() == nil {
		r.survey(ctx, false, func(i int) bool { return r.heard[i].IsZero() })
		if r.errands == 0 {
			r.state.EndSurvey()
		} else {
			r.inbox.Select(ctx)
		}
	}
	r.listen(ctx)
}

// dispatch starts all that can start now, and sets the alarm for what cannot yet.
func (r *rollout) dispatch(ctx workflow.Context) {
	members, at := r.state.Members, now(ctx)
	for _, i := range r.state.Advance(at) {
		r.visit(ctx, i)
	}
	if r.state.Aborted {
		return
	}
	moving := func(i int) bool { return members[i].Moving() && members[i].Offline == nil }
	r.survey(ctx, true, func(i int) bool { return members[i].Offline != nil && members[i].Goal != fleet.GoalNone })
	r.wake(ctx, r.state.Wakes(at), func() {})
	if slices.ContainsFunc(members, func(m fleet.Member) bool { return m.Moving() && m.Offline == nil }) {
		r.wake(ctx, at.Add(quietLimit), func() {
			r.survey(ctx, false, func(i int) bool { return moving(i) && now(ctx).Sub(r.heard[i]) >= quietLimit })
		})
	}
}

// wake sets a timer, unless one will fire sooner.
func (r *rollout) wake(ctx workflow.Context, at time.Time, then func()) {
	if at.IsZero() || r.alarm.After(now(ctx)) && !r.alarm.After(at) {
		return
	}
	r.alarm = at
	r.inbox.AddFuture(workflow.NewTimer(ctx, at.Sub(now(ctx))), func(workflow.Future) { then() })
}

func errand(ctx workflow.Context, m *fleet.Member, summary string) workflow.ActivityOptions {
	options := workflow.ActivityOptions{
		Summary: text.Markdown(summary), TaskQueue: m.TaskQueue, StartToCloseTimeout: 10 * time.Minute, HeartbeatTimeout: pickUpTimeout,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 10 * time.Second, MaximumAttempts: 5},
	}
	if cmp.Or(m.TaskQueue, workflow.GetInfo(ctx).TaskQueueName) != workflow.GetInfo(ctx).TaskQueueName {
		options.ScheduleToStartTimeout = pickUpTimeout
	}
	return options
}

func (r *rollout) visit(ctx workflow.Context, i int) {
	m := &r.state.Members[i]
	order := r.state.Visit(i)
	order.Execution = originalRunID(ctx)
	r.errands++
	visiting := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, errand(ctx, m, m.Name)), fleet.ActivitySyncMember, order)
	r.inbox.AddFuture(visiting, func(workflow.Future) {
		var found fleet.MemberObservation
		if err := visiting.Get(ctx, &found); err != nil {
			found = unanswered(m, err)
		}
		r.errands, r.heard[i] = r.errands-1, now(ctx)
		r.state.Visited(i, order, found)
	})
}

// survey looks at the members that match, in one activity for each task queue. If it insists, it waits until a cluster is back.
func (r *rollout) survey(ctx workflow.Context, insist bool, match func(int) bool) {
	var batches [][]int
	open := map[string]int{}
	for i := range r.state.Members {
		m := &r.state.Members[i]
		if r.looking[i] || m.Visiting || !match(i) {
			continue
		}
		n, found := open[m.TaskQueue]
		if !found || len(batches[n]) == surveySize {
			n, batches = len(batches), append(batches, nil)
		}
		open[m.TaskQueue], batches[n] = n, append(batches[n], i)
	}
	count, most := &r.errands, mostSurveys
	if insist {
		count, most = &r.watches, mostWatches
	}
	for _, batch := range batches[:min(len(batches), max(0, most-*count))] {
		*count++
		r.look(ctx, batch, insist, func() { *count-- })
	}
}

func (r *rollout) look(ctx workflow.Context, batch []int, insist bool, over func()) {
	s, first := r.state, &r.state.Members[batch[0]]
	survey := fleet.ObserveRequest{Fleet: s.Name, Release: s.Release, Insist: insist, Recover: s.Rebuilding}
	before := make([]string, len(batch))
	for n, i := range batch {
		r.looking[i], before[n], survey.Members = true, s.Members[i].Seen.Run, append(survey.Members, s.Address(i))
	}
	options := errand(ctx, first, text.Count(len(batch), "member"))
	if insist {
		options.ScheduleToStartTimeout, options.RetryPolicy.MaximumAttempts = 0, 0
	}
	looking := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), fleet.ActivityObserveMembers, survey)
	r.inbox.AddFuture(looking, func(workflow.Future) {
		var found []fleet.MemberObservation
		if err := looking.Get(ctx, &found); err != nil || len(found) != len(batch) {
			found = slices.Repeat([]fleet.MemberObservation{unanswered(first, cmp.Or(err, errors.New("the survey is incomplete")))}, len(batch))
		}
		for n, i := range batch {
			r.looking[i], r.heard[i] = false, now(ctx)
			if m := &s.Members[i]; !m.Visiting && m.Seen.Run == before[n] { // or this is older news than the fleet has
				s.See(i, found[n])
				s.Recover(i, found[n])
			}
		}
		over()
	})
}

// unanswered is the sighting of a member whose worker did not do the errand.
func unanswered(m *fleet.Member, err error) fleet.MemberObservation {
	cause := release.Cause{Reason: run.ReasonUnreachable, Message: "its worker kept failing: " + text.Line(err.Error(), 300)}
	if timeout, ok := errors.AsType[*temporal.TimeoutError](err); ok && timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START {
		cause.Message, cause.Hint = "no worker answers on the task queue "+m.TaskQueue, "start one in that cluster: belay worker --task-queue NAME"
	}
	return fleet.MemberObservation{Offline: true, Trouble: &cause}
}
