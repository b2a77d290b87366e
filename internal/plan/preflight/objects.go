package preflight

import (
	"context"
	"errors"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/kube/serverside"
	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// checkEntries dry-runs every object of the release at once.
func (c *checker) checkEntries(ctx context.Context) ([]bundle.Entry, []Effect, error) {
	entries := slices.Clone(c.Rendered.Entries)
	var toRead []object.Ref
	for _, entry := range entries {
		if !c.FirstInstall && c.checkServed(entry.Ref()) == nil { // in a first install, the dry run tells all
			toRead = append(toRead, entry.Ref())
		}
	}
	known, err := c.Applier.Cluster.ReadAll(ctx, toRead, c.namespace())
	if err != nil {
		return nil, nil, err
	}
	effects := make([]Effect, len(entries))
	err = parallel.Each(entries, func(i int, entry bundle.Entry) (err error) {
		effects[i], err = c.checkEntry(ctx, &entries[i], known)
		return c.triage(entry.Ref(), err)
	})
	return entries, effects, errors.Join(err, c.Rendered.CheckNames(c.JustReplaced, c.namespace()))
}

// checkEntry returns the likely effect even with an error, since that may turn out to be harmless.
func (c *checker) checkEntry(ctx context.Context, entry *bundle.Entry, known kube.Objects) (Effect, error) {
	ref := entry.Ref()
	creation := Effect{Action: release.Create, After: entry.Object}
	if err := c.checkServed(ref); err != nil {
		return creation, err
	}
	if _, isKnown := known[ref.Key()]; !isKnown && c.dryRuns(ref) && c.wouldCreate(ctx, entry.Object) {
		return creation, nil
	}
	live, err := c.Applier.Cluster.GetUnlessKnown(ctx, known, ref)
	if err != nil {
		return creation, err
	}
	if live == nil {
		_, err := c.Applier.Apply(ctx, entry.Object, nil)
		return creation, err
	}
	return c.checkUpdate(ctx, entry, live)
}

// dryRuns reports whether applying over a live object says anything about the run.
func (c *checker) dryRuns(ref object.Ref) bool { return !c.isOff() && !c.Applier.Replaces(ref) }

// wouldCreate saves a read: a list shows only what Helm manages, and a dry run that creates shows that nothing else is
// there either.
func (c *checker) wouldCreate(ctx context.Context, desired manifest.Object) bool {
	result, err := c.Applier.Apply(ctx, desired, nil)
	return err == nil && result.GetResourceVersion() == ""
}

func (c *checker) checkUpdate(ctx context.Context, entry *bundle.Entry, live manifest.Object) (Effect, error) {
	ref := entry.Ref()
	effect := Effect{Action: release.Update, Before: live, After: entry.Object}
	// The release's own namespace is there before the release, since the journal lives in it.
	freeToTake := c.isOwnNamespace(ref) && manifest.Owner(live) == ""
	if err := c.Applier.CheckOwner(live); err != nil && !freeToTake {
		return effect, err
	}
	applier := c.Applier
	if !applier.Owns(live) {
		entry.Adopt = true
		applier = applier.Forcing()
	}
	if applier.Replaces(ref) {
		effect.Action = release.Replace
	}
	if !c.dryRuns(ref) {
		return effect, nil
	}
	result, err := applier.Apply(ctx, entry.Object, live)
	if err != nil {
		return effect, err
	}
	effect.After = result
	if !diff.Equal(live, result) || serverside.HasFormerFields(live) {
		return effect, nil
	}
	effect.Action = ""
	if reflect.DeepEqual(managedFields(live), managedFields(result)) {
		entry.UnchangedAt = live.GetResourceVersion()
	}
	return effect, nil
}

func managedFields(o manifest.Object) any { return manifest.Map(o.Object, "metadata")["managedFields"] }

func (c *checker) isOwnNamespace(ref object.Ref) bool {
	return ref.Is("", "Namespace") && ref.Name == c.namespace()
}

// checkServed saves asking the cluster again for each object of a kind that it has just said it does not serve.
func (c *checker) checkServed(ref object.Ref) error {
	if _, found := c.Catalog.Find(ref); found {
		return nil
	}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	return &apimeta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
}

func (c *checker) checkHooks(ctx context.Context) error {
	if c.isOff() {
		return nil
	}
	return parallel.Each(c.Rendered.Hooks, func(_ int, hook bundle.Hook) error {
		return c.triage(manifest.RefOf(hook.Object), c.checkHook(ctx, hook.Object))
	})
}

func (c *checker) checkHook(ctx context.Context, hook manifest.Object) error {
	ref := manifest.RefOf(hook)
	if err := c.checkServed(ref); err != nil {
		return err
	}
	client, err := c.Applier.Cluster.ClientFor(ctx, ref)
	if err != nil {
		return err
	}
	options := meta.CreateOptions{DryRun: []string{meta.DryRunAll}, FieldValidation: meta.FieldValidationStrict}
	_, err = client.Create(ctx, hook, options)
	if apierrors.IsAlreadyExists(err) { // it passed validation and admission first
		return nil
	}
	return serverside.Explain(hook, err)
}

// checkUnwanted finds which unwanted objects are there, and are the release's to delete.
func (c *checker) checkUnwanted(ctx context.Context) (stale []bundle.Stale, effects []Effect, _ error) {
	lives := make([]manifest.Object, len(c.Unwanted))
	err := parallel.Each(c.Unwanted, func(i int, unwanted bundle.Stale) error {
		if c.isOwnNamespace(unwanted.Ref) { // the run's own journal lives in it
			return nil
		}
		live, err := c.Applier.Cluster.Get(ctx, unwanted.Ref)
		if err != nil || !c.Applier.MayPrune(live) {
			return c.triage(unwanted.Ref, err)
		}
		lives[i] = live
		if c.isOff() {
			return nil
		}
		err = c.Applier.Cluster.Delete(ctx, live, meta.DeleteOptions{DryRun: []string{meta.DryRunAll}})
		return c.triage(unwanted.Ref, err)
	})
	for i, live := range lives {
		if live != nil {
			stale = append(stale, c.Unwanted[i])
			effects = append(effects, Effect{Action: release.Delete, Before: live})
		}
	}
	return stale, effects, err
}
