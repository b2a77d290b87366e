package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// frozenEvery is how often the policy is read for a run that waits for a freeze, which may be shortened or removed.
const frozenEvery = 15 * time.Second

// awaitFreeze continues a run once no freeze is in force. The run has what the resource asks for by now.
func (p *pass) awaitFreeze(ctx context.Context) report {
	freezes, err := p.keeper.Freezes(ctx, p.found)
	switch {
	case err != nil:
		return p.failed(err)
	case len(freezes) > 0:
		return p.frozen(freezes)
	}
	if p.br.DeletionTimestamp == nil {
		if blocked, isBlocked := p.awaitDependencies(ctx); isBlocked {
			return blocked
		}
	}
	if !p.slots.take(p.key, p.now) {
		return p.queued()
	}
	if err := p.keeper.ContinueAfterFreeze(ctx, p.found); err != nil {
		return p.failed(err)
	}
	return report{again: atOnce, keepsSlot: true}
}

// frozen is no failure, so it does not stall the resource.
func (p *pass) frozen(freezes []release.Freeze) report {
	cause := release.Cause{Reason: run.ReasonFrozen, Message: run.DescribeFreezes(freezes)}
	r := p.report(v1alpha1.Waiting, cause.Reason, "")
	r.message = fmt.Sprintf("%s waits, since %s. It then continues by itself. To let it through now: %s",
		subjectOf(*r.run), cause.Message, p.command("approve")+" --override-freeze --reason TEXT")
	r.cause, r.again = &cause, min(r.again, frozenEvery)
	for _, f := range freezes {
		if !f.Until.IsZero() {
			r.again = min(r.again, max(f.Until.Sub(p.keeper.Runs.Cluster.Now()), time.Second))
		}
	}
	return r
}
