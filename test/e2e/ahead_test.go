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

// stoppedAfterRecord starts a command from which no write gets through once it has written a record, and kills its
// engine.
func (w world) stoppedAfterRecord(args ...string) {
	var hasRecord, isStuck atomic.Bool
	cut := w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if isWrite(r) && hasRecord.Load() {
			isStuck.Store(true)
			getsStuck(r)
			return
		}
		if isWrite(r) && bytes.Contains(peekBody(r), []byte("helm.sh/release.v1")) {
			hasRecord.Store(true)
		}
		cluster.ServeHTTP(reply, r)
	}).elsewhere()
	run := cut.belay(args...)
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
		w.stoppedAfterRecord(deployArgs(w.chart(random))...)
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
		w.belay("rollback", "shop", "--yes").exits(0)
		require.NotNil(t, w.get("v1/ConfigMap/old"))
	})
	t.Run("leaves no release uninstalling when it is aborted", func(t *testing.T) {
		w := newWorld(t)
		w.deploy(w.chart(configMap("old"))).exits(0)
		w.stoppedAfterRecord("uninstall", "shop")
		require.Equal(t, []string{"uninstalling"}, w.helmHistory())
		w.belay("abort", "shop").exitsAnyhow()
		require.Equal(t, []string{"deployed"}, w.helmHistory())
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

func TestAnAbortDuringASlowComparisonIsInTime(t *testing.T) {
	w := newWorld(t)
	var isApplied, isComparing atomic.Bool
	resume := make(chan struct{})
	slow := w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		switch isAboutIt := strings.Contains(r.URL.Path, "/configmaps"); {
		case isAboutIt && isWrite(r):
			isApplied.Store(true)
		case isAboutIt && isApplied.Load() && !isComparing.Swap(true):
			time.Sleep(time.Second) // the fault: the comparison is slow
			select {
			case <-resume:
			case <-r.Context().Done():
			}
		}
		cluster.ServeHTTP(reply, r)
	})
	run := slow.deploy(w.chart(configMap("a")))
	w.until(isComparing.Load)
	abort := w.elsewhere().belay("abort", "shop")
	w.until(func() bool { return len(w.journal(1).Inbox) > 0 || w.status().Phase.Ended() })
	close(resume)
	abort.exits(0)
	run.exits(4)
}

func TestARunThatPausesBeforeItsFirstWriteTakesADecision(t *testing.T) {
	w := newWorld(t).elsewhere()
	expiring := w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if isJournalWrite(r) {
			http.Error(reply, "expired", http.StatusUnauthorized)
			return
		}
		cluster.ServeHTTP(reply, r)
	})
	expiring.deploy(w.chart(configMap("a"))).exits(3, "credentials")
	w.belay("retry", "shop").exits(0)
}

func TestADecisionBeforeTheUploadIsKeptIfTheUploadFails(t *testing.T) {
	t.Parallel()
	decidedEarly := func(t *testing.T, action string) world {
		w := newWorld(t)
		w.deploy(w.chart(configMap("old"))).exits(0)
		var isUploading atomic.Bool
		fail := make(chan struct{})
		failing := w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
			if r.Method != http.MethodPost || !bytes.Contains(peekBody(r), []byte("belay.bundle.")) {
				cluster.ServeHTTP(reply, r)
				return
			}
			isUploading.Store(true)
			select {
			case <-fail:
			case <-r.Context().Done():
			}
			http.Error(reply, "no", http.StatusForbidden)
		}).elsewhere()
		run := failing.deploy(w.chart(configMap("new")))
		w.until(isUploading.Load)
		w.belay(action, "shop", "--reason", "not today").exits(0)
		close(fail)
		run.exits(1, "storing the chart", "paused or aborted")
		return w
	}
	t.Run("a pause", func(t *testing.T) {
		w := decidedEarly(t, "pause")
		w.deploy(w.chart(configMap("new"))).exits(3)
	})
	t.Run("an abort, also after the next run", func(t *testing.T) {
		w := decidedEarly(t, "abort")
		w.deploy(w.chart(configMap("new"))).exits(0)
		w.belay("history", "shop").exits(0, "not today")
	})
}

func TestAHookThatAFixDropsStillFollowsItsDeletePolicy(t *testing.T) {
	w := newWorld(t)
	hook := func(name, key string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", annotations: {helm.sh/hook: " +
			"pre-install, helm.sh/hook-delete-policy: hook-succeeded}}, data: {" + key + ": x}}"
	}
	hooks := []string{hook("a", "ok"), hook("b", "bad key"), hook("c", "ok"), hook("main", "ok")}
	w.deploy(w.yaml(hooks...), "--no-preflight").exits(3, "ConfigMap/c, ConfigMap/main: already created")
	w.belay("fix", "shop", w.yaml(configMap("main"))).exits(0)
	require.Nil(t, w.get("v1/ConfigMap/a"))
	require.Nil(t, w.get("v1/ConfigMap/c"))
	require.NotNil(t, w.get("v1/ConfigMap/main"))
}
