package journal

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func TestWhoMayWrite(t *testing.T) {
	lease := run.Lease{Epoch: 2, Execution: "second"}
	j := Journal{
		State:   run.State{Lease: lease, Moves: 5},
		Refused: []release.Decision{{ID: "withdrawn", Refused: "gone"}},
	}
	for name, row := range map[string]struct {
		writer run.State
		want   error
	}{
		"the owner":                {run.State{Lease: lease, Moves: 5}, nil},
		"the owner, a step on":     {run.State{Lease: lease, Moves: 7}, nil},
		"an earlier owner":         {run.State{Lease: run.Lease{Epoch: 1, Execution: "first"}, Moves: 9}, ErrLost},
		"another run's owner":      {run.State{Lease: run.Lease{Epoch: 2, Execution: "other"}, Moves: 5}, ErrLost},
		"the owner, from a backup": {run.State{Lease: lease, Moves: 4}, ErrBehind},
		"one who carried out what was withdrawn": {
			run.State{Lease: lease, Moves: 6, Decisions: []release.Decision{{ID: "withdrawn"}}}, ErrLost,
		},
		"one who refused it too": {
			run.State{Lease: lease, Moves: 5, Decisions: []release.Decision{{ID: "withdrawn", Refused: "no"}}}, nil,
		},
	} {
		require.Equal(t, row.want, j.checkOwner(row.writer.Owner()), name)
	}
}

func TestEachDecisionShowsOnceInItsOrder(t *testing.T) {
	at := func(id string, second int64) release.Decision {
		return release.Decision{ID: id, At: time.Unix(second, 0)}
	}
	j := Journal{
		Refused: []release.Decision{at("b", 2), at("c", 3), at("d", 4)},
		Inbox:   []run.Command{{ID: "a"}, {ID: "b"}, {ID: "e"}},
	}
	j.Set(run.State{Decisions: []release.Decision{at("a", 1), at("c", 3)}})
	require.Equal(
		t,
		[]release.Decision{at("a", 1), at("b", 2), at("c", 3), at("d", 4)},
		j.Status(time.Time{}).Decisions,
	)
	require.Equal(t, []run.Command{{ID: "e"}}, j.Waiting())
}

func TestAJournalCanLiveInARecordAndLeavesItAsItWas(t *testing.T) {
	secret := &core.Secret{
		ObjectMeta: meta.ObjectMeta{
			Name:        "sh.helm.release.v1.shop.v3",
			UID:         "record",
			Labels:      map[string]string{"owner": "helm", "version": "3"},
			Annotations: map[string]string{"a": "b"},
		},
		Data: map[string][]byte{"release": []byte("Helm's")},
	}
	original := secret.DeepCopy()
	j := Journal{
		State: run.State{
			ID:        "run",
			Operation: release.Uninstall,
			Release:   "shop",
			Revision:  4,
			BaseUID:   "record",
			Phase:     release.Paused,
		},
	}
	require.NoError(t, j.encode(secret))
	require.Equal(t, original.Labels, secret.Labels)

	var index RevisionIndex
	index.Add(secret.ObjectMeta)
	head, latest := index.LastJournal()
	require.True(t, latest)
	require.Equal(t, []any{3, 4, release.Paused}, []any{index.LastRecord().Revision, head.Revision, head.Phase})
	read, err := Decode(secret)
	require.NoError(t, err)
	require.True(t, InRecord(read.State.Ref()))

	removeFromRecord(secret)
	require.Equal(t, original, secret)
}
