package activities

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/plan/planner"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/newrun"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

func (s *session) prepare(ctx context.Context) (wait.Result, error) {
	return s.plan(ctx, func() (*bundle.Input, error) { return s.awaitInput(ctx) }, s.state.Input)
}

// awaitInput allows for an upload that is still under way, since a command starts the workflow beside it.
func (s *session) awaitInput(ctx context.Context) (input *bundle.Input, err error) {
	patience := max(time.Second, min(newrun.UploadPatience, time.Until(s.state.StartedAt.Add(newrun.UploadPatience))))
	_ = apiwait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		input, err = s.input(ctx, s.state.Input)
		return !errors.Is(err, bundle.ErrMissing), nil
	})
	return input, err
}

// fix plans again, with the fix on top of the run's input. Until the workflow adopts the result, the run is as it was.
func (s *session) fix(ctx context.Context) (wait.Result, error) {
	command := s.task.Fix
	input, err := s.input(ctx, s.state.Input)
	if err != nil {
		return wait.Result{}, err
	}
	fix := &bundle.Input{Values: command.Values}
	if command.Input != "" {
		fix, err = s.input(ctx, command.Input)
	}
	if err != nil {
		return wait.Result{}, err
	}
	if command.Whole || fix.Source != nil && !fix.Source.Chart { // YAML takes none of the run's values
		input = fix
	} else {
		input.Source, input.Fixes = cmp.Or(fix.Source, input.Source), slices.Concat(input.Fixes, []release.Values{fix.Values}, fix.Fixes)
	}
	packed, err := bundle.Pack(input)
	if err == nil {
		err = s.bundleStore().Put(ctx, packed)
	}
	if err != nil {
		return wait.Result{}, err
	}
	result, err := s.plan(ctx, func() (*bundle.Input, error) { return input, nil }, packed.Digest)
	if err == nil {
		result.Hooks, err = s.hookRunner().Progress(ctx, s.journal.Hooks)
	}
	return result, err
}

func (s *session) input(ctx context.Context, digest string) (*bundle.Input, error) {
	if digest == "" { // a rollback or an uninstall
		return nil, nil
	}
	return bundle.Get[bundle.Input](ctx, s.bundleStore(), digest)
}

func (s *session) plan(ctx context.Context, input func() (*bundle.Input, error), inputDigest string) (wait.Result, error) {
	request := planner.Request{Cluster: s.cluster, State: s.state, Shelf: s.shelf, Read: input, Diffs: s.state.Options.RequireApproval}
	request.Replace = s.state.Options.ReplaceObjects
	if s.task.Fix != nil {
		request.Replace = s.task.Fix.ReplaceObjects
	}
	if digest := s.state.Plan.Bundle; digest != "" {
		s.rendered = nil // an earlier try may have left its own here
		if err := s.loadBundle(ctx); err != nil {
			return wait.Result{}, err
		}
		request.Earlier = s.rendered
	}
	prepared, err := planner.Prepare(ctx, request)
	if s.rendered = prepared.Rendered; err != nil { // its secrets mask the error
		return wait.Result{}, err
	}
	packed, err := bundle.Pack(prepared.Rendered)
	if err == nil {
		err = s.bundleStore().Put(ctx, packed)
	}
	if err == nil && request.Diffs {
		err = s.update(ctx, func(j *journal.Journal) { j.KeepChanges(prepared.Plan.Fingerprint, fitted(prepared.Changes)) })
	}
	if err != nil {
		return wait.Result{}, err
	}
	for _, skipped := range prepared.Skipped {
		_ = notify.Event(ctx, s.cluster, s.state, core.EventTypeWarning, "ConventionSkipped", s.mask().Line(skipped, 1000)) // the status reports it too
	}
	s.bundles.Add(packed.Digest, prepared.Rendered)
	prepared.Plan.Bundle = packed.Digest
	return done(run.Outcome{Plan: &prepared.Plan, Input: inputDigest, Detail: prepared.Plan.Summary}), nil
}

// fitted cuts diffs down to what a journal can hold.
func fitted(changes []release.Change) []release.Change {
	const each, all = 32 << 10, 256 << 10
	changes, room := slices.Clone(changes), all
	for i, change := range changes {
		changes[i].Diff = text.Cap(change.Diff, min(each, max(room, 10)))
		room -= len(changes[i].Diff)
	}
	return changes
}
