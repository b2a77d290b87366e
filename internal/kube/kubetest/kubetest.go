// Package kubetest is an in-memory cluster, for unit tests of which requests Belay sends and in which order. The
// end-to-end tests cover how a real API server answers them.
package kubetest

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/metadata"
	metadatafake "k8s.io/client-go/metadata/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/manifest"
)

// Namespace is where objects go that name none.
const Namespace = "prod"

var kinds = []schema.GroupVersionKind{
	{Version: "v1", Kind: "ConfigMap"},
	{Version: "v1", Kind: "ServiceAccount"},
	{Version: "v1", Kind: "PersistentVolumeClaim"},
	{Group: "apps", Version: "v1", Kind: "Deployment"},
	{Group: "batch", Version: "v1", Kind: "Job"},
	{Group: "example.test", Version: "v1", Kind: "Migration"},
}

// Cluster is a fake cluster. Its Secrets are kept apart from its other objects.
type Cluster struct {
	*kube.Cluster
	t       testing.TB
	objects *dynamicfake.FakeDynamicClient

	mu       sync.Mutex
	version  int
	writes   []string
	refusals map[string]error
}

// New returns a cluster that has the objects.
func New(t testing.TB, objects ...manifest.Object) *Cluster {
	typed := fake.NewSimpleClientset()
	lists := map[schema.GroupVersionResource]string{}
	for _, kind := range kinds {
		resource, _ := apimeta.UnsafeGuessKindToResource(kind)
		lists[resource] = kind.Kind + "List"
		served := meta.APIResource{Name: resource.Resource, Kind: kind.Kind, Namespaced: true}
		version := kind.GroupVersion().String()
		if n := len(typed.Resources); n == 0 || typed.Resources[n-1].GroupVersion != version {
			typed.Resources = append(typed.Resources, &meta.APIResourceList{GroupVersion: version})
		}
		list := typed.Resources[len(typed.Resources)-1]
		list.APIResources = append(list.APIResources, served)
	}
	c := &Cluster{t: t, refusals: map[string]error{}}
	c.objects = dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists)
	c.Cluster = &kube.Cluster{Typed: typed, Dynamic: c.objects, Unthrottled: typed.CoreV1()}
	c.ForRenewals = typed.CoreV1()
	c.Metadata = c.metadata()
	for _, o := range objects {
		require.NoError(t, c.objects.Tracker().Add(c.asStored(o.DeepCopy())))
	}
	c.objects.PrependReactor("*", "*", c.react)
	typed.PrependReactor("*", "secrets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return c.versionSecret(typed.Tracker(), action)
	})
	return c
}

// metadata lists the same objects as the dynamic client does.
func (c *Cluster) metadata() metadata.Interface {
	client := metadatafake.NewSimpleMetadataClient(metadatafake.NewTestScheme())
	client.PrependReactor("list", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if action.GetResource().Resource == "secrets" {
			return c.listSecrets(action.GetNamespace())
		}
		live, err := c.objects.Resource(action.GetResource()).Namespace(action.GetNamespace()).
			List(c.t.Context(), meta.ListOptions{})
		if err != nil {
			return true, nil, err
		}
		list := &meta.List{}
		for _, item := range live.Items {
			list.Items = append(list.Items, runtime.RawExtension{Object: apimeta.AsPartialObjectMetadata(&item)})
		}
		return true, list, nil
	})
	return client
}

func (c *Cluster) listSecrets(namespace string) (handled bool, _ runtime.Object, _ error) {
	secrets, err := c.Secrets(namespace).List(c.t.Context(), meta.ListOptions{})
	list := &meta.List{}
	for _, secret := range secrets.Items {
		list.Items = append(list.Items, runtime.RawExtension{Object: apimeta.AsPartialObjectMetadata(&secret)})
	}
	return true, list, err
}

// Object parses one object, and puts it in Namespace.
func Object(t testing.TB, text string) manifest.Object {
	parsed, err := manifest.Parse([]manifest.Document{{Text: text}})
	require.NoError(t, err)
	o := parsed[0].Object
	o.SetNamespace(Namespace)
	return o
}

// Writes returns the writes to objects since the last call, such as "delete configmaps/old". Dry runs are left out.
func (c *Cluster) Writes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	writes := c.writes
	c.writes = nil
	return writes
}

// Refuse makes a request such as "patch configmaps/settings" fail, as a dry run too. A nil error lets it through again.
func (c *Cluster) Refuse(request string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusals[request] = err
}

func (c *Cluster) react(action clienttesting.Action) (handled bool, _ runtime.Object, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var name string
	var dryRun bool
	switch action := action.(type) {
	case clienttesting.CreateActionImpl:
		name = action.Object.(manifest.Object).GetName()
		dryRun = len(action.CreateOptions.DryRun) > 0
	case clienttesting.PatchActionImpl:
		name = action.Name
		dryRun = len(action.PatchOptions.DryRun) > 0
	case clienttesting.DeleteActionImpl:
		name = action.Name
		dryRun = len(action.DeleteOptions.DryRun) > 0
	default:
		return false, nil, nil
	}
	request := action.GetVerb() + " " + action.GetResource().Resource + "/" + name
	if err := c.refusals[request]; err != nil {
		return true, nil, err
	}
	if !dryRun {
		c.writes = append(c.writes, request)
	}
	if patch, ok := action.(clienttesting.PatchActionImpl); ok && patch.PatchType == types.ApplyPatchType {
		applied, err := c.apply(patch, dryRun)
		return true, applied, err
	}
	return dryRun, nil, nil
}

// apply replaces the whole object, and gives it a new resourceVersion only if that changes it.
func (c *Cluster) apply(patch clienttesting.PatchActionImpl, dryRun bool) (manifest.Object, error) {
	tracker := c.objects.Tracker()
	desired := Object(c.t, string(patch.Patch))
	stored, err := tracker.Get(patch.Resource, patch.Namespace, patch.Name)
	if apierrors.IsNotFound(err) {
		if dryRun {
			return desired, nil
		}
		return desired, tracker.Add(c.asStored(desired))
	}
	live := stored.(manifest.Object)
	desired.SetUID(live.GetUID())
	desired.SetManagedFields(live.GetManagedFields())
	desired.SetResourceVersion(live.GetResourceVersion())
	if dryRun || reflect.DeepEqual(desired, live) {
		return desired, nil
	}
	desired.SetResourceVersion(c.nextVersion())
	return desired, tracker.Update(patch.Resource, desired, patch.Namespace)
}

// asStored makes an object look as if Helm had applied it server-side.
func (c *Cluster) asStored(o manifest.Object) manifest.Object {
	applied := meta.ManagedFieldsEntry{Manager: fields.Manager, Operation: meta.ManagedFieldsOperationApply}
	applied.FieldsV1 = meta.NewFieldsV1("{}")
	o.SetManagedFields([]meta.ManagedFieldsEntry{applied})
	o.SetResourceVersion(c.nextVersion())
	o.SetUID(types.UID("uid-" + o.GetResourceVersion()))
	return o
}

func (c *Cluster) nextVersion() string {
	c.version++
	return strconv.Itoa(c.version)
}

// versionSecret gives Secrets a UID, notes when each field manager has written, and makes each update a
// compare-and-swap.
func (c *Cluster) versionSecret(
	tracker clienttesting.ObjectTracker, action clienttesting.Action,
) (handled bool, _ runtime.Object, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch action := action.(type) {
	case clienttesting.CreateActionImpl:
		secret := action.Object.(*core.Secret)
		secret.ResourceVersion = c.nextVersion()
		secret.UID = types.UID("uid-" + secret.ResourceVersion)
		noteWrite(secret, action.CreateOptions.FieldManager)
	case clienttesting.UpdateActionImpl:
		secret := action.Object.(*core.Secret)
		stored, err := tracker.Get(action.Resource, action.Namespace, secret.Name)
		if err == nil && stored.(*core.Secret).ResourceVersion != secret.ResourceVersion {
			return true, nil, apierrors.NewConflict(core.Resource("secrets"), secret.Name, errors.New("it has changed"))
		}
		secret.ResourceVersion = c.nextVersion()
		if err == nil {
			secret.ManagedFields = stored.(*core.Secret).ManagedFields
		}
		noteWrite(secret, action.UpdateOptions.FieldManager)
	}
	return false, nil, nil
}

func noteWrite(secret *core.Secret, manager string) {
	others := slices.DeleteFunc(
		secret.ManagedFields,
		func(entry meta.ManagedFieldsEntry) bool { return entry.Manager == manager },
	)
	secret.ManagedFields = append(others, meta.ManagedFieldsEntry{Manager: manager, Time: new(meta.Now())})
}
