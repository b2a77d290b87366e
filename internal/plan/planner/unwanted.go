package planner

import (
	"slices"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// unwanted lists all that the release may have created and no longer wants. The newest word on an object counts.
func (p *planning) unwanted() []bundle.Stale {
	settled := object.Set{}
	for _, entry := range p.rendered.Entries {
		settled[entry.Ref().Key()] = true
	}
	moved := p.moved()
	var unwanted []bundle.Stale
	for _, old := range p.candidates() {
		ref, served := p.catalog.Served(old.Ref())
		if settled[ref.Key()] {
			continue
		}
		settled[ref.Key()] = true
		switch {
		case moved[ref.Key()]:
			p.note(old.Object, "not pruned, since it is now a hook or in crds/")
		// An uninstall reads the policy from the record, as Helm does. Other runs read it from the live object.
		case p.Run.Operation == release.Uninstall && manifest.KeptByUninstall(old.Object):
			p.note(old.Object, "kept, by its resource policy")
		case !served && !p.catalog.Unavailable(ref):
			p.note(old.Object, "assumed to be gone, since the cluster does not serve its kind")
		default:
			unwanted = append(unwanted, p.stale(old, ref))
		}
	}
	return unwanted
}

// candidates lists the objects of the earlier revisions, newest first, and then those that earlier runs did not prune.
func (p *planning) candidates() []bundle.Entry {
	var candidates []bundle.Entry
	for _, entries := range slices.Backward(p.earlier) {
		candidates = append(candidates, entries...)
	}
	for _, ref := range p.past.leftovers {
		candidates = append(candidates, bundle.Entry{Object: manifest.Stub(ref)})
	}
	return candidates
}

// moved is the objects that the run brings, but not as part of the release.
func (p *planning) moved() object.Set {
	moved := object.SetOf(manifest.Refs(p.crds))
	if p.Run.Operation == release.Uninstall {
		return moved
	}
	for _, hook := range p.rendered.Hooks {
		moved[manifest.RefOf(hook.Object).Key()] = true
	}
	return moved
}

// stale is an earlier entry as one to prune, at an API version that ref gives.
func (p *planning) stale(old bundle.Entry, ref object.Ref) bundle.Stale {
	setsItsCount := func(entry bundle.Entry) bool {
		return manifest.Scales(old.Object, entry.Ref()) && manifest.Replicas(entry.Object) != nil
	}
	return bundle.Stale{
		Ref:       ref,
		Wave:      old.Wave,
		Scales:    manifest.IsAutoscaler(old.Object) && slices.ContainsFunc(p.rendered.Entries, setsItsCount),
		HostPorts: manifest.HostPorts(old.Object),
		Claims:    manifest.Claims(old.Object),
	}
}
