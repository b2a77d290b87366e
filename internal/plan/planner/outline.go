package planner

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/plan/preflight"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// The outline travels in Temporal's history, and so has only the first changes and warnings.
const (
	mostChanges  = 40
	mostWarnings = 40
)

// changes words the changed hooks and the effects for people, and counts the objects that stay as they are.
func (p *planning) changes(effects []preflight.Effect) (changes []release.Change, unchanged int) {
	mask := sync.OnceValue(p.rendered.Mask) // it is costly, and only diffs need it
	changes = []release.Change{}
	for _, pair := range p.hookChanges { // first, so that they are never among those that are cut
		change := pair.Change(p.Run.Namespace)
		if !p.runsHook(pair.After.Object) {
			change.NoEffect = run.HookDoesNotRun
		}
		if p.WithDiffs {
			change.Diff = pair.Unified(mask())
			change.Fields = changedFields(pair.Before.Object, pair.After.Object, mask())
		}
		changes = append(changes, change)
	}
	for _, effect := range effects {
		if effect.Action == "" {
			unchanged++
			continue
		}
		subject := cmp.Or(effect.After, effect.Before)
		change := release.Change{
			Object:        text.Line(p.label(subject), 400),
			Action:        effect.Action,
			NeedsApproval: effect.LosesData(),
		}
		if p.WithDiffs {
			change.Diff = diff.Unified(effect.Before, effect.After, mask())
			change.Fields = changedFields(effect.Before, effect.After, mask())
		}
		changes = append(changes, change)
	}
	return changes, unchanged
}

// runsHook is false for nil, and for a hook that is for other events than those of the run.
func (p *planning) runsHook(o manifest.Object) bool {
	return o != nil && slices.ContainsFunc(p.rendered.Hooks, func(hook bundle.Hook) bool {
		isDue := hook.Finished == nil && (hook.Event != run.EventTest || p.Options.Test)
		return isDue && (manifest.RefOf(hook.Object) == manifest.RefOf(o) || o.GetName() == "")
	})
}

func changedFields(before, after manifest.Object, mask text.Mask) string {
	if before == nil || after == nil {
		return ""
	}
	var fields []string
	for _, difference := range diff.Fields(before, after, mask) {
		fields = append(fields, difference.Field)
	}
	return text.Line(text.List(fields, 5), 400)
}

// outline is the plan as the workflow knows it.
func (p *planning) outline(changes []release.Change, unchanged int) run.Plan {
	pre, post := hookEvents(p.Run.Operation)
	plan := run.Plan{
		Chart:    text.Line(record.Chart(p.subject()), 200),
		Summary:  words.Summary(changes, unchanged),
		CRDs:     len(p.rendered.CRDs),
		Pre:      outlineHooks(p.rendered, pre),
		Waves:    p.rendered.Waves(),
		Stale:    len(p.rendered.Stale),
		Post:     outlineHooks(p.rendered, post),
		Warnings: p.maskedWarnings(),
		Policy:   p.policy.ForRuns(),

		ChartDigest:      p.chartDigest(),
		AwaitsNothing:    p.rendered.Waves() == 1 && !slices.ContainsFunc(p.rendered.Objects(), readiness.Waits),
		TakesNoValues:    !p.isChart(),
		RestoresLastGood: p.restoresLastGood(),
		Recovers:         p.recovers(),
	}
	if p.Options.Test {
		plan.Tests = outlineHooks(p.rendered, run.EventTest)
	}
	for _, change := range changes {
		switch {
		case change.NeedsApproval && change.Action == release.Delete:
			plan.Data = append(plan.Data, change.Object)
		case change.NeedsApproval:
			plan.Losses = append(plan.Losses, change.Object)
		}
		if len(plan.Changes) < mostChanges {
			change.Diff = ""
			plan.Changes = append(plan.Changes, change)
		}
	}
	for _, hook := range p.rendered.Hooks {
		if manifest.HoldsData(hook.Object) && hook.Deletes() {
			plan.Losses = append(plan.Losses, p.label(hook.Object))
		}
	}
	plan.Fingerprint = p.fingerprint(plan)
	return plan
}

// fingerprint covers all that the run would do. The run's ID salts it, or a weak password could be guessed from it.
func (p *planning) fingerprint(plan run.Plan) string {
	var objects []manifest.Object
	for _, entry := range p.rendered.Entries {
		objects = append(objects, entry.Object)
	}
	return manifest.Digest(
		p.Run.ID, objects, p.rendered.CRDs, p.rendered.Stale, plan.Pre, plan.Post, plan.Tests, plan.Losses,
		bundle.NamesIn(p.Options), diff.HooksOf(p.rendered.Record))
}

func (p *planning) maskedWarnings() []string {
	warnings := slices.Concat(p.skippedConventions, p.policy.Notes, write.Lines(p.rendered.Noted), p.warnings)
	if len(warnings) == 0 {
		return nil
	}
	if rest := len(warnings) - mostWarnings; rest > 0 {
		warnings = append(warnings[:mostWarnings], fmt.Sprintf("and %d more", rest))
	}
	mask := p.rendered.Mask()
	for i, warning := range warnings {
		warnings[i] = mask.Line(warning, 500)
	}
	return warnings
}

func outlineHooks(rendered *bundle.Rendered, event string) run.Hooks {
	outline := run.Hooks{Event: event}
	for _, hook := range rendered.Hooks {
		if hook.Event != event {
			continue
		}
		outlined := run.Hook{ID: hook.Step, Identity: hook.Identity, Digest: hook.Digest, Runs: hook.Runs()}
		outlined.Finished = hook.Finished
		outline.List = append(outline.List, outlined)
	}
	outline.Cleanup = slices.ContainsFunc(rendered.AllHooks(), func(hook bundle.Hook) bool {
		return hook.Event == event && hook.NeedsCleanup()
	})
	return outline
}
