// Package apply has the steps that write and delete a release's objects: crds, apply and prune.
package apply

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
)

// Input is one wave to apply.
type Input struct {
	Applier  write.Applier
	Rendered *bundle.Rendered
	Wave     int
	// Late are the objects that earlier waves did not get ready, and LeftOut are those that a person has skipped.
	Late, LeftOut []object.Ref
	// Settled is set if the objects were seen ready before. A Job that its TTL has removed since is not brought back.
	Settled bool
	// Again is set if the wave has been applied whole before.
	Again bool
	// Progress is what earlier tries have got through. It must not be nil, and the wave adds to it.
	Progress Progress
}

// Progress has each object that has been dealt with, and says whether that took a write.
type Progress map[object.Key]bool

// Result is what a wave has done.
type Result struct {
	Detail string
	// Withheld are the objects that were not applied, since they depend on late ones.
	Withheld []object.Ref
	Warnings []string
}

// BeginWave starts to read the objects of one wave, and returns the function that applies them.
func BeginWave(ctx context.Context, in Input) func() (Result, error) {
	entries, withheld := in.choose()
	pending, refs := in.pending(entries)
	read := func() (kube.Objects, error) { return in.Applier.Cluster.ReadAll(ctx, refs, in.Applier.Run.Namespace) }
	first := in.toPruneFirst()
	if len(first) == 0 { // what is pruned may change the others until it is gone
		read = parallel.Begin(read)
	}
	return func() (Result, error) {
		if err := in.pruneFirst(ctx, first); err != nil {
			return Result{}, err
		}
		known, err := read()
		if err != nil {
			return Result{}, err
		}
		if err := in.applyAll(ctx, pending, known); err != nil {
			return Result{}, err
		}
		return in.result(len(entries), withheld), nil
	}
}

// toPruneFirst lists the old objects that cannot wait for the prune: an autoscaler that would undo the new count of
// replicas, and those that a person has named.
func (in Input) toPruneFirst() []bundle.Stale {
	leftOut := object.SetOf(in.LeftOut)
	var first []bundle.Stale
	for _, stale := range in.Rendered.Stale {
		named := stale.NamedIn(in.Applier.Options.PruneFirst, in.Applier.Run.Namespace)
		if in.Wave == 0 && (stale.Scales || named) && !stale.HoldsData() && !leftOut[stale.Key()] {
			first = append(first, stale)
		}
	}
	return first
}

func (in Input) pruneFirst(ctx context.Context, first []bundle.Stale) error {
	p := pruner{Applier: in.Applier}
	deleted, err := p.deleteTier(ctx, first)
	if err != nil {
		return err
	}
	for _, old := range deleted {
		p.Note(manifest.RefOf(old), "pruned before the apply")
	}
	return p.awaitGone(ctx, deleted)
}

// choose sorts the wave's objects into those to apply and those to withhold.
func (in Input) choose() (entries []bundle.Entry, withheld []object.Ref) {
	blocked := in.Rendered.Blocked(in.Late)
	leftOut := object.SetOf(in.LeftOut)
	for i, entry := range in.Rendered.Entries {
		ref := entry.Ref()
		if entry.Wave != in.Wave || leftOut[ref.Key()] {
			continue
		}
		if in.hasRun(entry) && !in.Applier.Replaces(ref) {
			continue
		}
		if blocked[i] {
			withheld = append(withheld, ref)
		} else {
			entries = append(entries, entry)
		}
	}
	return entries, withheld
}

// hasRun reports whether applying an entry could repeat work that the run has done, since its TTL may have removed it.
// One that is waited for keeps no TTL until it has been seen to end.
func (in Input) hasRun(entry bundle.Entry) bool {
	mayHaveEnded := in.Settled || in.Again && !readiness.Waits(entry.Object)
	return entry.HasRun || readiness.Expires(entry.Object) && mayHaveEnded
}

// pending lists the entries that no earlier try has got through.
func (in Input) pending(entries []bundle.Entry) (pending []bundle.Entry, refs []object.Ref) {
	for _, entry := range entries {
		if _, done := in.Progress[entry.Ref().Key()]; !done {
			pending = append(pending, entry)
			refs = append(refs, entry.Ref())
		}
	}
	return pending, refs
}

// applyAll goes in Helm's order of kinds, and in parallel wherever order cannot matter.
func (in Input) applyAll(ctx context.Context, pending []bundle.Entry, known kube.Objects) error {
	if err := in.checkLosses(ctx, pending, known); err != nil {
		return err
	}
	tierOf := func(entry bundle.Entry) int { return manifest.Tier(entry.Ref()) }
	for _, tier := range manifest.Batches(pending, tierOf) {
		if err := in.applyTier(ctx, tier, known); err != nil {
			return err
		}
	}
	return nil
}

// checkLosses asks at once for the approvals that the wave's CRDs and replacements need,
// and before any of it is written.
func (in Input) checkLosses(ctx context.Context, entries []bundle.Entry, known kube.Objects) error {
	mayLose := slices.DeleteFunc(slices.Clone(entries), func(entry bundle.Entry) bool {
		return !entry.Ref().IsCRD() && !in.Applier.Replaces(entry.Ref())
	})
	return parallel.Each(mayLose, func(_ int, entry bundle.Entry) error {
		ref := entry.Ref()
		live, err := in.Applier.Cluster.GetUnlessKnown(ctx, known, ref)
		switch {
		case err != nil, live == nil:
		case in.Applier.IsToReplace(live):
			err = in.Applier.MayDelete(ctx, live, "replacing it")
		case ref.IsCRD():
			err = in.Applier.MayChange(live, entry.Object)
		}
		return in.Applier.About(ref, err)
	})
}

func (in Input) applyTier(ctx context.Context, tier []bundle.Entry, known kube.Objects) error {
	var mu sync.Mutex
	return parallel.Each(tier, func(_ int, entry bundle.Entry) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		ref := entry.Ref()
		wrote, err := applyEntry(ctx, in.Applier, entry, known[ref.Key()])
		if err != nil {
			return in.Applier.About(ref, err)
		}
		mu.Lock()
		defer mu.Unlock()
		in.Progress[ref.Key()] = wrote
		return nil
	})
}

// applyEntry applies one object. live is nil if it is absent, or if it is not among what Helm manages.
func applyEntry(
	ctx context.Context, applier write.Applier, entry bundle.Entry, live manifest.Object,
) (wrote bool, err error) {
	replace := applier.Replaces(entry.Ref())
	mayBeThere := entry.Adopt || entry.Unmarked || replace || len(entry.Earlier()) > 0 || applier.Options.TakeOwnership
	if live == nil && mayBeThere {
		live, err = applier.Cluster.Get(ctx, entry.Ref())
		if err != nil {
			return false, err
		}
	}
	if live == nil && entry.UnchangedAt != "" && !replace && !readiness.Expires(entry.Object) {
		applier.Note(entry.Ref(), "it was deleted after the plan was made, so it was created again")
	}
	if live != nil {
		applier, err = entitled(applier, entry, live)
		if err != nil {
			return false, err
		}
	}
	desired := entry.Object
	if withholdsTTL(entry) {
		desired = write.WithholdTTL(desired)
	} else if !replace && live != nil && live.GetResourceVersion() == entry.UnchangedAt {
		return false, nil
	}
	if replace {
		return true, applier.Replace(ctx, desired, live, entry.Earlier()...)
	}
	result, err := applier.Apply(ctx, desired, live, entry.Earlier()...)
	if err != nil {
		return false, err
	}
	return live == nil || result.GetResourceVersion() != live.GetResourceVersion(), nil
}

// entitled is the applier that may write over a live object. That takes all the fields of one that is adopted.
func entitled(applier write.Applier, entry bundle.Entry, live manifest.Object) (write.Applier, error) {
	switch {
	case entry.Adopt:
		return applier.Forcing(), nil
	case applier.Owns(live), entry.Unmarked && manifest.Owner(live) == "":
		return applier, nil
	case live.GetDeletionTimestamp() != nil: // whoever's it is, its name will be free
		return applier, nil
	default:
		return applier.Forcing(), applier.CheckOwner(live)
	}
}

func (in Input) result(applied int, withheld []object.Ref) Result {
	namespace := in.Applier.Run.Namespace
	options := in.Applier.Options
	changed := 0
	for _, wrote := range in.Progress {
		if wrote {
			changed++
		}
	}
	result := Result{Detail: fmt.Sprintf("%d applied", changed), Withheld: withheld}
	if unchanged := applied - changed; unchanged > 0 {
		result.Detail += fmt.Sprintf(", %d unchanged", unchanged)
	}
	result.Detail += leftOutDetail(in.LeftOut)
	if labels := object.Labels(withheld, namespace); len(labels) > 0 {
		result.Detail += ", not applied because a dependency is not ready: " + text.List(labels, 3)
		if options.ContinueOnTimeout {
			result.Warnings = append(result.Warnings,
				"not applied, since a dependency was not ready; upgrade again once it is ready: "+text.List(labels, 20))
		}
	}
	// Nothing has checked the names that came with a signal.
	if err := in.Rendered.CheckNames(bundle.Names{Replace: options.ReplaceObjects}, namespace); err != nil {
		result.Warnings = append(result.Warnings, text.Line(err.Error(), 500))
	}
	return result
}

func leftOutDetail(leftOut []object.Ref) string {
	if len(leftOut) == 0 {
		return ""
	}
	return fmt.Sprintf(", %d skipped", len(leftOut))
}
