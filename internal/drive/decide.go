package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/parallel"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/trouble"
	"github.com/belay/belay/release"
)

// Decide carries a decision to a run, wherever it is, and returns the run to follow. A fix's input is uploaded first.
func (d Driver) Decide(ctx context.Context, namespace, name string, command run.Command, fix *bundle.Input) (*Run, error) {
	command.ID = cmp.Or(command.ID, uuid.NewString())
	var r *Run
	var err error
	_ = parallel.Do(func() error { r, err = d.openRun(ctx, namespace, name); return nil }, func() error {
		if command.By == "" {
			command.By, command.Confirmed = d.Cluster.Whoami(ctx)
		}
		return nil
	})
	if err != nil {
		// A pause that the cluster's absence caused is known only to Temporal.
		if r = d.unjournaled(ctx, namespace, name, err); r == nil || fix != nil {
			return nil, err
		}
		return r, r.send(ctx, command)
	}
	if r.state.Phase.Ended() {
		refusal := r.state.Admit(command)
		_ = r.store.Refuse(ctx, command, refusal) // the refusal stands, recorded or not
		return nil, refused(command, refusal.Error())
	}
	if command.Action == release.ActionRetry {
		if err := r.checkNames(ctx, command); err != nil {
			return nil, err
		}
	}
	if fix != nil {
		packed, err := bundle.Pack(fix)
		if err == nil {
			command.Input, err = packed.Digest, bundle.Store{Cluster: d.Cluster, State: r.state}.Put(ctx, packed)
		}
		if err != nil {
			return nil, err
		}
	}
	return r, r.decide(ctx, command)
}

// checkNames refuses a --replace-object that names nothing, which would otherwise look as if it had worked.
func (r *Run) checkNames(ctx context.Context, command run.Command) error {
	if len(command.ReplaceObjects) == 0 || r.state.Plan.Bundle == "" {
		return nil
	}
	rendered, err := bundle.Get[bundle.Rendered](ctx, bundle.Store{Cluster: r.driver.Cluster, State: r.state}, r.state.Plan.Bundle)
	if err != nil {
		return err
	}
	for _, label := range command.ReplaceObjects {
		if !rendered.Has(label, r.state.Namespace) {
			return refused(command, fmt.Sprintf("%.100s names no object of the release; write it as Kind/name, such as Deployment/web", label))
		}
	}
	return nil
}

func refused(command run.Command, why string) error {
	return &RefusedError{fmt.Sprintf("%s was refused: %s", command.Action, why)}
}

// openRun finds the release's newest run. One that Helm has overtaken counts too, so that it can find that out and end.
func (d Driver) openRun(ctx context.Context, namespace, name string) (*Run, error) {
	shelf, err := journal.Look(ctx, d.Cluster, namespace, name)
	if err != nil {
		return nil, err
	}
	head, latest := shelf.Latest()
	switch {
	case head.UID == "" && len(shelf.Records) == 0:
		return nil, journal.NoRelease(namespace, name)
	case head.UID == "", !latest && head.Phase.Ended():
		return nil, &RefusedError{fmt.Sprintf("%s has no run: its revision %d was made outside Belay", name, shelf.Last().Revision)}
	}
	j, err := head.Store(d.Cluster, namespace, name).Read(ctx)
	if err != nil {
		return nil, err
	}
	return d.runOf(j), nil
}

// unjournaled finds a run in Temporal alone, if the cluster cannot be asked.
func (d Driver) unjournaled(ctx context.Context, namespace, name string, cause error) *Run {
	if t := trouble.Classify(cause); t.Kind != trouble.Unreachable && t.Reason != trouble.ReasonExpired {
		return nil
	}
	conn, connected := d.Link.Peek(ctx)
	if !connected {
		return nil
	}
	own := &execution{conn: conn, workflowID: run.WorkflowID(d.ClusterName(conn), namespace, name)}
	if running, _ := own.running(ctx); !running {
		return nil
	}
	return &Run{driver: d, own: own, state: run.State{Release: name, Namespace: namespace}}
}

func (r *Run) decide(ctx context.Context, command run.Command) error {
	held := r.state.Hold != nil
	if held {
		command.Hold = cmp.Or(command.Hold, r.state.Hold.ID)
	}
	stops := command.Action == release.ActionPause || command.Action == release.ActionAbort
	if stops && !held {
		// The request waits in the journal, for the owner's next renewal or for the claim of whoever takes over.
		if here, _ := r.attach(ctx, false); !here {
			return r.store.Request(ctx, command)
		}
		return r.send(ctx, command)
	}
	resumed, err := r.takeUp(ctx)
	if err != nil {
		return err
	}
	if resumed && !held {
		// Whether anything is held, and whether the owner really is lost, shows once the claim is made.
		status, err := r.awaitClaim(ctx)
		if errors.Is(err, errElsewhere) {
			_ = r.store.Request(ctx, run.Command{ID: command.ID, Action: command.Action, Confirmed: command.Confirmed,
				Answer: release.Answer{By: command.By, Reason: command.Reason, Hold: "none"}}) // so that its owner records the refusal
			return refused(command, "nothing is held: the run is going on, on another machine")
		} else if err != nil || command.Action == release.ActionRetry && status.Hold == nil {
			return err // to go on is all that a retry asks
		}
	}
	return r.send(ctx, command)
}

// attach finds the run's execution in this Temporal. It reports false if the run's owner is elsewhere, or gone.
func (r *Run) attach(ctx context.Context, start bool) (bool, error) {
	conn, connected := r.driver.Link.Peek(ctx)
	if !connected && !start {
		return false, nil
	} else if !connected {
		var err error
		if conn, err = r.driver.Link.Connect(ctx); err != nil {
			return false, err
		}
	}
	claim := r.state.Claim
	if claim.Temporal != conn.ID {
		return false, nil
	}
	own := &execution{conn: conn, workflowID: claim.WorkflowID, runID: claim.Execution}
	running, err := own.running(ctx)
	if running {
		r.own = own
	}
	return running, err
}

// takeUp makes sure that an execution in this Temporal is on the run, and reports whether the run was at rest for want of one.
func (r *Run) takeUp(ctx context.Context) (resumed bool, err error) {
	here, err := r.attach(ctx, true)
	if err != nil {
		return false, err
	}
	conn, err := r.driver.Link.Connect(ctx)
	if err != nil || here {
		return err == nil && (conn.Woke || r.ownerLost), cmp.Or(err, r.checkWorker(ctx))
	}
	if err := conn.CheckWorker(ctx, conn.TaskQueue); err != nil {
		return false, err
	}
	vacant := 0
	if r.state.Claim.Temporal == conn.ID { // Temporal itself says that the owner has ended
		vacant = r.state.Claim.Epoch
	}
	return true, r.execute(ctx, conn, vacant)
}

func (r *Run) checkWorker(ctx context.Context) error {
	if r.own == nil || r.own.taskQueue == "" {
		return nil
	}
	return r.own.conn.CheckWorker(ctx, r.own.taskQueue)
}

// send makes the decision an update, which answers once it is journaled.
func (r *Run) send(ctx context.Context, command run.Command) (err error) {
	if command.Credentials, err = r.driver.lend(r.own.conn); err != nil {
		return err
	}
	if r.store == nil && command.Hold == "" {
		if status, err := r.own.query(ctx); err == nil && status.Hold != nil {
			command.Hold = status.Hold.ID
		}
	}
	ctx, stop := r.own.whileAlive(ctx)
	defer stop()
	handle, err := r.own.conn.UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
		UpdateID: command.ID, WorkflowID: r.own.workflowID, RunID: r.own.runID, UpdateName: run.UpdateDecide,
		Args: []any{command}, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err == nil {
		err = handle.Get(ctx, nil)
	}
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return refused(command, failure.Message())
	} else if _, ended := errors.AsType[*serviceerror.NotFound](err); ended {
		return refused(command, "the run has just ended, or was taken over; see belay status")
	} else if err != nil {
		return fmt.Errorf("%w before the decision was answered, so it may or may not have been made: %w", ErrLostContact, err)
	}
	return nil
}
