// Package checkpoint writes the state of a run to its journal, before each try at a step and when the run goes on hold
// or ends. It is the only step package that takes the whole state, because storing that is its job.
package checkpoint

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Run is a run as its owner has it.
type Run struct {
	Cluster *kube.Cluster
	State   run.State
	Journal journal.Writer
}

// View is the release as a checkpoint has found it.
type View struct {
	Journal   *journal.Journal
	Revisions journal.RevisionIndex
}

// Pending is a checkpoint that is under way. Each function waits for its part.
type Pending struct {
	// Revisions comes first, and does not show that the run may continue.
	Revisions func() (journal.RevisionIndex, error)
	View      func() (View, error)
}

// Begin makes an edit to the journal, which only its owner can, and meanwhile lists the records, to see that nothing
// else has written to the release.
func (r Run) Begin(ctx context.Context, edit func(*journal.Journal)) Pending {
	write := parallel.Begin(func() (*journal.Journal, error) { return r.Journal.Update(ctx, edit) })
	list := parallel.Begin(func() (journal.RevisionIndex, error) { return r.listRevisions(ctx) })
	return Pending{Revisions: list, View: func() (View, error) {
		j, writeErr := write()
		index, listErr := list()
		if err := cmp.Or(writeErr, listErr); err != nil {
			return View{}, err
		}
		return View{j, index}, index.CheckNotOvertaken(r.State.Ref())
	}}
}

// Check is a checkpoint that stores nothing.
func (r Run) Check(ctx context.Context) (View, error) {
	return r.Begin(ctx, func(*journal.Journal) {}).View()
}

func (r Run) listRevisions(ctx context.Context) (journal.RevisionIndex, error) {
	return journal.ListRevisions(ctx, r.Cluster, r.State.Namespace, r.State.Release)
}

// ShowPhaseToHelm gives the run's record the status that goes with its phase. It returns the index as it then is, since
// a later write starts from the record as listed.
func (r Run) ShowPhaseToHelm(ctx context.Context, index journal.RevisionIndex) (journal.RevisionIndex, error) {
	prune := r.State.Step("prune")
	own := r.ownRecord(index)
	status, write := record.StatusFor(own, record.Progress{
		Operation:     r.State.Operation,
		Phase:         r.State.Phase,
		LastGood:      r.State.LastGood,
		DeletionBegun: prune != nil && prune.Attempts > 0,
	})
	if !write {
		return index, nil
	}
	description := text.Cap(r.State.Description(), 1000)
	if err := record.For(r.Cluster, r.State.Ref()).Mark(ctx, own, status, description); err != nil {
		return index, err
	}
	return r.listRevisions(ctx)
}

// ownRecord also finds the record that an uninstall has marked just before a crash. That has no label of the run, and
// the journal does not name it yet.
func (r Run) ownRecord(index journal.RevisionIndex) record.Head {
	ref := r.State.Ref()
	step := r.State.Step("record")
	hasTried := ref.Operation == release.Uninstall && step != nil && step.Attempts > 0
	if hasTried && ref.RecordUID == "" && index.LastRecord().Status == record.Uninstalling {
		ref.RecordUID = ref.BaseUID
	}
	return index.OwnRecord(ref)
}
