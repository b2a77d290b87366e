package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

// MayDelete and MayChange guard data. They judge the live object at the moment of the
// write, so no flag or decision gets past them. Their error holds the run for an approval.

// MayDelete refuses to delete an object that holds data, unless that is approved. doing is such as "replacing it".
func (a Applier) MayDelete(ctx context.Context, live manifest.Object, doing string) error {
	if a.mayLose(live) {
		return nil
	}
	loss, err := a.LossByDeleting(ctx, live)
	if err != nil || !loss.IsLoss {
		return err
	}
	if loss.Why != "" {
		doing = loss.Why + ", so " + doing
	}
	return a.needApproval(live, doing)
}

// Loss says whether deleting an object destroys data, and why if its kind does not make that plain.
type Loss struct {
	IsLoss bool
	Why    string
}

// LossByDeleting goes by the object's kind, by all that it owns and by its finalizers, with which an operator deletes
// what it has made elsewhere. A custom resource counts as holding data if the account cannot tell.
func (a Applier) LossByDeleting(ctx context.Context, live manifest.Object) (Loss, error) {
	ref := manifest.RefOf(live)
	if manifest.HoldsData(live) || ref.IsTask() {
		return Loss{IsLoss: !ref.IsTask()}, nil
	}
	if finalizer := manifest.OperatorFinalizer(live.GetFinalizers()); finalizer != "" && mayHoldData(ref) {
		return Loss{true, fmt.Sprintf("its operator may delete data, by the finalizer %s", finalizer)}, nil
	}
	owned, err := cmp.Or(a.Dependents, &Dependents{}).dataOwnedBy(ctx, a.Cluster, live, mayHoldData(ref))
	switch {
	case owned != "":
		return Loss{true, "it owns " + owned}, nil
	case errors.Is(err, errHidden):
		return Loss{mayHoldData(ref), errHidden.Error()}, nil
	case err != nil:
		return Loss{}, trouble.All(err)[0]
	default:
		return Loss{}, nil
	}
}

// MayChange refuses a change that destroys data, such as one that takes fields from a CRD, unless that is approved.
func (a Applier) MayChange(live, desired manifest.Object) error {
	if loss := manifest.Loss(live, desired); loss != "" {
		return a.needApproval(live, loss)
	}
	return nil
}

func (a Applier) mayLose(live manifest.Object) bool {
	return a.DryRun || a.Options.ApproveDeletions || manifest.RefOf(live).NamedIn(a.MayLose, a.Run.Namespace)
}

func (a Applier) needApproval(live manifest.Object, doing string) error {
	if a.mayLose(live) {
		return nil
	}
	t := trouble.New(trouble.Final, run.ReasonApproval, "%s destroys data, and needs approval", doing)
	t.Hint = "approve continues and destroys the data; skip leaves the object as it is"
	return t.WithCode(run.CodeLosesData)
}
