// Package planner works out everything that a run will do, before anything is changed. It renders the source, applies
// the cluster's conventions, orders the objects and hooks, finds what to prune, and has package preflight check it all.
package planner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/plan/managed"
	"github.com/belay/belay/internal/plan/preflight"
	"github.com/belay/belay/internal/plan/verifyfile"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// Request is what to plan.
type Request struct {
	Cluster   *kube.Cluster
	Run       run.Ref
	Options   release.Options
	Timeout   time.Duration
	StartedAt time.Time
	// Target is the revision that a rollback restores.
	Target int
	// Revisions is a recent index of the release.
	Revisions journal.RevisionIndex
	// ReadInput gets the input, beside the other reads. That is nil for a rollback and an uninstall.
	ReadInput func() (*bundle.Input, error)
	// BeforeFix is what the run had rendered so far, if this is a fix.
	BeforeFix *bundle.Rendered
	// Started is the work that the run has begun, if this is a fix. FixedBy is who has made the fix, unless it
	// ReplacesInput, as a fleet's new file or a BelayRelease's new spec does.
	Started       Started
	FixedBy       string
	ReplacesInput bool
	// Amends is set if the run continues one that has ended.
	Amends *run.Amendment
	// JustNamed has the objects that the options of the run, or of its fix, have just named.
	JustNamed bundle.Names
	// OnlyFixedHooks compares the hooks with BeforeFix's, and not with those of the last revision.
	OnlyFixedHooks bool
	// WithDiffs asks for a diff with each change.
	WithDiffs bool
	// WithIdleKeys asks which keys of the newest fix change nothing.
	WithIdleKeys bool
	Outlook

	readPolicy func() (clusterpolicy.Policy, error)
	// readPrevious gets the record before the run's own, and findHidden looks for records in ConfigMaps.
	readPrevious func() (*record.Release, error)
	findHidden   func() (bool, error)
}

// ReadingAhead starts the reads that do not depend on Revisions, unless they are under way. Plan takes their results.
func (r Request) ReadingAhead(ctx context.Context) Request {
	if r.readPolicy != nil {
		return r
	}
	cluster := r.Cluster
	isUninstall := r.Run.Operation == release.Uninstall
	r.ReadInput = parallel.Begin(r.ReadInput)
	ref := r.Run
	r.readPrevious = sync.OnceValues(func() (*record.Release, error) {
		return record.For(cluster, ref).Get(ctx, ref.Revision-1)
	})
	if ref.Operation == release.Install {
		r.findHidden = parallel.Begin(func() (bool, error) { return hasHiddenRecords(ctx, cluster, ref) })
	} else {
		r.readPrevious = parallel.Begin(r.readPrevious)
	}
	r.readPolicy = parallel.Begin(func() (clusterpolicy.Policy, error) {
		if isUninstall { // it applies no convention
			policy, err := clusterpolicy.Load(ctx, cluster)
			return clusterpolicy.Policy{Rules: policy.Rules}, err
		}
		return clusterpolicy.LoadWithRegistered(ctx, cluster)
	})
	return r
}

// Result is a planned run. Rendered is set even beside an error, for its mask, and so are the plan's Policy and the
// Changes that could be worked out.
type Result struct {
	Rendered  *bundle.Rendered
	Plan      run.Plan
	Changes   []release.Change
	Unchanged int
	// Sensitive are the texts among the run's values that are to be masked for as long as its revision is kept.
	Sensitive []string
	// SkippedConventions has a line for each convention that the policy let fail.
	SkippedConventions []string
	// Freezes are those that the run would meet if it began now.
	Freezes []release.Freeze
	// NotDryRun says which objects the cluster could not check yet.
	NotDryRun []string
	IdleKeys  []string
	// Review identifies the plan, and Written are the objects that releases after this one can count on.
	Review  bundle.Review
	Written []manifest.Object
	// HasLookedUp is set beside an error of the templates if that may come from what they have looked up.
	HasLookedUp bool
}

// planning is one Plan in progress.
type planning struct {
	Request

	// What gather reads.
	input   *bundle.Input
	catalog *kube.Catalog
	past    past
	policy  clusterpolicy.Policy
	// readLive waits for the objects that were read beside the rendering.
	readLive func() (kube.Objects, error)

	// sensitive are the texts that earlier revisions have had to mask.
	sensitive []string
	// overrides are what the fixes of earlier revisions have changed.
	overrides []journal.Override

	// What compose makes.
	hookChanges []diff.Pair
	// named are the objects and hooks, whose names anyone may see.
	named    []manifest.Object
	rendered *bundle.Rendered
	crds     []manifest.Object
	// lookedUp has the values of the Secrets that the templates have looked up, and shownSecrets those that they used.
	lookedUp, shownSecrets []string
	repeatable             repeatable
	failedAfterLookup      bool
	// replaced names the objects to replace, since a fix has asked to run them again.
	replaced []string
	// earlier has the objects of each standing revision, and of the plan before a fix, oldest first.
	earlier [][]bundle.Entry
	// warnings are about the release, and notes about single objects.
	warnings           []string
	notes              *write.Notes
	skippedConventions []string
	notDryRun          []string
}

// Plan writes nothing to the cluster. All that would fail comes back as one joined error.
func Plan(ctx context.Context, request Request) (Result, error) {
	p := &planning{Request: request, rendered: &bundle.Rendered{}, notes: &write.Notes{}}
	result := Result{Rendered: p.rendered}
	if err := verifyfile.Check(p.Options.Verification); err != nil {
		return result, trouble.Bad("%v", err)
	}
	err := p.gather(ctx)
	result.Plan.Policy = p.policy.ForRuns()
	if err != nil {
		return result, err
	}
	if err := p.refuseOldCluster(); err != nil {
		return result, err
	}
	p.rendered.Readiness = p.policy.Readiness
	p.readLive = p.readLiveAhead(ctx)
	if err := p.compose(ctx); err != nil {
		result.HasLookedUp = p.failedAfterLookup
		return result, err
	}
	p.warnOfOldCluster()
	effects, err := p.check(ctx)
	if fluxErr := p.checkFlux(ctx, effects); fluxErr != nil {
		err = fluxErr // whatever else is wrong may follow from that
	}
	p.rendered.Undone = p.replacedOverrides()
	concerns := p.concerns()
	result.Review = p.review(effects, concerns)
	approval, concerns := p.checkApproval(result.Review, concerns)
	p.WithDiffs = p.WithDiffs || len(concerns) > 0
	result.Changes, result.Unchanged = p.changes(effects)
	result.NotDryRun, result.Written = p.notDryRun, p.written(effects)
	if err != nil {
		return result, err
	}
	result.Sensitive = p.ownSensitive()
	p.rendered.Overrides = p.ownOverrides()
	result.Plan = p.outline(result.Changes, result.Unchanged)
	result.Plan.Concerns, result.Plan.Approval = concerns, approval
	result.Plan.Replaces = p.replaced
	result.SkippedConventions = p.skippedConventions
	result.Freezes = p.freezes()
	if p.WithIdleKeys {
		result.IdleKeys = p.idleKeys(ctx)
	}
	return result, nil
}

// gather reads all that does not depend on rendering.
func (p *planning) gather(ctx context.Context) error {
	p.Request = p.ReadingAhead(ctx)
	err := parallel.Do(
		func() (err error) {
			p.input, err = p.ReadInput()
			return err
		},
		func() (err error) {
			p.catalog, err = p.Cluster.DiscoverSince(ctx, p.StartedAt)
			return err
		},
		func() (err error) {
			p.sensitive, err = p.Revisions.ReadSensitive(ctx, p.Cluster, p.Run.Namespace)
			return err
		},
		func() (err error) {
			p.past, err = p.readPast(ctx)
			return err
		},
		func() (err error) {
			p.overrides, err = p.Revisions.ReadOverrides(ctx, p.Cluster, p.Run.Namespace, p.overriddenRevisions())
			return err
		},
		p.refuseHiddenRelease)
	if err != nil {
		return err
	}
	return p.gatherPolicy()
}

// check dry-runs what was composed, and completes the bundle with what that finds.
func (p *planning) check(ctx context.Context) ([]preflight.Effect, error) {
	maskOutsideSecrets := p.readOutsideSecrets(ctx)
	p.rendered.Stale = p.unwanted()
	known, _ := p.readLive() // preflight reads what is missing, and reports an error
	found, err := preflight.Check(ctx, preflight.Request{
		Applier: write.Applier{
			Cluster: p.Cluster,
			Run:     p.Run,
			Options: p.Options,
			Timeout: p.Timeout,
			Traits:  p.rendered.Traits(),
			Notes:   p.notes,
		},
		Catalog:       p.catalog,
		Known:         known,
		Rendered:      p.rendered,
		CRDs:          p.crds,
		IsForReview:   p.IsForReview,
		AfterOthers:   p.AfterOthers,
		Upcoming:      p.Upcoming,
		FirstInstall:  p.past.last == nil && p.BeforeFix == nil,
		IsOwnUnmarked: p.unmarkedRule(ctx),
		AddRevoked:    p.revokedRule(ctx),
	})
	var replaced []manifest.Object // their values were secret too
	for _, effect := range found.Effects {
		replaced = append(replaced, effect.Before)
	}
	for _, hook := range p.hookChanges {
		replaced = append(replaced, hook.Before.Object)
	}
	maskOutsideSecrets(replaced)
	p.rendered.Entries = found.Entries
	p.noteStatuses(ctx, found.OfEntries)
	p.rendered.CRDs = found.CRDs
	p.notDryRun = found.NotDryRun
	p.rendered.Stale = found.Stale
	p.rendered.Noted = p.notes.Without(nil)
	if found.Entries == nil && err != nil { // nothing is known that a name could be checked against
		return nil, err
	}
	return found.Effects, errors.Join(err, p.rendered.CheckNames(p.JustNamed, p.Run.Namespace))
}

// checkFlux refuses to change what Flux manages.
func (p *planning) checkFlux(ctx context.Context, effects []preflight.Effect) error {
	check := managed.FluxCheck{
		Cluster: p.Cluster, Run: p.Run, HasRecord: p.past.last != nil, TakeOwnership: p.Options.TakeOwnership,
	}
	for _, effect := range effects {
		check.Objects = append(check.Objects, effect.Before)
	}
	for _, entry := range slices.Concat(p.earlier...) {
		check.Objects = append(check.Objects, entry.Object)
	}
	return check.Check(ctx)
}

func (p *planning) label(o manifest.Object) string { return manifest.RefOf(o).Label(p.Run.Namespace) }

func (p *planning) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

func (p *planning) note(o manifest.Object, format string, args ...any) {
	p.notes.Add(p.label(o), format, args...)
}

// isChart reports whether the objects come from a chart, and so must get through wherever they would under Helm.
// Those of a record count as such.
func (p *planning) isChart() bool { return p.input == nil || p.input.Source.Chart }
