package activities

import (
	"context"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/verify"
	"github.com/belay/belay/internal/util/text"
)

func (t *try) compare(ctx context.Context, wave int) (verify.Result, error) {
	return verify.AsRendered(ctx, verify.Input{
		Applier:  t.applier(),
		Rendered: t.rendered,
		Wave:     wave,
		Late:     t.State.Objects.Late(),
		Skipped:  t.State.Objects.Skipped(),
	})
}

// verified turns the success of the last wait into a hold, if what was seen ready is no longer what was applied.
func verified(ctx context.Context, t *try, wave int, r result) (result, error) {
	found, err := t.compare(ctx, wave)
	if err != nil {
		return result{}, err
	}
	r.Settled = len(t.State.Objects.Late()) == 0 // late objects were left out of this wait
	if len(found.Troubles) == 0 {
		r.Warnings = append(r.Warnings, found.Warnings...)
		return r, nil
	}
	r.Result = run.Stuck
	r.Detail = text.Count(len(found.Troubles), "object") + " not as applied"
	r.Late = trouble.Refused(found.Troubles)
	r.Evidence = trouble.Explain(found.Troubles, t.mask(), 10)
	return r, nil
}
