package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestHelmsOwnCommandsAndReadFlagsUnderBelaysName(t *testing.T) {
	w := newWorld(t)
	chart := w.chart(configMap("'{{ .Release.Name }}'"))
	w.deploy(chart, "--labels", "team=a").exits(0)
	w.deploy(chart).exits(0)
	w.belay("install", "blog", chart).exits(0)
	w.belay("install", "old", chart).exits(0)
	w.belay("uninstall", "old", "--keep-history").exits(0)

	kustomized := w.files("kustomization.yaml", "{namePrefix: k-, resources: [a.yaml]}", "a.yaml", configMap("a"))
	reader := w.elsewhere()
	for line, want := range map[string]string{
		"list -q":                                    "blog shop",
		"list -q -o json --filter ^s":                `\[ "shop" \]`,
		"list -q --selector team=a":                  "shop",
		"list -q --failed --pending":                 "",
		"list -q --deployed --uninstalled":           "blog old shop",
		"list -q --reverse --max 1":                  "shop",
		"get metadata shop -o json":                  `.*"revision":2.*`,
		"history shop --max 1":                       "REVISION [A-Z ]+ 2 .*",
		"version --short":                            `v4\.\d+\.\d+\+belay\.[\w.-]+`,
		"help template":                              `.*belay template \[NAME\].*`,
		"__complete get ma":                          "manifest.*",
		"template " + chart:                          ".*name: 'release-name'.*",
		"template " + w.yaml(configMap("'{{ a }}'")): `.*name: '{{ a }}'.*`,
		"template " + kustomized:                     ".*k-a.*",
	} {
		printed := reader.belay(strings.Fields(line)...).exits(0).out.String()
		require.Regexp(t, "^"+want+"$", strings.Join(strings.Fields(printed), " "), line)
	}
	reader.belay("template", w.files("a.yaml", configMap("one"), "_a.yaml", configMap("two"))).exits(0, "one", "two")
	reader.belay("template", w.yaml(configMap("'<no value>'"))).exits(1, "<no value>")
	reader.belay("no-such-command").exits(1, `unknown command "no-such-command" for "belay"`)
	require.NoDirExists(t, reader.home)
}

func TestDryRunsThatHelmAccepts(t *testing.T) {
	w := newWorld(t)
	dead := w.files("config", `{apiVersion: v1, kind: Config, current-context: a,
  contexts: [{name: a, context: {cluster: a}}],
  clusters: [{name: a, cluster: {server: "https://127.0.0.1:`+w.freePort()+`"}}]}`)
	for _, kubeconfig := range []string{"", dead + "/config"} {
		offline := w.with("KUBECONFIG=" + kubeconfig)
		printed := offline.belay("install", "shop", shop, "--dry-run=client").
			exits(0, "create Deployment/web", "no cluster was reached").said()
		require.NotContains(t, printed, "correct-horse")
		offline.belay("install", "shop", shop, "--dry-run=server").exits(1)
		offline.belay("install", "shop", shop, "--dry-run").exits(1)
		offline.belay("upgrade", "--install", "shop", shop, "--dry-run=client").exits(1)
	}
	missing := []string{"shop", shop, "-n", w.namespace + "-new"}
	w.belay(append([]string{"install", "--dry-run=server"}, missing...)...).
		exits(0, "the run would create it")
	w.belay(append([]string{"plan"}, missing...)...).exits(1, "--create-namespace")
}

func TestAGroupMayHaveACommaInItsName(t *testing.T) {
	w := newWorld(t)
	w.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: Group, name: "cn=team,dc=example"}]}`)
	as := []string{"--kube-as-user=someone", "--kube-as-group=cn=team,dc=example", "--kube-as-group=other"}
	w.onTerminal(deployArgs(w.yaml(configMap("a")), append(as, "--timeout=0", "--require-approval")...)...).
		answers(holdPrompt, "approve").exits(0, "--kube-as-group cn=team,dc=example --kube-as-group other")
	require.Equal(t, release.Succeeded, w.status().Phase)
}

func TestWhatHelmsLibraryFailsAndItsProgramPasses(t *testing.T) {
	w := newWorld(t)
	dir := t.TempDir()
	repository := "oci://" + hostOf(w.serve(withLogin(newRegistry()))) + "/charts"
	belay := func(args ...string) *process { return w.belay(append(append(args, "--plain-http"), login...)...) }
	digests := map[string]string{}
	for _, version := range []string{"1.0.0", "2.0.0"} {
		w.belay("package", w.chart(configMap("a")), "--version", version, "-d", dir).exits(0)
		pushed := belay("push", dir+"/app-"+version+".tgz", repository).exits(0).said()
		digests[version] = regexp.MustCompile(`sha256:\w+`).FindString(pushed)
	}
	pinned := repository + "/app:1.0.0@" + digests["1.0.0"]
	belay("install", "shop", pinned).exits(0)
	belay("upgrade", "shop", repository+"/app@"+digests["2.0.0"], "--version=2.0.0").exits(0)
	require.Equal(t, "app-2.0.0", w.status().Chart)
	belay("template", pinned).exits(0, "kind: ConfigMap")
	belay("show", "chart", pinned).exits(0, "version: 1.0.0")
	belay("pull", pinned, "-d", dir).exits(0)
	belay("helm", "upgrade", "shop", pinned, "--dry-run").exits(0, "MANIFEST")

	parent := w.files("Chart.yaml", `{apiVersion: v2, name: parent, version: 1.0.0,
  dependencies: [{name: app, version: 1.0.0, repository: "`+repository+`"}]}`)
	referring := w.chart(configMap("a"),
		"values.schema.json", `{"$ref": "http://127.0.0.1:`+w.freePort()+`/schema.json"}`)
	for _, verb := range []string{"upgrade", "template"} {
		belay(verb, "shop", repository+"/app:2.0.0@"+digests["1.0.0"]).exits(1, "digest mismatch")
		belay(verb, "shop", parent, "--dependency-update").exits(1, "For safety", "--pass-credentials-all")
		belay(verb, "shop", referring).exits(1, "For safety", "--skip-schema-validation")
	}
	belay("template", parent, "--dependency-update", "--pass-credentials-all").exits(0)
	belay("upgrade", "shop", referring, "--skip-schema-validation").exits(0)
}
