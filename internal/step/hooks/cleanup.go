package hooks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/step/apply"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
)

// NeedsCleanup reports whether anything is to be done about a hook after its event.
func NeedsCleanup(hook bundle.Hook) bool {
	return hook.DeleteSucceeded || hook.DeleteFailed || manifest.Map(hook.Object.Object, "spec")[ttlField] != nil
}

// Cleanup honours the delete policies of an event's hooks, last one first, and gives Jobs their TTL back.
// It comes after the whole event, so a retry still has what earlier hooks provided.
func (r Runner) Cleanup(ctx context.Context, event string, rendered *bundle.Rendered, runs map[string]journal.HookRun) error {
	hooks := slices.DeleteFunc(slices.Concat(rendered.Hooks, rendered.Dropped), func(hook bundle.Hook) bool { return hook.Event != event || !NeedsCleanup(hook) && !hook.Runs() })
	lives := make([]manifest.Object, len(hooks))
	err := parallel.Each(hooks, func(i int, hook bundle.Hook) (err error) {
		ref := manifest.RefOf(hook.Object)
		if entry, ran := runs[hook.Key()]; ran {
			ref = entry.Object
		}
		if ref.Name != "" {
			lives[i], err = apply.Get(ctx, r.Cluster, ref)
		}
		return err
	})
	if err != nil {
		return err
	}
	busy := slices.ContainsFunc(lives, func(live manifest.Object) bool { return live != nil && isRunning(live) })
	for i, live := range slices.Backward(lives) {
		if live == nil || !r.madeByThisRun(live) {
			continue
		}
		wanted := hooks[i].DeleteSucceeded && !busy // a hook that still runs needs what the others provide
		if hasFailed(live) {
			wanted = hooks[i].DeleteFailed
		}
		if wanted {
			err = apply.Delete(ctx, r.Cluster, live, meta.DeleteOptions{})
		} else if ttl := manifest.Map(hooks[i].Object.Object, "spec")[ttlField]; ttl != nil {
			err = r.restoreTTL(ctx, live, ttl)
		}
		if err != nil {
			return fmt.Errorf("cleaning up after %s: %w", hooks[i].Step, err)
		}
	}
	return nil
}

func (r Runner) restoreTTL(ctx context.Context, live manifest.Object, ttl any) error {
	client, err := r.Cluster.ClientFor(ctx, manifest.RefOf(live))
	if err == nil {
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{%q:%v}}`, live.GetUID(), ttlField, ttl)
		_, err = client.Patch(ctx, live.GetName(), types.MergePatchType, patch, meta.PatchOptions{FieldManager: apply.Manager})
	}
	return kube.IgnoreNotFound(err)
}

func (r Runner) madeByThisRun(live manifest.Object) bool {
	return strings.HasPrefix(manifest.Annotation(live, stampAnnotation), r.State.ID+"/")
}

func isRunning(live manifest.Object) bool {
	return manifest.RefOf(live).IsTask() && !hasFailed(live) && !hasEnded(live, "Succeeded", "Complete")
}

func hasFailed(live manifest.Object) bool { return hasEnded(live, "Failed", "Failed", "FailureTarget") }

func hasEnded(live manifest.Object, podPhase string, jobConditions ...string) bool {
	return manifest.String(live.Object, "status", "phase") == podPhase ||
		slices.ContainsFunc(manifest.Maps(live.Object, "status", "conditions"), func(condition map[string]any) bool {
			return slices.Contains(jobConditions, manifest.String(condition, "type")) && condition["status"] == "True"
		})
}
