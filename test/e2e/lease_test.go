package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

func isJournalWrite(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/secrets/belay.journal.")
}

// getsStuck leaves a request unanswered until its sender gives up.
func getsStuck(r *http.Request) {
	peekBody(r) // the server notices that its client has gone only after that
	<-r.Context().Done()
}

func (w world) manyConfigMaps(n int) string {
	return w.chart(fmt.Sprintf(`{{ range until %d }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: o{{ . }}}, data: {v: "{{ $.Values.v }}"}}
{{ end }}`, n))
}

func TestARunThatCannotRenewItsLeaseStopsWriting(t *testing.T) {
	w := newWorld(t)
	chart := w.manyConfigMaps(100)
	w.deploy(chart, "--set", "v=1").exits(0)

	// Once the apply has begun, no renewal gets through, and each of its writes waits for the next run to have ended.
	var applying atomic.Bool
	nextHasEnded := make(chan struct{})
	var lateWrites atomic.Int32
	cutOff := w.behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		switch {
		case isJournalWrite(r) && applying.Load():
			getsStuck(r)
			return
		case isWrite(r) && strings.Contains(r.URL.Path, "/configmaps"):
			applying.Store(true)
			peekBody(r)
			select {
			case <-r.Context().Done():
				return
			case <-nextHasEnded:
				lateWrites.Add(1)
			}
		}
		cluster.ServeHTTP(w, r)
	}).elsewhere()
	old := cutOff.deploy(chart, "--set", "v=2")
	w.until(applying.Load)

	w.deploy(chart, "--set", "v=3", "--supersede", "--lock-timeout=2m").exits(0)
	close(nextHasEnded)
	applying.Store(false)
	old.exits(4)
	require.Zero(t, lateWrites.Load())
	require.Equal(t, "3", w.data("v1/ConfigMap/o99")["v"])
}

func TestOneStuckRenewalDoesNotLoseTheRun(t *testing.T) {
	w := newWorld(t)
	var stickNext atomic.Bool
	var renewals atomic.Int32
	flaky := w.behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if isJournalWrite(r) && stickNext.Swap(false) {
			renewals.Store(0)
			getsStuck(r)
			return
		}
		if isJournalWrite(r) {
			renewals.Add(1)
		}
		cluster.ServeHTTP(w, r)
	})
	gate, open := w.gated()
	run := flaky.deploy(shop, gate)
	w.awaitMigrations(1)
	stickNext.Store(true)
	w.until(func() bool {
		require.False(t, w.status().OwnerLost)
		return !stickNext.Load() && renewals.Load() >= 2
	})
	open()
	run.exits(0)
}

func TestRenewalsDoNotQueueBehindAThrottledApply(t *testing.T) {
	w := newWorld(t)
	w.deploy(w.manyConfigMaps(45), "--set", "v=1", "--qps=3", "--burst-limit=1", "--no-preflight", "--detach").exits(0)
	var longest time.Duration
	w.until(func() bool {
		j := w.journal(1)
		if j.State.Phase.Moving() && j.State.Lease.Epoch > 0 {
			longest = max(longest, time.Since(j.Renewed))
		}
		return !j.State.Phase.Moving()
	})
	require.Equal(t, release.Succeeded, w.status().Phase)
	require.Less(t, longest, journal.Silence)
}

func TestAnUploadWhoseReplyIsLostLeavesARunOrNothing(t *testing.T) {
	t.Parallel()
	for name, lands := range map[string]bool{"it has landed": true, "it has not": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			var input atomic.Value
			faulty := w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
				body := string(peekBody(r))
				isUpload := r.Method == http.MethodPost && strings.Contains(body, "belay.bundle")
				if !isUpload || !input.CompareAndSwap(nil, body) && input.Load() != body {
					cluster.ServeHTTP(reply, r)
					return
				}
				if lands {
					cluster.ServeHTTP(httptest.NewRecorder(), r)
					assert.Eventually(t, func() bool { return w.ran("migrations") == 1 },
						eventually, 50*time.Millisecond)
				}
				reply.WriteHeader(http.StatusGatewayTimeout)
			})
			if lands {
				faulty.deploy(shop).exits(0)
			} else {
				faulty.deploy(shop).exits(1)
				w.installShop()
			}
			require.Equal(t, []string{"deployed"}, w.helmHistory())
			require.Equal(t, 1, w.ran("migrations"))
		})
	}
}

func TestAnOlderCommandDoesNotLandLastWithNoLockTimeoutEither(t *testing.T) {
	w := newWorld(t)
	fetching, proceed := make(chan struct{}), make(chan struct{})
	slow := w.serve(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		close(fetching)
		<-proceed
		fmt.Fprint(reply, deployment("web", "image: app:older"))
	}))
	older := w.deploy(slow.URL + "/all.yaml")
	<-fetching
	w.deploy(w.yaml(deployment("web", "image: app:newer"))).exits(0)
	close(proceed)
	older.exits(4, "a newer run has come first")
	require.Equal(t, "app:newer", w.webImage())
}

func TestARunGetsIntoItsJournalEvenIfEveryWriteThereIsSlow(t *testing.T) {
	w := newWorld(t)
	slow := w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if isOwnersWrite(r) {
			peekBody(r)
			select {
			case <-time.After(journal.Silence / 2): // this is the fault, and no wait for anything
			case <-r.Context().Done():
				return
			}
		}
		cluster.ServeHTTP(reply, r)
	})
	slow.deploy(w.yaml(configMap("a")), "--require-approval").exits(3, "needs approval")
	w.until(func() bool { return w.status().Phase == release.AwaitingApproval }, "for the hold to be in the journal")
}
