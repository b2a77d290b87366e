package hooks

import (
	"context"
	"strings"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
)

// stamped is a copy of the hook's object with the stamp. One with only a generateName gets a name that can be found
// again.
func stamped(hook bundle.Hook, stamp string) manifest.Object {
	desired := hook.Object.DeepCopy()
	if desired.GetName() == "" {
		desired.SetName(desired.GetGenerateName() + manifest.Digest(stamp)[:5])
	}
	manifest.Annotate(desired, manifest.StampAnnotation, stamp)
	return desired
}

func stampOf(live manifest.Object) string { return manifest.Annotation(live, manifest.StampAnnotation) }

func (r Runner) madeByThisRun(live manifest.Object) bool {
	return strings.HasPrefix(stampOf(live), r.Applier.Run.ID+"/")
}

// appliedOver ends the stamp of a supporting hook that was there before the run.
const appliedOver = "/over"

func (r Runner) createdByThisRun(live manifest.Object) bool {
	return r.madeByThisRun(live) && !strings.HasSuffix(stampOf(live), appliedOver)
}

// mayDelete asks for an approval before a delete policy destroys data that is older than the run. A hook such as a
// ServiceAccount is made again by every run, and so nothing that lasts can belong to it.
func (r Runner) mayDelete(ctx context.Context, live manifest.Object) error {
	ref := manifest.RefOf(live)
	if r.createdByThisRun(live) || ref.IsPassive() && !ref.HoldsData() {
		return nil
	}
	return r.Applier.About(ref, r.Applier.MayDelete(ctx, live, "the hook's delete policy"))
}

// find reads the object that an intent led to. It is nil if that is not there.
func (r Runner) find(ctx context.Context, entry journal.HookRun) (manifest.Object, error) {
	live, err := r.Applier.Cluster.Get(ctx, entry.Object)
	if live == nil || stampOf(live) != entry.Stamp {
		return nil, err
	}
	return live, nil
}

// remove deletes a hook. If it is still running, its pods go first, so that two versions never run side by side.
func (r Runner) remove(ctx context.Context, live manifest.Object) error {
	var options meta.DeleteOptions
	if isRunning(live) {
		options.PropagationPolicy = new(meta.DeletePropagationForeground)
	}
	return r.Applier.Cluster.DeleteAndWait(ctx, live, options, r.Applier.Timeout)
}

func targetOf(live manifest.Object) wait.Target {
	return wait.Target{
		Ref: manifest.RefOf(live), Unlabelled: true, UID: string(live.GetUID()), PodLabels: wait.PodLabels(live),
	}
}

// isRunning reports whether a hook is a Job or a Pod that has not ended.
func isRunning(live manifest.Object) bool {
	return manifest.RefOf(live).IsTask() && !manifest.HasFailed(live) && !manifest.HasSucceeded(live)
}

// deletesAtEnd reports whether the hook's delete policy is for the way in which it has ended.
func deletesAtEnd(hook bundle.Hook, live manifest.Object) bool {
	if manifest.HasFailed(live) {
		return hook.DeleteFailed
	}
	return hook.DeleteSucceeded
}
