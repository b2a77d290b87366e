package write

import (
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/text"
)

// These two guard the data of an object that stays in the release. They judge the live object at the moment of the
// write, so no flag or decision gets past them. Their error holds the run for an approval.

// MayDelete refuses to delete an object that holds data, unless that is approved. doing is such as "replacing it".
func (a Applier) MayDelete(live manifest.Object, doing string) error {
	if !manifest.HoldsData(live) {
		return nil
	}
	return a.needApproval(live, doing+" destroys data")
}

// MayDropFields refuses a change to a CRD that takes fields from its stored objects, unless that is approved.
func (a Applier) MayDropFields(live, desired manifest.Object) error {
	dropped := manifest.DroppedFields(live, desired)
	if len(dropped) == 0 {
		return nil
	}
	return a.needApproval(live, "its new schema drops "+text.List(dropped, 5)+", which destroys data")
}

func (a Applier) needApproval(live manifest.Object, loss string) error {
	if a.DryRun || a.Options.ApproveDeletions || manifest.RefOf(live).NamedIn(a.MayLose, a.Run.Namespace) {
		return nil
	}
	t := trouble.New(trouble.Final, run.ReasonApproval, "%s, and needs approval", loss)
	t.Hint = "approve goes on; skip leaves it as it is"
	return t.WithFault(run.FaultLosesData)
}
