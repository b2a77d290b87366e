package planner

import (
	"context"
	"errors"
	"slices"

	helm "helm.sh/helm/v4/pkg/release/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/apply"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// past is what earlier revisions left behind.
type past struct {
	// standing holds the revisions whose objects may exist: the deployed one and all that failed since, oldest first.
	standing []*record.Release
	// current is the revision whose values an upgrade reuses, last is the newest, and target is a rollback's.
	current, last, target *record.Release
	leftovers             []object.Ref
}

func readPast(ctx context.Context, cluster *kube.Cluster, state run.State, shelf journal.RevisionIndex) (past, error) {
	heads := slices.DeleteFunc(slices.Clone(shelf.Records), func(head record.Head) bool { return head.Revision >= state.Revision })
	from := 0
	for i, head := range heads {
		if head.Status == record.Deployed || head.Status == record.Uninstalled {
			from = i
		}
	}
	heads = heads[from:]
	p := past{standing: make([]*record.Release, len(heads))}
	store := record.Store{Cluster: cluster, Namespace: state.Namespace, Release: state.Release}
	leftovers := make([][]object.Ref, len(shelf.Journals))
	err := parallel.Do(func() error {
		return parallel.Each(heads, func(i int, head record.Head) (err error) {
			p.standing[i], err = store.Get(ctx, head.Revision)
			return err
		})
	}, func() (err error) {
		if state.Operation == release.Rollback {
			p.target, err = store.Get(ctx, state.Target)
		}
		return err
	}, func() error {
		return parallel.Each(shelf.Journals, func(i int, head journal.Head) error {
			if !head.HasLeftovers {
				return nil
			}
			j, err := head.Store(cluster, state.Namespace).Read(ctx)
			if err == nil {
				leftovers[i] = j.Leftovers
			} else if !errors.Is(err, journal.ErrGone) {
				return err
			}
			return nil
		})
	})
	if p.leftovers = slices.Concat(leftovers...); err == nil && len(heads) > 0 {
		p.last = p.standing[len(heads)-1]
		if p.current = p.last; heads[0].Status == record.Deployed {
			p.current = p.standing[0]
		}
	}
	return p, err
}

// subject is the record that a run is about: the one that it writes or, for an uninstall, the one that it removes.
func (p past) subject(state run.State, written *record.Release) *record.Release {
	switch {
	case state.Operation != release.Uninstall:
		return written
	case p.last == nil: // a first install has ended before its record, and left only a journal
		return &record.Release{Info: &helm.Info{}}
	}
	return p.last
}

// staleCandidates lists all that the release may have created and no longer wants.
func (p *preparation) staleCandidates() []bundle.Stale {
	seen := object.Set{}
	for _, entry := range p.rendered.Entries {
		seen[entry.Ref().Key()] = true
	}
	for _, o := range p.crds { // an object that moves to crds/ or becomes a hook is still wanted
		seen[manifest.RefOf(o).Key()] = true
	}
	for _, hook := range p.rendered.Hooks {
		if p.State.Operation != release.Uninstall {
			seen[manifest.RefOf(hook.Object).Key()] = true
		}
	}
	var candidates []bundle.Stale
	add := func(ref object.Ref, wave int) {
		ref, served := p.catalog.Served(ref)
		if served && !seen[ref.Key()] {
			seen[ref.Key()], candidates = true, append(candidates, bundle.Stale{Ref: ref, Wave: wave})
		}
	}
	for _, old := range slices.Backward(p.past.standing) {
		if old.Info.Status == record.Uninstalled {
			continue
		}
		parsed, _ := manifest.Parse(manifest.SplitRendered(old.Manifest)) // what cannot be read was never applied
		objects := manifest.Objects(parsed)
		p.scope(objects)
		places, err := manifest.Order(objects, p.State.Namespace)
		for i, o := range objects {
			switch ref := manifest.RefOf(o); {
			case p.State.Operation == release.Uninstall && manifest.Kept(o):
				if !seen[ref.Key()] {
					p.warnings = append(p.warnings, ref.Label(p.State.Namespace)+" is kept, by its resource policy")
				}
				seen[ref.Key()] = true
			case err != nil:
				add(ref, 0)
			default:
				add(ref, places[i].Wave)
			}
		}
	}
	if p.Earlier != nil {
		for _, entry := range p.Earlier.Entries {
			add(entry.Ref(), entry.Wave)
		}
	}
	for _, ref := range p.past.leftovers {
		add(ref, 0)
	}
	return candidates
}

// checkStale finds which candidates are there, and are the release's to delete.
func (p *preparation) checkStale(ctx context.Context) ([]effect, error) {
	candidates := slices.DeleteFunc(p.staleCandidates(), func(stale bundle.Stale) bool {
		return stale.Is("", "Namespace") && stale.Name == p.State.Namespace // the run's own journal lives in it
	})
	lives := make([]manifest.Object, len(candidates))
	err := parallel.Each(candidates, func(i int, stale bundle.Stale) error {
		live, err := apply.Get(ctx, p.Cluster, stale.Ref)
		if err == nil && p.dryRun.Prunable(live) {
			if lives[i] = live; !p.State.Options.NoPreflight {
				err = apply.Delete(ctx, p.Cluster, live, meta.DeleteOptions{DryRun: []string{meta.DryRunAll}})
			}
		}
		return p.triage(stale.Ref, err)
	})
	var effects []effect
	for i, live := range lives {
		if live != nil {
			p.rendered.Stale, effects = append(p.rendered.Stale, candidates[i]), append(effects, effect{action: release.Delete, before: live})
		}
	}
	return effects, err
}
