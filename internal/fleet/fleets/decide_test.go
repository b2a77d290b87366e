package fleets

import (
	"encoding/json"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/fleetjournal"
	"github.com/belay/belay/internal/fleet/site"
	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/temporaltest"
	"github.com/belay/belay/release"
)

// scene is a fleet behind workers, which an execution in another Temporal has begun to move.
type scene struct {
	*testing.T
	*Client
	temporal *temporaltest.Temporal
	store    *fleetjournal.Store
	isAway   *atomic.Bool
}

var place = fleet.Start{
	Fleet: "shop", Home: fleet.Home{FleetHome: release.FleetHome{TaskQueue: run.TaskQueue, Namespace: "home"}},
}

// inScene runs a test on a clock of its own. It gives the path of the fleet's file.
func inScene(t *testing.T, test func(s scene, file string)) {
	file := filepath.Join(t.TempDir(), "fleet.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`{apiVersion: belay.dev/v1, kind: Fleet, name: shop,
  source: "oci://charts.test/shop", home: {namespace: home}, targets: [{name: eu}]}`), 0o600))
	synctest.Test(t, func(t *testing.T) {
		cluster := kubetest.New(t).Cluster
		s := scene{T: t, temporal: &temporaltest.Temporal{}, isAway: &atomic.Bool{}}
		s.store = fleetjournal.For(cluster, "home", "shop")
		s.Client = New(Config{Temporal: connection.Established(s.temporal.Conn()), Person: "bo"})
		s.isExternal = true
		worker := site.Site{Cache: site.NewCache(), Reach: func(string, string) (runs.Controller, error) {
			if s.isAway.Load() {
				return runs.Controller{}, trouble.New(trouble.MayHeal, "Gone", "no answer").WithCode(run.CodeOutage)
			}
			return runs.Controller{Cluster: cluster}, nil
		}}
		s.temporal.OnStart = func(input any) any {
			var errand fleet.Errand
			if err := json.Unmarshal(input.(json.RawMessage), &errand); err != nil {
				return err
			}
			if errand.Call != nil {
				return worker.AtHome(t.Context(), *errand.Call)
			}
			return worker.Do(t.Context(), *errand.Task)
		}
		s.temporal.OnUpdate = func(any) error { return s.takenBy(temporaltest.ID) }
		s.apply("first")
		require.NoError(t, s.takenBy("there"))
		test(s, file)
	})
}

func (s scene) apply(digest string) {
	applied := fleet.Applied{
		ID:      digest,
		Targets: []fleet.Target{{Name: "eu", Namespace: "eu", TaskQueue: run.TaskQueue}},
	}
	applied.Targets[0].File = digest
	applied.File = fleet.File{Name: "shop", Release: "shop", Home: place.Home, Digest: digest}
	applied.File.Rules = fleet.Rules{MaxParallel: 1, MaxHeld: 1}
	_, err := s.call(
		s.Context(),
		home{Start: place},
		func(call *fleet.Call) { call.Edit = &fleet.Edit{Applied: &applied} },
	)
	assert.NoError(s, err)
}

// takenBy has an execution in that Temporal read the journal.
func (s scene) takenBy(temporal string) error {
	reply, err := s.store.Read(s.Context(), false)
	if err != nil {
		return err
	}
	next, _ := fleet.Next(
		reply.Packed.State,
		time.Now(),
		fleet.Ready{Owner: fleet.Owner{Token: temporal, Temporal: temporal}},
	)
	_, err = s.store.Save(s.Context(), next, reply.Stamp)
	return err
}

var pause = fleet.Command{Action: release.ActionPause}

func TestADecisionLeavesAFleetWithAnOwnerThatLives(t *testing.T) {
	inScene(t, func(s scene, file string) {
		time.AfterFunc(time.Second, func() { assert.NoError(s, s.takenBy("there")) })
		rollout, err := s.Decide(s.Context(), file, pause)
		require.NoError(s, err)
		require.Equal(s, fleet.Paused, rollout.found.state().Mode)
		require.Empty(s, s.temporal.Calls())
	})
}

func TestADecisionTakesAFleetOverOnceItsOwnerIsSilent(t *testing.T) {
	inScene(t, func(s scene, file string) {
		began := time.Now()
		_, err := s.Decide(s.Context(), file, pause)
		require.NoError(s, err)
		require.Equal(s, []string{fleet.SignalWake}, s.temporal.Calls())
		require.GreaterOrEqual(s, time.Since(began), journal.Silence)
	})
}

func TestARefusedDecisionIsRecordedAndTakesNothingOver(t *testing.T) {
	inScene(t, func(s scene, file string) {
		<-time.After(time.Hour)
		_, err := s.Decide(s.Context(), file, fleet.Command{Action: release.ActionSkip})
		require.ErrorContains(s, err, "skip was refused")
		require.Empty(s, s.temporal.Calls())
		status, err := s.Status(s.Context(), file)
		require.NoError(s, err)
		require.True(s, status.OwnerLost)
		require.Equal(s, "bo", status.Decisions[0].By)
	})
}

func TestADecisionFailsWhileTheHomeIsAway(t *testing.T) {
	inScene(t, func(s scene, file string) {
		s.isAway.Store(true)
		_, err := s.Decide(s.Context(), file, pause)
		require.ErrorIs(s, err, connection.ErrLostContact)
		require.ErrorContains(s, err, "namespace home behind the task queue belay")
	})
}

func TestWhatEndsAFollower(t *testing.T) {
	for name, row := range map[string]struct {
		happens func(scene)
		want    error
	}{
		"the owner dies":          {func(scene) {}, errOwnerLost},
		"another file is applied": {func(s scene) { s.apply("second") }, journal.ErrOutdated},
		"the journal is deleted":  {func(s scene) { assert.NoError(s, s.store.Forget(s.Context())) }, ErrNoFleet},
		"the home stays away":     {func(s scene) { s.isAway.Store(true) }, connection.ErrLostContact},
	} {
		inScene(t, func(s scene, file string) {
			found, err := s.find(s.Context(), file)
			require.NoError(s, err)
			time.AfterFunc(time.Second, func() { row.happens(s) })
			rollout := &Rollout{client: s.Client, found: found, id: "first"}
			_, err = rollout.Follow(s.Context(), func(release.FleetStatus) bool { return true })
			require.ErrorIs(s, err, row.want, name)
		})
	}
}
