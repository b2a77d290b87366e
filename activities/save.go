package activities

import (
	"cmp"
	"context"
	"errors"

	"go.temporal.io/sdk/activity"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/hooks"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// save journals a state between steps, and brings back the requests that wait. For a hold or an ending it also does what must be
// done before anyone is shown it.
func (a *activities) save(ctx context.Context, state run.State) (run.Outcome, error) {
	if outcome, final := endOf(checkExecution(ctx, state.Claim.Execution)); final {
		return outcome, nil
	}
	s, err := a.open(run.Task{State: state})
	switch {
	case err != nil:
	case state.Phase.Ended():
		if err = s.end(ctx); errors.Is(err, journal.ErrGone) {
			return run.Outcome{Verdict: run.Done}, nil // as after an uninstall: there is nothing left to write to
		}
	case state.Phase.Held():
		err = s.hold(ctx)
	default:
		err = s.writeState(ctx)
	}
	if errors.Is(err, journal.ErrBehind) { // saves can overtake each other, so only the workflow can tell what this means
		return run.Outcome{Verdict: run.Behind, Detail: err.Error()}, nil
	}
	if outcome, final := endOf(err); final {
		return outcome, nil
	}
	if err != nil {
		return run.Outcome{}, err
	}
	return run.Outcome{Verdict: run.Done, Requests: s.journal.Waiting()}, nil
}

// hold lets Helm in before the journal says that the run is held, so that a crash in between never leaves a held run with a lock.
func (s *session) hold(ctx context.Context) error {
	if err := s.releaseRecord(ctx); err != nil {
		return err
	}
	if why := s.shelf.Overtaken(s.state); why != "" {
		return overtaken(why)
	}
	return s.conclude(ctx, s.state.Hold.ID)
}

func (s *session) releaseRecord(ctx context.Context) error {
	if err := s.checkOwner(ctx, func(*journal.Journal) {}); err != nil || s.shelf.Overtaken(s.state) != "" {
		return err
	}
	return s.syncRecord(ctx)
}

func (s *session) end(ctx context.Context) error {
	succeeded := s.state.Phase == release.Succeeded
	if !succeeded {
		if err := s.releaseRecord(ctx); err != nil {
			return err
		}
	}
	if succeeded || s.state.RecordUID != "" {
		_ = s.loadBundle(ctx) // it is gone if an earlier attempt got further than this
	}
	if !succeeded && s.rendered != nil && s.shelf.Overtaken(s.state) == "" {
		s.cleanUpHooks(ctx)
	}
	chunks := parallel.Begin(func() ([]meta.PartialObjectMetadata, error) { return s.bundleStore().Chunks(ctx) })
	if err := s.conclude(ctx, string(s.state.Phase), func(ctx context.Context) error {
		listed, err := chunks()
		return cmp.Or(err, s.bundleStore().Delete(ctx, listed))
	}); err != nil {
		return err
	}
	s.bundles.Remove(s.state.Plan.Bundle)
	keepsRecords := s.state.Options.KeepHistory && s.state.RecordUID != ""
	if !succeeded || s.state.Operation != release.Uninstall || keepsRecords {
		return nil
	}
	return s.clearJournals(ctx)
}

// clearJournals ends an uninstall. The garbage collector would clear most of them too, but only some time after the command has returned.
func (s *session) clearJournals(ctx context.Context) error {
	if err := s.look(ctx); err != nil {
		return err
	}
	switch last := s.shelf.Last(); {
	case journal.InRecord(s.state) && string(last.UID) == s.state.BaseUID:
		if err := s.records().Delete(ctx, last); err != nil {
			return err
		}
	case last.UID != "": // a new release has the name already
		return nil
	}
	return parallel.Each(s.shelf.Journals, func(_ int, head journal.Head) error {
		if !head.Phase.Ended() {
			return nil
		}
		return head.Store(s.cluster, s.state.Namespace).Delete(ctx)
	})
}

// cleanUpHooks honours the delete policies that waited for the hold to be answered. What it cannot delete, the next run's hooks will.
func (s *session) cleanUpHooks(ctx context.Context) {
	j, err := s.store.Read(ctx)
	if err != nil {
		return
	}
	runner := hooks.Runner{Waiter: wait.Waiter{Cluster: s.cluster, State: s.state}}
	for _, step := range s.state.Steps {
		if step.Kind == run.KindCleanup && step.State != release.StepDone {
			_ = runner.Cleanup(ctx, step.Event, s.rendered, j.Hooks)
		}
	}
}

// conclude journals a hold or an ending, and then announces it, once.
func (s *session) conclude(ctx context.Context, occasion string, also ...func(context.Context) error) error {
	fresh := false
	err := s.update(ctx, func(j *journal.Journal) {
		j.Set(s.state)
		if s.state.Phase.Ended() {
			j.Parts = nil
		}
		fresh, j.Announced = j.Announced != occasion, occasion
		if s.state.Phase == release.Succeeded && s.rendered != nil && s.rendered.Record != nil {
			j.Notes = text.Cap(text.Clean(s.rendered.Record.Info.Notes), 64<<10)
		}
	})
	if err != nil {
		return err
	}
	var jobs []func() error
	for _, job := range also {
		jobs = append(jobs, func() error { return job(ctx) })
	}
	if fresh {
		jobs = append(jobs, func() error { s.announce(ctx); return nil })
	}
	return parallel.Do(jobs...)
}

// announce never fails a run.
func (s *session) announce(ctx context.Context) {
	status, kind := s.state.Status(), core.EventTypeWarning
	if status.Phase == release.Succeeded || status.Phase == release.AwaitingApproval {
		kind = core.EventTypeNormal
	}
	s.host.Announced(status)
	err := parallel.All(func() error {
		return notify.Event(ctx, s.cluster, s.state, kind, string(status.Phase), notify.Summary(status))
	}, func() error {
		if hook := cmp.Or(s.journal.Notify, s.host.Webhook()); hook.URL != "" {
			return notify.Post(ctx, s.cluster.Caller.Transport(), hook, status, s.host.Link(status))
		}
		return nil
	})
	if err != nil {
		activity.GetLogger(ctx).Warn("A notification failed", "release", s.state.Release, "error", err)
	}
}
