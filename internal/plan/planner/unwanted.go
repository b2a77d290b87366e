package planner

import (
	"slices"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// unwanted lists all that the release may have created and no longer wants. The newest word on an object counts.
func (p *planning) unwanted() []bundle.Stale {
	settled := p.wanted()
	var unwanted []bundle.Stale
	add := func(ref object.Ref, wave int) {
		ref, served := p.catalog.Served(ref)
		if served && !settled[ref.Key()] {
			settled[ref.Key()] = true
			unwanted = append(unwanted, bundle.Stale{Ref: ref, Wave: wave})
		}
	}
	for _, old := range slices.Backward(p.past.standing) {
		for _, entry := range p.entriesOf(old) {
			key := entry.Ref().Key()
			// An uninstall reads the policy from the record, as Helm does. Other runs read it from the live object.
			if p.Run.Operation == release.Uninstall && manifest.Kept(entry.Object) && !settled[key] {
				settled[key] = true
				p.warn("%s is kept, by its resource policy", p.label(entry.Object))
			}
			add(entry.Ref(), entry.Wave)
		}
	}
	if p.BeforeFix != nil {
		for _, entry := range p.BeforeFix.Entries {
			add(entry.Ref(), entry.Wave)
		}
	}
	for _, ref := range p.past.leftovers {
		add(ref, 0)
	}
	return unwanted
}

// wanted is the objects that the run brings. One that moves to crds/ or becomes a hook is still wanted.
func (p *planning) wanted() object.Set {
	wanted := object.SetOf(manifest.Refs(p.crds))
	for _, entry := range p.rendered.Entries {
		wanted[entry.Ref().Key()] = true
	}
	if p.Run.Operation == release.Uninstall {
		return wanted
	}
	for _, hook := range p.rendered.Hooks {
		wanted[manifest.RefOf(hook.Object).Key()] = true
	}
	return wanted
}

// entriesOf lists the objects of an earlier revision, each with the wave that it was applied in.
func (p *planning) entriesOf(old *record.Release) []bundle.Entry {
	if old.Info.Status == record.Uninstalled {
		return nil
	}
	parsed, _ := manifest.Parse(manifest.SplitRendered(old.Manifest)) // what cannot be read was never applied
	objects := manifest.Objects(parsed)
	p.setNamespaces(objects)
	places, err := manifest.Order(objects, p.Run.Namespace)
	if err != nil { // Helm does not check depends-on, and applies all in one wave
		places = make([]manifest.Place, len(objects))
	}
	entries := make([]bundle.Entry, len(objects))
	for i, o := range objects {
		entries[i] = bundle.Entry{Object: o, Place: places[i]}
	}
	return entries
}
