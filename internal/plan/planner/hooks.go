package planner

import (
	"cmp"
	"fmt"
	"slices"

	helm "helm.sh/helm/v4/pkg/release/v1"

	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// hookEvents names the Helm events of an operation.
func hookEvents(operation release.Operation) (pre, post string) {
	if operation == release.Uninstall {
		return "pre-delete", "post-delete"
	}
	return "pre-" + string(operation), "post-" + string(operation)
}

// composeHooks lists the hooks of the run's two events and, if they are asked for, the chart's tests.
func (p *planning) composeHooks() error {
	content := p.subject()
	var events []string
	if !p.Options.NoHooks && content.Info.Status != record.Uninstalled {
		pre, post := hookEvents(p.Run.Operation)
		events = []string{pre, post}
	}
	if p.Options.Test {
		events = append(events, run.EventTest)
	}
	for _, event := range events {
		hooks, err := hooksOf(content, event)
		if err != nil {
			return err
		}
		if event == run.EventTest && !slices.ContainsFunc(hooks, bundle.Hook.Runs) {
			p.warn("nothing was tested, since the release has no test hooks")
		}
		p.rendered.Hooks = append(p.rendered.Hooks, hooks...)
	}
	return nil
}

// hooksOf lists a record's hooks for one event, in Helm's order: by weight, then by name.
func hooksOf(content *record.Release, event string) ([]bundle.Hook, error) {
	var hooks []bundle.Hook
	for i, stored := range content.Hooks {
		if !slices.Contains(stored.Events, helm.HookEvent(event)) {
			continue
		}
		parsed, err := manifest.Parse([]manifest.Document{{File: stored.Path, Text: stored.Manifest}})
		if err != nil {
			return nil, err
		}
		for _, one := range parsed {
			policies := deletePolicies(stored, manifest.RefOf(one.Object))
			hooks = append(hooks, bundle.Hook{
				Event:           event,
				Object:          one.Object,
				Index:           i,
				Template:        stored.Path,
				DeleteBefore:    slices.Contains(policies, helm.HookBeforeHookCreation),
				DeleteSucceeded: slices.Contains(policies, helm.HookSucceeded),
				DeleteFailed:    slices.Contains(policies, helm.HookFailed),
				ShowLog:         slices.Contains(stored.OutputLogPolicies, helm.HookOutputOnSucceeded),
			})
		}
	}
	slices.SortStableFunc(hooks, func(a, b bundle.Hook) int {
		x, y := content.Hooks[a.Index], content.Hooks[b.Index]
		return cmp.Or(cmp.Compare(x.Weight, y.Weight), cmp.Compare(x.Name, y.Name))
	})
	return hooks, nil
}

// deletePolicies are those that count. Helm never deletes a CRD, and data goes only if the chart says so.
func deletePolicies(hook *helm.Hook, ref object.Ref) []helm.HookDeletePolicy {
	switch {
	case ref.IsCRD():
		return nil
	case len(hook.DeletePolicies) == 0 && !ref.HoldsData():
		return []helm.HookDeletePolicy{helm.HookBeforeHookCreation}
	default:
		return hook.DeletePolicies
	}
}

func (p *planning) hookLabel(hook bundle.Hook) string {
	ref := manifest.RefOf(hook.Object)
	ref.Name = cmp.Or(ref.Name, hook.Object.GetGenerateName())
	return ref.Label(p.Run.Namespace)
}

// nameHooks gives each hook its step's ID and its digest.
func (p *planning) nameHooks() {
	uses := map[string]int{}
	for i := range p.rendered.Hooks {
		hook := &p.rendered.Hooks[i]
		ref := manifest.RefOf(hook.Object)
		name := hook.Event + "/" + p.hookLabel(*hook)
		uses[name]++
		hook.Step = name
		if uses[name] > 1 {
			hook.Step = fmt.Sprintf("%s#%d", name, uses[name])
		}
		hook.Digest = manifest.Digest(p.Run.ID, hook.Object)
		switch {
		case manifest.HoldsData(hook.Object) && hook.Deletes():
			p.warn("the delete policy of the hook %s deletes it, with its data", name)
		case ref.HoldsData() && !ref.IsCRD() && p.Run.Operation != release.Install:
			p.note(hook.Object, "the hook holds data, so it is kept and not recreated")
		}
	}
}

// spareObjects keeps a post hook from taking the release's object of the same name along when it is cleaned up.
func (p *planning) spareObjects() {
	objects := object.Set{}
	for _, entry := range p.rendered.Entries {
		objects[entry.Ref().Key()] = true
	}
	_, post := hookEvents(p.Run.Operation)
	for i, hook := range p.rendered.Hooks {
		if hook.Event == post && objects[manifest.RefOf(hook.Object).Key()] {
			p.rendered.Hooks[i].DeleteSucceeded = false
			p.note(hook.Object, "it is also a post hook, and stays as that hook makes it")
		}
	}
}

// compareHooks finds how the record's hooks differ from those of the revision that it replaces, whatever their events.
func (p *planning) compareHooks() {
	if p.Run.Operation == release.Uninstall {
		return
	}
	var before []diff.Part
	if current := p.past.current; current != nil && current.Info.Status == record.Deployed {
		before = diff.HooksOf(current)
	}
	if p.OnlyFixedHooks && p.BeforeFix != nil {
		before = diff.HooksOf(p.BeforeFix.Record)
	}
	after := diff.HooksOf(p.rendered.Record)
	p.setNamespaces(diff.ObjectsIn(before, after))
	p.hookChanges = diff.Changed(before, after, p.Run.Namespace)
	for _, change := range p.hookChanges {
		for i, hook := range p.rendered.Hooks {
			if change.After.Object != nil && manifest.RefOf(change.After.Object) == manifest.RefOf(hook.Object) {
				p.rendered.Hooks[i].Former = change.Before.Object
			}
		}
	}
}
