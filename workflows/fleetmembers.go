package workflows

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"time"

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	// pickUpTimeout is how long a cluster's worker may take to accept an activity before the cluster counts as offline.
	pickUpTimeout = 10 * time.Second
	// quietLimit is how long a moving member may say nothing before its journal is looked at.
	// The run of another machine's engine reports only there.
	quietLimit          = 15 * time.Second
	quietLimitElsewhere = 2 * time.Second
	// These keep payloads and pending activities within Temporal's limits.
	largestBatch      = 200
	mostPending       = 400
	mostBytesInFlight = 1 << 20
)

// observeAll reads every member's journal, unless an earlier execution has.
func (f *fleetExecution) observeAll(ctx workflow.Context) {
	for f.state.Knowledge != fleet.Observed && ctx.Err() == nil && !f.hasLeftJournal() {
		f.observe(ctx, func(i int) bool { return f.lastHeard[i].IsZero() })
		if f.inFlight > 0 {
			f.inbox.Select(ctx)
			continue
		}
		if f.state.IsOutnumbered() && f.state.IsJournaled() && f.state.Claim.Trouble == "" {
			f.save(ctx)
		}
		f.state.FinishObserving()
	}
}

// observeAgain is observeAll for an execution that can no longer trust what it has heard. Nothing may be in flight.
func (f *fleetExecution) observeAgain(ctx workflow.Context) {
	f.mustObserve = false
	f.state.ObserveAgain()
	clear(f.lastHeard)
	f.observeAll(ctx)
	f.journal.hasRested = false
	f.journal.at = now(ctx)
}

// dispatch starts all that can start now, and sets a timer for what cannot yet.
func (f *fleetExecution) dispatch(ctx workflow.Context, toSync []int) {
	for _, i := range toSync {
		if f.bytesInFlight < mostBytesInFlight && !f.state.IsCutOff() { // the rest stay due
			f.sync(ctx, i)
		}
	}
	if f.state.IsCalledOff() {
		return
	}
	f.awaitOffline(ctx)
	f.watch(ctx)
	if end := f.state.SoakEnd(now(ctx)); !end.IsZero() {
		f.setTimer(ctx, end, func() {})
	}
	f.observeQuiet(ctx)
}

// observeQuiet sets the timer for a look at the moving members that say nothing.
func (f *fleetExecution) observeQuiet(ctx workflow.Context) {
	limitOf := func(i int) time.Duration {
		if f.syncedHere[i] || f.state.HasFirstFormat() || !f.state.HasHome() {
			return quietLimit
		}
		return quietLimitElsewhere
	}
	isMoving := func(i int) bool { return f.state.Members[i].Moving() && f.state.Members[i].Offline == nil }
	isQuiet := func(i int) bool { return isMoving(i) && now(ctx).Sub(f.lastHeard[i]) >= limitOf(i) }
	var limits []time.Duration
	for i := range f.state.Members {
		if isMoving(i) {
			limits = append(limits, limitOf(i))
		}
	}
	if len(limits) == 0 {
		return
	}
	if !f.state.HasFirstFormat() { // the timer that fires may be one of the journal's
		f.observe(ctx, isQuiet)
	}
	f.setTimer(ctx, now(ctx).Add(slices.Min(limits)), func() { f.observe(ctx, isQuiet) })
}

// setTimer does nothing if a timer will fire by then anyway, after which dispatch asks again.
func (f *fleetExecution) setTimer(ctx workflow.Context, at time.Time, then func()) {
	if f.nextTimer.After(now(ctx)) && !f.nextTimer.After(at) {
		return
	}
	f.nextTimer = at
	f.inbox.AddFuture(workflow.NewTimer(ctx, at.Sub(now(ctx))), func(workflow.Future) { then() })
}

// sync gives a member its turn.
func (f *fleetExecution) sync(ctx workflow.Context, i int) {
	m := &f.state.Members[i]
	request := f.state.StartSync(i)
	request.Execution = originalRunID(ctx)
	options := memberActivityOptions(ctx, m.TaskQueue, m.Name)
	future := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), fleet.ActivitySyncMember, request)
	size := f.sizeOf(request)
	f.inFlight++
	f.bytesInFlight += size
	f.inbox.AddFuture(future, func(workflow.Future) {
		f.inFlight--
		f.bytesInFlight -= size
		f.lastHeard[i] = now(ctx)
		var found fleet.MemberObservation
		if err := future.Get(ctx, &found); err != nil {
			found = workerFailure(m.TaskQueue, err)
		}
		f.state.FinishSync(i, request, found)
		f.syncedHere[i] = found.Action != fleet.Leave
		f.journal.isDue = f.journal.isDue || found.Action == fleet.Defer
	})
}

func (f *fleetExecution) sizeOf(request fleet.SyncRequest) int {
	if f.state.HasFirstFormat() { // its histories know no limit
		return 0
	}
	var encoded bytes.Buffer
	_ = json.NewEncoder(&encoded).Encode(request) // Temporal reports what cannot be encoded
	return encoded.Len()
}

// observe looks once at the members that match.
func (f *fleetExecution) observe(ctx workflow.Context, match func(int) bool) {
	for _, batch := range f.batches(match, mostPending-f.inFlight) {
		f.inFlight++
		f.observeBatch(ctx, batch, false, func() { f.inFlight-- })
	}
}

// awaitOffline looks at the offline members again and again, until their cluster is back.
func (f *fleetExecution) awaitOffline(ctx workflow.Context) {
	isAwaited := func(i int) bool {
		m := &f.state.Members[i]
		return m.Offline != nil && m.Goal != fleet.GoalNone
	}
	for _, batch := range f.batches(isAwaited, mostPending-f.offlineWaits) {
		f.offlineWaits++
		f.observeBatch(ctx, batch, true, func() { f.offlineWaits-- })
	}
}

// batches groups the members that match and that no activity is busy with, by their task queue.
// It returns no more batches than there is room for.
func (f *fleetExecution) batches(match func(int) bool, room int) [][]int {
	isFree := func(i int) bool { return !f.beingObserved[i] && !f.state.Members[i].Sync.InFlight() }
	return f.byTaskQueue(func(i int) bool { return isFree(i) && match(i) }, room)
}

func (f *fleetExecution) byTaskQueue(match func(int) bool, room int) [][]int {
	var batches [][]int
	filling := map[string]int{}
	for i := range f.state.Members {
		m := &f.state.Members[i]
		if !match(i) {
			continue
		}
		if n, found := filling[m.TaskQueue]; found && len(batches[n]) < largestBatch {
			batches[n] = append(batches[n], i)
			continue
		}
		filling[m.TaskQueue] = len(batches)
		batches = append(batches, []int{i})
	}
	return batches[:min(len(batches), max(room, 0))]
}

// observeBatch looks at some members of one task queue, in one activity, and calls over when that has ended.
func (f *fleetExecution) observeBatch(ctx workflow.Context, batch []int, untilOnline bool, over func()) {
	state := f.state
	request := fleet.ObserveRequest{
		Fleet:          state.Name,
		Release:        state.Release,
		UntilOnline:    untilOnline,
		WithFixes:      state.Knowledge == fleet.Rebuilding,
		ResumesNothing: f.isPlan,
	}
	runBefore := map[int]string{}
	for _, i := range batch {
		f.beingObserved[i] = true
		runBefore[i] = state.Members[i].Seen.Run
		request.Members = append(request.Members, state.Address(i))
	}
	queue := state.Members[batch[0]].TaskQueue
	options := memberActivityOptions(ctx, queue, text.Count(len(batch), "member"))
	if untilOnline {
		options.ScheduleToStartTimeout = 0
		options.RetryPolicy.MaximumAttempts = 0
	}
	activityCtx := workflow.WithActivityOptions(ctx, options)
	future := workflow.ExecuteActivity(activityCtx, fleet.ActivityObserveMembers, request)
	f.inbox.AddFuture(future, func(workflow.Future) {
		found := observations(ctx, future, queue, len(batch))
		for n, i := range batch {
			f.beingObserved[i] = false
			f.lastHeard[i] = now(ctx)
			m := &state.Members[i]
			if hasNewerNews := m.Sync.InFlight() || m.Seen.Run != runBefore[i]; !hasNewerNews {
				state.Observe(i, found[n])
			}
		}
		over()
	})
}

// observations is an activity's result: one for each member of its batch, whatever has happened.
func observations(ctx workflow.Context, future workflow.Future, queue string, members int) []fleet.MemberObservation {
	var found []fleet.MemberObservation
	err := future.Get(ctx, &found)
	if err == nil && len(found) != members {
		err = errors.New("its answer is incomplete")
	}
	if err != nil {
		return slices.Repeat([]fleet.MemberObservation{workerFailure(queue, err)}, members)
	}
	return found
}

// memberActivityOptions sends an activity to a member's task queue, which is empty for the fleet's own.
func memberActivityOptions(ctx workflow.Context, queue, summary string) workflow.ActivityOptions {
	options := workflow.ActivityOptions{
		Summary:             text.Markdown(summary),
		TaskQueue:           queue,
		StartToCloseTimeout: 10 * time.Minute,
		HeartbeatTimeout:    pickUpTimeout,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: time.Second,
			MaximumInterval: 10 * time.Second,
			MaximumAttempts: 5,
		},
	}
	if queue != "" && queue != workflow.GetInfo(ctx).TaskQueueName {
		options.ScheduleToStartTimeout = pickUpTimeout
	}
	return options
}

// workerFailure is the observation of a member whose worker did not do the activity.
func workerFailure(queue string, err error) fleet.MemberObservation {
	cause := release.Cause{
		Reason:  run.ReasonUnreachable,
		Message: "its worker kept failing: " + text.Line(err.Error(), 300),
	}
	timeout, timedOut := errors.AsType[*temporal.TimeoutError](err)
	if timedOut && timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START {
		cause.Message = "no worker answers on the task queue " + queue
		cause.Hint = "start one in that cluster: belay worker --task-queue NAME"
	}
	return fleet.MemberObservation{Offline: true, Trouble: &cause}
}
