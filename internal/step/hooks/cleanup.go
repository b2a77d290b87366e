package hooks

import (
	"context"
	"fmt"
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
)

// CleanupInput is an event whose hooks are over.
type CleanupInput struct {
	Event    string
	Rendered *bundle.Rendered
	// Entries are the journal's, by the hook's key.
	Entries map[string]journal.HookRun
}

// Cleanup honours the delete policies of an event's hooks, last one first, and gives Jobs their TTL back.
// It comes after the whole event, so a retry still has what earlier hooks provided. It needs only the Applier.
func (r Runner) Cleanup(ctx context.Context, in CleanupInput) error {
	var hooks []bundle.Hook
	for _, hook := range in.Rendered.AllHooks() {
		if hook.Event == in.Event && (hook.NeedsCleanup() || hook.Runs()) {
			hooks = append(hooks, hook)
		}
	}
	lives, err := r.readHooks(ctx, hooks, in.Entries)
	if err != nil {
		return err
	}
	anyRunning := slices.ContainsFunc(lives, func(live manifest.Object) bool { return live != nil && isRunning(live) })
	cleanUp := func(_, i int) error {
		if lives[i] == nil || !r.madeByThisRun(lives[i]) {
			return nil
		}
		if err := r.cleanUp(ctx, hooks[i], lives[i], anyRunning); err != nil {
			return fmt.Errorf("cleaning up after %s: %w", hooks[i].Step, err)
		}
		return nil
	}
	var together []int
	for i := range slices.Backward(hooks) {
		together = append(together, i)
		if i > 0 && areUnordered(hooks[i-1], hooks[i]) {
			continue
		}
		if err := parallel.Each(together, cleanUp); err != nil {
			return err
		}
		together = nil
	}
	return nil
}

// readHooks returns each hook's object, or nil in its place.
func (r Runner) readHooks(
	ctx context.Context, hooks []bundle.Hook, entries map[string]journal.HookRun,
) ([]manifest.Object, error) {
	lives := make([]manifest.Object, len(hooks))
	err := parallel.Each(hooks, func(i int, hook bundle.Hook) (err error) {
		ref := manifest.RefOf(hook.Object)
		if entry, created := entries[hook.Key()]; created {
			ref = entry.Object
		}
		if ref.Name != "" {
			lives[i], err = r.Applier.Cluster.Get(ctx, ref)
		}
		return err
	})
	return lives, err
}

func (r Runner) cleanUp(ctx context.Context, hook bundle.Hook, live manifest.Object, anyRunning bool) error {
	stillNeeded := anyRunning && !manifest.HasFailed(live) // a hook that still runs needs what the others provide
	switch {
	case deletesAtEnd(hook, live) && !stillNeeded:
		if err := r.mayDelete(ctx, live); err != nil {
			return err
		}
		return r.Applier.Cluster.Delete(ctx, live, meta.DeleteOptions{})
	case hook.TTL() != nil:
		return kube.IgnoreNotFound(r.restoreTTL(ctx, live, hook.TTL()))
	default:
		return nil
	}
}

func (r Runner) restoreTTL(ctx context.Context, live manifest.Object, ttl any) error {
	client, err := r.Applier.Cluster.ClientFor(ctx, manifest.RefOf(live))
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{%q:%v}}`, live.GetUID(), ttlField, ttl)
	options := meta.PatchOptions{FieldManager: fields.Manager}
	_, err = client.Patch(ctx, live.GetName(), types.MergePatchType, patch, options)
	return err
}
