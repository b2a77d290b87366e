package preflight

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// checkEntries dry-runs every object of the release at once.
func (c *checker) checkEntries(ctx context.Context) ([]bundle.Entry, []Effect, error) {
	entries := slices.Clone(c.Rendered.Entries)
	var toRead []object.Ref
	known := kube.Objects{}
	for _, entry := range entries {
		ref := entry.Ref()
		switch live := c.Known[ref.Key()]; {
		case c.FirstInstall || c.Catalog.Check(ref) != nil: // in a first install, the dry run tells all
		case live != nil && live.GetAPIVersion() == ref.APIVersion:
			known[ref.Key()] = live
		default:
			toRead = append(toRead, ref)
		}
	}
	read, err := c.Applier.Cluster.ReadAll(ctx, toRead, c.namespace())
	if err != nil {
		return nil, nil, err
	}
	maps.Copy(known, read)
	hooks := object.Set{}
	for _, hook := range c.Rendered.Hooks {
		hooks[manifest.RefOf(hook.Object).Key()] = true
	}
	effects := make([]Effect, len(entries))
	err = parallel.Each(entries, func(i int, entry bundle.Entry) (err error) {
		entries[i].Unmarked = hooks[entry.Ref().Key()]
		effects[i], err = c.checkEntry(ctx, &entries[i], known)
		entries[i].Idle = effects[i].After != nil && manifest.Replicas(effects[i].After) == int64(0)
		return c.triage(entry.Ref(), err)
	})
	return entries, effects, err
}

// checkEntry returns the likely effect even with an error, since that may turn out to be harmless.
func (c *checker) checkEntry(ctx context.Context, entry *bundle.Entry, known kube.Objects) (Effect, error) {
	ref := entry.Ref()
	if entry.HasRun {
		return Effect{}, nil
	}
	creation := Effect{Action: release.Create, After: entry.Object}
	if err := c.Catalog.Check(ref); err != nil {
		return c.atUnservedVersion(ctx, *entry, creation), err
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
	if live.GetDeletionTimestamp() != nil {
		return c.recreation(entry.Object), nil
	}
	return c.checkUpdate(ctx, entry, live)
}

// atUnservedVersion is the likely effect on an object whose API version is still to come. It may well be there already,
// at another one.
func (c *checker) atUnservedVersion(ctx context.Context, entry bundle.Entry, creation Effect) Effect {
	served, isServed := c.Catalog.Served(entry.Ref())
	if !isServed {
		return creation
	}
	live, _ := c.Applier.Cluster.Get(ctx, served) // the write reports what keeps it from being read
	if live == nil {
		return creation
	}
	return Effect{Action: release.Update, Before: live, After: c.likelyResult(ctx, entry, live, nil)}
}

// recreation is the effect on an object that is being deleted. A dry run says nothing about the one to come.
func (c *checker) recreation(desired manifest.Object) Effect {
	c.Applier.Note(manifest.RefOf(desired), "it is being deleted, so it will be created again when it is gone")
	return Effect{Action: release.Create, After: desired}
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
	effect := Effect{Action: release.Update, Before: live}
	err := c.checkOwner(entry, live)
	if err == nil && ref.Is("", "Secret") {
		err = c.AddRevoked(entry, live)
	}
	if c.Applier.Replaces(ref) {
		takesData, lossErr := c.takesData(ctx, live)
		effect = Effect{Action: release.Replace, Before: live, After: entry.Object, TakesData: takesData}
		return effect, cmp.Or(err, lossErr)
	}

	applier := c.Applier
	if entry.Adopt {
		applier = applier.Forcing()
	}
	if err == nil && c.dryRuns(ref) {
		effect.After, err = applier.Apply(ctx, entry.Object, live, entry.Earlier()...)
	}
	if err != nil || effect.After == nil {
		effect.After = c.likelyResult(ctx, *entry, live, err)
		return effect, err
	}
	if err := c.checkKept(ctx, *entry, live, effect.After); err != nil || !diff.Equal(live, effect.After) {
		return effect, err
	}
	effect.Action = ""
	if reflect.DeepEqual(managedFields(live), managedFields(effect.After)) && !applier.NeedsHandover(live) {
		entry.UnchangedAt = live.GetResourceVersion()
	}
	return effect, nil
}

// likelyResult is what an update whose dry run was refused, or not made, would make of the live object. The manifest
// alone would show all that others have added as removed.
func (c *checker) likelyResult(
	ctx context.Context, entry bundle.Entry, live manifest.Object, refusal error,
) manifest.Object {
	forcing := c.Applier.Forcing()
	forcing.Notes = nil
	mayBeForced := refusal != nil &&
		slices.Contains([]run.ErrorCode{run.CodeConflict, run.CodeNotOwned}, trouble.Classify(refusal).ErrorCode)
	if mayBeForced && !c.isOff() {
		if forced, err := forcing.Apply(ctx, entry.Object, live, entry.Earlier()...); err == nil {
			return forced
		}
	}
	return forcing.Merged(entry.Object, live, entry.Earlier()...)
}

// checkOwner refuses a live object that is not the release's, and notes in the entry by what right it is written.
func (c *checker) checkOwner(entry *bundle.Entry, live manifest.Object) error {
	if c.Applier.Owns(live) {
		return nil
	}
	unmarked, err := c.isOwnUnmarked(live)
	if err != nil || unmarked {
		entry.Unmarked = true
		return err
	}
	// The release's own namespace is there before the release, since the journal lives in it.
	freeToTake := c.isOwnNamespace(entry.Ref()) && manifest.Owner(live) == ""
	if err := c.Applier.CheckOwner(live); err != nil && !freeToTake {
		return err
	}
	entry.Adopt = true
	return nil
}

func (c *checker) isOwnUnmarked(live manifest.Object) (bool, error) {
	if manifest.Owner(live) != "" {
		return false, nil
	}
	return c.IsOwnUnmarked(live)
}

func managedFields(o manifest.Object) any { return manifest.Map(o.Object, "metadata")["managedFields"] }

func (c *checker) isOwnNamespace(ref object.Ref) bool {
	return ref.Is("", "Namespace") && ref.Name == c.namespace()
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
	if err := c.Catalog.Check(ref); err != nil {
		return err
	}
	_, err := c.Applier.Create(ctx, hook)
	if apierrors.IsAlreadyExists(err) { // it passed validation and admission first
		return nil
	}
	return err
}
