package workflows

import (
	"bytes"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	// publishEvery is how far the journal may be behind the members of a fleet that moves, and how often it is renewed.
	publishEvery = 3 * time.Second
	// fleetSaveTimeout has room for an upload of the input. The store gives up sooner on a home that does not answer.
	fleetSaveTimeout = 2 * time.Minute
)

// fleetJournal is what the world has been told of a fleet. With no home, that is only by notifications.
type fleetJournal struct {
	// course and phase are as last published, at that time.
	course fleet.Course
	phase  release.Phase
	at     time.Time
	// isBehind is set if anything may have happened since, and isDue if the journal must be asked now.
	isBehind, isDue bool
	// hasRested is set if the fleet has stood still since its members were last observed.
	hasRested bool
	// saved is the packed state that was last written.
	saved []byte
	// failures counts the writes in a row that have failed.
	failures int
	// unsaved are the commands that have been decided since.
	unsaved []fleet.Command
	// later is the journal's own state, if that is ahead of the execution.
	later *fleet.State
	// tending is the request of the activity that tends the journal, and stopTending cancels that.
	tending     fleet.TendRequest
	stopTending workflow.CancelFunc
}

// hasLeftJournal reports whether the execution must start nothing more, since its state is not the fleet's latest.
func (f *fleetExecution) hasLeftJournal() bool { return f.state.Claim.Lost || f.journal.later != nil }

// isSettled reports whether the state's course and phase have been published.
func (f *fleetExecution) isSettled(ctx workflow.Context) bool {
	phase, _ := f.state.Phase(now(ctx))
	isPublished := f.journal.course == f.state.Course() && f.journal.phase == phase
	isChanging := f.mustObserve || f.applied != nil || f.journal.later != nil || len(f.state.Requests) > 0
	return f.state.HasFirstFormat() || isPublished && !isChanging
}

// publish journals the state, and then tells people what is new. A change of course or phase is published at once, and
// the members' progress every few seconds.
func (f *fleetExecution) publish(ctx workflow.Context) {
	if f.state.HasFirstFormat() {
		return
	}
	j := &f.journal
	phase, _ := f.state.Phase(now(ctx))
	rests := phase != release.Running
	hasSlept := !j.at.IsZero() && now(ctx).Sub(j.at) > 2*quietLimit
	j.hasRested = j.hasRested || rests || hasSlept
	hasChanged := j.course != f.state.Course() || j.phase != phase
	if !hasChanged && !j.isDue && (!j.isBehind || !rests && now(ctx).Sub(j.at) < publishEvery) {
		if j.isBehind {
			f.setTimer(ctx, j.at.Add(publishEvery), func() {})
		}
		return
	}
	if j.course != f.state.Course() {
		f.state.Claim.Serial++
	}
	if j.phase != phase {
		f.state.UpdatedAt = now(ctx)
	}
	news := f.state.TakeNews(now(ctx))
	if f.state.IsJournaled() && (j.isDue || f.state.Claim.Trouble == "" && !f.isSaved()) {
		f.save(ctx)
	}
	if len(news) > 0 && !f.hasLeftJournal() {
		f.announce(ctx, news)
	}
	j.course = f.state.Course()
	j.phase, _ = f.state.Phase(now(ctx))
	j.at = now(ctx)
	j.isBehind = false
	j.isDue = false
	j.unsaved = nil
	f.tend(ctx)
	setAttributes(ctx, f.logger(ctx), [][2]string{
		{run.AttributeRelease, f.state.Release}, {run.AttributePhase, string(j.phase)},
	})
}

// isSaved reports whether the journal has this very state, as after a timer that has fired for nothing.
func (f *fleetExecution) isSaved() bool {
	packed, err := f.state.Pack()
	return err == nil && bytes.Equal(packed, f.journal.saved)
}

func localActivity(ctx workflow.Context, summary string, timeout time.Duration) workflow.Context {
	return workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary:                summary,
		ScheduleToCloseTimeout: timeout,
		RetryPolicy:            &temporal.RetryPolicy{MaximumAttempts: 1},
	})
}

// save uses a local activity, whose input stays out of history.
func (f *fleetExecution) save(ctx workflow.Context) {
	var saved fleet.Saved
	packed, err := f.state.Pack()
	if err == nil {
		ctx := localActivity(ctx, "journal", fleetSaveTimeout)
		err = workflow.ExecuteLocalActivity(ctx, fleet.ActivitySave, packed).Get(ctx, &saved)
	}
	if err == nil {
		err = f.takeStates(saved)
	}
	if err != nil {
		saved.Trouble = text.Line(err.Error(), 300)
	}
	claim := &f.state.Claim
	// Whenever the home goes or comes, another machine may have applied a file that only the members know of.
	if (saved.Trouble == "") != (claim.Trouble == "") && f.state.Knowledge == fleet.Observed {
		f.mustObserve = true
	}
	f.journal.failures++
	claim.Trouble = saved.Trouble
	claim.LacksCredentials = saved.LacksCredentials
	claim.Lost = saved.Lost
	if saved.Trouble == "" && !saved.Lost {
		*claim = f.state.AsJournaled().Claim
		f.journal.failures = 0
		f.journal.saved = packed
	}
	for _, command := range saved.Requests {
		f.state.Queue(command)
	}
}

// takeStates takes in a state that the journal has had.
func (f *fleetExecution) takeStates(saved fleet.Saved) error {
	if len(saved.Replaced) > 0 {
		replaced, err := fleet.Unpack(saved.Replaced)
		if err != nil {
			return err
		}
		f.state.Rejoin(replaced)
	}
	if len(saved.Later) > 0 {
		later, err := fleet.Unpack(saved.Later)
		if err != nil {
			return err
		}
		later.ObserveAgain()
		later.RenewAccess(f.state.Access)
		f.journal.later = later
		f.state.Requests = append(f.journal.unsaved, f.state.Requests...)
	}
	return nil
}

func (f *fleetExecution) announce(ctx workflow.Context, news []fleet.News) {
	announcement := fleet.Announcement{
		News:        news,
		Status:      f.state.Status(now(ctx)),
		Shared:      f.state.Shared,
		Credentials: f.state.HomeAddress().Credentials,
	}
	ctx = localActivity(ctx, "notify", briefSave)
	err := workflow.ExecuteLocalActivity(ctx, fleet.ActivityAnnounce, announcement).Get(ctx, nil)
	logDropped(f.logger(ctx), "sending a notification", err)
}

// tend keeps an activity going for as long as the fleet moves or waits for its home. Its renewals add no history.
func (f *fleetExecution) tend(ctx workflow.Context) {
	j := &f.journal
	var request fleet.TendRequest
	if isAway := f.state.Claim.Trouble != ""; f.state.IsJournaled() && (isAway || j.phase.Moving()) {
		request = fleet.TendRequest{
			Home: f.state.HomeAddress(), UntilOnline: isAway, CreateNamespace: f.state.Home.CreateNamespace,
		}
		request.Home.Fence.Serial = 0 // it goes by the token
		request.Every = min(publishEvery*time.Duration(max(j.failures, 1)), time.Minute)
	}
	if request == j.tending {
		return
	}
	if j.stopTending != nil {
		j.stopTending()
	}
	j.tending = request
	if request == (fleet.TendRequest{}) {
		return
	}
	ctx, j.stopTending = workflow.WithCancel(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:             "tending the journal",
		StartToCloseTimeout: unlimited,
		HeartbeatTimeout:    pickUpTimeout,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: time.Second, BackoffCoefficient: 1},
	}))
	f.inbox.AddFuture(workflow.ExecuteActivity(ctx, fleet.ActivityTend, request), func(workflow.Future) {
		if ctx.Err() == nil {
			j.tending = fleet.TendRequest{}
			j.isDue = true
		}
	})
}
