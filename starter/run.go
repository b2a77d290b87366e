package starter

import (
	"context"
	"time"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// errValues keeps values that would be refused anyway out of history.
var errValues = &RefusedError{"only a fix takes values"}

// Run is one run of a release. It is not safe for concurrent use.
type Run struct {
	run             *runs.Run
	decisionTimeout time.Duration
}

func wrap(r *runs.Run, err error) (*Run, error) {
	if err != nil {
		return nil, translate(err)
	}
	return &Run{run: r}, nil
}

// Wait returns the status once the run goes on hold or ends. Neither is an error: look at the phase.
// Cancelling ctx only stops the waiting.
func (r *Run) Wait(ctx context.Context) (release.Status, error) {
	return r.Follow(ctx, func(release.Status) bool { return true })
}

// Follow is Wait, and passes each status on the way to each. It returns early if each returns false.
// With a decision timeout in the run's spec, a hold that is answered in time is only on the way.
func (r *Run) Follow(ctx context.Context, each func(release.Status) bool) (release.Status, error) {
	for {
		status, err := r.run.Follow(ctx, each)
		if err != nil || status.Hold == nil || r.decisionTimeout == 0 || !each(status) {
			return status, translate(err)
		}
		if answered, err := r.AwaitAnswer(ctx, status.Hold.ID, r.decisionTimeout); !answered || err != nil {
			return status, err
		}
	}
}

// AwaitAnswer waits for someone to answer a hold, from anywhere, and reports whether that was in time.
// The run can then be followed again.
func (r *Run) AwaitAnswer(ctx context.Context, hold string, timeout time.Duration) (answered bool, _ error) {
	answered, err := r.run.AwaitAnswer(ctx, hold, timeout)
	return answered, translate(err)
}

// Decide makes a decision, and returns once it is journaled. One that has no effect gives a [*RefusedError].
// It works from any machine: a run on hold is taken over at once, and a pause or an abort reaches a running one through
// its journal.
//
// Set answer.Hold to the hold that you looked at, or the decision is for the one that is open now.
// A rollback returns the new run.
func (c *Client) Decide(
	ctx context.Context, namespace, name string, action release.Action, answer release.Answer,
) (*Run, error) {
	if action == release.ActionFix {
		return c.Fix(ctx, namespace, name, Fix{Answer: answer})
	}
	if len(answer.Values) > 0 {
		return nil, errValues
	}
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return nil, err
	}
	return wrap(c.runs.Decide(ctx, namespace, name, run.Command{Action: action, Answer: answer}, nil))
}

// RecordLate puts a decision on the record as refused, since answer.Hold is no longer open. It has no other effect.
func (c *Client) RecordLate(
	ctx context.Context, namespace, name string, action release.Action, answer release.Answer,
) error {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return err
	}
	return translate(c.runs.RecordLate(ctx, namespace, name, run.Command{Action: action, Answer: answer}))
}

// Interrupt pauses a run because its caller is going away, as a cancelled pipeline is.
// Unlike a person's pause, it does not block Supersede.
func (c *Client) Interrupt(ctx context.Context, namespace, name, reason string) (*Run, error) {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return nil, err
	}
	pause := run.Command{Action: release.ActionPause, Interrupted: true, Answer: release.Answer{Reason: reason}}
	return wrap(c.runs.Decide(ctx, namespace, name, pause, nil))
}

// Fix is new input for a run on hold.
type Fix struct {
	// Answer has the values, which go on top of the run's own.
	release.Answer
	// Source, if its Ref is set, replaces the run's.
	Source release.Source
	// PostRendererArgs must be given again if the run has a post-renderer that takes any.
	PostRendererArgs []string
}

// Fix plans a run on hold again, and lets it continue. An invalid fix leaves the hold as it was.
func (c *Client) Fix(ctx context.Context, namespace, name string, fix Fix) (*Run, error) {
	held, err := c.Watch(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	state := held.run.State()
	controller, err := c.controllerFor(state.Options.PostRenderer, fix.PostRendererArgs)
	if err != nil {
		return nil, translate(err)
	}
	input, err := c.loadFix(ctx, fix)
	if err != nil {
		return nil, translate(err)
	}
	command := run.Command{Action: release.ActionFix, Answer: fix.Answer}
	command.Values = nil // they are uploaded, and stay out of history
	return wrap(controller.Decide(ctx, state.Namespace, name, command, input))
}

// PlanFix says what Fix would do, with a diff for each object. It writes nothing and starts no engine.
// Beside a [*RefusedError], the plan has the changes that could be worked out.
func (c *Client) PlanFix(ctx context.Context, namespace, name string, fix Fix) (release.Plan, error) {
	held, err := c.Watch(ctx, namespace, name)
	if err != nil {
		return release.Plan{}, err
	}
	controller, err := c.controllerFor(held.run.State().Options.PostRenderer, fix.PostRendererArgs)
	if err != nil {
		return release.Plan{}, translate(err)
	}
	input, err := c.loadFix(ctx, fix)
	if err != nil {
		return release.Plan{}, translate(err)
	}
	command := run.Command{Action: release.ActionFix, Answer: fix.Answer}
	plan, err := controller.PlanFix(ctx, held.run, command, input)
	return plan, translate(err)
}

// loadFix returns nil for a fix that has neither values nor a source.
func (c *Client) loadFix(ctx context.Context, fix Fix) (*bundle.Input, error) {
	if fix.Source.Ref != "" {
		fetched, err := c.config.loader().Load(ctx, fix.Source)
		return &bundle.Input{Source: fetched, Values: fix.Values, Sensitive: fix.Sensitive}, err
	}
	if len(fix.Values) > 0 {
		return &bundle.Input{Values: fix.Values, Sensitive: fix.Sensitive}, nil
	}
	return nil, nil
}
