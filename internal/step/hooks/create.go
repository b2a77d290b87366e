package hooks

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
)

// errCreatedElsewhere makes the step read the journal again. Temporal can give a step to a second worker while the
// first still lives.
var errCreatedElsewhere = trouble.New(trouble.Transient, "ChangedMeanwhile", "another worker has just created the hook")

// create makes way for the hook, journals the intent, creates the hook, and waits for it.
func (r Runner) create(ctx context.Context, in Input) (Result, error) {
	stamp := r.stampFor(in.Step)
	desired := stamped(in.Hook, stamp)
	delete(manifest.Map(desired.Object, "spec"), ttlField) // Cleanup gives it back, once the result is journaled
	ref := manifest.RefOf(desired)
	standing, err := r.standing(ctx, in, ref)
	if err != nil {
		return Result{}, err
	}
	if standing != nil {
		r.Applier.Note(ref, "the hook was there, and its delete policy keeps it, so it is updated and not recreated")
		_, err := r.Applier.Apply(ctx, desired, standing)
		return done(), err
	}
	held, err := r.makeWay(ctx, in, ref)
	if err != nil {
		return Result{}, err
	}
	if held != nil {
		return *held, nil
	}
	if _, err := r.Applier.Cluster.Resolve(ctx, ref); err != nil { // so that it does not fail behind the intent
		return Result{}, err
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}

	// A pause that came between the intent and the creation would leave an unknown outcome for nothing.
	uninterrupted := context.WithoutCancel(ctx)
	intent := journal.HookRun{Stamp: stamp, Object: ref, Reruns: in.Step.Reruns, Started: time.Now().UTC()}
	requests, err := r.journalIntent(uninterrupted, in.Step, intent)
	if err != nil {
		return Result{}, err
	}
	if len(requests) > 0 {
		return Result{Ending: wait.Ending{Result: run.Stopped}, Inbox: requests}, nil
	}
	live, err := r.Applier.Create(uninterrupted, desired)
	if err != nil {
		return Result{}, r.createFailed(uninterrupted, in.Step, intent, err)
	}
	return r.await(ctx, in.Step, intent, live)
}

// standing returns an earlier run's hook that is meant to stay, such as a Service with only the policy hook-failed.
// As in Helm 4, it is applied over. That is never so for a Job or a Pod, whose old result would pass for a new one.
func (r Runner) standing(ctx context.Context, in Input, ref object.Ref) (manifest.Object, error) {
	if ref.IsTask() || in.Hook.DeleteBefore || in.Hook.DeleteSucceeded || r.Applier.Replaces(ref) {
		return nil, nil
	}
	live, err := r.Applier.Cluster.Get(ctx, ref)
	if err != nil || live == nil || r.Applier.IsAnotherReleases(live) {
		return nil, err
	}
	return live, nil
}

// stampFor marks the object of one intent.
func (r Runner) stampFor(step run.Step) string {
	hook := manifest.Digest(step.HookKey())
	return fmt.Sprintf("%s/%s/%.8s.%d.%d", r.Applier.Run.ID, step.Event, hook, step.Reruns, step.Retries)
}

// journalIntent writes the intent, unless requests are waiting, which it then returns: making way can take long,
// and a hook must not start behind a pause.
func (r Runner) journalIntent(ctx context.Context, step run.Step, intent journal.HookRun) ([]run.Command, error) {
	var alreadyThere bool
	j, err := r.Journal.Update(ctx, func(j *journal.Journal) {
		alreadyThere = j.Hooks[step.HookKey()].Stamp == intent.Stamp
		if !alreadyThere && len(j.Inbox) == 0 {
			j.NoteHook(step, intent)
		}
	})
	if err != nil {
		// The write may have landed. If this fails too, a person is asked.
		logs.Dropped(ctx, "withdrawing the intent to create a hook", r.withdrawIntent(ctx, step, intent))
		return nil, err
	}
	if alreadyThere {
		return nil, errCreatedElsewhere
	}
	return j.Waiting(), nil
}

// createFailed withdraws the intent if the hook cannot have been created, and returns the error to report.
func (r Runner) createFailed(ctx context.Context, step run.Step, intent journal.HookRun, cause error) error {
	if !surelyRefused(cause) {
		return cause
	}
	if err := r.withdrawIntent(ctx, step, intent); err != nil {
		return err
	}
	return cause
}

// surelyRefused reports whether a create cannot have happened.
// A timeout, a broken connection or an internal error leaves that open.
func surelyRefused(err error) bool {
	switch trouble.Classify(err).ErrorCode {
	case run.CodeWebhook, run.CodeDenied, run.CodeCredentials:
		return true
	case run.CodeInvalid:
		return !apierrors.IsAlreadyExists(err)
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := status.Status().Code
		return code < http.StatusInternalServerError && code != http.StatusRequestTimeout
	}
	network, ok := errors.AsType[*net.OpError](err)
	return ok && network.Op == "dial"
}

// withdrawIntent takes back an intent that led to nothing.
func (r Runner) withdrawIntent(ctx context.Context, step run.Step, intent journal.HookRun) error {
	_, err := r.Journal.Update(ctx, func(j *journal.Journal) {
		if j.Hooks[step.HookKey()].Started.Equal(intent.Started) {
			delete(j.Hooks, step.HookKey())
		}
	})
	return err
}
