package journal

import (
	"context"
	"time"

	"github.com/belay/belay/internal/kube"
)

// An owner holds a lease, which each of its writes to the journal renews. It counts the lease from when it sent that
// write, and others count their wait from when they first saw it, so the owner stops before anyone can take its place.
const (
	// RenewEvery is how often a running owner renews its lease.
	RenewEvery = 3 * time.Second
	// ownerTimeout leaves time for another renewal after one that hangs.
	ownerTimeout = 5 * time.Second
	// leaseDuration is for how long after a renewal the owner may write to the cluster.
	leaseDuration = 10 * time.Second
	// Silence is how long after a renewal another machine may take the run over.
	Silence = 12 * time.Second
)

type lease struct {
	execution string
	until     time.Time
}

// Fence returns a context in which nothing is written to the cluster unless the writer's lease lasts.
func (w Writer) Fence(ctx context.Context) context.Context { return kube.Fenced(ctx, w.leaseLeft) }

func (w Writer) leaseLeft() time.Duration {
	held := w.lease.Load()
	if held == nil || held.execution != w.Owner.Execution {
		return 0
	}
	// The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back, so both count.
	return min(time.Until(held.until), time.Until(held.until.Round(0)))
}

// KeepLease renews the lease until ctx ends, and passes each result on. A renewal that has failed is tried again soon.
func (w Writer) KeepLease(ctx context.Context, renewed func(*Journal, error)) {
	const afterFailure = 500 * time.Millisecond
	for wait := RenewEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		began := time.Now()
		j, err := w.Renew(ctx)
		if ctx.Err() != nil {
			return
		}
		renewed(j, err)
		wait = RenewEvery - time.Since(began)
		if err != nil {
			wait = afterFailure
		}
	}
}
