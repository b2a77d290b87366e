package hooks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	rbac "k8s.io/api/rbac/v1"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// ReadingAhead starts to read a supporting hook's object, unless that is under way. Run takes the result.
// Any other hook is read only after the journal, since the two together say whether it has run.
func (r Runner) ReadingAhead(ctx context.Context, in Input) Input {
	if in.Step.Runs || in.readSupporting != nil {
		return in
	}
	ref := manifest.RefOf(stamped(in.Hook, r.supportingStamp(in.Step)))
	in.readSupporting = parallel.Begin(func() (manifest.Object, error) { return r.Applier.Cluster.Get(ctx, ref) })
	return in
}

func (r Runner) supportingStamp(step run.Step) string {
	return fmt.Sprintf("%s/%s/%s", r.Applier.Run.ID, step.Event, step.Digest)
}

// applySupporting puts a hook in place that does nothing by itself, such as a ServiceAccount. It needs no intent.
func (r Runner) applySupporting(ctx context.Context, in Input) error {
	hook := in.Hook
	stamp := r.supportingStamp(in.Step)
	desired := stamped(hook, stamp)
	ref := manifest.RefOf(desired)
	live, err := r.ReadingAhead(ctx, in).readSupporting()
	if err != nil {
		return err
	}
	// The cleanup would ask too, but only after the other hooks have run.
	if live != nil && hook.Deletes() {
		if err := r.mayDelete(ctx, live); err != nil {
			return err
		}
	}
	switch {
	case r.Applier.Replaces(ref):
		return r.Applier.Replace(ctx, desired, live)
	case live != nil && strings.TrimSuffix(stampOf(live), appliedOver) == stamp:
		return write.CheckStaying(live)
	case live != nil && hook.DeleteBefore:
		if err := r.remove(ctx, live); err != nil {
			return err
		}
		live = nil
	case live != nil && !r.createdByThisRun(live):
		desired = stamped(hook, stamp+appliedOver)
		desired.SetName(ref.Name)
	}
	_, err = r.Applier.Apply(ctx, desired, live)
	return err
}

// areUnordered reports whether two hooks that follow each other may be written at once: they have the same weight, and
// only grant or configure.
func areUnordered(a, b bundle.Hook) bool {
	weight := func(hook bundle.Hook) string {
		return cmp.Or(manifest.Annotation(hook.Object, "helm.sh/hook-weight"), "0")
	}
	isInert := func(hook bundle.Hook) bool {
		ref := manifest.RefOf(hook.Object)
		return ref.Is("", "ServiceAccount", "ConfigMap", "Secret") || ref.Key().Group == rbac.GroupName
	}
	return isInert(a) && isInert(b) && a.Event == b.Event && weight(a) == weight(b)
}

// Together lists the first step's hook, and those after it that may be created with it and have not been tried yet.
func Together(rendered *bundle.Rendered, steps []run.Step) []Input {
	group := []Input{{Step: steps[0], Hook: rendered.Hook(steps[0].ID)}}
	for _, step := range steps[1:] {
		if step.Kind != run.KindHook || step.State != release.StepPending || step.Attempts > 0 {
			break
		}
		hook := rendered.Hook(step.ID)
		isTwin := func(in Input) bool { return manifest.RefOf(in.Hook.Object) == manifest.RefOf(hook.Object) }
		if !areUnordered(group[0].Hook, hook) || slices.ContainsFunc(group, isTwin) {
			break
		}
		group = append(group, Input{Step: step, Hook: hook})
	}
	return group
}

// RunTogether puts a group in place, accounts and roles before what refers to them, and starts no further tier after a
// failure. It returns the first hook's error, and the IDs of the others that are done. One that has failed is left to
// its own step, which reports that.
func (r Runner) RunTogether(ctx context.Context, group []Input) (alsoDone []string, _ error) {
	var mu sync.Mutex
	tried := map[string]error{}
	try := func(_ int, in Input) error {
		err := r.applySupporting(ctx, in)
		mu.Lock()
		defer mu.Unlock()
		tried[in.Step.ID] = err
		return err
	}
	tierOf := func(in Input) int { return manifest.Tier(manifest.RefOf(in.Hook.Object)) }
	for _, tier := range manifest.Batches(group, tierOf) {
		if parallel.Each(tier, try) != nil {
			break
		}
	}
	if _, wasTried := tried[group[0].Step.ID]; !wasTried {
		_ = try(0, group[0]) // Helm would have created it before the one that has failed; its error is in tried
	}
	isInOrder := tried[group[0].Step.ID] == nil
	for _, in := range group[1:] {
		err, wasTried := tried[in.Step.ID]
		switch {
		case err != nil || !wasTried:
			isInOrder = false
		case isInOrder:
			alsoDone = append(alsoDone, in.Step.ID)
		default: // steps end in their order, so its own step stays pending
			r.Applier.Note(manifest.RefOf(in.Hook.Object),
				"already created, because hooks of one weight are created together")
		}
	}
	return alsoDone, tried[group[0].Step.ID]
}
