package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	helm "helm.sh/helm/v4/pkg/release/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// record writes the pending record.
func (s *session) record(ctx context.Context) (wait.Result, error) {
	// A fix replaces the record's manifest, so what the old one listed must be journaled first.
	if stale := staleRefs(s.rendered.Stale); len(stale) > 0 {
		if err := s.update(ctx, func(j *journal.Journal) { j.Leftovers = stale }); err != nil {
			return wait.Result{}, err
		}
	}
	base := s.shelf.Record(s.state.Revision - 1)
	if s.state.Operation == release.Uninstall {
		var err error
		if base.UID != "" && base.Status != record.Uninstalled {
			err = s.records().Mark(ctx, base, record.Uninstalling, s.state.Description())
		}
		return done(run.Outcome{RecordUID: string(base.UID)}), err
	}
	if base.Status.IsPending() {
		if err := s.records().Mark(ctx, base, record.Failed, "Left pending, and taken over by Belay"); err != nil {
			return wait.Result{}, err
		}
	}
	written, err := s.records().Put(ctx, s.content(pendingStatus(s.state.Operation), s.state.Description()), s.state.ID)
	if err != nil {
		return wait.Result{}, err
	}
	return done(run.Outcome{RecordUID: string(written.UID), Detail: fmt.Sprintf("revision %d", s.state.Revision)}), nil
}

// content is the run's record as it stands. The bundle's own copy is shared, and stays as it is.
func (s *session) content(status record.Status, description string) *record.Release {
	content, info := *s.rendered.Record, *s.rendered.Record.Info
	info.Status, info.Description, info.LastDeployed = status, description, time.Now()
	content.Info, content.Labels, content.Hooks = &info, s.rendered.Labels, nil
	for _, hook := range s.rendered.Record.Hooks {
		content.Hooks = append(content.Hooks, new(*hook))
	}
	for _, hook := range s.rendered.Hooks {
		if entry := s.journal.Hooks[hook.Key()]; entry.Result != "" {
			content.Hooks[hook.Index].LastRun = helm.HookExecution{StartedAt: entry.Started, CompletedAt: entry.Ended, Phase: helm.HookPhase(entry.Result)}
		}
	}
	return &content
}

// finish writes the final record, and retires the earlier ones.
func (s *session) finish(ctx context.Context) (wait.Result, error) {
	if s.state.Operation == release.Uninstall {
		return done(run.Outcome{}), s.finishUninstall(ctx)
	}
	description := map[release.Operation]string{
		release.Install: "Install complete", release.Upgrade: "Upgrade complete", release.Rollback: fmt.Sprintf("Rollback to %d", s.state.Target),
	}[s.state.Operation]
	description = cmp.Or(s.state.Options.Description, description) + s.state.Shortfall()
	own, records := s.shelf.Own(s.state), s.records()
	if own.UID == "" {
		return wait.Result{}, record.ErrReplaced
	}
	deployed := parallel.Begin(func() (struct{}, error) {
		return struct{}{}, records.Replace(ctx, own, s.content(record.Deployed, description))
	})
	excess := 0
	if limit := s.state.Options.HistoryMax; limit > 0 {
		excess = len(s.shelf.Records) - limit
	}
	// An earlier revision is read meanwhile, and retired only once this one stands.
	return done(run.Outcome{}), parallel.Each(s.shelf.Records, func(i int, head record.Head) error {
		var supersede func() error
		if i >= excess && head.UID != own.UID && head.Status == record.Deployed {
			supersede = records.Edit(ctx, head, func(content *record.Release) { content.Info.Status = record.Superseded })
		}
		switch _, err := deployed(); {
		case err != nil, head.UID == own.UID:
			return err
		case i < excess:
			return records.Delete(ctx, head)
		case supersede != nil:
			if err := supersede(); !errors.Is(err, record.ErrReplaced) {
				return err
			}
		}
		return nil
	})
}

func (s *session) finishUninstall(ctx context.Context) error {
	records, heads := s.records(), s.shelf.Records
	if len(heads) == 0 {
		return nil
	}
	// The newest goes last, so that a run that is cut short here still knows its release.
	err := parallel.Each(heads[:len(heads)-1], func(_ int, head record.Head) error {
		if !s.state.Options.KeepHistory {
			return records.Delete(ctx, head)
		} else if head.Status == record.Deployed {
			return records.Mark(ctx, head, record.Superseded, "")
		}
		return nil
	})
	if err != nil {
		return err
	} else if !s.state.Options.KeepHistory && !journal.InRecord(s.state) { // a journal's host goes once the end is journaled
		return records.Delete(ctx, s.shelf.Last())
	}
	return records.Change(ctx, s.shelf.Last(), func(content *record.Release) {
		content.Info.Status, content.Info.Deleted = record.Uninstalled, time.Now()
		content.Info.Description = cmp.Or(s.state.Options.Description, "Uninstallation complete") + s.state.Shortfall()
	})
}

// syncRecord shows the run's phase to Helm: pending while it moves, and failed while it is held, so that Helm is not locked out.
func (s *session) syncRecord(ctx context.Context) error {
	own, wanted := s.shelf.Own(s.state), pendingStatus(s.state.Operation)
	if !s.state.Phase.Moving() {
		wanted = record.Failed
	}
	uninstalling := s.state.Operation == release.Uninstall
	if prune := s.state.Step("prune"); wanted == record.Failed && uninstalling && s.state.LastGood == own.Revision && (prune == nil || prune.Attempts == 0) {
		wanted = record.Deployed // nothing has been deleted, so the revision stands as it did
	}
	finished := own.Status == record.Deployed && !uninstalling || own.Status == record.Uninstalled
	if own.UID == "" || finished || own.Status == wanted && !s.state.Phase.Ended() {
		return nil
	}
	if err := s.records().Mark(ctx, own, wanted, text.Cap(s.state.Description(), 1000)); err != nil {
		return err
	}
	return s.look(ctx) // a later write starts from the record as listed
}

func pendingStatus(operation release.Operation) record.Status {
	if operation == release.Uninstall {
		return record.Uninstalling
	}
	return record.Status("pending-" + operation)
}
