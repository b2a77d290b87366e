package fleetjournal

import (
	"crypto/rand"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // it never fails
	return data
}

// apply stores a fleet whose members have little in common, and so pack badly.
func apply(t *testing.T, store *Store, size int) fleet.Reply {
	applied := fleet.Applied{File: fleet.File{Name: "shop", Shared: "shared"}}
	applied.Inputs = map[string][]byte{"shared": noise(100 * size)}
	for range size {
		applied.Targets = append(applied.Targets, fleet.Target{Name: fmt.Sprintf("%x", noise(100))})
	}
	return edit(t, store, fleet.Edit{Applied: &applied})
}

func edit(t *testing.T, store *Store, edit fleet.Edit) fleet.Reply {
	reply, err := store.Edit(t.Context(), func(stored *fleet.State) (*fleet.State, error) {
		return edit.Next(stored, run.Policy{}, time.Now().UTC())
	})
	require.NoError(t, err)
	return reply
}

// take saves the state as an owner with that token does.
func take(t *testing.T, store *Store, from fleet.Reply, token string) fleet.Reply {
	next, _ := fleet.Next(from.Packed.State, time.Now().UTC(), fleet.Ready{Owner: fleet.Owner{Token: token}})
	reply, err := store.Save(t.Context(), next, from.Stamp)
	require.NoError(t, err)
	if reply.Saved {
		reply.Packed.State = next
	}
	return reply
}

func secretSizes(t *testing.T, store *Store) (sizes []int) {
	secrets, err := store.secrets().List(t.Context(), meta.ListOptions{})
	require.NoError(t, err)
	for _, secret := range secrets.Items {
		sizes = append(sizes, secret.Size())
	}
	return sizes
}

func TestTenThousandMembersStayWithinASecretsSize(t *testing.T) {
	store := For(kubetest.New(t).Cluster, "home", "shop")
	applied := apply(t, store, 10_000)
	sizes := secretSizes(t, store)
	require.Less(t, slices.Max(sizes), 1<<20)
	saved := take(t, store, applied, "mine")
	require.Len(t, secretSizes(t, store), len(sizes), "the parts that were replaced are gone")

	read, err := store.Read(t.Context(), false)
	require.NoError(t, err)
	require.Equal(t, saved.Packed.State.Members, read.Packed.State.Members)
	inputs, err := store.Inputs(t.Context())
	require.NoError(t, err)
	require.Len(t, inputs["shared"], 1_000_000)

	require.NoError(t, store.Forget(t.Context()))
	require.Empty(t, secretSizes(t, store))
}

func TestAnOwnerCannotSaveOverAnEditOrATakeover(t *testing.T) {
	cluster := kubetest.New(t).Cluster
	here, there := For(cluster, "home", "shop"), For(cluster, "home", "shop")
	first := take(t, here, apply(t, here, 1), "first")
	require.True(t, first.Saved && first.OwnerListens)
	require.NoError(t, here.Renew(t.Context(), "first"))

	paused := edit(t, there, fleet.Edit{Command: &fleet.Command{ID: "1", Action: release.ActionPause}})
	require.True(t, paused.IsUnread)
	require.ErrorIs(t, here.Renew(t.Context(), "first"), ErrMovedOn)
	first = take(t, here, first, "first")
	require.False(t, first.Saved)
	require.Equal(t, fleet.Paused, first.Packed.State.Mode, "it gets the journal instead")

	require.True(t, take(t, there, paused, "second").Saved)
	require.False(t, take(t, here, first, "first").Saved)
	require.ErrorIs(t, here.Renew(t.Context(), "first"), ErrMovedOn)
	require.Len(t, secretSizes(t, here), 2)
}

func TestAnOwnerDoesNotBringADeletedJournalBack(t *testing.T) {
	store := For(kubetest.New(t).Cluster, "home", "shop")
	owned := take(t, store, apply(t, store, 1), "mine")
	require.NoError(t, For(store.cluster, "home", "shop").Forget(t.Context()))
	require.Zero(t, take(t, store, owned, "mine"))
	require.Empty(t, secretSizes(t, store))
}

func TestAJournalThatCannotBeReadIsLeftAlone(t *testing.T) {
	for format, want := range map[string]string{"99": "newer Belay", "1": "is damaged"} {
		store := For(kubetest.New(t).Cluster, "home", "shop")
		applied := apply(t, store, 1)
		secret, err := store.secrets().Get(t.Context(), Name("shop"), meta.GetOptions{})
		require.NoError(t, err)
		secret.Data = map[string][]byte{"format": []byte(format)}
		_, err = store.secrets().Update(t.Context(), secret, meta.UpdateOptions{})
		require.NoError(t, err)

		_, err = store.Read(t.Context(), false)
		require.ErrorContains(t, err, want)
		_, err = store.Save(t.Context(), applied.Packed.State, applied.Stamp)
		require.ErrorContains(t, err, want)
	}
}

func TestAnApplyBringsInputsBackThatSomeoneHasDeleted(t *testing.T) {
	store := For(kubetest.New(t).Cluster, "home", "shop")
	apply(t, store, 1)
	j, err := decode(store.last.Load())
	require.NoError(t, err)
	store.deletePartsBut(t.Context(), header{}, j.Inputs)
	inputs, err := store.Inputs(t.Context())
	require.NoError(t, err)
	require.Empty(t, inputs)
	apply(t, store, 1)
	inputs, err = store.Inputs(t.Context())
	require.NoError(t, err)
	require.Len(t, inputs, 2)
}
