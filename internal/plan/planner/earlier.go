package planner

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// readEarlier reads the objects of the standing revisions.
func (p *planning) readEarlier(ctx context.Context) error {
	for _, old := range p.past.standing {
		entries, err := p.entriesOf(ctx, old)
		if err != nil {
			return err
		}
		p.earlier = append(p.earlier, entries)
	}
	return nil
}

// recallEarlier gives each entry the manifests that it has had.
func (p *planning) recallEarlier() {
	entries := map[object.Key]*bundle.Entry{}
	for i, entry := range p.rendered.Entries {
		entries[entry.Ref().Key()] = &p.rendered.Entries[i]
	}
	for _, old := range slices.Concat(p.earlier...) {
		if entry := entries[old.Ref().Key()]; entry != nil {
			p.addEarlier(entry, old.Object)
		}
	}
	if p.BeforeFix == nil {
		return
	}
	p.earlier = append(p.earlier, p.BeforeFix.Entries)
	for _, old := range p.BeforeFix.Entries {
		entry := entries[old.Ref().Key()]
		if entry == nil {
			continue
		}
		for _, applied := range append(slices.Clone(old.Former), old.Object) {
			entry.AddEarlier(applied)
		}
	}
}

// addEarlier takes a manifest from a record, and puts it in the form in which it was applied.
func (p *planning) addEarlier(entry *bundle.Entry, recorded manifest.Object) {
	if dropped := manifest.DroppedTexts(recorded, entry.Object); len(dropped) > 0 {
		p.noteRevoked(entry.Object, dropped)
	}
	manifest.Tidy(recorded)
	manifest.Mark(recorded, p.Run.Release, p.Run.Namespace)
	entry.AddEarlier(recorded)
}

// entriesOf lists the objects of an earlier revision, each with the wave that it was applied in.
func (p *planning) entriesOf(ctx context.Context, old *record.Release) ([]bundle.Entry, error) {
	if old.Info.Status == record.Uninstalled {
		return nil, nil
	}
	objects, err := p.findGenerated(ctx, p.objectsOf(old))
	if err != nil {
		return nil, err
	}
	ordered, err := manifest.Order(objects, p.Run.Namespace)
	if err != nil { // Helm does not check depends-on, and applies all in one wave
		ordered.Places = make([]manifest.Place, len(objects))
	}
	entries := make([]bundle.Entry, len(objects))
	for i, o := range objects {
		entries[i] = bundle.Entry{Object: o, Place: ordered.Places[i]}
	}
	return entries, nil
}

// objectsOf reads an earlier revision's manifest, and names each document of it that cannot be read.
func (p *planning) objectsOf(old *record.Release) []manifest.Object {
	documents := manifest.SplitRendered(old.Manifest)
	parsed, err := manifest.Parse(documents)
	if err != nil {
		parsed = nil
		for _, document := range documents {
			some, err := manifest.Parse([]manifest.Document{document})
			if err != nil {
				p.warn(
					"revision %d has a document that cannot be read, so nothing of it is deleted: %v",
					old.Version,
					err,
				)
			}
			parsed = append(parsed, some...)
		}
	}
	for _, one := range parsed {
		if one.InKeptList && p.Run.Operation == release.Uninstall {
			manifest.Keep(one.Object)
		}
	}
	objects := manifest.Objects(parsed)
	p.setNamespaces(objects)
	return objects
}

// unmarkedRule says whether a live object that has no marks of ownership is the release's all the same. It is if the
// deployed revision has applied it, or if Helm has written it and the release has had it as an object or a hook.
// What the rule needs is read only once such an object turns up.
func (p *planning) unmarkedRule(ctx context.Context) func(live manifest.Object) (bool, error) {
	everHad := sync.OnceValue(p.everHad)
	deployed := sync.OnceValues(func() (object.Set, error) { return p.deployedObjects(ctx) })
	return func(live manifest.Object) (bool, error) {
		key := manifest.RefOf(live).Key()
		if !everHad()[key] {
			return false, nil
		}
		if fields.OwnersOf(live).IncludeRelease() {
			return true, nil
		}
		applied, err := deployed()
		return applied[key], err
	}
}

// everHad is the objects and the hooks of the standing revisions, and of the plan before a fix.
func (p *planning) everHad() object.Set {
	var objects []manifest.Object
	for _, old := range p.past.standing {
		for _, hook := range old.Hooks {
			parsed, _ := manifest.Parse([]manifest.Document{{Text: hook.Manifest}}) // what cannot be read never ran
			objects = append(objects, manifest.Objects(parsed)...)
		}
	}
	p.setNamespaces(objects)
	for _, entry := range slices.Concat(p.earlier...) {
		objects = append(objects, entry.Object)
	}
	if p.BeforeFix != nil {
		for _, hook := range p.BeforeFix.Hooks {
			objects = append(objects, hook.Object)
		}
	}
	return object.SetOf(manifest.Refs(objects))
}

// deployedObjects is those of the deployed revision, but for any that its run did not apply.
func (p *planning) deployedObjects(ctx context.Context) (object.Set, error) {
	applied := object.Set{}
	if p.past.current == nil || p.past.current.Info.Status != record.Deployed {
		return applied, nil
	}
	for _, entry := range p.earlier[0] {
		applied[entry.Ref().Key()] = true
	}
	madeBy := p.Revisions.Record(p.past.current.Version).Run
	i := slices.IndexFunc(p.Revisions.Journals, func(head journal.Head) bool { return head.Run == madeBy })
	if i < 0 {
		return applied, nil
	}
	j, err := p.Revisions.Journals[i].Store(p.Cluster, p.Run.Namespace).Read(ctx)
	if errors.Is(err, journal.ErrGone) {
		return applied, nil
	}
	if err != nil {
		return nil, err
	}
	for _, ref := range j.State.Objects.Having(run.WriteSkipped, run.Withheld) {
		delete(applied, ref.Key())
	}
	return applied, nil
}
