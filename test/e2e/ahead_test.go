package e2e

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWhatWasReadBesideASlowCheckpointIsReadAgain(t *testing.T) {
	w := newWorld(t)
	var hasRecord, isStalling, hasStalled atomic.Bool
	resume := make(chan struct{})
	slow := w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		switch {
		case r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/secrets"):
			defer func() { hasRecord.Store(w.get("v1/Secret/sh.helm.release.v1.shop.v1") != nil) }()
		case r.Method == http.MethodPut && hasRecord.Load() && !isStalling.Swap(true):
			time.Sleep(2 * time.Second) // the fault: the apply's checkpoint is slow
			hasStalled.Store(true)
			select {
			case <-resume:
			case <-r.Context().Done():
			}
		}
		cluster.ServeHTTP(reply, r)
	})
	run := slow.deploy(w.chart(configMap("a")))
	w.until(hasStalled.Load)
	w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {theirs: x}}")
	close(resume)
	run.exits(3, "belongs to no release")
	require.Empty(t, w.get("v1/ConfigMap/a").GetAnnotations())
}

// stoppedAfterRecord starts a run from which no write gets through once its record is there, and kills its engine. The
// journal then has no plan, unless the machine was too busy for the record step to reuse the planning's checkpoint.
func (w world) stoppedAfterRecord(source string, args ...string) {
	var hasRecord, isStuck atomic.Bool
	cut := w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if isWrite(r) && hasRecord.Load() {
			isStuck.Store(true)
			getsStuck(r)
			return
		}
		if isWrite(r) && r.Method == http.MethodPost && bytes.Contains(peekBody(r), []byte("helm.sh/release.v1")) {
			hasRecord.Store(true)
		}
		cluster.ServeHTTP(reply, r)
	}).elsewhere()
	run := cut.deploy(source, args...)
	w.until(isStuck.Load)
	cut.killEngine()
	run.code()
}

func TestARunThatIsKilledJustAfterItsRecord(t *testing.T) {
	t.Parallel()
	const random = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: "{{ randAlpha 12 }}"}}`
	stopped := func(t *testing.T) world {
		w := newWorld(t)
		w.deploy(w.chart(configMap("old"))).exits(0)
		w.stoppedAfterRecord(w.chart(random))
		require.Equal(t, []string{"deployed", "pending-upgrade"}, w.helmHistory())
		require.Nil(t, w.get("v1/ConfigMap/a"))
		return w
	}
	t.Run("deploys what its record says", func(t *testing.T) {
		w := stopped(t)
		w.belay("watch", "shop").exits(0)
		require.Equal(t, []string{"superseded", "deployed"}, w.helmHistory())
		value := w.get("v1/ConfigMap/a").Object["data"].(map[string]any)["v"].(string)
		w.helm("get", "manifest", "shop").exits(0, value)
		require.Nil(t, w.get("v1/ConfigMap/old"))
	})
	t.Run("leaves no pending record when it is aborted", func(t *testing.T) {
		w := stopped(t)
		w.belay("abort", "shop").exitsAnyhow()
		require.Equal(t, []string{"deployed", "failed"}, w.helmHistory())
	})
	t.Run("leaves no pending record when its second plan is refused", func(t *testing.T) {
		w := stopped(t)
		w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {theirs: x}}")
		if w.belay("watch", "shop").code() == 3 {
			w.belay("abort", "shop").exitsAnyhow()
		}
		require.Equal(t, []string{"deployed", "failed"}, w.helmHistory())
		require.Empty(t, w.get("v1/ConfigMap/a").GetAnnotations())
	})
	t.Run("can be rolled back", func(t *testing.T) {
		w := stopped(t)
		w.belay("rollback", "shop", "--yes").exits(0)
		history := w.helmHistory()
		require.NotContains(t, history, "pending-upgrade")
		require.Equal(t, "deployed", history[len(history)-1])
		require.NotNil(t, w.get("v1/ConfigMap/old"))
	})
}

func TestAnObjectThatIsDeletedJustAfterTheApplyIsMissedThoughNothingIsAwaited(t *testing.T) {
	w := newWorld(t)
	var hasDeleted atomic.Bool
	meddled := w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if !isWrite(r) || !strings.HasSuffix(r.URL.Path, "/configmaps/a") || hasDeleted.Swap(true) {
			cluster.ServeHTTP(reply, r)
			return
		}
		cluster.ServeHTTP(reply, r)
		deletion := r.Clone(r.Context())
		deletion.Method, deletion.Body, deletion.ContentLength, deletion.URL.RawQuery = http.MethodDelete, nil, 0, ""
		cluster.ServeHTTP(httptest.NewRecorder(), deletion)
	})
	meddled.deploy(w.chart(configMap("a"))).exits(3, "ConfigMap/a")
	require.Equal(t, "wait", w.status().Hold.Step)
	require.Equal(t, []string{"failed"}, w.helmHistory())
	meddled.belay("retry", "shop").exits(0)
	require.NotNil(t, w.get("v1/ConfigMap/a"))
}
