package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/release"
)

func (w world) scale(manager string, replicas int) {
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	options := meta.PatchOptions{FieldManager: manager}
	_, err := w.client(w.ref(web)).Patch(background, "web", types.MergePatchType, patch, options, "scale")
	require.NoError(w.t, err)
}

// autoscaler leaves any count up to its limit alone, since the cluster has no metrics.
const autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`

func TestA1AllThatWouldFailIsFoundTogetherBeforeAnyHook(t *testing.T) {
	w := newWorld(t)
	w.installShop("--set", "extras=false")
	w.apply(configMap("banner"))
	w.deploy(shop, "--set", "web.selector=new").exits(1,
		"Deployment/web", "spec.selector", "--replace-object Deployment/web", "ConfigMap/banner", "--take-ownership")
	require.Equal(t, 1, w.ran("migrations"))
	w.deploy(shop, "--set", "web.selector=new,extras=false", "--no-preflight").exits(3, "immutable")
	w.belay("retry", "shop", "--replace-object", "Deployment/web").exits(0)
}

func TestA2A8WhoOwnsTheReplicaCount(t *testing.T) {
	w := newWorld(t)
	source := func(spec string) string { return w.yaml(workload("Deployment", "web", spec, "image: app")) }
	w.deploy(source("replicas: 3")).exits(0)
	w.deploy(source("")).exits(0, "no longer sets replicas")
	require.EqualValues(t, 3, w.spec(web)["replicas"], "the chart stopped setting it")
	w.apply(autoscaler)
	w.scale("kube-controller-manager", 4)
	w.deploy(source("replicas: 2")).exits(0, "replicas is left to HorizontalPodAutoscaler/web")
	require.EqualValues(t, 4, w.spec(web)["replicas"], "an autoscaler owns it")
	w.scale("kubectl", 1)
	w.deploy(source("replicas: 2")).exits(1, ".spec.replicas is owned by kubectl", "--force-conflicts")
	w.deploy(source("replicas: 2"), "--force-conflicts").exits(0)
	require.EqualValues(t, 2, w.spec(web)["replicas"])
}

func TestA3ACRDAndItsResourcesWorkTheFirstTime(t *testing.T) {
	t.Parallel()
	t.Run("crds folder", func(t *testing.T) {
		w := newWorld(t)
		template := `{{ if .Capabilities.APIVersions.Has "NS.test/v1/Widget" }}` + widget + `{{ end }}`
		w.deploy(w.chart(template, "crds/w.yaml", crd(anySchema))).exits(0)
		require.NotNil(t, w.get("NS.test/v1/Widget/one"))
		w.deploy(w.chart(template, "crds/w.yaml", crd(anySchema+", deprecated: true"))).exits(0, "1 CRD applied")
		onlyV2 := strings.Replace(crd(anySchema), "name: v1", "name: v2", 1)
		w.deploy(w.chart(configMap("a"), "crds/w.yaml", onlyV2)).exits(0, "drops version v1")
		w.belay("uninstall", "shop", "--yes").exits(0)
		require.NotNil(t, w.get("apiextensions.k8s.io/v1/CustomResourceDefinition/widgets.NS.test"))
	})
	t.Run("templates", func(t *testing.T) {
		w := newWorld(t)
		w.deploy(w.yaml(widget)).exits(1, "does not serve the kind Widget")
		w.deploy(w.yaml(widget, crd(anySchema))).exits(0)
		w.belay("uninstall", "shop").exits(3, "destroys data")
		w.belay("approve", "shop").exits(0, "uninstalled")
		require.Nil(t, w.get("apiextensions.k8s.io/v1/CustomResourceDefinition/widgets.NS.test"))
	})
}

func TestA4AnObjectThatMovesToAnotherAPIVersionIsTheSameObject(t *testing.T) {
	w := newWorld(t)
	versions := func(served bool) string {
		return crd(fmt.Sprintf("%s}, {name: v0, served: %t, storage: false, %[1]s", anySchema, served))
	}
	w.apply(versions(true))
	w.client(w.ref("NS.test/v0/Widget/one"))
	old := strings.Replace(widget, "/v1", "/v0", 1)
	w.deploy(w.yaml(old, strings.Replace(old, "one", "two", 1))).exits(0)
	uid := w.get("NS.test/v1/Widget/one").GetUID()
	w.apply(versions(false))
	w.until(func() bool {
		catalog, _ := w.cluster().Discover(background)
		_, served := catalog.Find(w.ref("NS.test/v0/Widget/one"))
		return !served
	})
	w.deploy(w.yaml(widget)).exits(0)
	require.Equal(t, uid, w.get("NS.test/v1/Widget/one").GetUID())
	require.Nil(t, w.get("NS.test/v1/Widget/two"))
}

func TestA5DataGoesOnlyAfterApproval(t *testing.T) {
	w := newWorld(t)
	const claim = "v1/PersistentVolumeClaim/uploads"
	w.installShop()
	w.deploy(shop, "--set", "extras=false").exits(3, "PersistentVolumeClaim/uploads")
	require.Equal(t, release.AwaitingApproval, w.status().Phase)
	w.belay("skip", "shop").exits(0, "kept")
	require.NotNil(t, w.get(claim))
	require.Nil(t, w.get("v1/ConfigMap/banner"))

	w.installShop("--set", "extras=true")
	w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: banner, annotations: {helm.sh/resource-policy: keep}}}")
	w.deploy(shop, "--set", "extras=false").exits(3)
	w.belay("approve", "shop").exits(0)
	require.Nil(t, w.get(claim))
	require.NotNil(t, w.get("v1/ConfigMap/banner"))
}

func TestA5EachKindThatHoldsDataNeedsApprovalUnlessItIsKept(t *testing.T) {
	w := newWorld(t)
	const definitions = "apiextensions.k8s.io/v1/CustomResourceDefinition/"
	type holder struct{ path, document string }
	holders := func(name, annotations string) []holder {
		metadata := "metadata: {annotations: {" + annotations + "}, "
		rename := strings.NewReplacer("widget", name, "Widget", strings.ToUpper(name), "metadata: {", metadata)
		return []holder{
			{"v1/PersistentVolumeClaim/" + name, rename.Replace(volumeClaim("widget"))},
			{"v1/Namespace/NS-" + name, "{apiVersion: v1, kind: Namespace, " + metadata + "name: NS-" + name + "}}"},
			{definitions + name + "s.NS.test", rename.Replace(crd(anySchema))},
		}
	}
	source := func(holders []holder) string {
		documents := []string{configMap("a")}
		for _, h := range holders {
			documents = append(documents, h.document)
		}
		return w.yaml(documents...)
	}
	plain := holders("plain", "")
	kept := holders("kept", "helm.sh/resource-policy: keep")
	w.deploy(source(slices.Concat(plain, kept))).exits(0)
	w.deploy(source(plain)).exits(0)

	for i, dropped := range plain {
		ref := w.ref(dropped.path)
		w.deploy(source(plain[i+1:])).exits(3, "awaiting approval", ref.Kind+"/"+ref.Name)
		require.NotNil(t, w.get(dropped.path), dropped.path)
		w.belay("approve", "shop").exits(0)
		require.Nil(t, w.get(dropped.path), dropped.path)
	}
	for _, h := range kept {
		require.NotNil(t, w.get(h.path), h.path)
	}
}

func TestA8AnEditOrAScaleIsNamedAndTakenOverByAFlagOrADecision(t *testing.T) {
	w := newWorld(t)
	chart := w.chart(workload("Deployment", "web", "replicas: 2", "image: '{{ .Values.image }}'"))
	meddle := func() {
		const edit = `{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "app:edited"}]}}}}`
		w.patch(web, "kubectl-edit", edit)
		w.scale("kubectl", 1)
	}
	conflict := []string{
		"Deployment/web", `.containers[name="app"].image is owned by kubectl-edit`,
		".spec.replicas is owned by kubectl", "--force-conflicts",
	}
	requireLive := func(image string, replicas int) {
		t.Helper()
		require.Equal(t, image, w.webImage())
		require.EqualValues(t, replicas, w.spec(web)["replicas"])
	}
	w.deploy(chart, "--set", "image=app:1").exits(0)

	// Between two runs.
	meddle()
	w.deploy(chart, "--set", "image=app:missing").exits(1, conflict...)
	requireLive("app:edited", 1)
	w.deploy(chart, "--set", "image=app:missing", "--force-conflicts").exits(3, "was not found")
	requireLive("app:missing", 2)

	// During a pause after the apply. The run is a new one, since a run keeps its --force-conflicts.
	w.deploy(chart, "--set", "image=other:missing", "--supersede").exits(3, "was not found")
	meddle()
	w.belay("fix", "shop", "--set", "image=app:2").exits(1, conflict...)
	requireLive("app:edited", 1)
	w.belay("fix", "shop", "--set", "image=app:2", "--force-conflicts").exits(0)
	requireLive("app:2", 2)

	// During a hold before the apply, when the dry run has passed already.
	w.deploy(chart, "--set", "image=app:3", "--require-approval").exits(3)
	meddle()
	w.belay("approve", "shop").exits(3, conflict...)
	requireLive("app:edited", 1)
	w.belay("retry", "shop", "--force-conflicts").exits(0)
	requireLive("app:3", 2)
}

func TestA9ARepeatedVariableOrPortWorksWithAWarning(t *testing.T) {
	w := newWorld(t)
	const repeats = "env: [{name: A, value: first}, {name: A, value: last}], " +
		"ports: [{containerPort: 80}, {containerPort: 80}]"
	w.deploy(w.chart(deployment("web", "image: app, "+repeats))).exits(0, "env A twice", "port 80/TCP twice")
	require.Contains(t, fmt.Sprint(w.spec(web)), "env:[map[name:A value:first] map[name:A value:last]]")
}

// handFieldsTo makes an object that Helm has written look as if another program had, with Helm's library.
func (w world) handFieldsTo(manager, path string) {
	live := w.get(path)
	entries := live.GetManagedFields()
	for i := range entries {
		entries[i].Manager = manager
	}
	live.SetManagedFields(entries)
	_, err := w.client(w.ref(path)).Update(background, live, meta.UpdateOptions{})
	require.NoError(w.t, err)
}

func TestA10HelmAndBelayTakeTurns(t *testing.T) {
	t.Parallel()
	const (
		settings   = "v1/ConfigMap/a"
		template   = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {{ toJson .Values.data }} }"
		testHook   = "helm.sh/hook: test, helm.sh/hook-delete-policy: hook-succeeded"
		clientSide = meta.ManagedFieldsOperationUpdate
		serverSide = meta.ManagedFieldsOperationApply
		leftByFlux = `{apiVersion: v1, kind: ConfigMap, data: {old: x, both: x}, metadata: {name: a,
  labels: {app.kubernetes.io/managed-by: Helm},
  annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: NS}}}`
	)
	for name, first := range map[string]struct {
		manager   string
		operation meta.ManagedFieldsOperationType
		recorded  bool
	}{
		"client-side, as Helm 3": {"helm", clientSide, true},
		"server-side":            {"helm", serverSide, true},
		"Flux, client-side":      {"helm-controller", clientSide, true},
		"Flux, server-side":      {"helm-controller", serverSide, true},
		"P19 Terraform":          {"terraform-provider-helm_v2.17.0_x5", clientSide, true},
		"P19 any other tool":     {"deployer", clientSide, true},
		"Flux, with no record":   {"helm-controller", serverSide, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			chart := w.chart(template + "\n---\n" + job("check", testHook, "", "Never", "true"))
			if first.recorded {
				how := fmt.Sprint("--server-side=", first.operation == serverSide)
				w.helm("install", "shop", chart, "--set", "data.old=x,data.both=x", how).exits(0)
				w.handFieldsTo(first.manager, settings)
			} else {
				w.applyAs(first.manager, "", leftByFlux)
			}
			owners := w.get(settings).GetManagedFields()
			require.Len(t, owners, 1)
			require.Equal(t, first.manager, owners[0].Manager)
			require.Equal(t, first.operation, owners[0].Operation)

			w.deploy(chart, "--set", "data.both=y").exits(0)
			require.Equal(t, map[string]any{"both": "y"}, w.data(settings))
			for _, owner := range w.get(settings).GetManagedFields() {
				require.Equal(t, "helm", owner.Manager)
			}
			w.helm("get", "values", "shop").exits(0, "both: \"y\"")
			w.helm("upgrade", "shop", chart, "--set", "data.both=z").exits(0)
			w.helm("test", "shop").exits(0)
			w.helm("rollback", "shop").exits(0)
			w.belay("status", "shop").exits(0, "deployed")
			w.belay("uninstall", "shop").exits(0)
			require.Empty(t, w.secretNames())
			require.Nil(t, w.get(settings))
		})
	}
}

func TestA11AnotherOwnersObjectIsRefusedUnlessTaken(t *testing.T) {
	w := newWorld(t)
	source := w.yaml(configMap("a"), configMap("b"), configMap("c"), configMap("d"))
	w.belay("install", "other", w.yaml(configMap("a"))).exits(0)
	w.apply(configMap("b"))
	w.deploy(source).exits(1, "belongs to the release "+w.namespace+"/other", "belongs to no release")
	w.deploy(source, "--take-ownership").exits(0)
	w.belay("uninstall", "other").exits(0)
	require.NotNil(t, w.get("v1/ConfigMap/a"))
}

func TestS5ARecordThatWouldNotFitNamesItsLargestFiles(t *testing.T) {
	w := newWorld(t)
	var noise strings.Builder
	for noise.Len() < 1500<<10 {
		noise.WriteString(rand.Text())
	}
	w.deploy(w.chart(configMap("a"), "files/huge.bin", noise.String())).exits(1, "files/huge.bin", ".helmignore")
}

func TestS6SecretsAreMaskedEverywhere(t *testing.T) {
	w := newWorld(t)
	const before, after = "correct-horse-battery", "tr0ub4dor-and-three"
	w.installShop()
	const script = "echo " + after + "; printf %s " + after + " | base64; exit 1"
	leak := []string{"--set", "password=" + after + ",web.script=" + script, "--settle=2s"}
	seen := w.belay(append([]string{"plan", "shop", shop}, leak...)...).exits(0, "(after)").said() +
		w.deploy(shop, "--set", "password="+after+",web.selector="+after+"!").exits(1, "***").said() +
		w.deploy(w.chart(`{{ fail .Values.token }}`), "--set", "token="+after).exits(1, "***").said() +
		w.deploy(shop, leak...).exits(3, "│ ***").said() +
		w.belay("status", "shop", "-o", "json").exits(0).said() +
		w.history()
	for _, secret := range []string{before, after} {
		require.NotContains(t, seen, secret)
		require.NotContains(t, seen, base64.StdEncoding.EncodeToString([]byte(secret)))
	}
}

func TestPlanShowsTheDiffAndWritesNothing(t *testing.T) {
	var writes atomic.Int32
	w := newWorld(t)
	watched := w.behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if isWrite(r) {
			writes.Add(1)
		}
		cluster.ServeHTTP(w, r)
	})
	watched.belay("plan", "shop", shop, "-n", w.namespace+"-new", "--create-namespace").
		exits(0, "create Deployment/web")
	w.installShop()
	watched.belay("plan", "shop", shop, "--detailed-exitcode").exits(0)
	watched.belay("plan", "shop", shop, "--detailed-exitcode", "--set", "web.replicas=3", "--color=always").
		exits(2, "\x1b[32m  +  replicas: 3", "pre-upgrade/Job/migrate")
	dryRun := watched.belay("upgrade", "shop", shop, "--dry-run", "--set", "extras=false", "-o", "json").exits(0)
	plan := decode[release.Plan](dryRun)
	require.Len(t, plan.Changes, 2)
	require.Zero(t, writes.Load())
}

func TestWithALateDependencyOnlyWhatDependsOnItWaits(t *testing.T) {
	w := newWorld(t)
	after := func(name, target string) string {
		annotations := "annotations: {config.kubernetes.io/depends-on: " + target + "}"
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", " + annotations + "}}"
	}
	cycle := w.yaml(after("a", "/namespaces/NS/ConfigMap/b"), after("b", "/namespaces/NS/ConfigMap/a"))
	w.deploy(cycle).exits(1, "ConfigMap/a → ConfigMap/b → ConfigMap/a")
	dangling := w.yaml(after("a", "/namespaces/NS/ConfigMap/nobody"))
	w.deploy(dangling).exits(1, "ConfigMap/nobody, which is not in the release")

	source := w.yaml(
		deployment("db", runs("sleep 600")+", env: [{name: T, valueFrom: {secretKeyRef: {name: late, key: token}}}]"),
		deployment("cache", "image: app"),
		after("needs-db", "apps/namespaces/NS/Deployment/db"),
		after("needs-cache", "apps/namespaces/NS/Deployment/cache"),
		after("indirectly", "/namespaces/NS/ConfigMap/needs-db"))
	w.deploy(source).exits(3)
	require.NotNil(t, w.get("v1/ConfigMap/needs-cache"))
	require.Nil(t, w.get("v1/ConfigMap/needs-db"))
	require.Nil(t, w.get("v1/ConfigMap/indirectly"))
	w.createLateSecret()
	w.belay("retry", "shop", "--grace=1m").exits(0)
	require.NotNil(t, w.get("v1/ConfigMap/indirectly"))
}
