package e2e

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

func (w world) journal(revision int) *journal.Journal {
	w.t.Helper()
	name := journal.Name("shop", revision)
	secret, err := lab.Client.CoreV1().Secrets(w.namespace).Get(background, name, meta.GetOptions{})
	require.NoError(w.t, err)
	j, err := journal.Decode(secret)
	require.NoError(w.t, err)
	return j
}

// stalledAt is the world of a user whose write to one ConfigMap waits until proceed is called, and then meets the
// status, or passes for 0.
func (w world) stalledAt(name string, status int) (stalled world, reached <-chan struct{}, proceed func()) {
	arrived := make(chan struct{})
	released := make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	proceed = sync.OnceFunc(func() { close(released) })
	stalled = w.behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if path.Base(r.URL.Path) != name || !isWrite(r) {
			cluster.ServeHTTP(w, r)
			return
		}
		arrive()
		<-released
		if status == 0 {
			cluster.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(status)
	})
	w.t.Cleanup(proceed)
	return stalled, arrived, proceed
}

func hookMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", annotations: {helm.sh/hook: pre-install}}}"
}

func (w world) awaitRequest() {
	w.t.Helper()
	w.until(func() bool {
		j := w.journal(1)
		return len(j.Inbox)+len(j.State.Decisions) > 0
	}, "for the request")
}

func TestD5NoStepStartsAfterARequestIsInTheJournal(t *testing.T) {
	t.Parallel()
	for action, code := range map[string]int{"pause": 3, "abort": 4} {
		t.Run(action, func(t *testing.T) {
			w := newWorld(t)
			stalled, reached, proceed := w.stalledAt("h1", 0)
			// Hooks of one weight would be created together.
			later := strings.Replace(hookMap("h2"), "helm.sh/hook:", `helm.sh/hook-weight: "1", helm.sh/hook:`, 1)
			run := stalled.deploy(w.yaml(hookMap("h1"), later, configMap("main")))
			<-reached
			request := w.elsewhere().belay(action, "shop")
			w.awaitRequest()
			proceed()
			request.exits(0)
			run.exits(code)
			require.Nil(t, w.get("v1/ConfigMap/h2"))
		})
	}
}

func TestD6ARequestThatMeetsAHoldIsCarriedOutOrGone(t *testing.T) {
	t.Parallel()
	for action, phase := range map[string]release.Phase{"pause": release.Paused, "abort": release.Aborted} {
		t.Run(action, func(t *testing.T) {
			w := newWorld(t)
			stalled, reached, proceed := w.stalledAt("main", http.StatusForbidden)
			run := stalled.deploy(w.yaml(configMap("main")))
			<-reached
			request := w.elsewhere().belay(action, "shop")
			w.awaitRequest()
			proceed()
			request.exits(0)
			run.code()
			require.Equal(t, phase, w.status().Phase)
			require.Len(t, w.status().Decisions, 1)
			require.Empty(t, w.journal(1).Inbox)
		})
	}
}

func TestD7EveryOptionOfADecisionTakesEffect(t *testing.T) {
	w := newWorld(t)
	failsOnce := "test -e $LAB/NS.gate"
	source := w.yaml(configMap("a"), deployment("web", "image: app:missing"),
		job("migrate", preHook, "", "Never", count),
		job("announce", "helm.sh/hook: post-install", "backoffLimit: 0", "Never", failsOnce))
	w.deploy(source).exits(3)
	pod := w.status().Cause.Pod
	w.belay("retry", "shop", "--delete-pod", pod, "--force-conflicts").exits(3, "was not found")
	require.Nil(t, w.get("v1/"+pod))

	w.belay("retry", "shop", "--replace-object", "Job/migrate").exits(1, "has ended")
	w.belay("fix", "shop", "--replace-object", "ConfigMap/typo").exits(1, "names no object")
	w.belay("skip", "shop").exits(3, "Job failed")
	first := w.get("v1/ConfigMap/a").GetUID()
	_, open := w.gated()
	open()
	w.belay("retry", "shop", "--replace-object", "ConfigMap/a").exits(0)
	require.NotEqual(t, first, w.get("v1/ConfigMap/a").GetUID())
	require.Equal(t, 1, w.ran("migrations"))
}

func TestD7ARetryThatResumesALostRunKeepsItsOptionsAndIsRecorded(t *testing.T) {
	w := newWorld(t).elsewhere()
	gate, open := w.gated()
	w.deploy(shop, gate, "--detach").exits(0)
	w.awaitMigrations(1)
	w.killEngine()
	open()
	w.belay("retry", "shop", "--timeout=17m", "--reason", "the laptop slept").exits(0, "the laptop slept")
	require.Equal(t, 17*time.Minute, w.journal(1).State.Limits.Timeout)
}

func TestAnUninstallOfSeveralReleasesEndsEachRunThatLostItsOwner(t *testing.T) {
	w := newWorld(t).elsewhere()
	w.belay("install", "first", w.yaml(deployment("first", "image: app:1"))).exits(0)
	w.deploy(w.yaml(deployment("web", "image: app:missing")), "--detach", "--grace=10m", "--timeout=10m").exits(0)
	w.until(func() bool { return w.get("apps/v1/Deployment/web") != nil })
	w.killEngine()
	w.belay("uninstall", "first", "shop", "--yes").exits(0)
	require.Nil(t, w.get("apps/v1/Deployment/web"))
}

func TestD8ARollbackKeepsTheLimitsAndTheReason(t *testing.T) {
	t.Parallel()
	for name, rollBack := range map[string]func(world){
		"command": func(w world) { w.belay("rollback", "shop", "--yes", "--reason", "no time", "--grace=7s").exits(0) },
		"signal":  func(w world) { w.signal("rollback", "--input", `{"reason": "no time", "grace": "7s"}`) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(w.yaml(deployment("web", "image: app:1"))).exits(0)
			w.deploy(w.yaml(deployment("web", "image: app:missing")), "--timeout=20m").exits(3)
			want := w.journal(2).State.Limits
			want.Grace = 7 * time.Second
			rollBack(w)
			w.until(func() bool { return slices.Equal(w.helmHistory(), []string{"superseded", "failed", "deployed"}) })
			require.Equal(t, want, w.journal(3).State.Limits)
			require.Equal(t, 1, strings.Count(w.belay("history", "shop").exits(0).said(), "no time"))

			w.belay("watch", "shop").exits(0)
			w.belay("rollback", "shop", "1", "--yes", "--reason", "second thoughts").exits(0)
			w.belay("history", "shop").exits(0, "second thoughts")
		})
	}
}

// resetEverywhere resets a closed or held run to each of its workflow tasks in turn, and requires each new execution to
// end and say why.
func (w world) resetEverywhere() {
	w.t.Helper()
	events := w.events(w.workflowID())
	original := events[0].GetWorkflowExecutionStartedEventAttributes().GetOriginalExecutionRunId()
	for _, event := range events {
		if event.GetEventType() != enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			continue
		}
		w.temporalCLI("workflow", "reset", "--workflow-id", w.workflowID(), "--run-id", original,
			"--event-id", fmt.Sprint(event.GetEventId()), "--reason", "a test").exits(0)
		var ending string
		w.until(func() bool {
			events := w.events(w.workflowID())
			last := events[len(events)-1]
			ending = last.String()
			return last.GetWorkflowExecutionFailedEventAttributes() != nil ||
				last.GetWorkflowExecutionCompletedEventAttributes() != nil
		}, "for the execution that was reset to event %d to end", event.GetEventId())
		require.Regexp(w.t, `was reset|Succeeded`, ending)
	}
}

func (w world) secretVersions() (versions []string) {
	heads, err := w.cluster().SecretMetadata(background, w.namespace, "")
	require.NoError(w.t, err)
	for _, head := range heads {
		versions = append(versions, head.Name+"@"+head.ResourceVersion)
	}
	return versions
}

func TestD9AnExecutionThatWasResetWritesNothing(t *testing.T) {
	w := newWorld(t)
	chart := w.chart(deployment("web", `image: "app:{{ .Values.tag }}"`))
	w.deploy(chart, "--set", "tag=1").exits(0)
	w.deploy(chart, "--set", "tag=missing").exits(3)
	held := w.secretVersions()
	w.resetEverywhere()
	require.Equal(t, held, w.secretVersions())

	w.belay("fix", "shop", "--set", "tag=2").exits(0)
	deployed := w.secretVersions()
	w.resetEverywhere()
	require.Equal(t, deployed, w.secretVersions())
	require.Equal(t, "app:2", w.webImage())
}

func TestD9AResetDoesNotStartAPlainRunAgain(t *testing.T) {
	w := newWorld(t).elsewhere()
	chart := w.chart(deployment("web", `image: "app:{{ .Values.tag }}"`))
	w.belay("ui", "--no-browser").exits(0)
	input := fmt.Sprintf(`{"release": "shop", "namespace": %q, "source": %q, "values": {"tag": "1"}, "settle": "0s"}`,
		w.namespace, w.publish(chart))
	w.temporalCLI("workflow", "execute", "--type", "Release", "--task-queue", "belay",
		"--workflow-id", w.newWorkflowID(), "--input", input).exits(0)
	w.elsewhere().deploy(chart, "--set", "tag=2").exits(0)
	w.resetEverywhere()
	require.Equal(t, "app:2", w.webImage())
	require.Equal(t, []string{"superseded", "deployed"}, w.helmHistory())
}

// limitSecrets gives the namespace a quota with room for that many more Secrets.
func (w world) limitSecrets(room int) { w.limit("secrets", len(w.secretNames())+room) }

func TestD11UninstallWorksAtTheQuotaOfSecrets(t *testing.T) {
	t.Parallel()
	for room := range 2 {
		t.Run(fmt.Sprint("room for ", room), func(t *testing.T) {
			w := newWorld(t)
			hook := job("migrate", "helm.sh/hook: pre-delete", "", "Never", count)
			w.helm("install", "shop", w.chart(configMap("a")+"\n---\n"+hook)).exits(0)
			w.limitSecrets(room)
			w.belay("uninstall", "shop", "--require-approval").exits(3)
			w.belay("abort", "shop").exits(0)
			require.Equal(t, []string{"deployed"}, w.helmHistory())

			w.belay("uninstall", "shop", "--require-approval").exits(3)
			w.elsewhere().belay("approve", "shop").exits(0, "is uninstalled")
			require.Equal(t, 1, w.ran("migrations"))
			require.Nil(t, w.get("v1/ConfigMap/a"))
			require.Empty(t, w.secretNames())
		})
	}
}

func TestD11UninstallClearsAFirstInstallThatNeverBegan(t *testing.T) {
	w := newWorld(t)
	for _, aborted := range []bool{true, false} {
		w.deploy(shop, "--require-approval").exits(3)
		if aborted {
			w.belay("abort", "shop").exits(0)
		}
		w.belay("uninstall", "shop").exits(0)
		require.Empty(t, w.secretNames())
	}
	w.belay("uninstall", "shop").exits(1, "not found")
}

func TestD12OfTenDecisionsAtOnceOneCountsAndAllAreRecorded(t *testing.T) {
	w := newWorld(t)
	machines := []world{w.elsewhere(), w.elsewhere()}
	machines[0].holdShop()
	w.createLateSecret()
	hold := w.status().Hold.ID
	var deciders []*process
	var reasons []string
	for i := range 10 {
		reasons = append(reasons, fmt.Sprint("number ", i))
		deciders = append(deciders, machines[i%2].belay("retry", "shop", "--hold", hold, "--reason", reasons[i]))
	}
	var winners []string
	for i, decider := range deciders {
		if decider.code() == 0 {
			winners = append(winners, reasons[i])
		} else {
			decider.exits(1, "was refused")
		}
	}
	var recorded, carriedOut []string
	for _, decision := range w.status().Decisions {
		recorded = append(recorded, decision.Reason)
		if decision.Refused == "" {
			carriedOut = append(carriedOut, decision.Reason)
		}
	}
	require.ElementsMatch(t, reasons, recorded)
	require.Len(t, winners, 1)
	require.Equal(t, winners, carriedOut)
	require.Equal(t, []string{"superseded", "deployed"}, w.helmHistory())
}

func TestSuggestedCommandsReachTheSameTemporal(t *testing.T) {
	w := newWorld(t)
	config := w.files("temporal.toml", "[profile.team]\n") + "/temporal.toml"
	w = w.with("TEMPORAL_CONFIG_FILE=" + config)
	w.deploy(shop, "--require-approval", "--temporal-profile", "team").
		exits(3, "belay approve shop -n "+w.namespace+" --temporal-profile team")
}
