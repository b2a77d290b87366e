package record

import (
	"fmt"
	"time"

	helm "helm.sh/helm/v4/pkg/release/v1"

	"github.com/belay/belay/release"
)

// A run's record is pending while the run moves, failed while it is held or once it is aborted, and deployed at its
// end. Helm has no word for a hold, and a pending record would lock Helm out for as long as a person takes to decide.

// PendingStatus is the status of a record whose run is moving.
func PendingStatus(operation release.Operation) Status {
	if operation == release.Uninstall {
		return Uninstalling
	}
	return Status("pending-" + operation)
}

// Progress is as much of an unfinished run as its record shows.
type Progress struct {
	Operation release.Operation
	Phase     release.Phase
	// LastGood is the last revision that succeeded before the run.
	LastGood int
	// DeletionBegun is set once the step "prune" has been started.
	DeletionBegun bool
}

// StatusFor is the status that the run's own record should have, and whether that takes a write.
func StatusFor(own Head, p Progress) (_ Status, write bool) {
	uninstalling := p.Operation == release.Uninstall
	finished := own.Status == Uninstalled || own.Status == Deployed && !uninstalling
	if !own.Exists() || finished {
		return own.Status, false
	}
	var wanted Status
	switch {
	case p.Phase.Moving():
		wanted = PendingStatus(p.Operation)
	case uninstalling && own.Revision == p.LastGood && !p.DeletionBegun:
		wanted = Deployed // nothing has been deleted, so the revision stands as it did
	default:
		wanted = Failed
	}
	return wanted, wanted != own.Status || p.Phase.Ended() // an ending has a description of its own
}

// FinalDescription is Helm's description of a run that has reached its end. target is a rollback's.
func FinalDescription(operation release.Operation, target int) string {
	switch operation {
	case release.Install:
		return "Install complete"
	case release.Rollback:
		return fmt.Sprintf("Rollback to %d", target)
	case release.Uninstall:
		return "Uninstallation complete"
	default:
		return "Upgrade complete"
	}
}

// Stamp is what a run adds to the record that it has rendered.
type Stamp struct {
	Status      Status
	Description string
	Time        time.Time
	Labels      map[string]string
	// HookRuns has the result of each hook that has one, by the hook's place in the record's list.
	HookRuns map[int]helm.HookExecution
}

// Stamped is a copy of the rendered record as it is to be written. The original is shared, and stays as it is.
func Stamped(rendered *Release, stamp Stamp) *Release {
	content := *rendered
	content.Labels = stamp.Labels
	content.Info = new(*rendered.Info)
	content.Info.Status = stamp.Status
	content.Info.Description = stamp.Description
	content.Info.LastDeployed = stamp.Time
	content.Hooks = nil
	for i, original := range rendered.Hooks {
		hook := *original
		if lastRun, ran := stamp.HookRuns[i]; ran {
			hook.LastRun = lastRun
		}
		content.Hooks = append(content.Hooks, &hook)
	}
	return &content
}

// Retirement is what becomes of a release's other records when a run ends.
type Retirement struct{ Delete, Supersede []Head }

// RetireAfterDeploy keeps the newest historyMax records, or all if that is zero, and leaves only own as deployed.
// all is oldest first, and includes own.
func RetireAfterDeploy(all []Head, own Head, historyMax int) Retirement {
	var retirement Retirement
	for i, head := range all {
		switch {
		case head.UID == own.UID:
		case historyMax > 0 && i < len(all)-historyMax:
			retirement.Delete = append(retirement.Delete, head)
		case head.Status == Deployed:
			retirement.Supersede = append(retirement.Supersede, head)
		}
	}
	return retirement
}

// RetireAfterInstall is RetireAfterDeploy, and also supersedes the uninstalled revision that own follows, as Helm does.
func RetireAfterInstall(all []Head, own Head, historyMax int) Retirement {
	retirement := RetireAfterDeploy(all, own, historyMax)
	for _, head := range all {
		if head.Revision == own.Revision-1 && head.Status == Uninstalled && historyMax != 1 {
			retirement.Supersede = append(retirement.Supersede, head)
		}
	}
	return retirement
}

// RetireAfterUninstall removes the records before the newest or, with keepHistory, leaves none of them as deployed.
func RetireAfterUninstall(earlier []Head, keepHistory bool) Retirement {
	if !keepHistory {
		return Retirement{Delete: earlier}
	}
	return RetireAfterDeploy(earlier, Head{}, 0)
}

// Standing picks, of the records before a revision, the last one that was deployed or uninstalled and all after
// it.
func Standing(all []Head, revision int) []Head {
	var standing []Head
	for _, head := range all {
		switch {
		case head.Revision >= revision:
		case head.Status == Deployed, head.Status == Uninstalled:
			standing = []Head{head}
		default:
			standing = append(standing, head)
		}
	}
	return standing
}
