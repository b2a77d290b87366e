package hooks

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

const (
	event   = "pre-upgrade"
	created = "create migrations/migrate"
	deleted = "delete migrations/migrate"
	// migration does work and is not waited for, so that its step ends with its creation.
	migration = "{apiVersion: example.test/v1, kind: Migration, metadata: {name: migrate}}"
)

// rig is one hook of one run, in a fake cluster.
type rig struct {
	*testing.T
	cluster *kubetest.Cluster
	runner  Runner
	input   Input
}

func newRig(t *testing.T, hook string, live ...manifest.Object) *rig {
	cluster := kubetest.New(t, live...)
	state := run.New("run", release.Spec{Release: "shop", Namespace: kubetest.Namespace}, "ada", time.Now())
	j, err := journal.Open(t.Context(), cluster.Cluster, journal.RevisionIndex{}, journal.Journal{State: state},
		journal.Turn{})
	require.NoError(t, err)
	ref := j.State.Ref()
	o := kubetest.Object(t, hook)
	step := run.Step{Kind: run.KindHook, Event: event}
	step.ID = event + "/" + o.GetKind() + "/" + o.GetName()
	input := Input{Step: step, Hook: bundle.Hook{Step: step.ID, Event: event, Object: o}}
	input.Step.Runs = input.Hook.Runs()
	runner := Runner{
		Applier: write.Applier{Cluster: cluster.Cluster, Run: ref, Timeout: time.Minute},
		Journal: journal.Writer{Store: journal.For(cluster.Cluster, ref), Owner: j.State.Owner()},
	}
	return &rig{T: t, cluster: cluster, runner: runner, input: input}
}

func (r *rig) entries() map[string]journal.HookRun {
	j, err := r.runner.Journal.Read(r.Context())
	require.NoError(r, err)
	return j.Hooks
}

// try is one try at the step, by a worker that knows only the journal.
func (r *rig) try() (Result, error) {
	r.input.Entries = r.entries()
	return r.runner.Run(r.Context(), r.input)
}

func (r *rig) endsAs(verdict run.Result, writes ...string) Result {
	r.Helper()
	result, err := r.try()
	require.NoError(r, err)
	require.Equal(r, verdict, result.Result)
	require.Equal(r, writes, r.cluster.Writes())
	return result
}

func TestAHookIsCreatedOnceForEachTimeThatItIsAllowed(t *testing.T) {
	r := newRig(t, migration)
	r.endsAs(run.Done, created)
	r.input.Step.Retries++ // a retry of something else
	r.endsAs(run.Done)
	r.input.Step.Reruns++
	r.endsAs(run.Done, deleted, created)
	r.endsAs(run.Done)
}

func TestACreationThatFails(t *testing.T) {
	resource := schema.GroupResource{Resource: "migrations"}
	for name, row := range map[string]struct {
		err           error
		mayHaveLanded bool
	}{
		"forbidden":           {apierrors.NewForbidden(resource, "migrate", errors.New("no")), false},
		"an expired login":    {apierrors.NewUnauthorized("no"), false},
		"no connection":       {&net.OpError{Op: "dial", Err: errors.New("refused")}, false},
		"a broken connection": {&net.OpError{Op: "read", Err: errors.New("reset")}, true},
		"a timeout":           {apierrors.NewTimeoutError("slow", 1), true},
		"an internal error":   {apierrors.NewInternalError(errors.New("oops")), true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, migration)
			r.cluster.Refuse(created, row.err)
			_, err := r.try()
			require.ErrorIs(t, err, row.err)
			r.cluster.Refuse(created, nil)
			if !row.mayHaveLanded {
				r.endsAs(run.Done, created)
				return
			}
			for range 2 {
				require.Equal(t, run.CodeOutcomeUnknown, r.endsAs(run.Stuck).Evidence.ErrorCode)
			}
		})
	}
}

func TestAHookWhoseResultWasNotJournaledIsFoundAgain(t *testing.T) {
	r := newRig(t, migration)
	r.endsAs(run.Done, created)
	entry := r.entries()[r.input.Step.ID]
	entry.Result = ""
	require.NoError(t, r.runner.note(t.Context(), r.input.Step, entry))
	r.endsAs(run.Done)
	require.Equal(t, run.HookSucceeded, r.entries()[r.input.Step.ID].Result)
}

func TestASecondWorkerWithAnOldJournalCreatesNothing(t *testing.T) {
	r := newRig(t, migration)
	r.input.Hook.DeleteBefore = true
	r.endsAs(run.Done, created)
	_, err := r.runner.Run(t.Context(), r.input) // whose entries are from before the creation
	require.ErrorIs(t, err, errCreatedElsewhere)
	require.Empty(t, r.cluster.Writes())
}

func TestNoHookStartsBehindARequest(t *testing.T) {
	r := newRig(t, migration)
	_, _, err := r.runner.Journal.Submit(t.Context(), run.Command{ID: "pause", Action: release.ActionPause})
	require.NoError(t, err)
	require.Len(t, r.endsAs(run.Stopped).Inbox, 1)
	require.Empty(t, r.entries())
}

func TestWhatAnEarlierRunLeftGoesOnlyByPolicyOrOnRequest(t *testing.T) {
	const job = "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, " +
		"status: {conditions: [{type: Complete, status: 'True'}]}}"
	r := newRig(t, job, kubetest.Object(t, job))
	_, err := r.try()
	require.ErrorContains(t, err, "--replace-object Job/migrate")
	require.Empty(t, r.cluster.Writes())

	r = newRig(t, migration, kubetest.Object(t, migration))
	r.endsAs(run.Done, "patch migrations/migrate")

	r = newRig(t, migration, kubetest.Object(t, migration))
	r.runner.Applier.Options.ReplaceObjects = []string{"Migration/migrate"}
	r.endsAs(run.Done, deleted, created)

	r = newRig(t, migration, kubetest.Object(t, migration))
	r.input.Hook.DeleteBefore = true
	r.endsAs(run.Done, deleted, created)
}

func TestASupportingHookNeedsNoIntent(t *testing.T) {
	r := newRig(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: migrate}}")
	r.endsAs(run.Done, "patch serviceaccounts/migrate")
	r.endsAs(run.Done)
	require.Empty(t, r.entries())
}

func TestCleanup(t *testing.T) {
	const running, complete, failed = "None", "Complete", "Failed"
	job := func(condition, stamp string) manifest.Object {
		o := kubetest.Object(t, "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {},"+
			"status: {conditions: [{type: "+condition+", status: 'True'}]}}")
		manifest.Annotate(o, manifest.StampAnnotation, stamp)
		return o
	}
	account := kubetest.Object(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: migrate}}")
	manifest.Annotate(account, manifest.StampAnnotation, "run/")
	const jobGoes, accountGoes = "delete jobs/migrate", "delete serviceaccounts/migrate"
	for name, row := range map[string]struct {
		job          manifest.Object
		deleteFailed bool
		writes       []string
	}{
		"the last one goes first":           {job(complete, "run/"), false, []string{jobGoes, accountGoes}},
		"a failure stays":                   {job(failed, "run/"), false, []string{accountGoes}},
		"unless its policy says so":         {job(failed, "run/"), true, []string{jobGoes, accountGoes}},
		"a running one keeps what it needs": {job(running, "run/"), true, nil},
		"another run's is left alone":       {job(complete, "other/"), false, []string{accountGoes}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, migration, account, row.job)
			rendered := &bundle.Rendered{Hooks: []bundle.Hook{
				{Event: event, Object: account, DeleteSucceeded: true},
				{Event: event, Object: row.job, DeleteSucceeded: true, DeleteFailed: row.deleteFailed},
			}}
			require.NoError(t, r.runner.Cleanup(t.Context(), CleanupInput{Event: event, Rendered: rendered}))
			require.Equal(t, row.writes, r.cluster.Writes())
		})
	}
}

func TestAnEntryFromBeforeARerunSaysNothingOfIt(t *testing.T) {
	for _, row := range []struct {
		entry  journal.HookRun
		reruns int
		want   run.HookProgress
	}{
		{journal.HookRun{}, 0, run.HookCreated},
		{journal.HookRun{SeenRunning: true}, 0, run.HookStarted},
		{journal.HookRun{Result: run.HookFailed}, 0, run.HookFailed},
		{journal.HookRun{Result: run.HookFailed}, 1, run.HookNotCreated},
		{journal.HookRun{Result: run.HookSucceeded}, 1, run.HookDueAgain},
		{journal.HookRun{Result: run.HookSucceeded, Reruns: 1}, 1, run.HookSucceeded},
	} {
		require.Equal(t, row.want, journaledProgress(run.Step{Reruns: row.reruns}, row.entry, true), "%+v", row)
	}
}
