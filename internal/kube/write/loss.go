package write

import (
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

// These two guard data. They judge the live object at the moment of the
// write, so no flag or decision gets past them. Their error holds the run for an approval.

// MayDelete refuses to delete an object that holds data, unless that is approved. doing is such as "replacing it".
func (a Applier) MayDelete(live manifest.Object, doing string) error {
	if !manifest.HoldsData(live) {
		return nil
	}
	return a.needApproval(live, doing)
}

// MayChange refuses a change that destroys data, such as one that takes fields from a CRD, unless that is approved.
func (a Applier) MayChange(live, desired manifest.Object) error {
	if loss := manifest.Loss(live, desired); loss != "" {
		return a.needApproval(live, loss)
	}
	return nil
}

func (a Applier) needApproval(live manifest.Object, doing string) error {
	if a.DryRun || a.Options.ApproveDeletions || manifest.RefOf(live).NamedIn(a.MayLose, a.Run.Namespace) {
		return nil
	}
	t := trouble.New(trouble.Final, run.ReasonApproval, "%s destroys data, and needs approval", doing)
	t.Hint = "approve goes on; skip leaves it as it is"
	return t.WithFault(run.FaultLosesData)
}
