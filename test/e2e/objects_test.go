package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
	authentication "k8s.io/api/authentication/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
)

var (
	background = context.Background()
	admin      = sync.OnceValues(func() (*kube.Cluster, error) { return kube.Connect(lab.Config) })
)

func (w world) cluster() *kube.Cluster {
	cluster, err := admin()
	require.NoError(w.t, err)
	return cluster
}

// ref reads "apps/v1/Deployment/web".
func (w world) ref(path string) object.Ref {
	parts := strings.Split(w.fill(path), "/")
	n := len(parts)
	apiVersion := strings.Join(parts[:n-2], "/")
	return object.Ref{APIVersion: apiVersion, Kind: parts[n-2], Namespace: w.namespace, Name: parts[n-1]}
}

func (w world) client(ref object.Ref) (client dynamic.ResourceInterface) {
	w.t.Helper()
	w.until(func() bool {
		client, _ = w.cluster().ClientFor(background, ref)
		return client != nil
	}, "for the kind %s", ref.Kind)
	return client
}

// apply writes objects as someone other than Belay would.
func (w world) apply(documents ...string) {
	w.t.Helper()
	w.applyAs("someone", "", documents...)
}

func (w world) applyAs(manager, subresource string, documents ...string) {
	w.t.Helper()
	parsed, err := manifest.Parse(manifest.Split("test", w.fill(strings.Join(documents, "\n---\n"))))
	require.NoError(w.t, err)
	for _, o := range manifest.Objects(parsed) {
		ref := manifest.RefOf(o)
		if ref.Namespace == "" {
			ref.Namespace = w.namespace
		}
		options := meta.ApplyOptions{FieldManager: manager, Force: true}
		_, err := w.client(ref).Apply(background, ref.Name, o, options, strings.Fields(subresource)...)
		require.NoError(w.t, err)
	}
}

// get returns nil for an object that is not there, or is being deleted.
func (w world) get(path string) manifest.Object {
	w.t.Helper()
	live, err := w.cluster().Get(background, w.ref(path))
	require.NoError(w.t, err)
	if live == nil || live.GetDeletionTimestamp() != nil {
		return nil
	}
	return live
}

func (w world) spec(path string) map[string]any { return manifest.Map(w.get(path).Object, "spec") }

func (w world) data(path string) map[string]any { return manifest.Map(w.get(path).Object, "data") }

func (w world) webImage() string {
	return manifest.String(manifest.Maps(w.spec(web), "template", "spec", "containers")[0], "image")
}

func (w world) delete(path string) {
	w.t.Helper()
	ref := w.ref(path)
	options := meta.DeleteOptions{PropagationPolicy: new(meta.DeletePropagationBackground)}
	require.NoError(w.t, kube.IgnoreNotFound(w.client(ref).Delete(background, ref.Name, options)))
}

func (w world) secretNames() (names []string) {
	heads, err := w.cluster().SecretMetadata(background, w.namespace, "")
	require.NoError(w.t, err)
	for _, head := range heads {
		if head.Annotations[core.ServiceAccountNameKey] == "" { // before 1.24, each account has a token there
			names = append(names, head.Name)
		}
	}
	return names
}

// limit gives the namespace a quota for one resource, and waits until it is in force.
func (w world) limit(resource string, most int) {
	w.t.Helper()
	const quota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {%s: '%d'}}}"
	w.apply(fmt.Sprintf(quota, resource, most))
	w.until(func() bool {
		return manifest.String(w.get("v1/ResourceQuota/q").Object, "status", "used", resource) != ""
	}, "for the quota")
}

// patch changes an object as a client-side tool does. The patch is a strategic merge patch.
func (w world) patch(path, manager, patch string) {
	w.t.Helper()
	ref := w.ref(path)
	options := meta.PatchOptions{FieldManager: manager}
	_, err := w.client(ref).Patch(background, ref.Name, types.StrategicMergePatchType, []byte(patch), options)
	require.NoError(w.t, err)
}

// quieten ends a finished test's pods, whose probes and crash loops would take the other tests' time.
func (w world) quieten() {
	options := meta.DeleteOptions{PropagationPolicy: new(meta.DeletePropagationBackground)}
	all := meta.ListOptions{}
	_ = lab.Client.AppsV1().Deployments(w.namespace).DeleteCollection(background, options, all)
	_ = lab.Client.AppsV1().StatefulSets(w.namespace).DeleteCollection(background, options, all)
	_ = lab.Client.BatchV1().Jobs(w.namespace).DeleteCollection(background, options, all)
}

// as is the world of a service account whose only rights are the rules, in this namespace.
func (w world) as(rules string) world {
	w.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: deployer}, rules: "+rules+"}",
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: deployer},
		  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer},
		  subjects: [{kind: ServiceAccount, name: deployer, namespace: NS}]}`)
	return w.asUser(&api.AuthInfo{Token: w.token("deployer")})
}

func (w world) token(account string) string {
	accounts := lab.Client.CoreV1().ServiceAccounts(w.namespace)
	issued, err := accounts.CreateToken(background, account, &authentication.TokenRequest{}, meta.CreateOptions{})
	require.NoError(w.t, err)
	return issued.Status.Token
}

func (w world) asUser(user *api.AuthInfo) world {
	w.kubeconfig = w.t.TempDir() + "/kubeconfig"
	require.NoError(w.t, lab.WriteKubeconfig(w.kubeconfig, lab.Config.Host, user))
	return w
}

// The rest write small objects in YAML's flow style.

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {a: b}}"
}

func volumeClaim(name string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ` + name + `},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
}

func runs(script string) string { return fmt.Sprintf("image: lab/sh, command: [sh, -c, %q]", script) }

// workload takes fields for its spec and its one container.
func workload(kind, name, spec, container string) string {
	const document = `{apiVersion: apps/v1, kind: %s, metadata: {name: %s},
  spec: {selector: {matchLabels: {app: %[2]s}},
    template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: app, %[4]s}]}}, %[3]s}}`
	return fmt.Sprintf(document, kind, name, spec, container)
}

func deployment(name, container string) string {
	return workload("Deployment", name, "", container)
}

func job(name, annotations, spec, restartPolicy, script string) string {
	const document = `{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {%s}},
  spec: {template: {spec: {restartPolicy: %s, containers: [{name: app, %s}]}}, %s}}`
	return fmt.Sprintf(document, name, annotations, restartPolicy, runs(script), spec)
}

// withPodField adds a field to the pod template of a workload or a Job.
func withPodField(document, field string) string {
	return strings.Replace(document, "containers:", field+", containers:", 1)
}

// probedBy is a container that keeps running, and is ready while the script succeeds.
func probedBy(script string) string {
	const probe = "readinessProbe: {periodSeconds: 1, exec: {command: [sh, -c, %q]}}"
	return runs("sleep 600") + ", " + fmt.Sprintf(probe, script)
}

// crd defines Widget in a group of the test's own. version has fields for its first version.
func crd(version string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.NS.test},
  spec: {group: NS.test, scope: Namespaced, names: {kind: Widget, plural: widgets},
    versions: [{name: v1, served: true, storage: true, ` + version + `}]}}`
}

const (
	anySchema = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	widget    = "{apiVersion: NS.test/v1, kind: Widget, metadata: {name: one}, spec: {size: 1}}"
	web       = "apps/v1/Deployment/web"
	migrate   = "batch/v1/Job/migrate"
)
