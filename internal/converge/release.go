package converge

import (
	"context"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// Release is one release, as the one who converges it sees it.
type Release struct {
	Runs            runs.Controller
	Namespace, Name string
	// Owner is the name in the Membership of the caller's own runs.
	Owner string
}

// Found is how a release stands.
type Found struct {
	// Journal is that of its newest run, or nil.
	Journal *journal.Journal
	Index   journal.RevisionIndex
	// Seen is that run's report, without the membership of any other owner.
	Seen run.Report
}

// isIndexBehind reports whether the run has ended after the index was listed, and before its journal was read.
func (f Found) isIndexBehind() bool {
	head, _ := f.Index.LastJournal()
	return f.Journal != nil && f.Journal.State.Phase.Ended() && !head.Phase.Ended()
}

// Look reads the release's newest run. It fails if the credentials lead to another cluster than they were meant for.
func (r Release) Look(ctx context.Context) (found Found, _ error) {
	err := parallel.Do(
		func() error { return r.Runs.Cluster.CheckIdentity(ctx) },
		func() (err error) {
			found.Journal, found.Index, err = journal.Find(ctx, r.Runs.Cluster, r.Namespace, r.Name)
			if found.isIndexBehind() {
				found.Journal, found.Index, err = journal.Find(ctx, r.Runs.Cluster, r.Namespace, r.Name)
			}
			return err
		})
	if err != nil {
		return Found{}, err
	}
	if found.Journal != nil {
		state := found.Journal.State
		if state.Membership != nil && state.Membership.Name != r.Owner {
			state.Membership = nil
		}
		found.Seen = state.Report()
	}
	found.Seen.Generation = found.Index.Generation(r.Owner)
	return found, nil
}

// JournalOfRecord is that of the run which has made the newest record, or nil if Helm has. It is read only if it is not
// the one that was found.
func (r Release) JournalOfRecord(ctx context.Context, found Found) (*journal.Journal, error) {
	last := found.Index.LastRecord()
	if found.Journal != nil && found.Journal.State.ID == last.Run {
		return found.Journal, nil
	}
	return found.Index.ReadJournalOf(ctx, r.Runs.Cluster, last)
}

// Freezes lists those that are in force for the release now.
func (r Release) Freezes(ctx context.Context, found Found) ([]release.Freeze, error) {
	return clusterpolicy.LoadFreezes(ctx, r.Runs.Cluster, r.Namespace, found.Index)
}

// Tidy removes a run of the caller's that has changed nothing and never will: one that was refused, or whose start was
// cut short. It returns how the release then stands.
func (r Release) Tidy(ctx context.Context, found Found) (Found, error) {
	if found.Seen.File == "" || found.Seen.Phase != release.Refused && !r.Runs.NeverStarted(ctx, found.Journal) {
		return found, nil
	}
	if err := journal.For(r.Runs.Cluster, found.Journal.State.Ref()).Delete(ctx); err != nil {
		return found, err
	}
	return r.Look(ctx)
}

// Resume takes over a run of the caller's whose owner has gone quiet, and does not wait for it.
func (r Release) Resume(ctx context.Context, found Found) error {
	if found.Seen.File == "" {
		return nil
	}
	return r.Runs.ResumeIfQuiet(ctx, found.Journal)
}
