package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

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
	team.gets("AdaptiveCard", "Reminder: nobody has answered", "Cluster eu-1", link)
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

func TestTheExampleAlertsFireInPrometheus(t *testing.T) {
	g := newWorld(t).git()
	program, err := cluster.Tool(background, cluster.Prometheus)
	require.NoError(t, err)
	g.spawn(filepath.Join(filepath.Dir(program), "promtool"), "test", "rules", "../../deploy/prometheus/alerts_test.yaml").
		exits(0)

	metrics, port := "127.0.0.1:"+g.freePort(), g.freePort()
	g.controller("--listen", metrics)
	g.commitChart(deployment("web", "image: app:missing"))
	g.shows("Stalled=True")
	rules, err := os.ReadFile("../../deploy/prometheus/alerts.yaml")
	require.NoError(t, err)
	dir := g.files("alerts.yaml", strings.Replace(string(rules), "> 900", "> 1", 1),
		"config.yaml", "{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [alerts.yaml], "+
			"scrape_configs: [{job_name: belay, static_configs: [{targets: ['"+metrics+"']}]}]}")
	server := g.spawn(program, "--config.file="+dir+"/config.yaml", "--storage.tsdb.path="+dir+"/data",
		"--web.listen-address=127.0.0.1:"+port)
	t.Cleanup(func() { server.stop(syscall.SIGKILL) })

	var alerts string
	g.until(func() bool {
		_, alerts = fetch("http://127.0.0.1:" + port + "/api/v1/alerts")
		return strings.Contains(alerts, "belay status shop -n "+g.namespace) && !strings.Contains(alerts, "Absent")
	}, "for the alert alone, among: %s", &alerts)
	_, scraped := fetch("http://" + metrics + "/metrics")
	for _, name := range regexp.MustCompile(`belay_\w+`).FindAllString(string(rules), -1) {
		require.Contains(t, scraped, "\n"+name)
	}
}
