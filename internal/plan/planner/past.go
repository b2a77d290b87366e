package planner

import (
	"context"
	"errors"
	"slices"

	helm "helm.sh/helm/v4/pkg/release/v1"

	"github.com/belay/belay/internal/rules/object"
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
	// leftovers are objects that earlier runs meant to prune, and did not.
	leftovers []object.Ref
}

func (p *planning) readPast(ctx context.Context) (past, error) {
	records := record.For(p.Cluster, p.Run)
	heads := record.Standing(p.Revisions.Records, p.Run.Revision)
	found := past{standing: make([]*record.Release, len(heads))}
	err := parallel.Do(
		func() error {
			return parallel.Each(heads, func(i int, head record.Head) (err error) {
				found.standing[i], err = records.Get(ctx, head.Revision)
				return err
			})
		},
		func() (err error) {
			if p.Run.Operation == release.Rollback {
				found.target, err = records.Get(ctx, p.Target)
			}
			return err
		},
		func() (err error) {
			found.leftovers, err = p.readLeftovers(ctx)
			return err
		})
	if err != nil || len(heads) == 0 {
		return found, err
	}
	found.last = found.standing[len(heads)-1]
	found.current = found.last
	if heads[0].Status == record.Deployed {
		found.current = found.standing[0]
	}
	return found, nil
}

func (p *planning) readLeftovers(ctx context.Context) ([]object.Ref, error) {
	leftovers := make([][]object.Ref, len(p.Revisions.Journals))
	err := parallel.Each(p.Revisions.Journals, func(i int, head journal.Head) error {
		if !head.HasLeftovers {
			return nil
		}
		j, err := head.Store(p.Cluster, p.Run.Namespace).Read(ctx)
		if errors.Is(err, journal.ErrGone) {
			return nil
		}
		if err != nil {
			return err
		}
		leftovers[i] = j.Leftovers
		return nil
	})
	return slices.Concat(leftovers...), err
}

// subject is the record that the run is about: the one that it writes or, for an uninstall, the one that it removes.
func (p *planning) subject() *record.Release {
	switch {
	case p.Run.Operation != release.Uninstall:
		return p.rendered.Record
	case p.past.last == nil: // a first install has ended before its record, and left only a journal
		return &record.Release{Info: &helm.Info{}}
	default:
		return p.past.last
	}
}
