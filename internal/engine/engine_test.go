package engine

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/fleet/site"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/temporal/temporaltest"
)

func TestTheEngineGoesOnlyWhenNothingHasBeenOpenForItsIdleTime(t *testing.T) {
	dir := enginedir.Dir(t.TempDir())
	require.NoError(t, dir.Write("engine.lock", nil))
	require.NoError(t, dir.Write("gate.lock", nil))
	t.Setenv("BELAY_ENGINE_IDLE", "10m")
	synctest.Test(t, func(t *testing.T) {
		dir.MarkUsed()
		temporal := &temporaltest.Temporal{}
		temporal.Open(run.Workflow)
		time.AfterFunc(time.Hour, temporal.Close)
		time.AfterFunc(time.Hour-time.Minute, dir.MarkUsed)
		began := time.Now()
		awaitIdle(t.Context(), dir, temporal.Conn())
		require.WithinRange(t, time.Now(), began.Add(69*time.Minute), began.Add(80*time.Minute))
	})
}

func TestARunGetsTheCredentialsOfTheWebUIOnlyForItsOwnCluster(t *testing.T) {
	dir := enginedir.Dir(t.TempDir())
	_, err := dir.EnsureTLS()
	require.NoError(t, err)
	store := func(server, token string) string {
		kubeconfig := filepath.Join(t.TempDir(), "config")
		require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{current-context: a,
  contexts: [{name: a, context: {cluster: a, user: a}}], clusters: [{name: a, cluster: {server: "https://%s"}}],
  users: [{name: a, user: {token: %s}}]}`, server, token), 0o600))
		contexts, err := kube.Target{Kubeconfig: kubeconfig}.Contexts()
		require.NoError(t, err)
		cluster, err := contexts.Connect("a")
		require.NoError(t, err)
		name, err := dir.StoreCredentials(*cluster.Caller)
		require.NoError(t, err)
		return name
	}
	own, other := store("127.0.0.1:1", "own"), store("127.0.0.1:2", "other")
	require.NoError(t, dir.SetUICredentials(store("127.0.0.1:1", "ui")))
	env := newEnvironment(dir, slog.New(slog.DiscardHandler))
	for token, lease := range map[string]run.Lease{
		"own":   {Credentials: own},
		"ui":    {Credentials: own, BySignal: true},
		"other": {Credentials: other, BySignal: true},
	} {
		cluster, err := env.Cluster("prod", lease)
		require.NoError(t, err)
		require.Equal(t, token, cluster.Config.BearerToken)
	}
	for _, name := range []string{site.NoCredentials, "../credentials/" + own} {
		_, err := env.Cluster("prod", run.Lease{Credentials: name})
		require.ErrorContains(t, err, "no credentials")
	}
}
