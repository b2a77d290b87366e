package apply

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/retry"
)

// A Job that its TTL has removed looks the same whether it succeeded or failed. So one that is waited for is applied
// without its TTL, and gets that back once it is seen to have failed, or at the end of the run.

func withholdsTTL(entry bundle.Entry) bool {
	return entry.Ref().Is("batch", "Job") && readiness.Expires(entry.Object) && readiness.Waits(entry.Object)
}

// RestoreTTLs gives the release's Jobs their TTL back.
func RestoreTTLs(ctx context.Context, applier write.Applier, rendered *bundle.Rendered) error {
	return restoreTTLs(ctx, applier, rendered, func(manifest.Object) bool { return true })
}

// RestoreTTLsOfFailed does that for those of the late Jobs that have failed, so that a retry can run them again.
func RestoreTTLsOfFailed(
	ctx context.Context, applier write.Applier, rendered *bundle.Rendered, late []object.Ref,
) error {
	isLate := object.SetOf(late)
	return restoreTTLs(ctx, applier, rendered, func(live manifest.Object) bool {
		return isLate[manifest.RefOf(live).Key()] && manifest.HasFailed(live)
	})
}

func restoreTTLs(
	ctx context.Context, applier write.Applier, rendered *bundle.Rendered, isDue func(live manifest.Object) bool,
) error {
	var jobs []object.Ref
	for _, entry := range rendered.Entries {
		if withholdsTTL(entry) {
			jobs = append(jobs, entry.Ref())
		}
	}
	return parallel.Each(jobs, func(_ int, job object.Ref) error {
		// A Job that has just ended is still being written by its controller.
		err := retry.OnError(write.RaceBackoff, apierrors.IsConflict, func() error {
			live, err := applier.Cluster.Get(ctx, job)
			if err != nil || live == nil || !isDue(live) {
				return err
			}
			return applier.RestoreTTL(ctx, live)
		})
		return applier.About(job, err)
	})
}
