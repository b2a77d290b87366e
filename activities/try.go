package activities

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/plan/planner"
	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/step/checkpoint"
	"github.com/belay/belay/internal/step/hooks"
	"github.com/belay/belay/internal/step/prepare"
	"github.com/belay/belay/internal/step/revision"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// try is one try at a step: the run, and the release as the try's checkpoint has found it.
// Its methods make the parts that the step packages ask for.
type try struct {
	*attempt
	view checkpoint.View
	// listed waits for the checkpoint's index alone.
	listed func() (journal.RevisionIndex, error)
	// rendered is nil until the run is prepared.
	rendered *bundle.Rendered
}

// stepFunc begins one try at a step. It runs beside the checkpoint, so it has no view yet and must change nothing: it
// only starts the reads that the work will want, which saves a round trip.
type stepFunc func(context.Context, *try) work

// longestReadAhead keeps a slow checkpoint from leaving a step to decide, such as who owns an object, on an old read.
const longestReadAhead = 250 * time.Millisecond

// work is the rest of a try, which follows its checkpoint. The attempt decides what its error means.
type work func() (result, error)

// afterCheckpoint is a step that reads nothing ahead.
func afterCheckpoint(do func(context.Context, *try) (result, error)) stepFunc {
	return func(ctx context.Context, t *try) work {
		return func() (result, error) { return do(ctx, t) }
	}
}

// result is a try's outcome, with the logs, which must stay out of history.
type result struct {
	run.Outcome
	logs []release.Log
}

func done(outcome run.Outcome) result {
	outcome.Result = run.Done
	return result{Outcome: outcome}
}

// run does the try, behind a checkpoint. No try relies on an earlier one's, however recent.
func (t *try) run(ctx context.Context, step stepFunc, isFirst bool) (result, error) {
	ctx, stopReading := context.WithCancel(ctx)
	defer stopReading()
	if t.State.Lease.Epoch == 0 { // the lease is what makes an owner
		return step(ctx, t)()
	}
	began := time.Now()
	ahead, dropWhatWasRead := context.WithCancel(ctx)
	defer dropWhatWasRead()
	do, err := t.begin(ahead, step)
	if err != nil {
		return result{}, err
	}
	if inbox := t.view.Journal.Waiting(); len(inbox) > 0 && t.mayGiveWay() {
		verdict := run.Stopped
		if isFirst {
			verdict = run.Declined
		}
		return result{Outcome: run.Outcome{Result: verdict, Inbox: inbox}}, nil
	}
	index, err := t.ShowPhaseToHelm(ctx, t.view.Revisions)
	if err != nil {
		return result{}, err
	}
	t.view.Revisions = index
	// Planning takes long in any case, so the steps that write read each object again, and the policy if that is old.
	if time.Since(began) > longestReadAhead && t.step.Kind != run.KindPrepare {
		dropWhatWasRead()
		do = step(ctx, t)
	}
	return do()
}

// begin takes the checkpoint, and meanwhile reads the bundle and lets the step read ahead.
func (t *try) begin(ctx context.Context, step stepFunc) (work, error) {
	pending := t.Begin(ctx, t.journalState)
	t.listed = pending.Revisions
	var do work
	var bundleErr, checkpointErr error
	t.rendered, bundleErr = t.cache.rendered(ctx, t.bundles(), t.State.Plan.Bundle)
	if bundleErr == nil {
		t.maskWith(t.rendered)
		do = step(ctx, t)
	}
	t.view, checkpointErr = pending.View()
	return do, cmp.Or(checkpointErr, bundleErr)
}

// journalState is the checkpoint's edit. A fix's state is not stored until the workflow has adopted it.
func (t *try) journalState(j *journal.Journal) {
	if t.task.Command == nil {
		j.Set(t.State)
	}
}

// mayGiveWay reports whether the step can stop here for a request.
// It is too late once Helm's record says that the run is over.
func (t *try) mayGiveWay() bool {
	return t.task.Command == nil && (t.step.Kind != run.KindFinish || !t.isPastReturn())
}

// leftOut lists the objects that a person chose to do the step without.
func (t *try) leftOut() []object.Ref { return t.State.Objects.At(t.step.ID).Having(run.WriteSkipped) }

func (t *try) bundles() bundle.Store { return bundle.For(t.Cluster, t.State.Ref(), t.State.Owner()) }

func (t *try) applier() write.Applier {
	applier := write.Applier{
		Cluster: t.Cluster,
		Run:     t.State.Ref(),
		Options: t.State.Options,
		Timeout: t.State.Limits.Timeout,
		MayLose: t.State.MayLose,
		Notes:   t.notes,
	}
	applier.Options.ApproveDeletions = t.State.DeletionsAreApproved()
	if t.rendered != nil {
		applier.Traits = t.rendered.Traits()
	}
	return applier
}

func (t *try) waiter() wait.Waiter {
	var ownSecrets []secrets.Reference
	if t.rendered != nil {
		ownSecrets = wait.OwnSecrets(t.rendered.Objects())
	}
	return wait.Waiter{
		Cluster:     t.Cluster,
		Run:         t.State.Ref(),
		Limits:      t.State.Limits,
		Mask:        t.mask(),
		OwnSecrets:  ownSecrets,
		Rules:       t.readinessRules(),
		RunStarted:  t.State.StartedAt,
		LastGood:    t.State.LastGood,
		SeenVersion: t.Journal.WrittenVersion(),
		Began:       t.began,
		CountAfresh: t.step.Retries > 0,
		Report:      t.reporter.set,
	}
}

func (t *try) readinessRules() *health.Rules {
	rules := t.State.Options.Readiness
	if t.rendered != nil {
		rules = slices.Concat(rules, t.rendered.Readiness)
	}
	return health.With(rules...)
}

func (t *try) hookRunner() hooks.Runner {
	return hooks.Runner{Applier: t.applier(), Waiter: t.waiter(), Journal: t.Journal}
}

func (t *try) prepareInput() prepare.Input {
	return prepare.Input{
		Planning: planner.Request{
			Cluster:   t.Cluster,
			Run:       t.State.Ref(),
			Options:   t.State.Options,
			Timeout:   t.State.Limits.Timeout,
			StartedAt: t.State.StartedAt,
			Target:    t.State.Target,
			Revisions: t.view.Revisions,
			BeforeFix: t.rendered,
			Amends:    t.State.Amends,
			WithDiffs: t.State.Options.RequireApproval,
		},
		Digest:  t.State.Input,
		Bundles: t.bundles(),
		Journal: t.Journal,
	}
}

func (t *try) revisionInput(description string) revision.Input {
	return revision.Input{
		Run:         t.State.Ref(),
		Records:     record.For(t.Cluster, t.State.Ref()),
		Revisions:   t.view.Revisions,
		Rendered:    t.rendered,
		Hooks:       t.view.Journal.Hooks,
		Steps:       t.State.Steps,
		Description: description,
		ChartDigest: t.State.Plan.ChartDigest,
	}
}
