package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	oci "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/examples/convention-server/hardening"
	"github.com/belay/belay/internal/plan/conventions"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/release"
)

// withOwnPolicy is a user to whom the cluster's policy is the ConfigMap in their own namespace, so that tests of it can
// run side by side.
func (w world) withOwnPolicy() world {
	return w.withOwnPolicyBehind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		cluster.ServeHTTP(w, r)
	})
}

// withOwnPolicyBehind is withOwnPolicy and behind together.
func (w world) withOwnPolicyBehind(meddle func(http.ResponseWriter, *http.Request, http.Handler)) world {
	namespace := w.namespace
	return w.behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		r.URL.Path = strings.Replace(r.URL.Path, "/belay-system/configmaps/", "/"+namespace+"/configmaps/", 1)
		meddle(w, r, cluster)
	})
}

func (w world) setPolicy(text string) {
	const policy = "{apiVersion: v1, kind: ConfigMap, metadata: {name: belay-policy}, data: {policy.yaml: %q}}"
	w.apply(fmt.Sprintf(policy, text))
}

// convention serves one, and returns its clientConfig.
func (w world) convention(serve http.HandlerFunc) string {
	id := w.identity("convention")
	address := w.serveTLS("127.0.0.1:0", id.config(), serve).URL
	return fmt.Sprintf("clientConfig: {url: %q, caBundle: %s}", address, id.bundle)
}

// image is in a registry on loopback, and its user is not root.
func (w world) image() string {
	image := hostOf(w.serve(newRegistry())) + "/app:1"
	content, err := mutate.Config(empty.Image, oci.Config{User: "1000"})
	require.NoError(w.t, err)
	require.NoError(w.t, crane.Push(content, image))
	return image
}

func (w world) applied(path string) string {
	return manifest.String(manifest.PodTemplate(w.get(path)), "metadata", "annotations", conventions.AppliedAnnotation)
}

func hookOf(image string) string {
	return `{apiVersion: batch/v1, kind: Job,
  metadata: {name: migrate, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: "` + image + `"}]}}}}`
}

func TestConventionsRunInOrderOnEveryPodTemplateAndOnlyOnce(t *testing.T) {
	w := newWorld(t).withOwnPolicy()
	var calls atomic.Int32
	server := w.convention(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		hardening.Serve(w, r)
	})
	w.setPolicy(fmt.Sprintf(`conventions: [
  {name: a, priority: Late, %s}, {name: c, %[1]s}, {name: z, priority: Early, %[1]s},
  {name: b, selectors: [{matchLabels: {app: other}}, {matchLabels: {app: web}}], %[1]s}]`, server))
	image := w.image()
	cron := `{apiVersion: batch/v1, kind: CronJob, metadata: {name: tidy}, spec: {schedule: "0 0 1 1 *",
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never,
    containers: [{name: app, image: "` + image + `-unknown"}]}}}}}}`
	source := w.yaml(deployment("web", "image: "+image), hookOf(image), cron)
	w.belay("plan", "shop", source).exits(0, "allowPrivilegeEscalation: false")
	w.deploy(source).exits(0, "app:1-unknown without its config")
	require.Equal(t, "z/no-escalation\nb/no-escalation\nc/no-escalation\na/no-escalation", w.applied(web))
	require.Equal(t, "z/no-escalation\nc/no-escalation\na/no-escalation", w.applied(migrate))
	require.Equal(t, w.applied(migrate), w.applied("batch/v1/CronJob/tidy"))
	require.Contains(t, fmt.Sprint(w.spec(web)), "runAsNonRoot:true", "the server got the image's config")

	w.deploy(w.yaml(deployment("web", "image: "+image+"-x:missing"))).exits(3)
	before := calls.Load()
	w.belay("retry", "shop").exits(3)
	w.belay("rollback", "shop", "--yes").exits(0)
	require.Equal(t, before, calls.Load())
	require.Equal(t, 4, strings.Count(w.applied(web), "no-escalation"))
}

func TestAConventionThatFailsHoldsUnlessThePolicySkipsIt(t *testing.T) {
	t.Parallel()
	reply := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
	}
	for cause, fault := range map[string]http.HandlerFunc{
		"cannot be reached": func(http.ResponseWriter, *http.Request) { hangUp() },
		"did not answer": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			<-r.Context().Done()
		},
		"answered 500": func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
		},
		"reply is empty":    reply(""),
		"has no containers": reply(`{"status": {}}`),
		"malformed":         reply("<html>"),
		"larger than":       reply(strings.Repeat(" 1", 3<<20)),
		"certificate":       nil,
	} {
		t.Run(cause, func(t *testing.T) {
			w := newWorld(t).withOwnPolicy()
			server := w.convention(fault)
			if fault == nil {
				server = server[:strings.Index(server, "caBundle")] + "caBundle: " + w.identity("other").bundle + "}"
			}
			w.setPolicy("conventions: [{name: hardening, " + server + "}]")
			w.deploy(w.yaml(configMap("a"), hookOf(w.image())), "--max-attempts=1", "--grace=0s").
				exits(3, "convention hardening failed", cause)
			require.Nil(t, w.get(migrate))
			w.belay("skip", "shop").exits(1, "administrator")

			w.setPolicy("onConventionFailure: skip\nconventions: [{name: hardening, " + server + "}]")
			w.belay("retry", "shop").exits(0, "convention hardening was skipped", cause)
			skipped := meta.ListOptions{FieldSelector: "reason=ConventionSkipped,type=Warning"}
			events, err := lab.Client.CoreV1().Events(w.namespace).List(background, skipped)
			require.NoError(t, err)
			require.Len(t, events.Items, 1)
		})
	}
}

func TestAHeldRunGoesOnOnceThePolicyIsMendedAndTheServerIsBack(t *testing.T) {
	w := newWorld(t).withOwnPolicy()
	var up atomic.Bool
	server := w.convention(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			hangUp()
		}
		hardening.Serve(w, r)
	})
	w.setPolicy("conventions:\n  - name: hardening\n    insecureSkipVerify: true")
	w.deploy(w.yaml(deployment("web", "image: "+w.image()))).exits(3, "line 3", "insecureSkipVerify")
	w.setPolicy("conventions: [{name: hardening, " + server + "}]")
	retry := w.belay("retry", "shop", "--grace=2m").says("Retrying: convention hardening failed")
	up.Store(true)
	retry.exits(0)
	require.Equal(t, "hardening/no-escalation", w.applied(web))
}

// TestEveryoneCanReadThePolicy runs alone, since it sets the cluster's real policy.
func TestEveryoneCanReadThePolicy(t *testing.T) {
	w := serialWorld(t)
	tenant := w.as(`[{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`)
	reveal := w.hideThePolicy()
	tenant.deploy(w.yaml(configMap("a"))).exits(0, "may not read the ConfigMap belay-policy")
	reveal()
	operator := w
	operator.namespace = "belay-system"
	operator.setPolicy("conventions: [{name: hardening, " + w.convention(hardening.Serve) + "}]")
	defer operator.delete("v1/ConfigMap/belay-policy")
	tenant.deploy(w.yaml(deployment("web", "image: "+w.image()))).exits(0)
	require.Equal(t, "hardening/no-escalation", w.applied(web))
}

// server is a Deployment behind the Service "hook", which is ready once the world's gate is open.
func server(port string) string {
	return deployment("hook", probedBy("test -e $LAB/NS.gate")) + `
---
{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {selector: {app: hook}, ports: [{port: ` + port + `}]}}`
}

const registration = "conventions.carto.run/v1alpha1/ClusterPodConvention/NS"

func (w world) serveRegistrations() {
	w.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: clusterpodconventions.conventions.carto.run},
  spec: {group: conventions.carto.run, scope: Cluster,
    names: {kind: ClusterPodConvention, plural: clusterpodconventions},
    versions: [{name: v1alpha1, served: true, storage: true, ` + anySchema + `}]}}`)
	w.client(w.ref(registration))
}

func TestAServerWithACertificateAndOlderTypesGetsPrivateImagesAndKeepsASidecar(t *testing.T) {
	w := newWorld(t)
	w.serveRegistrations()
	w.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: certificaterequests.cert-manager.io},
  spec: {group: cert-manager.io, scope: Namespaced, names: {kind: CertificateRequest, plural: certificaterequests},
    versions: [{name: v1, served: true, storage: true, ` + anySchema + `}]}}`)
	w.client(w.ref("cert-manager.io/v1/CertificateRequest/any"))
	id := w.identity("convention")
	address := w.serveTLS("127.0.0.1:0", id.config(), func(w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		sent = bytes.ReplaceAll(sent, []byte(`"restartPolicy":"Always"`), []byte(`"workingDir":"/"`))
		r.Body = io.NopCloser(bytes.NewReader(sent))
		hardening.Serve(w, r)
	}).URL
	w.apply(`{apiVersion: conventions.carto.run/v1alpha1, kind: ClusterPodConvention, metadata: {name: NS},
  spec: {selectors: [{matchLabels: {app: NS}}],
    webhook: {certificate: {namespace: NS, name: server}, clientConfig: {url: "` + address + `"}}}}`)

	var isPrivate atomic.Bool
	images := newRegistry()
	host := hostOf(w.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); isPrivate.Load() && password != "let-me-pull" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	})))
	content, err := mutate.Config(empty.Image, oci.Config{User: "1000"})
	require.NoError(t, err)
	require.NoError(t, crane.Push(content, host+"/app:1"))
	isPrivate.Store(true)
	w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: pull}, type: kubernetes.io/dockerconfigjson,
  stringData: {.dockerconfigjson: '{"auths": {"` + host + `": {"username": "u", "password": "let-me-pull"}}}'}}`)

	image := "image: " + host + "/app:1"
	fields := "serviceAccountName: puller, initContainers: [{name: proxy, restartPolicy: Always, " + image + "}]"
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: puller}, imagePullSecrets: [{name: pull}]}"
	w.deploy(w.yaml(account, withPodField(deployment("NS", image), fields))).
		exits(3, "has no CertificateRequest that is ready")
	for name, ca := range map[string]string{"server": id.bundle, "other": w.identity("other").bundle} {
		w.apply(`{apiVersion: cert-manager.io/v1, kind: CertificateRequest,
  metadata: {name: ` + name + `, annotations: {cert-manager.io/certificate-name: ` + name + `}},
  status: {ca: ` + ca + `, conditions: [{type: Ready, status: "True"}]}}`)
	}
	w.belay("retry", "shop").exits(0)
	pod := manifest.Map(manifest.PodTemplate(w.get("apps/v1/Deployment/NS")), "spec")
	require.Equal(t, "Always", manifest.Maps(pod, "initContainers")[0]["restartPolicy"])
	require.Contains(t, fmt.Sprint(pod), "runAsNonRoot:true", "the server got the image's config")
}

func TestAConventionServerInstallsWithItsRegistrationAndBlocksNobody(t *testing.T) {
	w := newWorld(t)
	w.serveRegistrations()
	id := w.identity("hook.NS.svc")
	port := w.freePort()
	convention := `{apiVersion: conventions.carto.run/v1alpha1, kind: ClusterPodConvention, metadata: {name: NS},
  spec: {selectors: [{matchLabels: {app: NS}}], webhook: {clientConfig: {
    service: {namespace: NS, name: hook, port: ` + port + `}, caBundle: ` + id.bundle + `}}}}`
	installing := w.deploy(w.yaml(server(port), convention))
	installing.says("no ready endpoints")
	app := w.yaml(deployment("NS", "image: "+w.image()))
	w.belay("install", "app", app, "--settle=0s").exits(0)
	require.Nil(t, w.get(registration))

	w.serveTLS("127.0.0.1:"+port, id.config(), hardening.Serve)
	_, open := w.gated()
	open()
	installing.exits(0)
	w.belay("upgrade", "app", app, "--settle=0s").exits(0)
	require.Equal(t, w.namespace+"/no-escalation", w.applied("apps/v1/Deployment/NS"), "it is reached by port-forward")
}

const guard = "admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration/NS"

func guarded(port string, id identity) []string {
	webhook := `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
  metadata: {name: NS},
  webhooks: [{name: widgets.NS.test, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Fail,
    rules: [{apiGroups: [NS.test], apiVersions: [v1], resources: [widgets], operations: [CREATE, UPDATE]}],
    clientConfig: {service: {namespace: NS, name: hook, port: ` + port + `}, caBundle: ` + id.bundle + `}}]}`
	return []string{server(port), crd(anySchema), widget, webhook}
}

// admit plays the webhook at its Service's address, and returns the requests that it has had.
func (w world) admit(port string, id identity) (requests func() string) {
	var mu sync.Mutex
	var seen bytes.Buffer
	address := manifest.String(w.spec("v1/Service/hook"), "clusterIP") + ":" + port
	w.serveTLS(address, id.config(), func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var review struct{ Request struct{ UID string } }
		_ = json.NewDecoder(io.TeeReader(r.Body, &seen)).Decode(&review) // the API server refuses a reply with no UID
		fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
  "response": {"uid": %q, "allowed": true}}`, review.Request.UID)
	})
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return seen.String()
	}
}

func TestA6AWebhookIsRegisteredOnceItsServiceIsReady(t *testing.T) {
	w := newWorld(t)
	id := w.identity("hook.NS.svc")
	port := w.freePort()
	// The API server takes a moment to heed a new webhook, so the widget comes after a Job that comes after that.
	const after = "config.kubernetes.io/depends-on: "
	afterTheWebhook := after + "admissionregistration.k8s.io/ValidatingWebhookConfiguration/NS"
	objects := append(guarded(port, id), job("moment", afterTheWebhook, "", "Never", "true"))
	objects[2] = strings.Replace(widget, "name: one", "name: one, annotations: {"+after+"batch/Job/moment}", 1)
	installing := w.deploy(w.yaml(objects...)).says("no ready endpoints")
	require.Nil(t, w.get(guard))
	_, open := w.gated()
	open()
	installing.says("connection refused").says("Retrying")
	requests := w.admit(port, id)
	installing.exits(0)
	require.Contains(t, requests(), `"name":"one"`)
}

func TestA7AServerThatNeedsItsRegistrationDoesNotDeadlock(t *testing.T) {
	w := newWorld(t)
	id := w.identity("hook.NS.svc")
	port := w.freePort()
	installing := w.deploy(w.yaml(guarded(port, id)...), "--timeout=30s")
	w.until(func() bool { return w.get(guard) != nil })
	w.admit(port, id)
	_, open := w.gated()
	open()
	installing.exits(0, "applied anyway")
}

func TestAStatusDoesNotCallAServiceReadyThatIsLateForItsEndpoints(t *testing.T) {
	w := newWorld(t)
	objects := guarded(w.freePort(), w.identity("hook.NS.svc"))
	objects[0] = strings.Replace(objects[0], "lab/sh", "lab/sh:missing", 1)
	w.deploy(w.yaml(objects...)).exits(3)
	now := w.status().Now
	i := slices.IndexFunc(now, func(s release.Standing) bool { return s.Object == "Service/hook" })
	require.GreaterOrEqual(t, i, 0, now)
	require.False(t, now[i].Ready)
	require.Contains(t, now[i].Detail, "no ready endpoints")
}
