// Package revision has the two steps that write Helm's release Secret. The step "record" creates it as pending, and
// "finish" marks it as deployed. Package record has the rules for what they write.
package revision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	helm "helm.sh/helm/v4/pkg/release/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// Input is a run and its release's records.
type Input struct {
	Run     run.Ref
	Records record.Store
	// Revisions is a recent index of the release.
	Revisions journal.RevisionIndex
	Rendered  *bundle.Rendered
	// Hooks are the journal's entries, by the hook's key.
	Hooks map[string]journal.HookRun
	// Steps are the run's. Only they tell of a supporting hook, which has no entry.
	Steps       []run.Step
	Description string
	ChartDigest string
}

// Begun is the record that a run writes to from now on.
type Begun struct {
	RecordUID string
	Detail    string
}

// Begin writes the pending record or, for an uninstall, marks the one that it removes.
func Begin(ctx context.Context, in Input, writer journal.Writer) (Begun, error) {
	// A fix replaces the record's manifest, so what the old one listed must be journaled first.
	if stale := in.Rendered.StaleRefs(); len(stale) > 0 {
		if _, err := writer.Update(ctx, func(j *journal.Journal) { j.Leftovers = stale }); err != nil {
			return Begun{}, err
		}
	}
	base := in.Revisions.Record(in.Run.Revision - 1)
	if in.Run.Operation == release.Uninstall {
		begun := Begun{RecordUID: string(base.UID)}
		if !base.IsInstalled() {
			return begun, nil
		}
		return begun, in.Records.Mark(ctx, base, record.Uninstalling, in.Description)
	}
	if base.Status.IsPending() {
		if err := in.Records.Mark(ctx, base, record.Failed, "Left pending, and taken over by Belay"); err != nil {
			return Begun{}, err
		}
	}
	pending := in.content(record.PendingStatus(in.Run.Operation))
	marks := record.Marks{Run: in.Run.ID, ChartDigest: in.ChartDigest, FromHelm3: in.Rendered.FromHelm3}
	written, err := in.Records.Put(ctx, pending, marks)
	if err != nil {
		return Begun{}, err
	}
	return Begun{RecordUID: string(written.UID), Detail: fmt.Sprintf("revision %d", in.Run.Revision)}, nil
}

// Update writes the pending record again, with the hooks' results so far.
func Update(ctx context.Context, in Input) error {
	return in.Records.Replace(ctx, in.Revisions.OwnRecord(in.Run), in.content(record.PendingStatus(in.Run.Operation)))
}

// content is the run's record as it stands.
func (in Input) content(status record.Status) *record.Release {
	hookRuns := map[int]helm.HookExecution{}
	for _, hook := range in.Rendered.Hooks {
		if execution, ran := in.execution(hook); ran {
			hookRuns[hook.Index] = execution
		}
	}
	return record.Stamped(in.Rendered.Record, record.Stamp{
		Status:      status,
		Description: in.Description,
		Time:        time.Now(),
		Labels:      in.Rendered.Labels,
		HookRuns:    hookRuns,
	})
}

func (in Input) execution(hook bundle.Hook) (_ helm.HookExecution, ran bool) {
	if entry := in.Hooks[hook.Key()]; entry.Result != "" {
		phase := helm.HookPhase(entry.Result)
		return helm.HookExecution{StartedAt: entry.Started, CompletedAt: entry.Ended, Phase: phase}, true
	}
	isDone := func(step run.Step) bool { return step.ID == hook.Step && step.State == release.StepDone }
	now := time.Now()
	execution := helm.HookExecution{StartedAt: now, CompletedAt: now, Phase: helm.HookPhaseSucceeded}
	return execution, slices.ContainsFunc(in.Steps, isDone)
}

// Finish writes the final record, and retires the earlier ones.
func Finish(ctx context.Context, in Input, options release.Options) error {
	if in.Run.Operation == release.Uninstall {
		return in.finishUninstall(ctx, options.KeepHistory)
	}
	own := in.Revisions.OwnRecord(in.Run)
	if !own.Exists() {
		return record.ErrReplaced
	}
	// Earlier revisions are read meanwhile, and retired only once this one stands.
	deployed := sync.OnceValue(func() error { return in.Records.Replace(ctx, own, in.content(record.Deployed)) })
	retirement := record.RetireAfterDeploy(in.Revisions.Records, own, options.HistoryMax)
	if in.Run.Operation == release.Install {
		retirement = record.RetireAfterInstall(in.Revisions.Records, own, options.HistoryMax)
	}
	return parallel.Do(deployed, func() error { return in.retire(ctx, retirement, deployed) })
}

func (in Input) finishUninstall(ctx context.Context, keepHistory bool) error {
	all := in.Revisions.Records
	if len(all) == 0 {
		return nil
	}
	// The newest goes last, so that a run that is cut short here still knows its release.
	earlier := all[:len(all)-1]
	atOnce := func() error { return nil }
	if err := in.retire(ctx, record.RetireAfterUninstall(earlier, keepHistory), atOnce); err != nil {
		return err
	}
	newest := in.Revisions.LastRecord()
	if keepHistory || journal.InRecord(in.Run) { // a record that has the journal goes once the end is journaled
		return in.Records.Mark(ctx, newest, record.Uninstalled, in.Description)
	}
	return in.Records.Delete(ctx, newest)
}

// retire writes nothing before ready has returned nil.
func (in Input) retire(ctx context.Context, retirement record.Retirement, ready func() error) error {
	return parallel.All(
		func() error {
			return parallel.Each(retirement.Delete, func(_ int, head record.Head) error {
				if err := ready(); err != nil {
					return err
				}
				return in.Records.Delete(ctx, head)
			})
		},
		func() error {
			return parallel.Each(retirement.Supersede, func(_ int, head record.Head) error {
				return in.supersede(ctx, head, ready)
			})
		})
}

func (in Input) supersede(ctx context.Context, head record.Head, ready func() error) error {
	draft, err := in.Records.Open(ctx, head)
	if errors.Is(err, record.ErrReplaced) { // it is no longer there to claim that it is deployed
		return nil
	}
	if err != nil {
		return err
	}
	if err := ready(); err != nil {
		return err
	}
	draft.Content.Info.Status = record.Superseded
	return in.Records.Save(ctx, draft)
}
