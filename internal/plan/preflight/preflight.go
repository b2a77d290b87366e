// Package preflight dry-runs a rendered release. It finds what would change, and all that can be known to fail,
// before anything is written.
package preflight

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/kube/serverside"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// Request is a rendered release, and where it is to go.
type Request struct {
	// Applier is the run's. Check makes only dry runs with it.
	Applier  serverside.Applier
	Catalog  *kube.Catalog
	Rendered *bundle.Rendered
	// CRDs are the objects of the chart's crds/.
	CRDs []manifest.Object
	// Unwanted is all that the release may have created, and no longer wants.
	Unwanted []bundle.Stale
	// FirstInstall is set if none of the release's objects can be there yet.
	FirstInstall bool
	// JustReplaced has the objects that the run, or its fix, has just been asked to replace.
	JustReplaced []string
}

// Effect is what would become of one object. Its Action is empty if nothing would.
type Effect struct {
	Action        release.Effect
	Before, After manifest.Object
}

// Result is what the dry runs have found.
type Result struct {
	// Effects has one for each CRD, each entry and each stale object, in that order.
	Effects []Effect
	// Entries are the rendered ones, with Adopt and UnchangedAt filled in.
	Entries []bundle.Entry
	// CRDs are those that need a write, and Stale are the unwanted objects that are there to be deleted.
	CRDs     []manifest.Object
	Stale    []bundle.Stale
	Warnings []string
}

// checker is one Check in progress.
type checker struct {
	Request
	// crdFindings waits for the check of crds/, which the other checks may need in order to judge a refusal.
	crdFindings func() (crdFindings, error)
}

// Check writes nothing. All that would fail comes back as one joined error, beside what was found all the same.
func Check(ctx context.Context, request Request) (Result, error) {
	c := &checker{Request: request}
	c.Applier.DryRun = true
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
	result.CRDs = crds.toWrite
	result.Warnings = crds.warnings
	return result, err
}

func (c *checker) namespace() string { return c.Applier.Run.Namespace }

// isOff reports whether --no-preflight leaves out all that is not needed for the plan.
func (c *checker) isOff() bool { return c.Applier.Options.NoPreflight }
