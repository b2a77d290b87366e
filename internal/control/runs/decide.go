package runs

import (
	"cmp"
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// Decide carries a decision to a run, wherever it is, and returns the run to follow. A fix's input is uploaded first.
// It returns once the journal has the decision, as carried out or as refused. A rollback returns the new run.
func (c Controller) Decide(
	ctx context.Context, namespace, name string, command run.Command, fix *bundle.Input,
) (*Run, error) {
	identified := parallel.Begin(func() (run.Command, error) { return c.identify(ctx, command), nil })
	r, err := c.findInJournal(ctx, namespace, name)
	command, _ = identified()
	if err != nil {
		if fix != nil || command.Action == release.ActionRollback { // both need the cluster
			return nil, err
		}
		return c.decideInTemporal(ctx, namespace, name, command, err)
	}
	if r.state.Phase.Ended() {
		return r, r.refuse(ctx, command, r.state.Admit(command))
	}
	if c.Unattended || command.Action == release.ActionRollback {
		if err := r.state.CheckPauseIsNamed(command); err != nil {
			return r, r.refuse(ctx, command, err)
		}
	}
	if err := r.checkNames(ctx, command); err != nil {
		return r, err
	}
	if err := r.checkApprover(ctx, command); err != nil {
		return r, err
	}
	if err := r.checkRollbackAnswer(ctx, command); err != nil {
		return r, err
	}
	if fix != nil {
		command.Input, err = bundle.Upload(ctx, r.bundles(), fix)
		if err != nil {
			return nil, err
		}
	}
	return r.decide(ctx, command)
}

// RecordLate journals the refusal of a decision for a hold that is not open. It is never delivered, so it can have no
// effect, and it takes no run over.
func (c Controller) RecordLate(ctx context.Context, namespace, name string, command run.Command) error {
	j, _, err := journal.Find(ctx, c.Cluster, namespace, name)
	if err != nil || j == nil || command.Hold == "" || j.State.Hold != nil && j.State.Hold.ID == command.Hold {
		return err
	}
	command = c.identify(ctx, command)
	_, err = c.runOf(j).journal.Refuse(ctx, command, j.State.Admit(command))
	return err
}

// identify gives a command its ID, and the name of its sender, where it has none.
func (c Controller) identify(ctx context.Context, command run.Command) run.Command {
	command.ID = cmp.Or(command.ID, uuid.NewString())
	command.Via = cmp.Or(command.Via, c.Via)
	if command.By == "" {
		command.By, command.Confirmed = c.Whoami(ctx)
	}
	return command
}

// decideInTemporal sends a decision to a run whose journal could not be read.
func (c Controller) decideInTemporal(
	ctx context.Context, namespace, name string, command run.Command, journalErr error,
) (*Run, error) {
	r, err := c.findInTemporal(ctx, namespace, name, journalErr)
	if err != nil {
		return nil, err
	}
	err = r.send(ctx, command)
	if _, byOwner := errors.AsType[ownersRefusal](err); byOwner || errors.Is(err, errUndelivered) {
		return r, refused(command, err.Error())
	}
	return r, err
}

// decide ties a command to the run as its sender has found it, and delivers it. It returns the run to follow.
func (r *Run) decide(ctx context.Context, command run.Command) (*Run, error) {
	command = r.state.Bind(command, r.state.Hold)
	command.Expects.OwnerLost = r.ownerLost
	if err := r.deliver(ctx, command); err != nil || command.Action != release.ActionRollback {
		return r, err
	}
	return r.controller.openSuccessor(ctx, *r.state.RollbackFor(command))
}

// checkRollbackAnswer refuses a rollback whose run is bound to be refused, while the hold is still there to keep.
func (r *Run) checkRollbackAnswer(ctx context.Context, command run.Command) error {
	if command.Action != release.ActionRollback || r.state.Hold == nil || r.state.LastGood == 0 {
		return nil // the run itself refuses a rollback that has nowhere to go
	}
	err := r.controller.checkRollback(ctx, r.state.RollbackFor(command).Spec, 0)
	if err != nil {
		r.recordRefusal(ctx, command, err)
	}
	return err
}

func (r *Run) bundles() bundle.Store {
	return bundle.For(r.controller.Cluster, r.state.Ref(), r.state.Owner())
}

// checkNames refuses a retry whose options name nothing. A fix has its own checked when it is prepared.
func (r *Run) checkNames(ctx context.Context, command run.Command) error {
	namesAny := len(command.ReplaceObjects) > 0 || len(command.PruneFirst) > 0
	if command.Action != release.ActionRetry || !namesAny || r.state.Plan.Bundle == "" {
		return nil
	}
	rendered, err := bundle.Get[bundle.Rendered](ctx, r.bundles(), r.state.Plan.Bundle)
	if err != nil {
		return err
	}
	names := bundle.Names{Replace: command.ReplaceObjects, PruneFirst: command.PruneFirst}
	if err := rendered.CheckNames(names, r.state.Namespace); err != nil {
		return r.refuse(ctx, command, err)
	}
	return nil
}

// checkApprover goes by the policy as it is now. The run itself knows only the one that it was planned under.
func (r *Run) checkApprover(ctx context.Context, command run.Command) error {
	if command.Action != release.ActionApprove || !r.state.TakesApproval() {
		return nil
	}
	policy, err := clusterpolicy.LoadForApproval(ctx, r.controller.Cluster)
	if err != nil {
		return err
	}
	if err := policy.AdmitApproval(command.Sender(), r.state.Authors()); err != nil {
		return r.refuse(ctx, command, err)
	}
	return nil
}

// refuse records a refusal, and returns it as the command's error. If the command turns out to have been carried out,
// it returns nil.
func (r *Run) refuse(ctx context.Context, command run.Command, refusal error) error {
	if carriedOut := r.recordRefusal(ctx, command, refusal); carriedOut {
		return nil
	}
	return refused(command, refusal.Error())
}

// recordRefusal makes sure that the journal has the refusal, which stands even if that cannot be written.
func (r *Run) recordRefusal(ctx context.Context, command run.Command, refusal error) (carriedOut bool) {
	answer, err := r.journal.Refuse(ctx, command, refusal)
	logs.Dropped(ctx, "journaling a refusal", err)
	return err == nil && answer.Refused == ""
}
