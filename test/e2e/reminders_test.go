package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/test/cluster"
)

// chat is a webhook that keeps what it is sent.
type chat struct {
	world
	url      string
	messages *output
}

func (w world) chat() chat {
	c := chat{world: w, messages: &output{}}
	c.url = w.serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(c.messages, "%s\n", peekBody(r))
	})).URL
	return c
}

// count is how many messages have all the phrases.
func (c chat) count(phrases ...string) (n int) {
	for message := range strings.Lines(c.messages.String()) {
		if !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(message, phrase) }) {
			n++
		}
	}
	return n
}

func (c chat) gets(phrases ...string) {
	c.t.Helper()
	c.until(func() bool { return c.count(phrases...) > 0 }, "for %q in: %s", phrases, c.messages)
}

func TestAHoldThatAJobHasLeftIsRemindedOfOnceAcrossARestart(t *testing.T) {
	g := ruled(t, "{reminders: {after: 1s, every: 1h}, clusterName: eu-1, consoleURL: 'https://c.example'}").git()
	team, platform := g.chat(), g.chat()
	job := g.elsewhere().with("CI=true", "BELAY_NOTIFY_URL="+team.url, "BELAY_NOTIFY_FORMAT=teams")
	job.deploy(g.oneValue(), "--require-approval").exits(3).leavesNothing()
	link := "https://c.example/releases/" + g.namespace + "/shop"
	team.gets("AdaptiveCard", "AwaitingApproval", "Cluster eu-1", link)

	first := g.controller("--notify-url", platform.url)
	team.gets("AdaptiveCard", "Reminder: nobody has decided", "Cluster eu-1", link)
	platform.gets(`"event":"reminder"`, `"release":"shop"`, `"clusterName":"eu-1"`, link)
	first.stop(syscall.SIGKILL)

	g.controller("--notify-url", platform.url)
	g.belay("upgrade", "--install", "later", g.yaml(configMap("later")), "--require-approval").exits(3)
	platform.gets(`"event":"reminder"`, `"release":"later"`)
	require.Equal(t, []int{1, 1}, []int{team.count("Reminder"), platform.count(`"release":"shop"`)})
}

func TestRemindersSayWhatHasChangedSince(t *testing.T) {
	g := ruled(t, "reminders: {after: 1s, every: 2s}").git()
	told := g.chat()
	g.controller("--notify-url", told.url, "--notify-format=slack")
	g.holdShop()
	told.gets("Reminder", "shop in", "Paused at wait")
	require.Zero(t, told.count("have since become ready"))
	g.createLateSecret()
	told.gets("Reminder", "shop in", "Its objects have since become ready")

	g.belay("retry", "shop").exits(0)
	g.belay("freeze", "shop", "--reason=incident").exits(0)
	g.deploy(shop).exits(3, "incident")
	gate, _ := g.gated()
	dying := g.elsewhere()
	running := dying.belay("install", "dying", shop, "--set=nameOverride=dying", gate, "--take-ownership")
	g.awaitMigrations(3)
	running.stop(syscall.SIGKILL)
	dying.killEngine()
	told.gets("the process that was running this has been gone", "dying in")
	require.Zero(t, told.count("at freeze"))

	g.belay("unfreeze", "shop").exits(0)
	told.gets("at freeze", "The freeze has ended")
}

func TestAFleetsGateAndASetsPlanAreRemindedOf(t *testing.T) {
	g := ruled(t, "{reminders: {after: 1s}, approval: {requiredIn: [NS, NS-2]}}").git()
	told, own := g.chat(), g.chat()
	f := g.fleet(g.oneValue(), "home: {namespace: NS}", "", "")
	f.do("apply", "--notify-url", own.url).exits(3)
	p := g.platform()
	p.plain("first", "1")
	p.plain("second", "1")
	p.applyAll().exits(3)

	g.controller("--notify-url", told.url, "--notify-format=slack", "--namespaces", g.fill("NS-1,NS-2"))
	told.gets("Reminder", "Fleet "+g.namespace, "AwaitingApproval")
	told.gets("Reminder", "awaits approval", "/first", "/second", "belay approve --file")
	own.gets(`"event":"reminder"`, `"fleet"`)
	require.Equal(t, 2, told.count())
}

func TestANotificationNamesTheClusterByItsContext(t *testing.T) {
	w := newWorld(t)
	told := w.chat()
	w.alsoReaching("prod-eu", lab.Kubeconfig).deploy(w.oneValue(), "--kube-context=prod-eu",
		"--notify-url", told.url, "--notify-format=slack").exits(0)
	told.gets("Cluster prod-eu, started by")
}

func TestEachExampleAlertFiresInPrometheus(t *testing.T) {
	g := ruled(t, "").git()
	metrics := "127.0.0.1:" + g.freePort()
	controller := g.controller("--listen", metrics)
	g.release(g.chart(strings.ReplaceAll(deployment("NAME", "image: '{{ .Values.image }}'"), "NAME",
		"{{ .Release.Name }}")), "1.0.0")
	g.commitAs("paused", g.app(), "values: {image: 'app:missing'}")
	g.commitAs("asking", g.app(), "values: {image: app}, requireApproval: true")
	g.commitAs("broken", g.app(), "values: {image: app}, interval: 1s")
	g.commitAs("well", g.app(), "values: {image: app}")
	g.resourceShows("broken", "Ready=True")
	g.resourceShows("well", "Ready=True")
	g.resourceShows("paused", "Stalled=True")
	g.resourceShows("asking", "Ready=Unknown", "AwaitingApproval")
	g.delete("apps/v1/Deployment/broken")
	g.setPolicy("not valid")

	firing := g.alertsOn(metrics)
	firing("BelayApprovalOverdue asking", "BelayReleaseDrifted broken", "BelayReleaseNotReady broken",
		"BelayReleasePaused paused", "BelayRemindersFailing ")
	controller.stop(syscall.SIGKILL)
	firing("BelayControllerAbsent ", "BelayRemindersFailing ")
}

// alertsOn starts a Prometheus with the example rules, less their patience. It returns the function that waits until
// just those alerts fire, each given with the name of its release.
func (w world) alertsOn(target string) (firing func(...string)) {
	program, err := cluster.Tool(background, cluster.Prometheus)
	require.NoError(w.t, err)
	rules, err := os.ReadFile("../../deploy/prometheus/alerts.yaml")
	require.NoError(w.t, err)
	rules = regexp.MustCompile(`for: \w+`).ReplaceAll(rules, []byte("for: 1s"))
	rules = regexp.MustCompile(`> [\d *]+`).ReplaceAll(rules, []byte("> 0"))
	dir := w.files("alerts.yaml", string(rules),
		"config.yaml", "{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [alerts.yaml], "+
			"scrape_configs: [{job_name: belay, static_configs: [{targets: ['"+target+"']}]}]}")
	address := "127.0.0.1:" + w.freePort()
	server := w.spawn(program, "--config.file="+dir+"/config.yaml", "--storage.tsdb.path="+dir+"/data",
		"--web.listen-address="+address)
	w.t.Cleanup(func() { server.stop(syscall.SIGKILL) })
	server.says("ready to receive")

	type alert struct {
		State               string
		Labels, Annotations map[string]string
	}
	return func(want ...string) {
		var got []string
		w.until(func() bool {
			var reply struct{ Data struct{ Alerts []alert } }
			_, body := fetch("http://" + address + "/api/v1/alerts")
			require.NoError(w.t, json.Unmarshal([]byte(body), &reply))
			got = nil
			for _, a := range reply.Data.Alerts {
				if a.State == "firing" && !strings.Contains(a.Annotations["summary"], "error expanding") {
					got = append(got, a.Labels["alertname"]+" "+a.Labels["name"])
				}
			}
			slices.Sort(got)
			return slices.Equal(got, want)
		}, "for %q, and not %q", want, &got)
	}
}

// The controller has only the rights that its chart gives it, and the policy is the cluster's own.
func TestTheChartsControllerMaySendReminders(t *testing.T) {
	g := serialWorld(t).git()
	operator := g.inNamespace("belay-system")
	operator.setPolicy("reminders: {after: 1s}")
	t.Cleanup(func() { operator.delete("v1/ConfigMap/belay-policy") })
	g.belay("install", "belay", "../../deploy/chart", "--settle=0s", "--set=controller.enabled=true", "--set",
		"controller.serviceAccounts={deployer},controller.namespaces={"+g.namespace+"}").exits(0)
	require.Contains(t, manifest.Containers(g.get("apps/v1/Deployment/belay-controller"))[0]["args"],
		"--reminders-account=belay-reminders")
	g.holdShop()
	g.createLateSecret()
	g.until(func() bool { return words.HasHealed(g.status()) })

	told := g.chat()
	controller := g.asUser(&api.AuthInfo{Token: g.token("belay-controller")}).
		controller("--reminders-account=belay-reminders", "--notify-url", told.url)
	told.gets(`"event":"reminder"`, "have since become ready")
	g.until(func() bool {
		events, err := lab.Client.CoreV1().Events(g.namespace).
			List(background, meta.ListOptions{FieldSelector: "reason=Reminder"})
		return err == nil && len(events.Items) == 1
	})
	require.NotContains(t, controller.said(), "Reminders have failed")

	g.apply(resourceWith("thief", "serviceAccountName: belay-reminders, "+g.app()))
	g.resourceShows("thief", "Stalled=True", "the controller's own account")
}
