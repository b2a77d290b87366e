// Package drive starts, follows and decides runs. It is what package starter exports, and what a fleet does to each member.
package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/link"
	"github.com/belay/belay/internal/parallel"
	"github.com/belay/belay/internal/prepare"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/internal/trouble"
	"github.com/belay/belay/release"
)

// Driver acts on the releases of one cluster.
type Driver struct {
	Cluster *kube.Cluster
	Link    *link.Link
	// Credentials names the caller's credentials, where the engine has them already.
	Credentials string
}

// ErrLostContact means that the run may well be going on, but cannot be followed from here.
var ErrLostContact = errors.New("lost contact")

// OpenRunError means that the release has a run that must end first.
type OpenRunError struct{ Status release.Status }

func (e *OpenRunError) Error() string {
	s := e.Status
	about := fmt.Sprintf("the %s to revision %d that %s started at %s", s.Operation, s.Revision, s.StartedBy, s.StartedAt.UTC().Format(time.RFC3339))
	switch {
	case s.Phase.Held():
		return fmt.Sprintf("%s is held in %s; decide first (%s), or start over with --supersede", s.Release, about, text.List(s.Hold.Choices, 10))
	case s.OwnerLost:
		return fmt.Sprintf("%[1]s is in the middle of %[2]s, and its owner is lost; `belay retry %[1]s -n %[3]s` resumes it, and `belay abort` ends it", s.Release, about, s.Namespace)
	}
	return fmt.Sprintf("%[1]s is in the middle of %[2]s; nothing was changed. `belay watch %[1]s -n %[3]s` follows it, and resumes it if its owner is lost", s.Release, about, s.Namespace)
}

// RefusedError means that a request or a decision had no effect.
type RefusedError struct{ Message string }

func (e *RefusedError) Error() string { return e.Message }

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
	return err
}

// Plan prepares a run in this process, and writes nothing.
func (d Driver) Plan(ctx context.Context, order Order, diffs bool) (release.Plan, error) {
	spec := order.Spec
	shelf, err := journal.Look(ctx, d.Cluster, spec.Namespace, spec.Release)
	if err != nil {
		return release.Plan{}, err
	}
	state := run.New(uuid.NewString(), spec, "", time.Now().UTC())
	state.Options.Supersede = true // planning waits for nobody
	if err := shelf.Place(&state); err != nil {
		return release.Plan{}, err
	}
	read := func() (*bundle.Input, error) { return order.Input, nil }
	prepared, err := prepare.Prepare(ctx, prepare.Request{Cluster: d.Cluster, State: state, Read: read, Diffs: diffs})
	if err != nil {
		return release.Plan{}, Refusal(trouble.Causes(trouble.All(err), prepared.Rendered.Mask(), 30))
	}
	return release.Plan{
		Release: spec.Release, Namespace: spec.Namespace, Revision: state.Revision, Operation: state.Operation,
		Steps: run.PublicSteps(run.Steps(prepared.Plan, spec.Options)), Changes: prepared.Changes, Unchanged: prepared.Unchanged, Warnings: prepared.Plan.Warnings,
	}, nil
}

// Refusal words all that is wrong with an input as one error.
func Refusal(causes []release.Cause) error {
	if len(causes) == 1 {
		return &RefusedError{causes[0].String()}
	}
	message := fmt.Sprintf("%d things would fail:", len(causes))
	for _, cause := range causes {
		message += "\n  - " + cause.String()
	}
	return &RefusedError{message}
}

// ClusterName is the cluster's name in workflow IDs. A task queue of its own is a name that every caller agrees on.
func (d Driver) ClusterName(conn *link.Conn) string {
	if conn.TaskQueue == run.TaskQueue {
		return d.Cluster.Name()
	}
	return conn.TaskQueue
}

func (d Driver) lend(conn *link.Conn) (string, error) {
	if d.Credentials != "" {
		return d.Credentials, nil
	}
	return conn.Lend(d.Cluster.Caller)
}

// execute starts an execution that claims the run. The journal has already decided who runs,
// so a workflow that still has the ID belongs to a run that has ended or was taken over.
func (r *Run) execute(ctx context.Context, conn *link.Conn, vacant int) error {
	credentials, err := r.driver.lend(conn)
	if err != nil {
		return err
	}
	state, cluster := r.state, r.driver.ClusterName(conn)
	keyword := func(name, value string) temporal.SearchAttributeUpdate {
		return temporal.NewSearchAttributeKeyKeyword(name).ValueSet(value)
	}
	options := client.StartWorkflowOptions{
		ID: run.WorkflowID(cluster, state.Namespace, state.Release), TaskQueue: conn.TaskQueue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING,
		WorkflowTaskTimeout:      4 * time.Second, // what a kill in the middle of one costs
		StaticSummary:            text.Markdown(fmt.Sprintf("%s %s to revision %d", state.Operation, state.Release, state.Revision)),
		TypedSearchAttributes: temporal.NewSearchAttributes(keyword(run.AttributeRelease, state.Release), keyword(run.AttributeNamespace, state.Namespace),
			keyword(run.AttributeCluster, cluster), keyword(run.AttributePhase, string(release.Running))),
	}
	if state.Fleet != nil {
		options.WorkflowTaskTimeout = 30 * time.Second
	}
	started, err := conn.ExecuteWorkflow(ctx, options, run.Workflow, run.Request{
		Spec: release.Spec{Operation: state.Operation, Release: state.Release, Namespace: state.Namespace},
		Ticket: run.Ticket{
			JournalUID: state.Claim.JournalUID, Revision: state.Revision, New: state.Claim.Epoch == 0, Vacant: vacant,
			Cluster: cluster, Credentials: credentials, By: state.StartedBy, Fleet: state.Fleet,
		},
	})
	if err != nil {
		return fmt.Errorf("starting the workflow: %w", err)
	}
	r.own = &execution{conn: conn, workflowID: started.GetID(), runID: started.GetRunID()}
	return nil
}
