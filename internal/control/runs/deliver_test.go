package runs

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/rules/clusterid"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/temporaltest"
	"github.com/belay/belay/release"
)

// scene is a run that an execution on another machine has opened, and a person on this one.
type scene struct {
	*testing.T
	Controller
	temporal *temporaltest.Temporal
	owner    journal.Writer
}

// inScene runs a test on a clock of its own.
func inScene(t *testing.T, phase release.Phase, test func(scene)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := kubetest.New(t).Cluster
		cluster.Config = &rest.Config{Host: "cluster.test"}
		cluster.Caller = &kube.Credentials{Cluster: clusterid.ID{System: "test"}}
		spec := release.Spec{Operation: release.Install, Release: "shop", Namespace: kubetest.Namespace}
		opened, err := journal.Open(t.Context(), cluster, journal.RevisionIndex{},
			journal.Journal{State: run.New("run", spec, "ada", time.Now())}, journal.Turn{})
		require.NoError(t, err)
		store := journal.For(cluster, opened.State.Ref())
		j, err := store.Acquire(t.Context(), run.Lease{Execution: "open", Temporal: "there"}, journal.Predecessor{})
		require.NoError(t, err)
		s := scene{
			T:        t,
			temporal: &temporaltest.Temporal{},
			owner:    journal.Writer{Store: store, Owner: j.State.Owner()},
		}
		s.temporal.OnUpdate = func(any) error { return nil }
		s.Controller = Controller{Cluster: cluster, Temporal: connection.Established(s.temporal.Conn()), Person: "bo"}
		s.change(func(j *journal.Journal) {
			j.State.Phase = phase
			if phase.Held() {
				j.State.Hold = &release.Hold{
					ID:      "hold",
					Step:    j.State.Steps[0].ID,
					Choices: []release.Action{"approve", "retry"},
				}
			}
		})
		test(s)
	})
}

func (s scene) change(edit func(*journal.Journal)) {
	_, err := s.owner.Update(s.Context(), edit)
	assert.NoError(s, err)
}

func (s scene) stored() *journal.Journal {
	j, err := s.owner.Read(s.Context())
	require.NoError(s, err)
	return j
}

// answersIn has the owner carry out what is in the inbox after that time.
func (s scene) answersIn(delay time.Duration) {
	time.AfterFunc(delay, func() {
		s.change(func(j *journal.Journal) {
			state := j.State
			for _, command := range j.Waiting() {
				state.Record(command, nil, time.Now())
			}
			j.Set(state)
		})
	})
}

func (s scene) decide(action release.Action) error {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	_, err := s.Decide(ctx, kubetest.Namespace, "shop", run.Command{Action: action}, nil)
	return err
}

func TestARunThatRestsElsewhereIsTakenOverWithTheHoldThatWasSeen(t *testing.T) {
	inScene(t, release.Paused, func(s scene) {
		s.temporal.OnUpdate = func(sent any) error {
			command := sent.(run.Command)
			require.Equal(s, []string{"run", "hold", "bo"}, []string{command.Expects.Run, command.Hold, command.By})
			return nil
		}
		require.NoError(s, s.decide(release.ActionRetry))
		require.Equal(s, []string{"start", "update"}, s.temporal.Calls())
	})
}

func TestARunInThisTemporalOnlyGetsAnUpdate(t *testing.T) {
	inScene(t, release.Paused, func(s scene) {
		s.change(func(j *journal.Journal) { j.State.Lease.Temporal = temporaltest.ID })
		s.temporal.Open(run.Workflow)
		require.NoError(s, s.decide(release.ActionRetry))
		require.Equal(s, []string{"update"}, s.temporal.Calls())
	})
}

func TestAPauseReachesALivingOwnerThroughTheInbox(t *testing.T) {
	inScene(t, release.Running, func(s scene) {
		s.answersIn(journal.RenewEvery)
		require.NoError(s, s.decide(release.ActionPause))
		require.Empty(s, s.temporal.Calls())
		require.Equal(s, "bo", s.stored().State.Decisions[0].By)
	})
}

func TestAPauseTakesTheRunOverOnlyOnceItsOwnerHasGoneQuiet(t *testing.T) {
	inScene(t, release.Running, func(s scene) {
		time.AfterFunc(suspiciousSilence-time.Second, func() { assert.Empty(s, s.temporal.Calls()) })
		s.answersIn(suspiciousSilence + time.Second)
		require.NoError(s, s.decide(release.ActionPause))
		require.Contains(s, s.temporal.Calls(), "start")
	})
}

func TestADecisionWhoseSenderGivesUpCannotActLater(t *testing.T) {
	inScene(t, release.Running, func(s scene) {
		require.ErrorIs(s, s.decide(release.ActionAbort), context.DeadlineExceeded)
		require.Empty(s, s.stored().Waiting())
		require.Contains(s, s.stored().Refused[0].Refused, "has stopped")
	})
}

func TestAnApprovalLeavesAnAttendedRunWhereItIs(t *testing.T) {
	for name, row := range map[string]struct {
		action  release.Action
		answers bool
		calls   []string
	}{
		"its command passes it on":         {release.ActionApprove, true, nil},
		"its command was killed":           {release.ActionApprove, false, []string{"start", "update"}},
		"a retry brings other credentials": {release.ActionRetry, false, []string{"start", "update"}},
	} {
		inScene(t, release.AwaitingApproval, func(s scene) {
			attendance := journal.Attendance{Hold: "hold", Until: time.Now().Add(time.Hour)}
			require.NoError(s, s.owner.Attend(s.Context(), attendance))
			if row.answers {
				s.answersIn(waitPoll)
			}
			require.NoError(s, s.decide(row.action), name)
			require.Equal(s, row.calls, s.temporal.Calls(), name)
			require.Empty(s, s.stored().Waiting(), name)
		})
	}
}

func TestADecisionIsRefusedIfItsHoldIsOverWhenTheRunIsFoundAgain(t *testing.T) {
	inScene(t, release.Paused, func(s scene) {
		s.temporal.OnUpdate = func(any) error {
			s.change(func(j *journal.Journal) { j.State.Hold.ID = "next" })
			return serviceerror.NewNotFound("another machine has taken the run")
		}
		require.ErrorContains(s, s.decide(release.ActionRetry), "now on hold with the ID next")
		require.Equal(s, []string{"start", "update"}, s.temporal.Calls())
	})
}

func TestOnlyAQuietRunThatIsUnderWayIsResumed(t *testing.T) {
	for phase, calls := range map[release.Phase][]string{release.Running: {"start"}, release.Paused: nil} {
		inScene(t, phase, func(s scene) {
			require.NoError(s, s.ResumeIfQuiet(s.Context(), s.stored()))
			require.Empty(s, s.temporal.Calls())
			<-time.After(suspiciousSilence + time.Second)
			require.NoError(s, s.ResumeIfQuiet(s.Context(), s.stored()))
			require.Equal(s, calls, s.temporal.Calls())
		})
	}
}
