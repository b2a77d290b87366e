package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/release"
	"github.com/belay/belay/test/cluster"
)

// linked is a user whose only helm is a link to Belay, and who has no belay on PATH.
func (w world) linked() world {
	dir := w.t.TempDir()
	require.NoError(w.t, os.Symlink(w.program, filepath.Join(dir, "helm")))
	return w.with("PATH="+dir+":/usr/bin:/bin", "BELAY_SETTLE=0s", "BELAY_GRACE=1s", "BELAY_MAX_ATTEMPTS=2")
}

func (w world) sh(line string) *process {
	w.t.Helper()
	return w.spawn("/bin/sh", "-c", line)
}

// helmsChart has a little of all that shows in Helm's output.
func (w world) helmsChart() string {
	const kept = `{apiVersion: v1, kind: ConfigMap,
  metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}`
	test := `{apiVersion: v1, kind: Pod, metadata: {name: check, annotations: {helm.sh/hook: test}},
  spec: {restartPolicy: Never, containers: [{name: app, ` + runs("true") + `}]}}`
	documents := []string{
		"{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: '{{ .Values.a }}'}}",
		job("migrate", `helm.sh/hook: "pre-install,pre-upgrade"`, "", "Never", "true"),
		deployment("web", "image: 'app:{{ .Values.tag }}'"), volumeClaim("data"), kept, test,
	}
	return w.chart(strings.Join(documents, "\n---\n"),
		"values.yaml", "{a: b, tag: 1}", "templates/NOTES.txt", "It is {{ .Values.a }}.")
}

// varying matches times, and the padding that follows from their length.
var varying = regexp.MustCompile(
	`(\d{4}-\d\d-\d\d[T ][\d:.]+(Z| ?[+-][\d:]+( \w+)?)|\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}| +\t)`)

// These match the differences that docs/reference/as-helm.md names.
var (
	endOfDocument = regexp.MustCompile(`(\n|\\n)+(---|MANIFEST|NOTES)|(?:\\n)+(")|(\n)+$`)
	fileTime      = regexp.MustCompile(`"modtime":"[^"]*",`)
	keptInDryRun  = regexp.MustCompile(`(?s)^These resources were kept.*\n\n`)
)

// comparable is a command's standard output without those, and without what differs between any two runs.
func (p *process) comparable(line string) string {
	out := p.out.String()
	if strings.Contains(line, " -o ") {
		require.Equal(p.t, strings.Contains(line, "-o json"), json.Valid([]byte(out)), line)
		sorted, err := yaml.YAMLToJSON([]byte(out))
		require.NoError(p.t, err)
		out = strings.ReplaceAll(fileTime.ReplaceAllString(string(sorted), ""), `,"`, ",\n \"")
	}
	if strings.HasPrefix(line, "uninstall") && strings.Contains(line, "--dry-run") {
		out = keptInDryRun.ReplaceAllString(out, "")
	}
	out = regexp.MustCompile(`\b`+p.namespace+`\b`).ReplaceAllString(out, "NS")
	return varying.ReplaceAllString(endOfDocument.ReplaceAllString(out, "$1$2$3$4"), "…")
}

func TestTheLinkExitsAndPrintsAsHelmDoes(t *testing.T) {
	theirs := newWorld(t).with("PATH=" + filepath.Dir(helmProgram) + ":/usr/bin:/bin")
	ours := serialWorld(t).linked()
	chart := theirs.helmsChart()
	theirs.dir = chart
	ours.dir = chart
	for _, line := range []string{
		"template shop . --set a=c",
		"install shop . --dry-run=client --kubeconfig /dev/null",
		"install shop . --dry-run=server -n missing -o json",
		"upgrade shop .",
		"install shop ./templates",
		"upgrade --install shop ./missing",
		"install shop . --no-such-flag",
		"upgrade --install shop . --timeout 0",
		"install shop .",
		"upgrade shop . --set tag=missing --hide-notes", // it does not wait
		"upgrade shop . --set a=c --wait -o json",
		"upgrade --install shop . --reuse-values -o yaml --description four",
		"upgrade shop . --set a=d --debug",
		"upgrade shop . --dry-run --hide-secret",
		"rollback shop",
		"rollback shop 1 --dry-run",
		"rollback shop 99",
		"get values shop",
		"get manifest shop --revision 2",
		"history shop --max 3",
		"list -q --deployed",
		"list -o json --filter ^sh",
		"status nothing",
		"test shop",
		"uninstall shop --dry-run",
		"uninstall shop --keep-history --wait",
		"uninstall shop --keep-history",
		"list --uninstalled",
		"upgrade --install shop . --no-hooks",
		"delete shop nothing --ignore-not-found",
		"uninstall shop",
		"lint .",
		"show values .",
		"no-such-command",
	} {
		want := theirs.sh("helm " + line)
		got := ours.sh("helm " + line).exits(want.code())
		assert.Equal(t, want.comparable(line), got.comparable(line), line)
	}
	require.Regexp(t, `^v4\.\d+\.\d+\n$`, ours.sh("helm version --short").exits(0).out.String())
	require.Regexp(t, `^version.BuildInfo{Version:"v4\.\d+\.\d+"`, ours.belay("helm", "version").exits(0).out.String())
}

func TestUnderHelmsNameAPauseGoesToStandardErrorWithACommandToPaste(t *testing.T) {
	w := newWorld(t).linked()
	install := "helm install shop " + w.helmsChart() + " --set tag=missing"
	w.sh(install+" --atomic").exits(1, "never rolls back")
	w.sh(install+" --help=false --atomic").exits(1, "never rolls back")
	w.sh("BELAY_SOAK=soon "+install).exits(1, "BELAY_SOAK: give a duration")
	w.sh("HELM_DRIVER=configmap "+install).exits(1, "Use Helm for them")
	w.sh(install+" --dry-run --supersede").exits(0, "MANIFEST:")
	require.Empty(t, w.secretNames())

	held := w.sh(install+" --wait -o json").exits(3, "shop is paused")
	require.Empty(t, held.out.String())
	suggested := regexp.MustCompile(`Next +(.*) --set …`).FindStringSubmatch(held.err.String())
	require.NotNil(t, suggested, held.said())
	w.sh(suggested[1]+" --set tag=2").exits(0, "shop is deployed")

	w.sh(strings.Replace("BELAY_REQUIRE_APPROVAL=true "+install, "install", "upgrade", 1)).exits(3)
	require.Equal(t, release.AwaitingApproval, w.status().Phase)
}

func TestARunThatDoesNotWaitSaysSoAndIsNotTakenForReady(t *testing.T) {
	w := newWorld(t).linked()
	upgrade := "helm upgrade --install shop " + w.helmsChart() + " --set tag=missing --skip-unchanged"
	w.sh(upgrade).exits(0, "nothing was seen ready")
	w.sh(upgrade).exits(0, "REVISION: 1")
	w.stdin = `[{apiVersion: example.com/v1, kind: A, current: "true"}]`
	w.sh("cat | "+upgrade+" --readiness /dev/stdin").exits(3, "was not found")
}

func TestHelmfileWithBelayAsItsOnlyHelm(t *testing.T) {
	w := newWorld(t).linked()
	helmfile, err := cluster.Tool(t.Context(), cluster.Helmfile)
	require.NoError(t, err)
	test := `{apiVersion: v1, kind: Pod,
  metadata: {name: '{{ .Release.Name }}-check', annotations: {helm.sh/hook: test}},
  spec: {restartPolicy: Never, containers: [{name: app, ` + runs("true") + `}]}}`
	chart := w.chart(deployment("'{{ .Release.Name }}'", "image: 'app:{{ .Values.tag }}'")+"\n---\n"+test,
		"values.yaml", "tag: 1")
	w.dir = w.files("shop.yaml", "tag: missing", "helmfile.yaml", strings.ReplaceAll(`
helmDefaults: {wait: true}
releases:
  - {name: db, namespace: NS, chart: CHART}
  - {name: shop, namespace: NS, chart: CHART, needs: [db], values: [shop.yaml]}
  - {name: edge, namespace: NS, chart: CHART, needs: [shop]}
`, "CHART", chart))
	listed := func() string { return strings.Join(strings.Fields(w.belay("list", "-q").exits(0).said()), " ") }

	w.spawn(helmfile, "template").exits(0, "app:missing")
	w.spawn(helmfile, "sync").exits(1, "shop is paused", `"app:missing" was not found`, "belay fix shop")
	require.Equal(t, "db shop", listed())

	w.belay("fix", "shop", "--set", "tag=2").exits(0)
	w.write(w.dir+"/shop.yaml", "tag: 2")
	w.spawn(helmfile, "sync").exits(0, "UPDATED RELEASES")
	require.Equal(t, "db edge shop", listed())
	w.spawn(helmfile, "status").exits(0, "NAME: edge", "STATUS: deployed")
	w.spawn(helmfile, "test").exits(0, "edge-check", "Succeeded")
	w.spawn(helmfile, "destroy").exits(0, "DELETED RELEASES")
	require.Empty(t, listed())
}
