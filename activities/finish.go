package activities

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/apply"
	"github.com/belay/belay/internal/step/revision"
	"github.com/belay/belay/internal/step/verify"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
)

// finishStep marks the record deployed, unless it has the comparison to make and that does not pass.
func finishStep(ctx context.Context, t *try) work {
	compare := func() (none verify.Result, _ error) { return none, nil }
	wave, isDue := t.State.UncomparedWave()
	if isDue {
		compare = parallel.Begin(func() (verify.Result, error) { return t.compare(ctx, wave) })
	}
	return func() (result, error) {
		checkpointed := time.Now()
		found, err := compare()
		outcome := run.Outcome{Warnings: found.Warnings}
		switch {
		case t.isPastReturn():
		case err != nil || len(found.Troubles) > 0:
			again := run.Outcome{Result: run.CompareAgain}
			return result{Outcome: again}, nil //nolint:nilerr // the wait compares again, and reports the error
		case isDue && time.Since(checkpointed) > longestReadAhead: // a decision or Helm may have come meanwhile
			outcome.Result = run.Compared
			return result{Outcome: outcome}, nil
		}
		return done(outcome), t.finish(ctx)
	}
}

// isPastReturn reports whether Helm's record says that the run is over.
func (t *try) isPastReturn() bool {
	own := t.view.Revisions.OwnRecord(t.State.Ref())
	return !own.IsInstalled() || own.Status == record.Deployed
}

func (t *try) finish(ctx context.Context) error {
	if err := apply.RestoreTTLs(ctx, t.applier(), t.rendered); err != nil {
		return err
	}
	description := cmp.Or(t.State.Options.Description, record.FinalDescription(t.State.Operation, t.State.Target))
	return revision.Finish(ctx, t.revisionInput(description+t.State.Shortfall()), t.State.Options)
}
