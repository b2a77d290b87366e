package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/enums/v1"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/newrun"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// StartRequest is a run to start.
type StartRequest struct {
	Spec release.Spec
	// Input is nil for a rollback and an uninstall.
	Input *bundle.Input
	// Fleet and Fixes are set for a member of a fleet.
	Fleet *run.Membership
	Fixes []fleet.Fix
	// By is who starts it. If it is empty, the cluster is asked.
	By string
}

// Start opens the run's journal, which locks the release, uploads its input, and starts its workflow.
func (d Controller) Start(ctx context.Context, order StartRequest) (*Run, error) {
	spec := order.Spec
	var shelf journal.RevisionIndex
	var conn *connection.Conn
	opening := newrun.Request{ID: uuid.NewString(), Spec: spec, By: order.By, Fleet: order.Fleet, Fixes: order.Fixes}
	err := parallel.Do(
		func() (err error) {
			shelf, err = journal.ListRevisions(ctx, d.Cluster, spec.Namespace, spec.Release)
			return err
		},
		func() (err error) {
			if !d.Temporal.WouldStartEngine() {
				conn, err = d.connect(ctx)
			}
			return err
		},
		func() (err error) {
			if order.Input != nil {
				opening.Input, err = bundle.Pack(order.Input)
			}
			return err
		},
		func() error {
			if order.By == "" {
				opening.By, opening.Confirmed = d.Cluster.Whoami(ctx)
			}
			return nil
		})
	if err == nil && conn == nil {
		conn, err = d.wake(ctx, shelf, spec)
	}
	if err != nil {
		return nil, err
	}
	if spec.PostRenderer != "" && conn.EngineDir == "" {
		return nil, newrun.ErrPostRenderer
	}
	r, err := d.open(ctx, conn, shelf, opening)
	busy, isBusy := errors.AsType[journal.BusyError](err)
	if !isBusy {
		return r, err
	}
	if err := d.endOpenRun(ctx, shelf, busy.Journal, order); err != nil {
		return nil, err
	}
	if shelf, err = journal.ListRevisions(ctx, d.Cluster, spec.Namespace, spec.Release); err != nil {
		return nil, err
	}
	r, err = d.open(ctx, conn, shelf, opening)
	if busy, isBusy := errors.AsType[journal.BusyError](err); isBusy {
		return nil, &OpenRunError{busy.Journal.Status(d.Cluster.Now())}
	}
	return r, err
}

func (d Controller) connect(ctx context.Context) (*connection.Conn, error) {
	conn, err := d.Temporal.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return conn, conn.CheckWorker(ctx, conn.TaskQueue)
}

// wake starts the engine, unless the run is bound to be refused: the engine would resume the open run, which nobody has asked for.
func (d Controller) wake(ctx context.Context, shelf journal.RevisionIndex, spec release.Spec) (*connection.Conn, error) {
	if head, found := shelf.Latest(); found && head.Phase.Moving() && spec.Operation != release.Rollback && spec.Operation != release.Uninstall {
		if open, _ := shelf.Current(ctx, d.Cluster, spec.Namespace, spec.Release); open != nil && d.statusFrom(open).OwnerLost { // opening reports a bad journal
			return nil, &OpenRunError{d.statusFrom(open)}
		}
	}
	return d.connect(ctx)
}

func (d Controller) open(ctx context.Context, conn *connection.Conn, shelf journal.RevisionIndex, order newrun.Request) (*Run, error) {
	var r *Run
	err := newrun.Open(ctx, d.Cluster, shelf, order, func(ctx context.Context, opened *journal.Journal) error {
		r = d.runOf(opened)
		r.started = true
		// The journal has just decided who runs, so a workflow that still has the ID belongs to a run that has ended.
		return r.execute(ctx, conn, enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING, false)
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// endOpenRun ends a held run for a rollback, an uninstall or --supersede. It first makes sure that the new run could begin.
func (d Controller) endOpenRun(ctx context.Context, shelf journal.RevisionIndex, open *journal.Journal, order StartRequest) error {
	status, spec := open.Status(d.Cluster.Now()), order.Spec
	if conn, connected := d.Temporal.Existing(ctx); connected && conn.StartedEngine && conn.ID == open.State.Claim.Temporal && !status.Phase.Held() {
		status.OwnerLost = true // its engine was down until this very command
	}
	command := run.Command{Action: release.ActionSupersede, Handoff: true, Answer: release.Answer{Reason: spec.Reason}}
	if order.Fleet != nil {
		command.By = order.By
	}
	switch spec.Operation {
	case release.Rollback:
		command.Action = release.ActionRollback
	case release.Uninstall:
		command.Action, command.Reason = release.ActionAbort, cmp.Or(spec.Reason, "to uninstall")
	}
	ends := command.Action != release.ActionSupersede
	refusal := error(&OpenRunError{status})
	if ends && (status.Phase.Held() || status.OwnerLost) || spec.Supersede && status.Phase.Held() {
		refusal = d.couldFollow(ctx, shelf, open.State, order)
	}
	if refusal != nil && spec.Operation == release.Rollback {
		d.noteRefusal(ctx, open.State, command, refusal)
	}
	if refusal != nil {
		return refusal
	}
	if !status.Phase.Held() {
		r, err := d.Decide(ctx, spec.Namespace, spec.Release, run.Command{Action: release.ActionPause, Interrupted: true, Answer: command.Answer}, nil)
		if err == nil {
			status, err = r.Follow(ctx, func(release.Status) bool { return true })
		}
		if err != nil || !status.Phase.Held() {
			return err
		}
	}
	command.Hold = status.Hold.ID
	_, err := d.Decide(ctx, spec.Namespace, spec.Release, command, nil)
	if err == nil && d.Temporal.Notices != nil {
		fmt.Fprintf(d.Temporal.Notices, "Ended the %s that was held at %s: %s\n", status.Operation, status.Hold.Step, text.Line(status.Cause.Message, 200))
	}
	return err
}

// couldFollow says why the order's run could not begin once the open one has ended, or returns nil.
func (d Controller) couldFollow(ctx context.Context, shelf journal.RevisionIndex, open run.State, order StartRequest) error {
	if order.Spec.Operation == release.Uninstall {
		return shelf.AssignRevision(new(run.New("", order.Spec, "", time.Time{})))
	}
	if order.Spec.Operation == release.Rollback {
		return d.couldRollBack(ctx, open, order)
	}
	_, err := d.Plan(ctx, order, false)
	return err
}

// noteRefusal journals a decision that never reached its run. The refusal stands even if that fails.
func (d Controller) noteRefusal(ctx context.Context, open run.State, command run.Command, refusal error) {
	command.ID = uuid.NewString()
	if command.By == "" {
		command.By, command.Confirmed = d.Cluster.Whoami(ctx)
	}
	_, _ = journal.For(d.Cluster, open).Refuse(ctx, command, refusal)
}
