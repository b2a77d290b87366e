package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/link"
	"github.com/belay/belay/internal/parallel"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/internal/trouble"
	"github.com/belay/belay/release"
)

// Order is a run to start.
type Order struct {
	Spec release.Spec
	// Input is nil for a rollback and an uninstall.
	Input *bundle.Input
	// Fleet and Fixes are set for a member of a fleet.
	Fleet *run.Membership
	Fixes []fleet.Fix
	// By is who starts it. If it is empty, the cluster is asked.
	By string
}

// StartPatience bounds the upload of a run's input.
const StartPatience = time.Minute

// Start opens the run's journal, which locks the release, uploads its input, and starts its workflow.
func (d Driver) Start(ctx context.Context, order Order) (*Run, error) {
	spec := order.Spec
	var shelf journal.Shelf
	var conn *link.Conn
	var packed bundle.Packed
	err := parallel.Do(
		func() (err error) {
			shelf, err = journal.Look(ctx, d.Cluster, spec.Namespace, spec.Release)
			return err
		},
		func() (err error) {
			if !d.Link.Asleep() {
				conn, err = d.connect(ctx)
			}
			return err
		},
		func() (err error) {
			if order.Input != nil {
				packed, err = bundle.Pack(order.Input)
			}
			return err
		},
		func() error {
			if order.By == "" {
				order.By, _ = d.Cluster.Whoami(ctx)
			}
			return nil
		})
	if err == nil && conn == nil {
		conn, err = d.wake(ctx, shelf, spec)
	}
	if err != nil {
		return nil, err
	}
	if spec.PostRenderer != "" && conn.Home == "" {
		return nil, trouble.Bad("a worker runs no plugin that a run's input names; render with the post-renderer first, and install the YAML")
	}
	state := run.New(uuid.NewString(), spec, text.Line(order.By, 200), time.Now().UTC())
	state.Input, state.Fleet = packed.Digest, order.Fleet
	var opened *journal.Journal
	err = patiently(ctx, func() (err error) {
		opened, err = d.open(ctx, shelf, journal.Journal{State: state, Notify: spec.Notify, Fixes: order.Fixes}, order)
		return err
	})
	if err != nil {
		return nil, err
	}
	// From here on the release is locked, so a cancellation must not leave it half started.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), StartPatience)
	defer cancel()
	r := d.runOf(opened)
	err = parallel.Do(func() error { return r.execute(ctx, conn, 0) }, func() error {
		return patiently(ctx, func() error { return bundle.Store{Cluster: d.Cluster, State: opened.State}.Put(ctx, packed) })
	})
	if err != nil {
		_ = r.store.Delete(ctx) // failing that, it shows as "owner lost"
		return nil, err
	}
	r.started = true
	return r, nil
}

func (d Driver) connect(ctx context.Context) (*link.Conn, error) {
	conn, err := d.Link.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return conn, conn.CheckWorker(ctx, conn.TaskQueue)
}

// wake starts the engine, unless the run is bound to be refused: the engine would resume the open run, which nobody has asked for.
func (d Driver) wake(ctx context.Context, shelf journal.Shelf, spec release.Spec) (*link.Conn, error) {
	if head, found := shelf.Latest(); found && !head.Phase.Ended() && !head.Phase.Held() && spec.Operation != release.Rollback && spec.Operation != release.Uninstall {
		if open, _ := shelf.Current(ctx, d.Cluster, spec.Namespace, spec.Release); open != nil && d.statusFrom(open).OwnerLost { // opening reports a bad journal
			return nil, &OpenRunError{d.statusFrom(open)}
		}
	}
	return d.connect(ctx)
}

// patiently repeats an idempotent write that the cluster did not answer, since it may have landed.
func patiently(ctx context.Context, write func() error) error {
	const tries = 4
	err := write()
	for try := 1; try < tries && err != nil && ctx.Err() == nil && trouble.Classify(err).Kind == trouble.Unreachable; try++ {
		time.Sleep(time.Duration(try) * 200 * time.Millisecond)
		err = write()
	}
	return err
}

func (d Driver) open(ctx context.Context, shelf journal.Shelf, j journal.Journal, order Order) (*journal.Journal, error) {
	opened, err := journal.Open(ctx, d.Cluster, shelf, j)
	busy, isBusy := errors.AsType[journal.BusyError](err)
	if !isBusy {
		return opened, err
	}
	if order.Spec.Operation == release.Rollback && order.Spec.Revision == 0 { // as the held run offered it
		order.Spec.Revision, j.State.Target = busy.Journal.State.LastGood, busy.Journal.State.LastGood
	}
	if err := d.endOpenRun(ctx, shelf, busy.Journal, order); err != nil {
		return nil, err
	}
	if shelf, err = journal.Look(ctx, d.Cluster, j.State.Namespace, j.State.Release); err != nil {
		return nil, err
	}
	opened, err = journal.Open(ctx, d.Cluster, shelf, j)
	if busy, isBusy := errors.AsType[journal.BusyError](err); isBusy {
		return nil, &OpenRunError{busy.Journal.Status(d.Cluster.Now())}
	}
	return opened, err
}

// endOpenRun ends a held run for a rollback, an uninstall or --supersede. It first makes sure that the new run could begin.
func (d Driver) endOpenRun(ctx context.Context, shelf journal.Shelf, open *journal.Journal, order Order) error {
	status, spec := open.Status(d.Cluster.Now()), order.Spec
	if conn, connected := d.Link.Peek(ctx); connected && conn.Woke && conn.ID == open.State.Claim.Temporal && !status.Phase.Held() {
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
	if mayEnd := ends && (status.Phase.Held() || status.OwnerLost) || spec.Supersede && status.Phase.Held(); !mayEnd {
		return &OpenRunError{status}
	}
	if ends {
		if err := shelf.Place(new(run.New("", spec, "", time.Time{}))); err != nil {
			return err
		}
	} else if _, err := d.Plan(ctx, order, false); err != nil {
		return err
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
	if err == nil && d.Link.Notices != nil {
		fmt.Fprintf(d.Link.Notices, "Ended the %s that was held at %s: %s\n", status.Operation, status.Hold.Step, text.Line(status.Cause.Message, 200))
	}
	return err
}
