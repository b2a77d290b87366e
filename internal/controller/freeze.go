package controller

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// policyEvery is how often the policy is read while a run waits for a freeze, which may be shortened or removed.
const policyEvery = 5 * time.Second

// watchFreezes asks for a pass over each frozen resource whenever the policy's freezes have changed. One read serves
// all of them, and every account may get the policy, but none may watch it.
func (r *reconciler) watchFreezes(ctx context.Context) error {
	var last string
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var frozen []resource.Key
		for key, known := range r.memos.Range {
			if known.(*memo).isFrozen.Load() {
				frozen = append(frozen, key.(resource.Key))
			}
		}
		if len(frozen) == 0 {
			last = ""
			return
		}
		policy, err := clusterpolicy.Load(ctx, r.own)
		if now := manifest.Digest(policy.Freezes, err == nil); now != last {
			last = now
			for _, key := range frozen {
				r.wake(key)
			}
		}
	}, policyEvery)
	return nil
}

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
	r.cause = &cause
	for _, f := range freezes {
		if !f.Until.IsZero() {
			r.again = min(r.again, max(f.Until.Sub(p.keeper.Runs.Cluster.Now()), time.Second))
		}
	}
	return r
}
