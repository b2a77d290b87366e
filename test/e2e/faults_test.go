package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

// sweep upgrades a release with the nth write failed, checks the result, and returns how many writes there were.
func sweep(w world, n int32, lands bool) int32 {
	var writes, hooks atomic.Int32
	faulty := w.behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		fails := isWrite(r) && writes.Add(1) == n
		if fails && !lands {
			hangUp()
		}
		if isWrite(r) && r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/jobs") {
			hooks.Add(1)
		}
		if fails {
			cluster.ServeHTTP(httptest.NewRecorder(), r)
			hangUp()
		}
		cluster.ServeHTTP(w, r)
	})
	w.deploy(w.yaml(configMap("old"), workload("Deployment", "web", "replicas: 2", runs("sleep 600")))).exits(0)
	run := faulty.deploy(shop)
	if run.code() == 3 {
		require.Contains(w.t, run.said(), "outcome unknown")
		run = faulty.belay("retry", "shop")
	}
	run.exits(0)
	require.EqualValues(w.t, 2, hooks.Load())
	require.Equal(w.t, []int{1, 1}, []int{w.ran("migrations"), w.ran("announcements")})
	require.Nil(w.t, w.get("v1/ConfigMap/old"))
	require.Nil(w.t, w.get(migrate))
	require.NotNil(w.t, w.get("v1/ConfigMap/banner"))
	require.ElementsMatch(w.t, []string{
		"web",
		"belay.journal.shop.v1", "belay.journal.shop.v2",
		"sh.helm.release.v1.shop.v1", "sh.helm.release.v1.shop.v2",
	}, w.secretNames())
	require.Equal(w.t, "superseded", w.get("v1/Secret/sh.helm.release.v1.shop.v1").GetLabels()["status"])
	require.Equal(w.t, "deployed", w.get("v1/Secret/sh.helm.release.v1.shop.v2").GetLabels()["status"])
	require.Equal(w.t, "Succeeded", w.get("v1/Secret/belay.journal.shop.v2").GetLabels()["phase"])
	return writes.Load()
}

func TestEveryWriteOfAnUpgradeCanFail(t *testing.T) {
	writes := sweep(serialWorld(t), 0, false)
	require.Greater(t, writes, int32(20))
	for n := range writes {
		for name, lands := range map[string]bool{"before it lands": false, "with the reply lost": true} {
			t.Run(fmt.Sprint("write ", n+1, " ", name), func(t *testing.T) { sweep(newWorld(t), n+1, lands) })
		}
	}
}

var (
	soakRounds = flag.Int("soak-rounds", 3, "rounds of TestSoak")
	soakSeed   = flag.Uint64("soak-seed", 1, "the seed of TestSoak, TestModel and TestParity")
)

// TestSoak harms one upgrade a round, at a random instant. Round by round it takes turns at a kill, a takeover and an
// outage.
func TestSoak(t *testing.T) {
	t.Parallel()
	for round := range *soakRounds {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			var down atomic.Bool
			random := rand.New(rand.NewPCG(*soakSeed, uint64(round)))
			w := newWorld(t).behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
				if down.Load() {
					hangUp()
				}
				cluster.ServeHTTP(w, r)
			}).elsewhere()
			began := time.Now()
			w.installShop()
			upgrade := []string{"--set", "migration.schema=2,web.script=sleep 600"}
			run := w.deploy(shop, upgrade...)
			// This is the random instant, not a wait for anything.
			<-time.After(time.Duration(random.Float64() * 0.8 * float64(time.Since(began))))
			resumer := w
			switch round % 3 {
			case 0:
				w.killEngine()
			case 1:
				w.killEngine()
				resumer = w.elsewhere()
			case 2:
				down.Store(true)
				<-time.After(time.Duration(random.IntN(4000)) * time.Millisecond)
				down.Store(false)
			}
			run.code()
			for range 3 {
				switch status := resumer.status(); {
				case status.Revision == 1, status.Phase == release.Refused: // it was harmed before it had begun
					run = resumer.deploy(shop, upgrade...)
				case status.Phase == release.Paused:
					require.Equal(t, "OutcomeUnknown", status.Cause.Reason)
					run = resumer.belay("retry", "shop")
				case status.Phase != release.Succeeded:
					run = resumer.belay("watch", "shop")
				}
				run.code()
			}
			require.Equal(t, release.Succeeded, resumer.status().Phase, run.said())
			require.Equal(t, []string{"superseded", "deployed"}, w.helmHistory())
			require.Equal(t, []int{2, 2}, []int{w.ran("migrations"), w.ran("announcements")})
		})
	}
}
