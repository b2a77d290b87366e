package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
)

func TestOnlyItsOwnerCanDriveTheEngine(t *testing.T) {
	w := newWorld(t)
	w.deploy(w.yaml(configMap("a")), "--require-approval").exits(3)
	engine, _ := enginedir.Dir(w.home).Running()
	approve := []string{
		"workflow", "signal", "--workflow-id", w.workflowID(), "--name", "approve",
		"--address", engine.Address, "--client-connect-timeout=2s",
	}
	w.spawn(w.temporalProgram(), approve...).exits(1)
	w.spawn(w.temporalProgram(), append(approve, "--tls", "--tls-disable-host-verification")...).exits(1)
	key, err := os.Stat(enginedir.Dir(w.home).Key())
	require.NoError(t, err)
	require.EqualValues(t, 0o600, key.Mode().Perm())

	page, token := engine.UI+"/api/v1/namespaces", "Authorization: Bearer "+engine.Token
	for want, headers := range map[int][][]string{
		http.StatusOK:           {{token}},
		http.StatusUnauthorized: {{}, {"Authorization: Bearer guess"}},
		http.StatusForbidden:    {{token, "Origin: http://other.test"}, {token, "Host: other.test"}},
	} {
		for _, sent := range headers {
			got, _ := fetch(page, sent...)
			require.Equal(t, want, got, sent)
		}
	}
	require.Equal(t, release.AwaitingApproval, w.status().Phase)
	w.signal("approve")
	w.until(func() bool { return w.status().Phase == release.Succeeded })
}

func TestARunStartsFromPlainJSONAndReadsNoLocalFile(t *testing.T) {
	w := newWorld(t).elsewhere()
	start := func(source string) *process {
		input := fmt.Sprintf(`{"release": "shop", "namespace": %q, "source": %q,
  "values": {"web": {"replicas": 1}}, "settle": "0s"}`, w.namespace, source)
		return w.temporalCLI("workflow", "execute", "--type", "Release", "--task-queue", "belay",
			"--workflow-id", "plain", "--input", input)
	}
	first := start(w.publish(shop))
	w.until(func() bool {
		query := w.temporalCLI("workflow", "query", "--workflow-id", "plain", "--type", "status")
		return strings.Contains(query.exitsAnyhow(), "belay ui")
	})
	w.belay("ui").exits(0, "token=")
	w.temporalCLI("workflow", "signal", "--workflow-id", "plain", "--name", "retry").exits(0)
	first.exits(0, "Succeeded")
	require.EqualValues(t, 1, w.spec(web)["replicas"])
	start(shop).exits(0, "Refused", "fetches only")
}

func TestCancelAndTerminateRollNothingBackAndLockNothing(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"cancel", "terminate"} {
		t.Run(verb, func(t *testing.T) {
			w := newWorld(t)
			gate, open := w.gated()
			w.deploy(shop, gate, "--detach").exits(0)
			w.awaitMigrations(1)
			w.temporalCLI("workflow", verb, "--workflow-id", w.workflowID()).exits(0)
			w.until(func() bool { return w.status().Phase == release.Paused })
			require.Equal(t, []string{"failed"}, w.helmHistory())
			open()
			w.belay("retry", "shop").exits(0)
			require.Equal(t, 1, w.ran("migrations"))
		})
	}
}

func TestHoldsAndEndingsAreAnnounced(t *testing.T) {
	w := newWorld(t)
	var posted output
	hook := w.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(&posted, r.Body)
		if r.URL.Path == "/broken" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})).URL
	summary := filepath.Join(t.TempDir(), "summary")
	pipeline := w.elsewhere().with("GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY="+summary)
	pipeline.belay("engine", "start").exits(0) // which stays, for its history to be read
	pipeline.deploy(shop, "--set", "web.envSecret=late", "--notify-url", hook+"/hook-token").exits(3, "::error title=")
	require.Contains(t, posted.String(), `"phase":"Paused"`)
	require.Contains(t, posted.String(), `"link":"belay ui shop`)
	w.spawn("cat", summary).exits(0, "secret &#34;late&#34; not found")
	require.NotContains(t, pipeline.history(), "hook-token")
	w.belay("abort", "shop").exits(0)
	require.Contains(t, posted.String(), `"phase":"Aborted"`)

	w.deploy(shop, "--reset-values", "--notify-url", hook+"/broken", "--notify-format", "slack").exits(0)
	require.Contains(t, posted.String(), `"text":"shop in `+w.namespace+", revision 2: Succeeded")
	fromBelay := meta.ListOptions{FieldSelector: "source=belay"}
	events, err := lab.Client.CoreV1().Events(w.namespace).List(background, fromBelay)
	require.NoError(t, err)
	require.Len(t, events.Items, 3)
}

func TestAWorkerWithOnlyItsChartsRightsCompletesARun(t *testing.T) {
	t.Parallel()
	for name, impersonates := range map[string]bool{"as itself": false, "as the namespace's account": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			values := "rbac.namespaces={" + w.namespace + "}"
			flags := []string{"--listen", "127.0.0.1:" + w.freePort()}
			if impersonates {
				w.as(`[{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`)
				values += ",rbac.impersonateServiceAccount=deployer"
				flags = append(flags, "--impersonate-service-account=deployer")
			}
			w.belay("install", "workers", "../../deploy/chart", "--set", values).exits(0)
			team := w.team()
			team.deploy(shop).exits(1, "no worker serves the task queue belay")
			worker := team.asUser(&api.AuthInfo{Token: w.token("workers")}).worker(flags...)
			team.deploy(shop, "--set", "web.envSecret=late").exits(3, `secret "late" not found`)
			w.until(func() bool {
				_, metrics := fetch("http://" + flags[1] + "/metrics")
				return strings.Contains(metrics, `belay_runs{phase="Paused"} 1`) &&
					strings.Contains(metrics, `belay_holds_total{reason="CreateContainerConfigError"} 1`)
			})
			w.createLateSecret()
			team.belay("retry", "shop", "--grace=1m").exits(0)
			team.deploy(shop, "-n", w.namespace+"-other", "--create-namespace").exits(3, "forbidden")
			ready, _ := fetch("http://" + flags[1] + "/readyz")
			require.Equal(t, http.StatusOK, ready)
			require.Zero(t, worker.stop(syscall.SIGTERM))
		})
	}
}

func TestAProgramDrivesARunThroughTheSDK(t *testing.T) {
	program := filepath.Join(t.TempDir(), "sdk")
	built, err := exec.Command("go", "build", "-ldflags", "-s -w", "-o", program, "../../examples/sdk").CombinedOutput()
	require.NoError(t, err, string(built))
	w := newWorld(t).elsewhere().with("PATH=" + filepath.Dir(belayProgram))
	w.spawn(program, w.namespace, "shop", w.yaml(configMap("a"))).exits(0, "revision 1 is Succeeded")
	w.spawn(program, w.namespace, "shop", w.yaml(configMap("b"))).exits(0, "revision 2 is Aborted")
}
