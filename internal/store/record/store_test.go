package record

import (
	"testing"

	"github.com/stretchr/testify/require"
	helm "helm.sh/helm/v4/pkg/release/v1"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/release"
)

func pendingRecord() *Release {
	info := &helm.Info{Status: PendingStatus(release.Install), Description: "begun"}
	return &Release{Name: "shop", Version: 1, Info: info, Labels: map[string]string{"team": "a"}}
}

func newStore(t *testing.T) Store {
	return Store{Cluster: kubetest.New(t).Cluster, Namespace: kubetest.Namespace, Release: "shop"}
}

func TestOnlyItsOwnRunWritesARecordAgain(t *testing.T) {
	store := newStore(t)
	first, err := store.Put(t.Context(), pendingRecord(), Marks{Run: "run"})
	require.NoError(t, err)
	again, err := store.Put(t.Context(), pendingRecord(), Marks{Run: "run"})
	require.NoError(t, err)
	require.Equal(t, first.UID, again.UID)
	_, err = store.Put(t.Context(), pendingRecord(), Marks{Run: "another run"})
	require.ErrorIs(t, err, ErrReplaced)
}

func TestARecordIsWrittenOnlyAsItWasSeen(t *testing.T) {
	store := newStore(t)
	written, err := store.Put(t.Context(), pendingRecord(), Marks{Run: "run"})
	require.NoError(t, err)
	head := HeadOf(written.ObjectMeta)

	require.NoError(t, store.Mark(t.Context(), head, Failed, ""))
	content, err := store.Get(t.Context(), 1)
	require.NoError(t, err)
	require.Equal(t, Failed, content.Info.Status)
	require.Equal(t, "begun", content.Info.Description)
	require.Equal(t, map[string]string{"team": "a"}, content.Labels)

	require.True(t, apierrors.IsConflict(store.Replace(t.Context(), head, pendingRecord())), "it has changed since")
	head.UID = "an earlier record of that name"
	require.ErrorIs(t, store.Mark(t.Context(), head, Deployed, ""), ErrReplaced)
}

func TestADamagedRecordIsNamed(t *testing.T) {
	for _, data := range []string{"", "not base64", "e30="} {
		secret := &core.Secret{Data: map[string][]byte{"release": []byte(data)}}
		secret.Name = "v1"
		_, err := Decode(secret)
		require.ErrorContains(t, err, "the Secret v1 is not a readable Helm release")
	}
}
