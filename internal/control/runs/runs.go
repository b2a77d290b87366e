// Package runs starts and follows runs, sends decisions to them, and takes over those whose process has died. The SDK
// uses it in the caller's process, and a fleet's activities use it in a worker.
//
//	start.go      opening a run, and starting its workflow
//	unattended.go waiting for another run or for a person
//	unchanged.go  skipping a run that would change nothing
//	decide.go     sending a decision (and deliver.go, for how it finds the run's owner)
//	managed.go    the runs that Belay's controller carries out
//	successor.go  finding the rollback that a decision has started
//	follow.go     watching a run until it goes on hold or ends
//	takeover.go   starting an execution for a run that is in the journal
package runs

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Controller acts on the runs of one cluster.
type Controller struct {
	Cluster  *kube.Cluster
	Temporal *connection.Connector
	// Credentials names the caller's credentials, where the engine has them already.
	Credentials string
	// Account is set in Belay's controller. It names the service account that Cluster acts as.
	Account string
	// Person, if set, is the one whom the caller has verified and acts for.
	Person string
	// Via is recorded with each start and each decision.
	Via string
	// Unattended is set in a pipeline, where no person has seen the hold that a decision would end.
	Unattended bool
}

// Whoami names the one who acts, and says whether that name is verified.
func (c Controller) Whoami(ctx context.Context) (name string, confirmed bool) {
	if c.Person != "" {
		return c.Person, true
	}
	return c.Cluster.Whoami(ctx)
}

// Run is one run, reached through Temporal while its execution is here, and through its journal otherwise.
type Run struct {
	controller Controller
	// These three are as the journal last had them.
	state      run.State
	ownerLost  bool
	isAttended bool
	// journal is nil if the cluster could not be asked.
	journal *journal.Store
	// execution is nil unless the run is known to have one in this Temporal.
	execution *execution
	// foundAt is when the caller first looked at the run.
	foundAt time.Time
	// isControllerAway is set once Belay's controller has failed to answer a decision that may go ahead without it.
	isControllerAway bool
	// startedHere is set for the caller that opened the run.
	startedHere bool
	// skipped is all that there is of a run that was not needed.
	skipped *release.Status
}

func (c Controller) runOf(j *journal.Journal) *Run {
	r := &Run{controller: c, journal: journal.For(c.Cluster, j.State.Ref()), foundAt: time.Now()}
	r.update(j)
	return r
}

func (r *Run) update(j *journal.Journal) {
	r.state = j.State
	r.ownerLost = r.controller.StatusOf(j).OwnerLost
	r.isAttended = j.IsAttended(r.controller.Cluster.Now())
}

// State is the run's state when it was found.
func (r *Run) State() run.State { return r.state }

// reread brings the run up to date with its journal.
func (r *Run) reread(ctx context.Context) (*journal.Journal, error) {
	j, err := r.journal.Read(ctx)
	if err != nil {
		return nil, err
	}
	r.update(j)
	return j, nil
}

// StatusOf is a journal's status. On the owner's own machine, a lost owner shows without the wait for its silence.
func (c Controller) StatusOf(j *journal.Journal) release.Status {
	status := j.Status(c.Cluster.Now())
	if status.Phase.Moving() && c.Temporal.IsStoppedLocalEngine(j.State.Lease.Temporal) {
		status.OwnerLost = true
	}
	return status
}

// connect starts the embedded engine if need be, and makes sure that a worker is there to take a run.
func (c Controller) connect(ctx context.Context) (*connection.Conn, error) {
	conn, err := c.Temporal.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return conn, conn.CheckWorker(ctx, conn.TaskQueue)
}

// workflowID is the one that the run has in this Temporal already, or else a new one. Starting a run ends whatever
// still has its workflow ID, so that must not be shared with another cluster's release. Where the cluster does not say
// which one it is, the run's journal stands in for it.
func (c Controller) workflowID(ctx context.Context, conn *connection.Conn, state run.State) string {
	lease := state.Lease
	if lease.Temporal == conn.ID && run.IsWorkflowOf(lease.WorkflowID, state.Namespace, state.Release) {
		return lease.WorkflowID
	}
	clusterID := cmp.Or(c.Cluster.ID(ctx).String(), lease.JournalUID)
	return run.WorkflowID(conn.ClusterName(c.Cluster), clusterID, state.Namespace, state.Release)
}

// credentialsFor is the name by which the embedded engine knows the caller's credentials.
func (c Controller) credentialsFor(ctx context.Context, conn *connection.Conn) (string, error) {
	if c.Credentials != "" {
		return c.Credentials, nil
	}
	return conn.ShareCredentials(c.Cluster.CredentialsFor(c.Cluster.ID(ctx)))
}

// mayPass reports whether the cluster may well answer the next request.
func mayPass(err error) bool { return trouble.Classify(err).MayPass() }

// Caller is Whoami as one value.
func (c Controller) Caller(ctx context.Context) run.Person {
	name, confirmed := c.Whoami(ctx)
	return run.Person{Name: text.Line(name, 200), Confirmed: confirmed}
}
