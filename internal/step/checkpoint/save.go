package checkpoint

import (
	"context"
	"errors"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/apply"
	"github.com/belay/belay/internal/step/hooks"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const longestNotes = 64 << 10

// Saver journals a state between steps. For a hold or an ending, it also does what must be done before anyone is shown
// that.
type Saver struct {
	Run
	// Rendered reads the run's bundle. That is nil before the run is prepared.
	Rendered func(context.Context) (*bundle.Rendered, error)
	// Webhook chooses where notifications go, given the run's own. It has no URL if they go nowhere.
	Webhook func(own release.Webhook) release.Webhook
	// Announce tells people of a hold or an ending. It is called once for each. It passes the result of each try at the
	// webhook to onTry, also after it has returned, and fails if the webhook has not been told by then.
	Announce func(_ context.Context, _ release.Status, _ release.Webhook, onTry func(context.Context, error)) error
}

// Saved is what a save has found out.
type Saved struct {
	// Inbox has the commands that wait in the journal.
	Inbox []run.Command
	// Warnings are for the status of a run that has left no journal to have them.
	Warnings []string
}

// Save journals the state.
func (s Saver) Save(ctx context.Context) (Saved, error) {
	var j *journal.Journal
	var saved Saved
	var err error
	switch {
	case s.State.Phase.Held():
		j, err = s.saveHold(ctx)
	case s.State.Phase.Ended():
		j, saved.Warnings, err = s.saveEnding(ctx)
		if errors.Is(err, journal.ErrGone) {
			return Saved{}, nil // as after an uninstall: there is nothing left to write to
		}
	default:
		j, err = s.saveProgress(ctx)
	}
	if err != nil {
		return Saved{}, err
	}
	saved.Inbox = j.Waiting()
	return saved, nil
}

func (s Saver) saveProgress(ctx context.Context) (*journal.Journal, error) {
	j, err := s.Journal.Update(ctx, func(j *journal.Journal) { j.Set(s.State) })
	if err == nil {
		s.auditSaved(ctx, j)
	}
	return j, err
}

// saveHold lets Helm in before the journal says that the run is held, so that a crash in between never leaves a held
// run with a lock.
func (s Saver) saveHold(ctx context.Context) (*journal.Journal, error) {
	if err := s.unlockRecord(ctx); err != nil {
		return nil, err
	}
	j, isNews, err := s.write(ctx, s.State.Hold.ID, success{})
	if err != nil {
		return nil, err
	}
	s.auditSaved(ctx, j)
	if isNews {
		_ = s.announce(ctx, j) // the journal says what has become of it
	}
	return j, nil
}

// announce tells people of what the journal has just been given.
func (s Saver) announce(ctx context.Context, j *journal.Journal) error {
	news := s.news()
	return s.Announce(ctx, s.State.Status(), s.Webhook(j.Notify), func(ctx context.Context, failure error) {
		logs.Dropped(ctx, "journaling a notification's result", s.Journal.NoteDelivery(ctx, news, failure))
	})
}

// news names the hold or the ending for people.
func (s Saver) news() string {
	if s.State.Hold != nil {
		return "hold " + s.State.Hold.ID
	}
	return "the run's end"
}

// unlockRecord fails with a journal.OvertakenError, and writes nothing, if the release has moved on.
func (s Saver) unlockRecord(ctx context.Context) error {
	view, err := s.Check(ctx)
	if err != nil {
		return err
	}
	index, err := s.ShowPhaseToHelm(ctx, view.Revisions)
	if err != nil {
		return err
	}
	return index.CheckNotOvertaken(s.State.Ref())
}

// success is what only a run that has succeeded has to journal. Either part may be nil.
type success struct {
	deployed *bundle.Rendered
	audited  []release.AuditEntry
}

// write journals a hold or an ending, and reports whether people are still to be told of it. A notification counts as
// undelivered from then on, so that a crash cannot lose it unnoticed.
func (s Saver) write(ctx context.Context, occasion string, of success) (_ *journal.Journal, isNews bool, _ error) {
	j, err := s.Journal.Update(ctx, func(j *journal.Journal) {
		j.Set(s.State)
		isNews = isNews || j.Announced != occasion || j.IsUntried(s.news()) // the reply to a write may get lost
		j.Announced = occasion
		if isNews && s.Webhook(j.Notify).URL != "" {
			j.AwaitDelivery(s.news())
		}
		if s.State.Phase.Ended() {
			j.BundleParts = nil
		}
		if of.audited != nil {
			j.NoteAudit(of.audited, nil)
		}
		if deployed := of.deployed; deployed != nil && deployed.Record != nil && deployed.Record.Info.Notes != "" {
			j.Notes = text.Cap(text.Clean(deployed.Record.Info.Notes), longestNotes)
			j.MaskedNotes = text.Cap(deployed.Mask().Apply(deployed.Record.Info.Notes), longestNotes)
		}
	})
	return j, isNews, err
}

func (s Saver) saveEnding(ctx context.Context) (_ *journal.Journal, warnings []string, err error) {
	var of success
	if s.State.Phase == release.Succeeded {
		of.deployed = s.renderedIfThere(ctx)
		of.audited, err = s.auditSuccess(ctx)
	} else {
		err = s.giveUpRevision(ctx)
	}
	if err != nil {
		return nil, nil, err
	}

	bundles := bundle.For(s.Cluster, s.State.Ref(), s.State.Owner())
	listChunks := parallel.Begin(func() ([]meta.PartialObjectMetadata, error) { return bundles.Chunks(ctx) })
	j, isNews, err := s.write(ctx, string(s.State.Phase), of)
	if err != nil {
		return nil, nil, err
	}
	warnings = s.auditSaved(ctx, j)

	deleteBundle := func() error {
		chunks, err := listChunks()
		if err != nil {
			return err
		}
		return bundles.Delete(ctx, chunks)
	}
	announce := func() error {
		if !isNews {
			return nil
		}
		if err := s.announce(ctx, j); err != nil && s.leavesNothing() {
			warnings = append(warnings, journal.UndeliveredWarning(s.news(), err.Error()))
		}
		return nil
	}
	if err := parallel.Do(deleteBundle, announce); err != nil {
		return nil, nil, err
	}
	if s.leavesNothing() {
		return j, warnings, s.clearJournals(ctx)
	}
	return j, nil, nil
}

// renderedIfThere does without the bundle, which is gone if an earlier attempt at the save got further than this.
func (s Saver) renderedIfThere(ctx context.Context) *bundle.Rendered {
	rendered, err := s.Rendered(ctx)
	logs.Dropped(ctx, "reading the bundle of a run that has ended", err)
	return rendered
}

// giveUpRevision marks the record of a run that has ended without success, and honours the delete policies that waited
// for its hold to be answered. A release that has moved on is left alone.
func (s Saver) giveUpRevision(ctx context.Context) error {
	err := s.unlockRecord(ctx)
	if _, overtaken := errors.AsType[journal.OvertakenError](err); overtaken {
		return nil
	}
	if err != nil || s.State.RecordUID == "" {
		return err
	}
	if rendered := s.renderedIfThere(ctx); rendered != nil {
		// What is not done now, the next run will.
		ctx, stop := context.WithCancel(logs.WithMask(s.Journal.Fence(ctx), rendered.Mask))
		defer stop()
		go s.Journal.KeepLease(ctx, func(_ *journal.Journal, err error) {
			logs.Dropped(ctx, "renewing the lease", err)
		})
		applier := write.Applier{Cluster: s.Cluster, Run: s.State.Ref(), Traits: rendered.Traits()}
		applier.MayLose = s.State.MayLose
		logs.Dropped(ctx, "cleaning up hooks", s.cleanUpHooks(ctx, applier, rendered))
		logs.Dropped(ctx, "giving Jobs their TTL back", apply.RestoreTTLs(ctx, applier, rendered))
	}
	return nil
}

func (s Saver) cleanUpHooks(ctx context.Context, applier write.Applier, rendered *bundle.Rendered) error {
	j, err := s.Journal.Read(ctx)
	if err != nil {
		return err
	}
	runner := hooks.Runner{Applier: applier}
	var errs []error
	for _, step := range s.State.Steps {
		if step.Kind == run.KindCleanup && step.State != release.StepDone {
			input := hooks.CleanupInput{Event: step.Event, Rendered: rendered, Entries: j.Hooks}
			errs = append(errs, runner.Cleanup(ctx, input))
		}
	}
	return errors.Join(errs...)
}

// leavesNothing reports whether the run is an uninstall that has succeeded, and has kept no record.
func (s Saver) leavesNothing() bool {
	keepsRecords := s.State.Options.KeepHistory && s.State.RecordUID != ""
	return s.State.Operation == release.Uninstall && s.State.Phase == release.Succeeded && !keepsRecords
}

// clearJournals ends an uninstall. The garbage collector would clear most of them too, but only some time after the
// command has returned.
func (s Saver) clearJournals(ctx context.Context) error {
	index, err := s.listRevisions(ctx)
	if err != nil {
		return err
	}
	ref := s.State.Ref()
	switch last := index.LastRecord(); {
	case journal.InRecord(ref) && string(last.UID) == ref.BaseUID:
		if err := record.For(s.Cluster, ref).Delete(ctx, last); err != nil {
			return err
		}
	case last.Exists(): // a new release has the name already
		return nil
	}
	return parallel.Each(index.Journals, func(_ int, head journal.Head) error {
		if !head.Phase.Ended() {
			return nil
		}
		return head.Store(s.Cluster, ref.Namespace).Delete(ctx)
	})
}
