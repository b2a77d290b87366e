package journal

import (
	"context"
	"errors"
	"slices"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/rules/run"
)

var (
	// ErrLost means that another execution has taken the run over.
	ErrLost = errors.New("another machine has taken the run over")
	// ErrBehind means that the journal has a later state than the writer, as after Temporal's data was restored from a
	// backup.
	ErrBehind = errors.New(
		"this workflow execution is out of date, so it wrote nothing; belay status shows the state of the run")

	errOwnerMayLive = errors.New("the owner has not been silent for long enough")
)

// Writer is the journal as its owner sees it.
type Writer struct {
	*Store
	Owner run.Owner
	// FirstLease is set for a run's first owner. If the journal has had none yet, the next write gives it this one.
	FirstLease *run.Lease
}

// WriterFor is the journal as whoever has that state sees it.
func WriterFor(store *Store, state run.State) Writer {
	w := Writer{Store: store, Owner: state.Owner()}
	if state.Lease.Epoch == 1 {
		w.FirstLease = &state.Lease
	}
	return w
}

// Update edits the journal, and so renews the lease. The edit may run more than once.
// The write is what checks the ownership: the API server takes it only if the journal is still as it was judged.
func (w Writer) Update(ctx context.Context, edit func(*Journal)) (*Journal, error) {
	return w.update(ctx, w.asPatientOwner(), edit)
}

func (w Writer) update(ctx context.Context, by route, edit func(*Journal)) (*Journal, error) {
	var sentAt time.Time
	j, err := w.swap(ctx, by, func(j *Journal) error {
		if w.FirstLease != nil && j.State.Lease.Epoch == 0 && !j.State.Phase.Ended() {
			j.State.Lease = *w.FirstLease
		}
		if err := j.checkOwner(w.Owner); err != nil {
			return err
		}
		j.Renewals++
		edit(j)
		sentAt = time.Now()
		return nil
	})
	if err == nil {
		w.lease.Store(&lease{execution: w.Owner.Execution, until: sentAt.Add(leaseDuration)})
	}
	return j, err
}

// Renew shows that the owner lives, and changes nothing else.
func (w Writer) Renew(ctx context.Context) (*Journal, error) {
	return w.update(ctx, w.asOwner(w.cluster.ForRenewals), func(*Journal) {})
}

// checkOwner fails unless the writer still speaks for the run.
func (j *Journal) checkOwner(writer run.Owner) error {
	wanted := j.State.Lease
	if writer.Epoch != wanted.Epoch || writer.Execution != wanted.Execution {
		return ErrLost
	}
	for _, refused := range j.Refused {
		// The sender has been told that it had no effect, so it must have none.
		if slices.Contains(writer.CarriedOut, refused.ID) {
			return ErrLost
		}
	}
	if writer.Moves < j.State.Moves {
		return ErrBehind
	}
	return nil
}

// Predecessor is what an execution knows of the owner before it.
type Predecessor struct {
	// GoneEpoch is an epoch whose owner is known to be gone, so that its silence need not be waited out.
	GoneEpoch int
	// Replaced is an execution that was ended for this one. The run is then taken from that execution alone.
	Replaced string
}

// Acquire makes an execution the run's owner. A run that is new or on hold, or whose owner is known to be gone, is
// taken at once. For any other, Acquire waits out the owner's silence on its own clock, and fails with ErrLost at any
// sign of life.
func (s *Store) Acquire(ctx context.Context, wanted run.Lease, before Predecessor) (*Journal, error) {
	c := &candidate{wanted: wanted, before: before}
	var claimed *Journal
	err := apiwait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		j, err := s.swap(ctx, s.asPatientOwner(), func(j *Journal) error { return c.take(j, time.Now()) })
		if errors.Is(err, errOwnerMayLive) {
			return false, nil
		}
		claimed = j
		return true, err
	})
	return claimed, err
}

// candidate is an execution that wants a run.
type candidate struct {
	wanted run.Lease
	before Predecessor
	// watchingSince is when it first found an owner that might live, and renewals is the journal's count of then.
	watchingSince time.Time
	renewals      int
}

// take writes the lease into the journal, or says why it may not, or not yet.
func (c *candidate) take(j *Journal, now time.Time) error {
	owner := j.State.Lease
	if owner.Execution == c.wanted.Execution {
		return nil
	}
	isReplaced := c.before.Replaced != "" && owner.Execution == c.before.Replaced
	hasMovedOn := c.before.Replaced != "" && !isReplaced && owner.Epoch != 0 && owner.Epoch != c.before.GoneEpoch
	if j.State.Phase.Ended() || hasMovedOn {
		return ErrLost
	}
	free := owner.Epoch == 0 || owner.Epoch == c.before.GoneEpoch || isReplaced || j.State.Phase.Held()
	if !free {
		if err := c.checkSilence(j, now); err != nil {
			return err
		}
	}
	j.State.Lease = c.wanted
	j.State.Lease.JournalUID = owner.JournalUID
	j.State.Lease.Epoch = owner.Epoch + 1
	j.Renewals++
	return nil
}

func (c *candidate) checkSilence(j *Journal, now time.Time) error {
	if c.watchingSince.IsZero() {
		c.watchingSince = now
		c.renewals = j.Renewals
	}
	switch {
	case j.Renewals != c.renewals:
		return ErrLost
	case now.Sub(c.watchingSince) < Silence:
		return errOwnerMayLive
	default:
		return nil
	}
}
