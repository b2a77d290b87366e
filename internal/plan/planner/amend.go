package planner

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// continueAmended keeps a run from repeating the work of the run that it amends. A finished hook that is the same does
// not run again, and for one that has changed, a person must have chosen.
func (p *planning) continueAmended() error {
	if p.Amends == nil || p.past.last == nil {
		return nil
	}
	p.spareExpiredTasks()
	if p.BeforeFix != nil { // the run's own steps say by now which hooks are finished
		return nil
	}
	earlier, err := p.finishedHooks()
	if err != nil {
		return err
	}
	hooks := p.rendered.Hooks
	howAlike := func(i, k int) int {
		return likeness(asUpgradeHook(hooks[i]), asUpgradeHook(earlier[k]), p.Run.Release)
	}
	choice := cmp.Or(p.Started.Choice, p.Amends.Choice)
	var undecided []string
	for i, k := range pairUp(len(hooks), len(earlier), howAlike) {
		finished := *earlier[k].Finished
		isChanged := !hasSameContent(hooks[i].Object, earlier[k].Object)
		switch {
		case choice == release.RerunHooks && (isChanged || finished.Kept):
			continue
		case isChanged && choice == "":
			undecided = append(undecided, finished.Label)
		}
		finished.Kept = finished.Kept || isChanged
		hooks[i].Finished = &finished
	}
	if len(undecided) > 0 {
		slices.Sort(undecided)
		return trouble.Bad("the fix changes %s, which this rollout has already run on this member: "+
			"choose --rerun-hooks to run the new version, or --keep-hooks not to", text.List(undecided, 5))
	}
	return nil
}

// finishedHooks finds the amended run's finished hooks in the revision that it has made.
func (p *planning) finishedHooks() (found []bundle.Hook, _ error) {
	seen := map[string]int{}
	for _, finished := range p.Amends.Finished {
		hooks, err := hooksOf(p.past.last, finished.Event)
		if err != nil {
			return nil, err
		}
		hooks = slices.DeleteFunc(hooks, func(hook bundle.Hook) bool {
			p.setNamespaces([]manifest.Object{hook.Object})
			return p.hookLabel(hook) != finished.Label
		})
		step := finished.Event + "/" + finished.Label
		if n := seen[step]; n < len(hooks) { // hooks may share a name, and then come in their order
			hooks[n].Step = step
			hooks[n].Finished = &finished
			found = append(found, hooks[n])
		}
		seen[step]++
	}
	return found, nil
}

// asUpgradeHook lets the hooks of a first install be compared with those of the upgrade that amends it.
func asUpgradeHook(hook bundle.Hook) bundle.Hook {
	event := strings.Replace(hook.Event, "-install", "-upgrade", 1)
	hook.Step = event + strings.TrimPrefix(hook.Step, hook.Event)
	hook.Event = event
	return hook
}

// hasSameContent leaves the metadata out, since charts put the revision's number in the names of their hooks.
func hasSameContent(a, b manifest.Object) bool {
	content := func(o manifest.Object) map[string]any {
		fields := maps.Clone(o.Object)
		delete(fields, "metadata")
		return fields
	}
	return reflect.DeepEqual(content(a), content(b))
}

// spareExpiredTasks keeps an ordinary Job from running again only because its TTL has removed it.
func (p *planning) spareExpiredTasks() {
	if !p.Amends.Succeeded {
		return
	}
	before, _ := manifest.Parse([]manifest.Document{{Text: p.past.last.Manifest}}) // the run that made it has parsed it
	for i, entry := range p.rendered.Entries {
		isIt := func(old manifest.Parsed) bool {
			return old.Object.GetName() == entry.Object.GetName() && hasSameContent(old.Object, entry.Object)
		}
		if readiness.Expires(entry.Object) && slices.ContainsFunc(before, isIt) {
			p.rendered.Entries[i].HasRun = true
		}
	}
}
