package planner

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/belay/belay/internal/plan/preflight"
	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// noteStatuses gives each custom resource that the run affects its status from before, so that a wait can tell an old
// "ready" from a new one. effects has one for each entry.
func (p *planning) noteStatuses(ctx context.Context, effects []preflight.Effect) {
	leftUnchecked := sync.OnceValue(func() object.Set {
		standing := record.Standing(p.Revisions.Records, p.Run.Revision)
		refs, err := p.Revisions.ReadUnchecked(ctx, p.Cluster, p.Run.Namespace, standing)
		logs.Dropped(ctx, "reading what earlier runs have left unchecked", err)
		return object.SetOf(refs)
	})
	restarted := object.Set{}
	for _, effect := range effects {
		if effect.Action != "" && changesPods(effect) {
			restarted[manifest.RefOf(effect.After).Key()] = true
		}
	}
	earlier := map[object.Key]readiness.Before{}
	if p.BeforeFix != nil {
		for _, entry := range p.BeforeFix.Entries {
			earlier[entry.Ref().Key()] = entry.Before
		}
	}
	for i, effect := range effects {
		entry := &p.rendered.Entries[i]
		live := effect.Before
		if live == nil || !health.IsCustom(entry.Ref()) || effect.Action == release.Replace {
			continue
		}
		entry.Before = earlier[entry.Ref().Key()] // the plan before a fix may have been applied
		followed := readiness.Followed(live)
		switch at := slices.IndexFunc(followed, func(ref object.Ref) bool { return restarted[ref.Key()] }); {
		case at >= 0:
			entry.Before = readiness.Following(live, followed[at])
		case entry.Before.Follows == "" && readiness.MayBeStale(live) && leftUnchecked()[entry.Ref().Key()]:
			entry.Before = readiness.BeforeOf(live)
			entry.Before.Generation-- // the change that its status has not answered is still to be answered
		case effect.Action == release.Update && entry.Before.Follows == "":
			generation := cmp.Or(entry.Before.Generation, live.GetGeneration())
			entry.Before = readiness.BeforeOf(live)
			entry.Before.Generation = generation
		}
	}
}

// changesPods reports whether an effect changes a pod template, or the data that a pod reads.
func changesPods(effect preflight.Effect) bool {
	before, after := effect.Before, effect.After
	if before == nil {
		return false
	}
	return !reflect.DeepEqual(manifest.PodTemplate(before), manifest.PodTemplate(after)) ||
		!reflect.DeepEqual(before.Object["data"], after.Object["data"])
}
