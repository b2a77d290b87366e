// Package planner works out all that a run will do, and finds all that can be known to fail, before anything is changed.
package planner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/conventions"
	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/apply"
	"github.com/belay/belay/internal/step/hooks"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Request is what to prepare.
type Request struct {
	Cluster *kube.Cluster
	State   run.State
	// Shelf is a recent look at the release.
	Shelf journal.RevisionIndex
	// Read gets the input, which is nil for a rollback and an uninstall.
	Read func() (*bundle.Input, error)
	// Earlier is what the run had rendered before a fix.
	Earlier *bundle.Rendered
	// Replace has the objects that the run, or its fix, has just been asked to replace.
	Replace []string
	// Diffs asks for a diff with each change.
	Diffs bool
}

// Result is a prepared run. Rendered is set even beside an error, for its mask.
type Result struct {
	Rendered  *bundle.Rendered
	Plan      run.Plan
	Changes   []release.Change
	Unchanged int
	// Skipped has a line for each convention that the policy let fail.
	Skipped []string
}

// preparation is one Prepare in progress.
type preparation struct {
	Request
	input   *bundle.Input
	catalog *kube.Catalog
	past    past
	policy  conventions.Policy
	dryRun  apply.Applier

	rendered *bundle.Rendered
	crds     []manifest.Object
	// crdsChecked is closed once rendered.CRDs is known.
	crdsChecked chan struct{}
	warnings    []string
	skipped     []string
}

// effect is what would become of one object. Its action is empty if nothing would.
type effect struct {
	action        release.Effect
	before, after manifest.Object
}

// Prepare writes nothing to the cluster. What would fail comes back as one joined error.
func Prepare(ctx context.Context, r Request) (Result, error) {
	p := &preparation{Request: r, rendered: &bundle.Rendered{}, dryRun: apply.Applier{Cluster: r.Cluster, State: r.State, DryRun: true}}
	p.crdsChecked = make(chan struct{})
	result := Result{Rendered: p.rendered}
	if err := p.survey(ctx); err != nil {
		return result, err
	}
	if err := p.compose(ctx); err != nil {
		return result, err
	}
	var crds, objects, stale []effect
	err := parallel.All(
		func() (err error) { defer close(p.crdsChecked); crds, err = p.checkCRDs(ctx); return err },
		func() (err error) { objects, err = p.checkObjects(ctx); return err },
		func() (err error) { stale, err = p.checkStale(ctx); return err },
		func() error { return p.checkHooks(ctx) },
		p.checkRecord)
	effects := slices.Concat(crds, objects, stale)
	for _, e := range effects { // the values that the run replaces were secret too
		p.rendered.Secrets = append(p.rendered.Secrets, manifest.SecretValues([]manifest.Object{e.before})...)
	}
	slices.Sort(p.rendered.Secrets)
	p.rendered.Secrets = slices.Compact(p.rendered.Secrets)
	if err != nil {
		return result, err
	}
	result.Changes, result.Unchanged = p.changes(effects)
	result.Plan, result.Skipped = p.outline(result.Changes, result.Unchanged), p.skipped
	return result, nil
}

// survey reads all that does not depend on rendering.
func (p *preparation) survey(ctx context.Context) error {
	return parallel.Do(
		func() (err error) { p.input, err = p.Read(); return err },
		func() (err error) { p.catalog, err = p.Cluster.DiscoverSince(ctx, p.State.StartedAt); return err },
		func() (err error) { p.past, err = readPast(ctx, p.Cluster, p.State, p.Shelf); return err },
		func() (err error) {
			if p.State.Operation != release.Uninstall {
				p.policy, err = conventions.Load(ctx, p.Cluster)
			}
			return err
		})
}

func (p *preparation) changes(effects []effect) (changes []release.Change, unchanged int) {
	var mask text.Mask
	if p.Diffs {
		mask = p.rendered.Mask()
	}
	changes = []release.Change{}
	for _, e := range effects {
		if e.action == "" {
			unchanged++
			continue
		}
		subject := e.after
		if subject == nil {
			subject = e.before
		}
		ref := manifest.RefOf(subject)
		change := release.Change{Object: text.Line(ref.Label(p.State.Namespace), 400), Action: e.action, NeedsApproval: e.action == release.Delete && ref.HoldsData()}
		if p.Diffs {
			change.Diff = diff.Unified(e.before, e.after, mask)
		}
		changes = append(changes, change)
	}
	return changes, unchanged
}

func (p *preparation) outline(changes []release.Change, unchanged int) run.Plan {
	const mostChanges, mostWarnings = 40, 20
	r := p.rendered
	pre, post := events(p.State.Operation)
	plan := run.Plan{
		Chart: text.Line(record.Chart(p.past.subject(p.State, r.Record)), 200), Summary: summary(changes, unchanged),
		CRDs: len(r.CRDs), Stale: len(r.Stale), Pre: outlineHooks(r.Hooks, pre), Post: outlineHooks(r.Hooks, post),
	}
	var objects []manifest.Object
	for _, entry := range r.Entries {
		plan.Waves, objects = max(plan.Waves, entry.Wave+1), append(objects, entry.Object)
	}
	for _, change := range changes {
		if change.NeedsApproval {
			plan.Data = append(plan.Data, change.Object)
		}
		if change.Diff = ""; len(plan.Changes) < mostChanges {
			plan.Changes = append(plan.Changes, change)
		}
	}
	warnings := slices.Concat(p.skipped, p.policy.Notes, p.warnings)
	if len(warnings) > 0 {
		mask := r.Mask()
		for _, warning := range warnings[:min(len(warnings), mostWarnings)] {
			plan.Warnings = append(plan.Warnings, mask.Line(warning, 500))
		}
	}
	// The run's ID salts the digests in history, or a weak password could be guessed from them.
	plan.Fingerprint = manifest.Digest(p.State.ID, objects, r.CRDs, r.Stale, plan.Pre, plan.Post, p.State.Options.ReplaceObjects)
	return plan
}

func outlineHooks(all []bundle.Hook, event string) run.Hooks {
	outline := run.Hooks{Event: event}
	for _, hook := range all {
		if hook.Event == event {
			outline.List = append(outline.List, run.Hook{ID: hook.Step, Identity: hook.Identity, Digest: hook.Digest, Runs: hook.Runs()})
			outline.Cleanup = outline.Cleanup || hooks.NeedsCleanup(hook)
		}
	}
	return outline
}

func summary(changes []release.Change, unchanged int) string {
	counts := map[release.Effect]int{}
	for _, change := range changes {
		counts[change.Action]++
	}
	var parts []string
	for _, action := range []release.Effect{release.Create, release.Update, release.Replace, release.Delete} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	if unchanged > 0 || len(parts) == 0 {
		parts = append(parts, fmt.Sprintf("%d unchanged", unchanged))
	}
	return text.Count(len(changes)+unchanged, "object") + ": " + strings.Join(parts, ", ")
}
