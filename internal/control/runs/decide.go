package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// Decide carries a decision to a run, wherever it is, and returns the run to follow. A fix's input is uploaded first.
// It returns once the journal has the decision, as carried out or as refused.
func (d Controller) Decide(ctx context.Context, namespace, name string, command run.Command, fix *bundle.Input) (*Run, error) {
	command.ID = cmp.Or(command.ID, uuid.NewString())
	var r *Run
	err := parallel.Do(func() (err error) {
		r, err = d.newestRun(ctx, namespace, name)
		return err
	}, func() error {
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
		return r, r.sendUnjournaled(ctx, command)
	}
	if r.state.Phase.Ended() {
		return r, r.refuse(ctx, command, r.state.Admit(command))
	}
	if err := r.checkNames(ctx, command); err != nil {
		return r, err
	}
	if fix != nil {
		if command.Input, err = r.upload(ctx, fix); err != nil {
			return nil, err
		}
	}
	return r, r.deliver(ctx, r.address(command))
}

// RollBack ends the held run that the answer names, and starts its rollback.
// Unlike Start, it never rolls back a release that has succeeded since the answer's sender looked.
func (d Controller) RollBack(ctx context.Context, namespace, name string, answer release.Answer) (*Run, error) {
	command := run.Command{Action: release.ActionRollback, Answer: answer, Handoff: true}
	order := StartRequest{Spec: release.Spec{Operation: release.Rollback, Release: name, Namespace: namespace}}
	open, err := d.newestRun(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	if open.state.Hold != nil && open.state.LastGood > 0 { // the run itself refuses any other
		if err := d.couldRollBack(ctx, open.state, order); err != nil {
			d.noteRefusal(ctx, open.state, command, err)
			return nil, err
		}
	}
	ended, err := d.Decide(ctx, namespace, name, command, nil)
	if err != nil {
		return nil, err
	}
	order.Spec.Revision = ended.state.LastGood
	return d.Start(ctx, order)
}

// address binds a command to the run as its sender finds it: to the open hold, or to none.
func (r *Run) address(command run.Command) run.Command {
	switch {
	case r.state.Hold != nil:
		command.Hold = cmp.Or(command.Hold, r.state.Hold.ID)
	case command.Action == release.ActionRetry && command.Hold == "":
		command.Resume = &run.Resume{Epoch: r.state.Claim.Epoch, OwnerLost: r.ownerLost}
	}
	return command
}

func (r *Run) upload(ctx context.Context, fix *bundle.Input) (digest string, err error) {
	packed, err := bundle.Pack(fix)
	if err != nil {
		return "", err
	}
	return packed.Digest, bundle.Store{Cluster: r.driver.Cluster, State: r.state}.Put(ctx, packed)
}

// checkNames refuses a retry whose --replace-object names nothing. A fix has its own checked when it is prepared.
func (r *Run) checkNames(ctx context.Context, command run.Command) error {
	if command.Action != release.ActionRetry || len(command.ReplaceObjects) == 0 || r.state.Plan.Bundle == "" {
		return nil
	}
	rendered, err := bundle.Get[bundle.Rendered](ctx, bundle.Store{Cluster: r.driver.Cluster, State: r.state}, r.state.Plan.Bundle)
	if err != nil {
		return err
	}
	if err := rendered.CheckNames(command.ReplaceObjects, r.state.Namespace); err != nil {
		return r.refuse(ctx, command, err)
	}
	return nil
}

// refuse makes sure that the journal has the refusal, and returns it. If the command turns out to have been carried out, it returns nil.
func (r *Run) refuse(ctx context.Context, command run.Command, refusal error) error {
	answer, err := r.store.Refuse(ctx, command, refusal)
	if err == nil && answer.Refused == "" {
		return nil
	}
	return refused(command, refusal.Error()) // it stands, even if the journal cannot be written
}

func refused(command run.Command, why string) error {
	return &RefusedError{fmt.Sprintf("%s was refused: %s", command.Action, why)}
}

// resultOf is the error for an answer in the journal, or nil.
func resultOf(command run.Command, answer release.Decision) error {
	if answer.Refused != "" {
		return refused(command, answer.Refused)
	}
	return nil
}

// newestRun finds the release's newest run. One that Helm has overtaken counts too, so that it can find that out and end.
func (d Controller) newestRun(ctx context.Context, namespace, name string) (*Run, error) {
	shelf, err := journal.ListRevisions(ctx, d.Cluster, namespace, name)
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
	j, err := head.Store(d.Cluster, namespace).Read(ctx)
	if err != nil {
		return nil, err
	}
	return d.runOf(j), nil
}

// unjournaled finds a run in Temporal alone, if the cluster cannot be asked.
func (d Controller) unjournaled(ctx context.Context, namespace, name string, cause error) *Run {
	if fault := trouble.Classify(cause).Fault; !fault.OfTheCluster() && fault != run.FaultServer {
		return nil
	}
	conn, connected := d.Temporal.Existing(ctx)
	if !connected {
		return nil
	}
	own := &execution{conn: conn, workflowID: run.WorkflowID(d.ClusterName(conn), namespace, name)}
	if running, _ := own.running(ctx); !running {
		return nil
	}
	return &Run{driver: d, own: own, state: run.State{Release: name, Namespace: namespace}}
}

func (r *Run) sendUnjournaled(ctx context.Context, command run.Command) error {
	if status, err := r.own.query(ctx); err == nil && status.Hold != nil {
		command.Hold = cmp.Or(command.Hold, status.Hold.ID)
	}
	err := r.send(ctx, command)
	if refusal, ok := errors.AsType[workflowRefusal](err); ok {
		return refused(command, refusal.Error())
	}
	if errors.Is(err, errUndelivered) {
		return refused(command, err.Error())
	}
	return err
}
