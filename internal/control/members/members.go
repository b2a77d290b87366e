// Package members looks at one member of a fleet, and brings it what the fleet has for it, as ordinary runs and
// decisions. Package fleet has the rules for whose turn it is.
package members

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
)

// observeTimeout is how long a cluster may take to answer before it counts as offline.
const observeTimeout = 10 * time.Second

// Member is one release of a fleet.
type Member struct {
	Runs               runs.Controller
	Fleet              string
	Namespace, Release string
}

// Observe says how the member stands. It needs no Temporal.
func (m Member) Observe(ctx context.Context) fleet.MemberObservation {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	found, _ := m.observe(ctx)
	return found
}

// ObserveAndResume is Observe, and also takes over a run of the fleet's whose owner has gone quiet.
func (m Member) ObserveAndResume(ctx context.Context) fleet.MemberObservation {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	found, j := m.observe(ctx)
	if found.Report.File != "" {
		logs.Dropped(ctx, "resuming a member's run", m.Runs.ResumeIfQuiet(ctx, j)) // the next look tries again
	}
	return found
}

func (m Member) observe(ctx context.Context) (fleet.MemberObservation, *journal.Journal) {
	j, index, err := m.findJournal(ctx)
	if err != nil {
		return Failure(err), nil
	}
	found := fleet.MemberObservation{Report: m.fullReport(ctx, j, index)}
	if j != nil {
		found.Fixes = j.Fixes
	}
	return found, j
}

// fullReport also has the newest generation of any run, and the revision and chart of a release that Helm has made.
func (m Member) fullReport(ctx context.Context, j *journal.Journal, index journal.RevisionIndex) run.Report {
	report := m.reportOf(j)
	report.Generation = index.Generation(m.Fleet)
	last := index.LastRecord()
	if j != nil || !last.IsInstalled() {
		return report
	}
	report.Revision = last.Revision
	records := record.For(m.Runs.Cluster, run.Ref{Namespace: m.Namespace, Release: m.Release})
	content, err := records.Get(ctx, last.Revision)
	logs.Dropped(ctx, "reading a member's record", err) // the chart is only shown
	if err == nil {
		report.Chart = text.Line(record.Chart(content), 200)
	}
	return report
}

// findJournal fails if the credentials lead to another cluster than the member's.
func (m Member) findJournal(ctx context.Context) (*journal.Journal, journal.RevisionIndex, error) {
	checked := parallel.Begin(func() (struct{}, error) { return struct{}{}, m.Runs.Cluster.CheckIdentity(ctx) })
	j, index, err := journal.Find(ctx, m.Runs.Cluster, m.Namespace, m.Release)
	if _, err := checked(); err != nil {
		return nil, journal.RevisionIndex{}, err
	}
	return j, index, err
}

// reportOf leaves out the membership of any other fleet. The journal may be nil.
func (m Member) reportOf(j *journal.Journal) run.Report {
	if j == nil {
		return run.Report{}
	}
	state := j.State
	if state.Fleet != nil && state.Fleet.Name != m.Fleet {
		state.Fleet = nil
	}
	return state.Report()
}

// Failure is the observation of a member that could not be looked at, or not be synced.
func Failure(err error) fleet.MemberObservation {
	t := trouble.Classify(err)
	if _, isOpen := errors.AsType[*runs.OpenRunError](err); isOpen {
		t.Reason = "OpenRun"
		t.Message = "it has an open run that is not the fleet's to change"
		t.Hint = "decide on that run, then: fleet retry"
	}
	if _, isRefused := errors.AsType[*runs.RefusedError](err); isRefused {
		t.Reason = run.ReasonBadInput
	}
	cause := trouble.Causes([]trouble.Trouble{t}, text.Mask{}, 1)[0]
	return fleet.MemberObservation{Trouble: &cause, Offline: t.Fault == run.FaultOutage}
}
