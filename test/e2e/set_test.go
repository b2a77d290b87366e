package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// platform is a folder of BelayRelease files, with their charts in it.
type platform struct {
	world
	folder string
}

func (w world) platform() platform { return platform{world: w, folder: w.t.TempDir()} }

// by is the same folder in another world's hands.
func (p platform) by(w world) platform { return platform{world: w, folder: p.folder} }

func (p platform) put(path, content string) {
	path = filepath.Join(p.folder, path)
	require.NoError(p.t, os.MkdirAll(filepath.Dir(path), 0o700))
	p.write(path, p.fill(content))
}

// file writes that of one release, with no settling and little patience for trouble. fields are more of its spec.
func (p platform) file(name, chart string, fields ...string) {
	spec := append([]string{"settle: 0s, grace: 1s, maxAttempts: 2", "source: {path: " + chart + "}"}, fields...)
	p.put(name+".yaml", resourceWith(name, strings.Join(spec, ", ")))
}

// own writes a release with a chart of its own, which has one template.
func (p platform) own(name, template string, fields ...string) {
	p.put("charts/"+name+"/Chart.yaml", "{apiVersion: v2, name: "+name+", version: 1.0.0}")
	p.put("charts/"+name+"/templates/all.yaml", template)
	p.file(name, "charts/"+name, fields...)
}

// plain writes a release of one ConfigMap, which has its name and the value a.
func (p platform) plain(name, a string, fields ...string) {
	const template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}, " +
		"data: {a: '{{ .Values.a }}'}}"
	p.own(name, template, append(fields, "values: {a: '"+a+"'}")...)
}

func (p platform) shop(fields ...string) {
	chart, err := filepath.Abs(shop)
	require.NoError(p.t, err)
	p.file("shop", chart, fields...)
}

func (p platform) applyAll(args ...string) *process {
	p.t.Helper()
	return p.belay(append([]string{"apply", p.folder}, args...)...)
}

func (p platform) approve(args ...string) *process {
	p.t.Helper()
	return p.belay(append([]string{"approve", "--file", p.folder}, args...)...)
}

func (p platform) valueOf(name string) any {
	if p.get("v1/ConfigMap/"+name) == nil {
		return nil
	}
	return p.data("v1/ConfigMap/" + name)["a"]
}

func (p platform) statusOf(name string) release.Status {
	return decode[release.Status](p.belay("status", name, "-o", "json").exits(0))
}

func phasesIn(p *process) map[string]release.Phase {
	phases := map[string]release.Phase{}
	for _, one := range decode[release.SetStatus](p).Releases {
		phases[one.Release] = one.Phase
	}
	return phases
}

func after(names ...string) string {
	return "dependsOn: [{name: " + strings.Join(names, "}, {name: ") + "}]"
}

// widgetCRD knows the fields of its values, and no others.
const widgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NS.example.com}
spec:
  group: NS.example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
    {{- range .Values.versions | default (list "v1") }}
    - name: {{ . }}
      served: true
      storage: {{ eq . "v1" }}
      schema: {openAPIV3Schema: {type: object, properties: {size: {type: string, enum: {{ toJson $.Values.sizes }} }}}}
    {{- end }}
---
{apiVersion: v1, kind: Namespace, metadata: {name: NS-tools}}
`

// usesWidgets renders its Widget only if the cluster serves that, and something else each time.
const usesWidgets = `{{- if .Capabilities.APIVersions.Has "NS.example.com/v1/Widget" }}
{{- $none := lookup "NS.example.com/v1" "Widget" "" "other" }}
{apiVersion: NS.example.com/{{ .Values.version | default "v1" }}, kind: Widget, metadata: {name: one},
  size: {{ .Values.size }} }
{{- end }}
---
{apiVersion: v1, kind: Secret, metadata: {name: token, annotations: {at: {{ now | quote }} }},
  stringData: {token: {{ randAlphaNum 20 | quote }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: tool-{{ randAlpha 5 | lower }}, namespace: NS-tools}}
`

// withOperator is a chart of CRDs, a chart that uses them, and shop after both.
func (w world) withOperator() platform {
	p := w.platform()
	p.own("crds", widgetCRD, "values: {sizes: [small]}")
	p.own("widgets", usesWidgets, after("crds"), "values: {size: small}")
	p.shop(after("widgets"))
	return p
}

func TestOnePlanAndOneApprovalDeployAnOperatorAndWhatNeedsIt(t *testing.T) {
	w := newWorld(t)
	p := w.withOperator()
	var writes atomic.Int32
	watched := p.by(w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if isWrite(r) {
			writes.Add(1)
		}
		cluster.ServeHTTP(reply, r)
	}))
	plan := watched.applyAll("--dry-run", "--detailed-exitcode").exits(2,
		"create Widget/one", "Widget/one: the CRD or the API for this kind is not installed yet",
		"the namespace does not exist yet", "create Deployment/web", "3 releases: 3 to deploy.")
	require.Zero(t, writes.Load())
	require.True(t, strings.HasPrefix(plan.out.String(), "RELEASE "), "the table comes first")
	require.NotContains(t, plan.said(), "correct-horse-battery")
	p.applyAll("--dry-run", "-o", "markdown").exits(0, "| widgets |", "```diff")

	p.applyAll("--require-approval").exits(3, "create Widget/one", "3 awaiting approval", "belay approve --file")
	require.Nil(t, p.get(p.fill("v1/Namespace/NS-tools")))
	require.Len(t, p.secretNames(), 3, "there are only the proposals")
	p.belay("list", "--held").exits(0, "widgets", "awaits approval")
	p.belay("approve", "shop").exits(1, "belay approve --file")
	p.belay("status", "shop").exits(1, "belay approve --file")
	p.applyAll().exits(3, "3 awaiting approval")

	p.by(w.elsewhere()).approve("--reason", "change 4711").exits(0, "3 releases: 3 deployed.")
	require.Equal(t, "small", p.get(p.fill("NS.example.com/v1/Widget/one")).Object["size"])
	require.Equal(t, "change 4711", p.statusOf("widgets").Decisions[0].Reason)
	require.NotContains(t, strings.Join(p.secretNames(), " "), "proposal")
	p.applyAll("--require-approval").exits(0, "3 releases: 3 unchanged.")
	p.applyAll("--dry-run", "--detailed-exitcode").exits(0)
	require.Equal(t, 1, p.ran("migrations"))
	p.approve().exits(1, "no plan for these files awaits approval")

	p.own("crds", widgetCRD, "values: {sizes: [small, large]}")
	p.own("widgets", usesWidgets, after("crds"), "values: {size: large}")
	p.applyAll("--require-approval").exits(3, "is about to change", "+size: large")
	p.approve().exits(0, "2 deployed, 1 unchanged")

	p.own("crds", widgetCRD, "values: {sizes: [small, large], versions: [v1, v2]}")
	p.own("widgets", usesWidgets, after("crds"), "values: {size: small, version: v2}")
	p.applyAll("--require-approval").exits(3, "update Widget/one")
	p.approve().exits(0, "2 deployed, 1 unchanged")

	require.NoError(t, os.Remove(p.folder+"/shop.yaml"))
	p.applyAll().exits(0, "2 releases: 2 unchanged.")
	require.Equal(t, []string{"deployed"}, p.helmHistory(), "a release whose file is gone stays")
}

func TestAPauseHoldsUpOnlyWhatDependsOnItAndTheSameCommandContinues(t *testing.T) {
	p := newWorld(t).platform()
	p.shop(brokenImage)
	p.plain("edge", "1", after("shop"))
	p.plain("last", "1", after("edge"))
	p.plain("other", "1")
	p.applyAll().exits(3, "shop is paused at revision 1", "lab/web:missing", "waits for "+p.namespace+"/shop")
	require.Equal(t, map[string]release.Phase{
		"shop": release.Paused, "edge": release.Pending, "last": release.Pending, "other": release.Unchanged,
	}, phasesIn(p.applyAll("-o", "json").exits(3)))
	require.Len(t, p.status().Holds, 1, "the same file does not try again")
	require.Nil(t, p.valueOf("edge"))

	p.shop("values: {web: {image: 'lab/sh:2'}, migration: {schema: 2}}")
	p.applyAll("--dry-run").exits(0, "continue revision 1", "lab/sh:2")
	p.applyAll().exits(3, "Job/migrate", "--rerun-hooks or --keep-hooks")
	p.shop("values: {web: {image: 'lab/sh:2', replicas: many}}")
	p.applyAll().exits(1, "shop.yaml, line 1", "replicas")
	p.shop("values: {web: {image: 'lab/sh:2'}}")
	p.by(p.elsewhere()).applyAll().exits(0, "3 deployed")
	require.Equal(t, []string{"deployed"}, p.helmHistory())
	require.Equal(t, 1, p.ran("migrations"))
	require.Equal(t, "1", p.valueOf("last"))

	p.shop(brokenImage)
	p.plain("edge", "2", after("shop"))
	p.applyAll().exits(3)
	p.belay("fix", "shop", "--set", "web.image=lab/sh:3").exits(0)
	p.applyAll().exits(0, "1 deployed", "image: lab/sh:3")
	require.Equal(t, "lab/sh:3", p.webImage(), "a person's fix stands")
	require.Equal(t, 2, p.ran("migrations"))
}

func TestASetThatIsKilledOrCancelledContinuesOnAnotherMachine(t *testing.T) {
	for name, stop := range map[string]func(platform, *process){
		"killed": func(p platform, command *process) {
			require.NoError(p.t, command.Process.Kill())
			p.killEngine()
		},
		"cancelled": func(p platform, command *process) {
			require.NoError(p.t, command.Process.Signal(syscall.SIGTERM))
			command.exits(3, "stopped by the signal")
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newWorld(t).elsewhere().platform()
			flag, open := p.gated()
			p.plain("first", "1")
			p.shop(after("first"), fmt.Sprintf("values: {migration: {script: %q}}", strings.SplitN(flag, "=", 3)[2]))
			p.plain("last", "1", after("shop"))
			p.applyAll("--require-approval").exits(3)
			command := p.approve()
			p.awaitMigrations(1)
			stop(p, command)
			open()
			p.by(p.elsewhere()).applyAll().exits(0, "1 unchanged, 2 deployed")
			require.Equal(t, 1, p.ran("migrations"))
			require.Equal(t, "1", p.valueOf("last"))
		})
	}
}

func TestACorrectedFileReachesARunWhoseProcessIsGone(t *testing.T) {
	p := newWorld(t).elsewhere().platform()
	p.shop("values: {web: {probe: 'exit 1'}}")
	command := p.applyAll().says("apply ")
	require.NoError(t, command.Process.Kill())
	p.killEngine()
	p.shop()
	p.by(p.elsewhere()).applyAll().exits(0)
	require.Equal(t, 1, p.ran("migrations"))
	require.Equal(t, []string{"deployed"}, p.helmHistory())
}

func TestWhatIsBoundToFailRefusesTheWholeSet(t *testing.T) {
	w := newWorld(t)
	for phrase, spoil := range map[string]func(platform){
		"dependsOn has a cycle":    func(p platform) { p.plain("b", "1", after("b")) },
		`unknown key "depends"`:    func(p platform) { p.plain("b", "1", "depends: []") },
		"no chart, folder or file": func(p platform) { p.file("b", "nowhere", after("a")) },
		"needs a name": func(p platform) {
			p.own("b", `{{ required "needs a name" .Values.x }}`, after("a"))
		},
		"Secret/none":          func(p platform) { p.plain("b", "1", "valuesFrom: [{kind: Secret, name: none}]") },
		"is also an object of": func(p platform) { p.own("b", configMap("a")) },
		"does not serve the kind": func(p platform) {
			p.own("b", "{apiVersion: x.io/v1, kind: X, metadata: {name: x}}")
		},
		"add spec.createNamespace": func(p platform) {
			p.put("b.yaml", resourceWith("b, namespace: NS-new", "source: {path: charts/a}, "+
				"dependsOn: [{name: a, namespace: NS}]"))
		},
	} {
		p := w.platform()
		p.plain("a", "1")
		spoil(p)
		p.applyAll().exits(1, phrase, "b.yaml, line 1")
		p.applyAll("--dry-run", "-o", "markdown").exits(1, phrase, "```text")
		require.Empty(t, p.secretNames(), phrase)
	}
}

func TestAReleaseThatAControllerManagesIsOnlyPlanned(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	g.commit()
	g.isReadyAt(1)
	p := g.platform()
	p.plain("other", "1")
	const spec = "serviceAccountName: deployer, valuesFrom: [{kind: ConfigMap, name: more, optional: true}], "
	p.put("shop.yaml", resourceWith("shop", spec+"source: {repo: "+g.repo+", chart: shop}"))
	require.Equal(t, release.Unchanged, phasesIn(p.applyAll("--dry-run", "-o", "json").exits(0))["shop"])

	p.put("values.yaml",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: more}, data: {values.yaml: 'web: {replicas: 3}'}}")
	p.applyAll("--dry-run").exits(0, "+  replicas: 3", "the controller manages it")
	p.applyAll().exits(1, "the BelayRelease "+g.namespace+"/shop manages this release")
	require.Nil(t, p.valueOf("other"))
}

func TestWhatAPersonHasDoneToAReleaseStandsAgainstItsFile(t *testing.T) {
	p := newWorld(t).platform()
	p.plain("shop", "1")
	p.plain("last", "1", after("shop"))
	p.helm("install", "shop", p.folder+"/charts/shop", "--set-string", "a=1").exits(0)
	p.applyAll().exits(0, "1 unchanged, 1 deployed")
	require.Equal(t, []string{"deployed"}, p.helmHistory(), "Helm's revision is adopted")

	p.helm("upgrade", "shop", p.folder+"/charts/shop", "--set-string", "a=hotfix").exits(0)
	p.applyAll().exits(4, "revision 2 was not made from the BelayRelease")
	p.applyAll("--redeploy", "shop").exits(0)

	p.plain("shop", "2")
	p.applyAll().exits(0)
	p.belay("rollback", "shop", "--yes").exits(0)
	p.plain("last", "2", after("shop"))
	p.applyAll().exits(4, "rolled the release back", "--redeploy shop")
	require.Equal(t, []any{"1", "1"}, []any{p.valueOf("shop"), p.valueOf("last")})
	p.applyAll("--redeploy", "shop").exits(0)
	require.Equal(t, []any{"2", "2"}, []any{p.valueOf("shop"), p.valueOf("last")})

	p.deploy(p.folder+"/charts/shop", "--set", "a=by-hand", "--require-approval").exits(3)
	p.plain("shop", "3")
	p.applyAll().exits(3, "shop is awaiting approval")
	p.approve().exits(1, "no plan")
	p.applyAll("--supersede").exits(0)
	require.Equal(t, "3", p.valueOf("shop"))

	p.plain("shop", "4", "suspend: true")
	p.applyAll().exits(0, "1 suspended")
	p.plain("last", "4", after("shop"))
	p.applyAll().exits(3, "waits for")
	require.Equal(t, []any{"3", "2"}, []any{p.valueOf("shop"), p.valueOf("last")})
}

func TestAnUnchangedReleaseCountsOnlyIfItsObjectsAreThere(t *testing.T) {
	p := newWorld(t).platform()
	p.plain("first", "1")
	p.applyAll().exits(0)
	p.patch("v1/ConfigMap/first", "kubectl-edit", `{"data": {"a": "edited"}}`)
	p.applyAll().exits(0, "has drifted", "edited")
	p.delete("v1/ConfigMap/first")
	p.applyAll("--dry-run", "--detailed-exitcode").exits(2, "Deleted ConfigMap/first")
	p.plain("last", "1", after("first"))
	p.applyAll().exits(1, "ConfigMap/first: it is missing", "--redeploy first")
	require.Nil(t, p.valueOf("last"))

	p.plain("first", "1", "drift: Correct")
	p.applyAll("--require-approval").exits(1, "it is missing")
	p.applyAll().exits(0, "has been restored")
	require.Equal(t, []any{"1", "1"}, []any{p.valueOf("first"), p.valueOf("last")})
	require.Equal(t, 1, p.statusOf("first").Revision)
}

func TestAReleaseThatIsNotReadyInTimeKeepsThoseAfterItWaiting(t *testing.T) {
	p := newWorld(t).platform()
	p.own("shop", "{apiVersion: v1, kind: Pod, metadata: {name: slow}, spec: {containers: [{name: a, "+
		runs("sleep 600")+", readinessProbe: {exec: {command: ['false']}}}]}}")
	p.plain("last", "1", after("shop"))
	for range 2 {
		p.applyAll("--on-timeout", "continue", "--timeout", "3s").exits(5, "Pod/slow", "1 waiting")
	}
	require.Nil(t, p.valueOf("last"))
}

func TestTwoCommandsWithTheSameFilesDeployThemOnce(t *testing.T) {
	p := newWorld(t).platform()
	p.plain("first", "1")
	p.shop(after("first"))
	one, other := p.applyAll(), p.by(p.elsewhere()).applyAll()
	one.exits(0)
	other.exits(0)
	require.Equal(t, 1, p.ran("migrations"))
	require.Equal(t, 1, p.statusOf("first").Revision)
	require.Equal(t, []string{"deployed"}, p.helmHistory())
}

func TestAnOlderSetNeverLandsLast(t *testing.T) {
	w := newWorld(t)
	older, newer := w.platform(), w.platform()
	flag, open := w.gated()
	older.shop(fmt.Sprintf("values: {migration: {script: %q}}", strings.SplitN(flag, "=", 3)[2]))
	older.plain("last", "old", after("shop"))
	newer.plain("last", "new")
	command := older.applyAll()
	w.awaitMigrations(1)
	newer.applyAll().exits(0)
	open()
	command.exits(4, "a newer run has come first")
	require.Equal(t, "new", older.valueOf("last"))
}

func TestTheSDKAppliesASet(t *testing.T) {
	p := newWorld(t).platform()
	p.plain("first", "1")
	p.plain("last", "1", after("first"), "requireApproval: true")
	client, err := starter.New(starter.Config{Kubeconfig: p.kubeconfig, Home: p.home, Program: p.program})
	require.NoError(t, err)
	defer client.Close()
	spec := release.SetSpec{Paths: []string{p.folder}, Namespace: p.namespace}

	plan, err := client.PlanApply(t.Context(), spec)
	require.NoError(t, err)
	require.Equal(t, release.Pending, plan.Phase)
	status, err := client.Apply(t.Context(), spec, nil)
	require.NoError(t, err)
	require.Equal(t, release.AwaitingApproval, status.Phase)
	require.Equal(t, []any{"1", nil}, []any{p.valueOf("first"), p.valueOf("last")}, "only one of them needs approval")

	var sawItMove bool
	answer := release.Answer{Hold: status.Proposal.ID}
	status, err = client.ApproveSet(t.Context(), spec, answer, func(s release.SetStatus) {
		sawItMove = sawItMove || s.Releases[1].Phase == release.Running
	})
	require.NoError(t, err)
	assert.Equal(t, release.Succeeded, status.Phase)
	assert.True(t, sawItMove)

	_, err = client.Apply(t.Context(), release.SetSpec{Paths: []string{t.TempDir()}}, nil)
	var refused *starter.RefusedError
	require.ErrorAs(t, err, &refused)
}

func TestASetFetchesItsChartsWithTheCallersLoginOrItsOwnOrFromFlux(t *testing.T) {
	g := newWorld(t).git()
	const template = `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, data: {a: b}}`
	host := hostOf(g.serve(withLogin(newRegistry())))
	g.helm("registry", "login", host, "-u", "ci", "-p", "open-sesame", "--plain-http").exits(0)
	g.release(g.chart(template), "1.2.0")
	g.helm("push", g.dir+"/app-1.2.0.tgz", "oci://"+host+"/charts", "--plain-http").exits(0)
	private := g.serve(withLogin(http.FileServer(http.Dir(g.dir)))).URL

	served := g.artifact(g.chart(template))
	address := regexp.MustCompile(`127\.0\.0\.1:(\d+)`)
	port := address.FindStringSubmatch(served)[1]
	g.apply("{apiVersion: v1, kind: Service, metadata: {name: source}, " +
		"spec: {selector: {app: source}, ports: [{port: 80, targetPort: " + port + "}]}}")
	g.belay("install", "source", g.yaml(deployment("source", "image: app")), "--settle=0s").exits(0)
	g.define("source.toolkit.fluxcd.io", "OCIRepository")
	const repository = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: one}, "
	g.apply(repository + "spec: {}}")
	g.applyAs("source-controller", "status", repository+"status: {observedGeneration: 1, "+
		address.ReplaceAllString(served, "source.NS.svc.cluster.local.")+"}}")

	p := g.platform()
	p.put("all.yaml", strings.Join([]string{
		resourceWith("callers", "source: {repo: 'oci://"+host+"/charts', chart: app, version: 1.x, plainHTTP: true}"),
		resourceWith("own", "source: {repo: "+private+", chart: app, secretRef: {name: login}}"),
		resourceWith("flux", "source: {fluxRef: {kind: OCIRepository, name: one}}"),
		secretWith("login", "username: ci, password: open-sesame"),
	}, "\n---\n"))
	p.applyAll().exits(0, "3 deployed")
	require.Nil(t, p.get("v1/Secret/login"), "what is beside the releases is only read")
}
