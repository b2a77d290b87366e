// Package preflight tries a rendered release in a server-side dry run. It finds out what would change and what is bound
// to fail, before anything is written.
package preflight

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// Request is a rendered release, and where it is to go.
type Request struct {
	// Applier is the run's. Check makes only dry runs with it.
	Applier write.Applier
	Catalog *kube.Catalog
	// Known are live objects that have just been read.
	Known kube.Objects
	// Rendered has as Stale all that the release may have created, and no longer wants.
	Rendered *bundle.Rendered
	// CRDs are the objects of the chart's crds/.
	CRDs []manifest.Object
	// IsForReview is set if what could not be dry-run is shown, and so needs no note.
	IsForReview bool
	// AfterOthers is set if other releases are deployed first, and Upcoming are the objects that those will write.
	AfterOthers bool
	Upcoming    []manifest.Object
	// FirstInstall is set if none of the release's objects can be there yet.
	FirstInstall bool
	// IsOwnUnmarked says whether a live object that has no marks of ownership is the release's all the same.
	IsOwnUnmarked func(live manifest.Object) (bool, error)
	// AddRevoked has an entry remove the keys that earlier revisions have left in its live Secret.
	AddRevoked func(entry *bundle.Entry, live manifest.Object) error
}

// Effect is what would become of one object. Its Action is empty if nothing would.
type Effect struct {
	Action        release.Effect
	Before, After manifest.Object
	// TakesData is set if data goes with an object that is deleted or replaced.
	TakesData bool
}

// LosesData reports whether the effect destroys data.
func (e Effect) LosesData() bool {
	switch e.Action {
	case release.Delete, release.Replace:
		return e.TakesData
	case release.Update:
		return manifest.Loss(e.Before, e.After) != ""
	default:
		return false
	}
}

// Result is what the dry runs have found.
type Result struct {
	// Effects has one for each CRD, each entry and each stale object, in that order.
	Effects []Effect
	// OfEntries is the part of those that is for the entries.
	OfEntries []Effect
	// Entries are the rendered ones, with Adopt, Unmarked and UnchangedAt filled in.
	Entries []bundle.Entry
	// CRDs are those that need a write, and Stale are the unwanted objects that are there to be deleted.
	CRDs  []manifest.Object
	Stale []bundle.Stale
	// NotDryRun says which objects were refused for a reason that may be gone by their turn.
	NotDryRun []string
}

// checker is one Check in progress.
type checker struct {
	Request
	// crdFindings waits for the check of crds/, which the other checks may need in order to judge a refusal.
	crdFindings func() (crdFindings, error)
	excused     excused
}

// Check writes nothing. All that would fail comes back as one joined error, beside what was found all the same.
func Check(ctx context.Context, request Request) (Result, error) {
	c := &checker{Request: request}
	c.Applier.DryRun = true
	c.Applier.Dependents = &write.Dependents{}
	c.crdFindings = parallel.Begin(func() (crdFindings, error) { return c.checkCRDs(ctx) })
	var (
		result             Result
		crds               crdFindings
		ofEntries, ofStale []Effect
	)
	err := parallel.All(
		func() (err error) {
			crds, err = c.crdFindings()
			return err
		},
		func() (err error) {
			result.Entries, ofEntries, err = c.checkEntries(ctx)
			return err
		},
		func() (err error) {
			result.Stale, ofStale, err = c.checkUnwanted(ctx)
			return err
		},
		func() error { return c.checkHooks(ctx) },
		func() error { return checkRecord(c.Rendered, c.Applier.Options.Labels) })
	result.Effects = slices.Concat(crds.effects, ofEntries, ofStale)
	result.OfEntries = ofEntries
	result.CRDs = crds.toWrite
	result.NotDryRun = c.excused.lines()
	return result, err
}

func (c *checker) namespace() string { return c.Applier.Run.Namespace }

// isOff reports whether --no-preflight leaves out all that is not needed for the plan.
func (c *checker) isOff() bool { return c.Applier.Options.NoPreflight }

// takesData reports whether deleting a live object destroys data, and notes why if its kind does not make that plain.
func (c *checker) takesData(ctx context.Context, live manifest.Object) (bool, error) {
	loss, err := c.Applier.LossByDeleting(ctx, live)
	if loss.IsLoss && loss.Why != "" {
		c.Applier.Note(manifest.RefOf(live), "deleting it counts as a loss of data, since %s", loss.Why)
	}
	return loss.IsLoss, err
}
