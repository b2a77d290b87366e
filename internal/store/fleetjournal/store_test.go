package fleetjournal

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // it never fails
	return data
}

// fleetOf is a fleet whose members have little in common, and so pack badly.
func fleetOf(size int, token string) *fleet.State {
	state := &fleet.State{Name: "shop", Shared: run.InputLayer{Digest: "shared"}}
	state.Inputs = map[string][]byte{"shared": noise(100 * size)}
	for i := range size {
		seen := run.Report{Run: rand.Text(), Cause: &release.Cause{Message: fmt.Sprintf("%x", noise(100))}}
		state.Members = append(state.Members, fleet.Member{Target: fleet.Target{Name: fmt.Sprint(i)}, Seen: seen})
	}
	state.Begin(nil)
	state.Claim.Token = token
	return state
}

func save(t *testing.T, store Store, state *fleet.State) fleet.Saved {
	saved, err := Writer{Store: store, Engine: state.Claim.Token, Input: state.Input}.Save(t.Context(), state)
	require.NoError(t, err)
	return saved
}

func secretSizes(t *testing.T, store Store) (sizes []int) {
	secrets, err := store.secrets().List(t.Context(), meta.ListOptions{})
	require.NoError(t, err)
	for _, secret := range secrets.Items {
		sizes = append(sizes, secret.Size())
	}
	return sizes
}

func TestTenThousandMembersStayWithinASecretsSize(t *testing.T) {
	store := For(kubetest.New(t).Cluster, "home", "shop")
	state := fleetOf(10_000, "mine")
	save(t, store, state)
	sizes := secretSizes(t, store)
	for _, size := range sizes {
		require.Less(t, size, 1<<20)
	}
	save(t, store, state)
	require.Len(t, secretSizes(t, store), len(sizes), "the parts that were replaced are gone")

	j, err := store.Read(t.Context())
	require.NoError(t, err)
	require.Equal(t, state.Members, j.State.Members)
	inputs, err := store.ReadInputs(t.Context())
	require.NoError(t, err)
	require.Equal(t, state.Inputs, inputs)
}

func TestATakeoverShutsTheEarlierOwnerOut(t *testing.T) {
	store := For(kubetest.New(t).Cluster, "home", "shop")
	first := fleetOf(1, "first")
	require.Zero(t, save(t, store, first))
	first.Claim.Held = true
	require.True(t, save(t, store, fleetOf(1, "one that saw no journal")).Lost)

	pause := fleet.Command{ID: "1", Action: release.ActionPause}
	require.NoError(t, store.Request(t.Context(), pause))
	second := fleetOf(1, "second")
	second.Claim.Replaces = first.Claim.Fence
	require.Equal(t, []fleet.Command{pause}, save(t, store, second).Requests)
	require.True(t, save(t, store, first).Lost)
	_, err := store.Renew(t.Context(), "first")
	require.ErrorIs(t, err, ErrMovedOn)

	second.Decisions = []release.Decision{{ID: "1"}}
	second.Claim.Serial++
	require.Empty(t, save(t, store, second).Requests)
	second.Claim.Serial--
	require.NotEmpty(t, save(t, store, second).Later)
	require.Len(t, secretSizes(t, store), 2)
}

func TestAJournalThatCannotBeReadIsLeftAlone(t *testing.T) {
	for format, want := range map[string]string{"99": "newer Belay", "1": "is damaged"} {
		store := For(kubetest.New(t).Cluster, "home", "shop")
		state := fleetOf(1, "mine")
		save(t, store, state)
		secret, err := store.secrets().Get(t.Context(), Name("shop"), meta.GetOptions{})
		require.NoError(t, err)
		secret.Data = map[string][]byte{"format": []byte(format)}
		_, err = store.secrets().Update(t.Context(), secret, meta.UpdateOptions{})
		require.NoError(t, err)

		_, err = store.Read(t.Context())
		require.ErrorContains(t, err, want)
		_, err = Writer{Store: store, Input: state.Input}.Save(t.Context(), state)
		require.ErrorContains(t, err, want)
	}
}
