// Package prepare is the step that plans a run, or plans it again for a fix, and stores what it has rendered.
package prepare

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	core "k8s.io/api/core/v1"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/plan/planner"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/newrun"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/retry"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Input is a run to prepare.
type Input struct {
	// Planning is the planner's request, but for how it gets its input.
	Planning planner.Request
	// Digest is that of the run's input. It is empty for a rollback and an uninstall.
	Digest  string
	Bundles bundle.Store
	Journal journal.Writer
	// fixes are the values of the run's fixes.
	fixes []release.Values
}

// Result is a prepared run. Rendered may be set even beside an error, for its mask.
type Result struct {
	Plan run.Plan
	// Digest is that of the input which the plan was made from.
	Digest   string
	Rendered *bundle.Rendered
	// Set names what a fix has given.
	Set string
}

// Begin starts to plan the run, which changes nothing, and returns the function that stores the plan. listed waits for
// a recent index of the release.
func Begin(ctx context.Context, in Input, listed func() (journal.RevisionIndex, error)) func() (Result, error) {
	in.Planning.JustNamed = bundle.NamesIn(in.Planning.Options)
	in.Planning.ReadInput = func() (*bundle.Input, error) { return in.awaitInput(ctx) }
	request := in.Planning.ReadingAhead(ctx)
	plan := parallel.Begin(func() (_ planner.Result, err error) {
		if request.Revisions, err = listed(); err != nil {
			return planner.Result{}, err
		}
		return planner.Plan(ctx, request)
	})
	return func() (Result, error) { return in.store(ctx, plan) }
}

// Fix plans the run again, with the fix on top of its input. Until the workflow adopts the result, the run is as it
// was.
func Fix(ctx context.Context, in Input, command run.Command) (Result, error) {
	own, err := bundle.Get[bundle.Input](ctx, in.Bundles, in.Digest)
	if err != nil {
		return Result{}, err
	}
	if err := run.DottedKey(command.Values, own.TopValues()); err != nil {
		return Result{}, trouble.Bad("%v", err)
	}
	fix := &bundle.Input{Values: command.Values} // a signal brings its values along, and the SDK uploads them
	if command.Input != "" {
		fix, err = bundle.Get[bundle.Input](ctx, in.Bundles, command.Input)
		if err != nil {
			return Result{}, err
		}
	}
	fixed := own.WithFix(fix, command.ReplacesInput)
	in.Digest, err = bundle.Upload(ctx, in.Bundles, fixed)
	if err != nil {
		return Result{}, err
	}
	in.Planning.JustNamed = bundle.Names{Replace: command.ReplaceObjects, PruneFirst: command.PruneFirst}
	in.Planning.ReadInput = func() (*bundle.Input, error) { return fixed, nil }
	in.Planning.ReplacesInput = command.ReplacesInput
	if !command.ReplacesInput {
		in.Planning.FixedBy = cmp.Or(command.By, "someone in Temporal")
		in.fixes = fixed.Fixes
	}
	result, err := in.store(ctx, func() (planner.Result, error) { return planner.Plan(ctx, in.Planning) })
	result.Set = result.Rendered.Mask().Line(text.List(fix.Given(), 20), 1000)
	return result, err
}

// awaitInput allows for an upload that is still under way, since a command starts the workflow beside it.
func (in Input) awaitInput(ctx context.Context) (*bundle.Input, error) {
	if in.Digest == "" {
		return nil, nil
	}
	const every = 10 * time.Millisecond
	uploadEnds := in.Planning.StartedAt.Add(newrun.UploadTimeout)
	patience := max(time.Second, min(time.Until(uploadEnds), newrun.UploadTimeout))
	backoff := apiwait.Backoff{Duration: every, Factor: 1.1, Steps: math.MaxInt}
	began := time.Now()
	isMissing := func(err error) bool { return errors.Is(err, bundle.ErrMissing) && time.Since(began) < patience }
	var input *bundle.Input
	err := retry.OnError(backoff, isMissing, func() (err error) {
		input, err = bundle.Get[bundle.Input](ctx, in.Bundles, in.Digest)
		return err
	})
	return input, err
}

func (in Input) store(ctx context.Context, plan func() (planner.Result, error)) (Result, error) {
	planned, err := plan()
	result := Result{Plan: planned.Plan, Digest: in.Digest, Rendered: planned.Rendered}
	if err != nil {
		return result, err
	}
	fixed := journal.Fixed{Overrides: planned.Rendered.Overrides, ToCommit: toCommit(in.fixes, planned.Rendered)}
	withDiffs := in.Planning.WithDiffs || len(planned.Plan.Concerns) > 0
	keep := func(j *journal.Journal) {
		j.KeepSensitive(planned.Sensitive)
		j.KeepFixed(in.Digest, fixed)
		if withDiffs {
			j.KeepChanges(planned.Plan.Fingerprint, planned.Changes)
		}
	}
	err = parallel.Do(
		func() (err error) {
			result.Plan.Bundle, err = bundle.Upload(ctx, in.Bundles, planned.Rendered)
			return err
		},
		func() (err error) {
			if withDiffs || len(planned.Sensitive)+len(fixed.Overrides)+len(fixed.ToCommit) > 0 {
				_, err = in.Journal.Update(ctx, keep)
			}
			return err
		})
	if err != nil {
		return result, err
	}
	for _, skipped := range planned.SkippedConventions {
		message := planned.Rendered.Mask().Line(skipped, 1000)
		cluster := in.Planning.Cluster
		err := notify.Event(ctx, cluster, in.Planning.Run, core.EventTypeWarning, "ConventionSkipped", message)
		logs.Dropped(ctx, "emitting the event of a skipped convention", err) // the status reports it too
	}
	return result, nil
}

// toCommit is the values of a run's fixes, as lines for a values file. It is empty if there are none.
func toCommit(fixes []release.Values, rendered *bundle.Rendered) string {
	const longest = 4 << 10
	if len(fixes) == 0 {
		return ""
	}
	merged := release.Values{}
	for _, fix := range fixes {
		merged = source.Merge(merged, fix)
	}
	return text.Cap(diff.MaskedValues(merged, rendered.Objects(), rendered.Mask()), longest)
}
