package journal

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func TestWhoMayClaim(t *testing.T) {
	owned := run.Lease{Epoch: 3, Execution: "owner"}
	for name, row := range map[string]struct {
		state     run.State
		goneEpoch int
		want      error
		epoch     int
	}{
		"a new run":          {state: run.State{Phase: release.Running}, epoch: 1},
		"a held run":         {state: run.State{Phase: release.Paused, Lease: owned}, epoch: 4},
		"its owner is gone":  {state: run.State{Phase: release.Running, Lease: owned}, goneEpoch: 3, epoch: 4},
		"its own, once more": {state: run.State{Lease: run.Lease{Epoch: 3, Execution: "mine"}}, epoch: 3},
		"an ended run":       {state: run.State{Phase: release.Aborted, Lease: owned}, want: ErrLost, epoch: 3},
		"an earlier owner is gone": {
			state: run.State{Phase: release.Running, Lease: owned}, goneEpoch: 2, want: errOwnerMayLive, epoch: 3,
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := &Journal{State: row.state}
			c := &candidate{wanted: run.Lease{Execution: "mine"}, before: Predecessor{GoneEpoch: row.goneEpoch}}
			require.Equal(t, row.want, c.take(j, time.Now()))
			require.Equal(t, row.epoch, j.State.Lease.Epoch)
		})
	}
}

func TestAMovingRunIsClaimedOnlyAfterItsOwnersSilence(t *testing.T) {
	began := time.Now()
	moving := func(renewals int) *Journal {
		state := run.State{Phase: release.Running, Lease: run.Lease{Epoch: 1, Execution: "owner"}}
		return &Journal{State: state, Renewals: renewals}
	}
	c := &candidate{wanted: run.Lease{Execution: "mine"}}
	require.ErrorIs(t, c.take(moving(5), began), errOwnerMayLive)
	require.ErrorIs(t, c.take(moving(5), began.Add(Silence-time.Second)), errOwnerMayLive)
	require.ErrorIs(t, c.take(moving(6), began.Add(Silence)), ErrLost, "one renewal is a sign of life")
	require.NoError(t, c.take(moving(5), began.Add(Silence)))
}

// claimed opens a run in a fake cluster, and returns its owner's writer and another machine's store.
func claimed(t *testing.T) (Writer, *Store) {
	cluster := kubetest.New(t).Cluster
	state := run.New("run", release.Spec{Release: "shop", Namespace: kubetest.Namespace}, "ada", time.Now())
	opened, err := Open(t.Context(), cluster, RevisionIndex{}, Journal{State: state}, Turn{})
	require.NoError(t, err)
	store := For(cluster, opened.State.Ref())
	j, err := store.Acquire(t.Context(), run.Lease{Execution: "first"}, Predecessor{})
	require.NoError(t, err)
	return Writer{Store: store, Owner: j.State.Owner()}, For(cluster, opened.State.Ref())
}

func TestAnOwnerFindsOutAtItsNextWriteThatItHasLost(t *testing.T) {
	owner, elsewhere := claimed(t)
	_, err := elsewhere.Acquire(t.Context(), run.Lease{Execution: "second"}, Predecessor{GoneEpoch: owner.Owner.Epoch})
	require.NoError(t, err)
	_, err = owner.Update(t.Context(), func(j *Journal) { j.Notes = "stale" })
	require.ErrorIs(t, err, ErrLost)
	j, err := elsewhere.Read(t.Context())
	require.NoError(t, err)
	require.Empty(t, j.Notes)
}

func TestARequestComesBackWithTheOwnersNextWriteUntilItIsWithdrawn(t *testing.T) {
	owner, elsewhere := claimed(t)
	pause := run.Command{ID: "request", Action: release.ActionPause, Credentials: "a local file"}
	for range 2 {
		_, delivered, err := elsewhere.Submit(t.Context(), pause)
		require.NoError(t, err)
		require.True(t, delivered)
	}
	j, err := owner.Renew(t.Context())
	require.NoError(t, err)
	require.Equal(t, []run.Command{{ID: "request", Action: release.ActionPause}}, j.Waiting())

	answer, err := elsewhere.Refuse(t.Context(), pause, errors.New("gave up"))
	require.NoError(t, err)
	require.Equal(t, "gave up", answer.Refused)
	j, err = owner.Renew(t.Context())
	require.NoError(t, err)
	require.Empty(t, j.Waiting())
}

func TestNoRequestIsLeftWithARunAtRest(t *testing.T) {
	owner, elsewhere := claimed(t)
	_, err := owner.Update(t.Context(), func(j *Journal) { j.State.Phase = release.Paused })
	require.NoError(t, err)
	j, delivered, err := elsewhere.Submit(t.Context(), run.Command{ID: "late", Action: release.ActionAbort})
	require.NoError(t, err)
	require.False(t, delivered)
	require.Empty(t, j.Inbox)
}

func TestADeletedJournalIsGone(t *testing.T) {
	owner, elsewhere := claimed(t)
	require.NoError(t, elsewhere.Delete(t.Context()))
	require.NoError(t, elsewhere.Delete(t.Context()))
	_, err := owner.Renew(t.Context())
	require.ErrorIs(t, err, ErrGone)
}

// unowned opens a run in a fake cluster, and returns the writers of two executions that each expect to be its first.
func unowned(t *testing.T) (first, second Writer) {
	cluster := kubetest.New(t).Cluster
	state := run.New("run", release.Spec{Release: "shop", Namespace: kubetest.Namespace}, "ada", time.Now())
	opened, err := Open(t.Context(), cluster, RevisionIndex{}, Journal{State: state}, Turn{})
	require.NoError(t, err)
	writerOf := func(execution string) Writer {
		state := opened.State
		state.Lease.Epoch = 1
		state.Lease.Execution = execution
		return WriterFor(For(cluster, state.Ref()), state)
	}
	return writerOf("first"), writerOf("second")
}

func TestTheFirstWriteTakesAJournalThatHasHadNoOwner(t *testing.T) {
	first, second := unowned(t)
	j, err := first.Renew(t.Context())
	require.NoError(t, err)
	require.Equal(t, first.Owner, j.State.Owner())
	_, err = second.Renew(t.Context())
	require.ErrorIs(t, err, ErrLost)
}

func TestAFirstWriteLosesToAnExecutionThatHasTakenTheLease(t *testing.T) {
	first, second := unowned(t)
	_, err := second.Acquire(t.Context(), run.Lease{Execution: "second"}, Predecessor{})
	require.NoError(t, err)
	_, err = first.Renew(t.Context())
	require.ErrorIs(t, err, ErrLost)
}
