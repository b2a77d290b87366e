package activities

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
)

// session is one activity's access to its run.
type session struct {
	*activities
	task    run.Task
	state   run.State
	cluster *kube.Cluster
	store   *journal.Store
	reports *reporter

	// began is when the step's timeout began to run.
	began time.Time
	// journal and shelf are as the session last saw them.
	journal *journal.Journal
	shelf   journal.RevisionIndex
	// rendered is nil until the run is prepared.
	rendered *bundle.Rendered
	// written is what an apply has got through, so that a retry goes on from there.
	written map[object.Key]bool
	// tries counts the tries at the step that have ended.
	tries int
}

// overtaken means that the release has moved on without the run.
type overtaken string

func (o overtaken) Error() string { return string(o) }

func (a *activities) open(task run.Task) (*session, error) {
	s := &session{activities: a, task: task, state: task.State, written: map[object.Key]bool{}}
	var err error
	if s.cluster, err = a.host.Cluster(s.state.Namespace, s.state.Claim); err == nil {
		s.useJournal()
	}
	return s, err
}

func (s *session) useJournal() {
	key := fmt.Sprintf("%p/%s", s.cluster, s.state.Claim.JournalUID)
	store := journal.For(s.cluster, s.state)
	if known, found, _ := s.journals.PeekOrAdd(key, store); found && s.state.Claim.JournalUID != "" {
		store = known
	}
	s.store = store
}

func (s *session) step() run.Step { return *s.state.Step(s.task.Step) }

func (s *session) bundleStore() bundle.Store { return bundle.Store{Cluster: s.cluster, State: s.state} }

func (s *session) records() record.Store {
	return record.Store{Cluster: s.cluster, Namespace: s.state.Namespace, Release: s.state.Release}
}

func (s *session) mask() text.Mask {
	if s.rendered == nil {
		return text.Mask{}
	}
	return s.rendered.Mask()
}

func (s *session) update(ctx context.Context, edit func(*journal.Journal)) error {
	written, err := s.store.Update(ctx, s.state, edit)
	if err == nil {
		s.journal = written
	}
	return err
}

func (s *session) writeState(ctx context.Context) error {
	return s.update(ctx, func(j *journal.Journal) { j.Set(s.state) })
}

func (s *session) look(ctx context.Context) (err error) {
	s.shelf, err = journal.ListRevisions(ctx, s.cluster, s.state.Namespace, s.state.Release)
	return err
}

func (s *session) loadBundle(ctx context.Context) (err error) {
	digest := s.state.Plan.Bundle
	if digest == "" || s.rendered != nil {
		return nil
	}
	var found bool
	if s.rendered, found = s.bundles.Get(digest); !found {
		if s.rendered, err = bundle.Get[bundle.Rendered](ctx, s.bundleStore(), digest); err == nil {
			s.bundles.Add(digest, s.rendered)
		}
	}
	return err
}
