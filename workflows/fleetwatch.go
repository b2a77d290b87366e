package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
)

// watching is the activities that watch members through the soak between two waves. An execution may end before they
// do.
type watching struct {
	// until is when they end, and zero if there are none. Cancelling ctx stops them.
	until  time.Time
	ctx    workflow.Context
	cancel workflow.CancelFunc
	// members are those that they have.
	members    map[int]bool
	activities int
}

// watch has the members watched that the soak is about, and stops watching for one that is no longer on.
func (f *fleetExecution) watch(ctx workflow.Context) {
	members, until := f.state.ToWatch()
	if !until.Equal(f.watching.until) {
		if f.watching.cancel != nil {
			f.watching.cancel()
		}
		f.watching = watching{until: until, members: map[int]bool{}}
		f.watching.ctx, f.watching.cancel = workflow.WithCancel(ctx)
	}
	isDue := map[int]bool{}
	for _, i := range members {
		isDue[i] = !f.watching.members[i]
	}
	for _, batch := range f.byTaskQueue(func(i int) bool { return isDue[i] }, mostPending-f.watching.activities) {
		f.watchBatch(f.watching.ctx, batch)
	}
}

// watchBatch watches some members of one task queue, in one activity.
func (f *fleetExecution) watchBatch(ctx workflow.Context, batch []int) {
	request := f.state.WatchRequest(batch)
	queue := f.state.Members[batch[0]].TaskQueue
	options := memberActivityOptions(ctx, queue, "watching "+text.Count(len(batch), "member"))
	// The soak is drawn out by any time in which nothing can be told, and members may have to take turns.
	const turns = 10
	options.StartToCloseTimeout += f.state.Rules.Soak + turns*run.DefaultLimits().With(request.Limits).Timeout
	future := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), fleet.ActivityWatchMembers, request)
	f.watching.activities++
	for _, i := range batch {
		f.watching.members[i] = true
	}
	f.inbox.AddFuture(future, func(workflow.Future) {
		if ctx.Err() != nil {
			return
		}
		f.watching.activities--
		var results []*fleet.WatchResult
		// A worker that is away is asked again, for as long as the soak lasts.
		if err := future.Get(ctx, &results); err != nil && !now(ctx).Before(request.Until) {
			results = slices.Repeat([]*fleet.WatchResult{{Unseen: workerFailure(queue, err).Trouble}}, len(batch))
		}
		for n, i := range batch {
			f.watching.members[i] = false
			if n < len(results) && results[n] != nil {
				f.state.FinishWatch(i, request.Members[n], request.Until, *results[n])
			}
		}
	})
}
