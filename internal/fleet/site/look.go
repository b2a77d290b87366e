package site

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/soak"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// lookTimeout is how long a cluster may take to answer before it counts as offline.
const lookTimeout = 10 * time.Second

// member returns one of a task's members, and a context whose log lines name it.
func (s Site) member(
	ctx context.Context,
	task fleet.Task,
	at fleet.Address,
) (context.Context, converge.Release, error) {
	ctx = logs.Into(ctx, logs.From(ctx).With("member", at.Name, "namespace", at.Namespace))
	controller, err := s.Reach(at.Context, at.Namespace)
	controller.Via = run.ViaFleet(task.Fleet)
	return ctx, converge.Release{Runs: controller, Namespace: at.Namespace, Name: task.Release, Owner: task.Fleet}, err
}

func (s Site) lookAtAll(ctx context.Context, task fleet.Task) []fleet.Observation {
	all := make([]fleet.Observation, len(task.Members))
	_ = parallel.Each(task.Members, func(n int, at fleet.Address) error { // a look that fails is an observation too
		all[n] = s.lookAt(ctx, task, at)
		return nil
	})
	return all
}

func (s Site) lookAt(ctx context.Context, task fleet.Task, at fleet.Address) fleet.Observation {
	ctx, member, err := s.member(ctx, task, at)
	if err != nil {
		return failure(err)
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	found, err := member.Look(ctx)
	if err != nil {
		return failure(err)
	}
	report := reportOf(ctx, member, found)
	if task.Kind == fleet.Inspect {
		report.Healed = hasHealed(ctx, member, found, at)
	} else if report.Phase.Moving() {
		logs.Dropped(ctx, "resuming a member's run", member.Resume(ctx, found)) // the next look tries again
		conn, isConnected := member.Runs.Temporal.Existing(ctx)
		report.Elsewhere = isConnected && cmp.Or(found.Journal.State.Lease.Temporal, conn.ID) != conn.ID
	}
	return fleet.Observation{Report: report}
}

// reportOf also has the revision and the chart of a release that Helm has made.
func reportOf(ctx context.Context, member converge.Release, found converge.Found) run.Report {
	report := found.Seen
	last := found.Index.LastRecord()
	if found.Journal != nil || !last.IsInstalled() {
		return report
	}
	report.Revision = last.Revision
	records := record.For(member.Runs.Cluster, run.Ref{Namespace: member.Namespace, Release: member.Name})
	content, err := records.Get(ctx, last.Revision)
	logs.Dropped(ctx, "reading a member's record", err) // the chart is only shown
	if err == nil {
		report.Chart = text.Line(record.Chart(content), 200)
	}
	return report
}

// hasHealed reports whether all that held the member up is ready now, as the member's own status would.
func hasHealed(ctx context.Context, member converge.Release, found converge.Found, at fleet.Address) bool {
	var now []release.Standing
	switch cluster, j := member.Runs.Cluster, found.Journal; {
	case j == nil:
	case at.HasGoneBad && found.Seen.Phase == release.Succeeded:
		deployed, err := soak.ReadDeployed(ctx, cluster, j.State.Ref(), j.State.Options.Readiness, j.Sensitive)
		if err == nil {
			now, err = deployed.Waiter.Deployed(ctx, deployed.Without(j.State.Objects.Unanswered()).Targets)
		}
		logs.Dropped(ctx, "looking at a member's objects", err)
	default:
		now = soak.AwaitedNow(ctx, cluster, j)
	}
	return len(now) > 0 && !slices.ContainsFunc(now, func(object release.Standing) bool { return !object.Ready })
}
