package preflight

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"

	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

func configMap(t *testing.T, name, value string) manifest.Object {
	o := kubetest.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+"}, data: {a: "+value+"}}")
	manifest.Mark(o, "shop", kubetest.Namespace)
	return o
}

func requestFor(t *testing.T, cluster *kubetest.Cluster, objects ...manifest.Object) Request {
	catalog, err := cluster.Discover(t.Context())
	require.NoError(t, err)
	rendered := &bundle.Rendered{}
	for _, o := range objects {
		rendered.Entries = append(rendered.Entries, bundle.Entry{Object: o})
	}
	ref := run.Ref{Release: "shop", Namespace: kubetest.Namespace}
	applier := write.Applier{Cluster: cluster.Cluster, Run: ref}
	return Request{Applier: applier, Catalog: catalog, Rendered: rendered}
}

func TestCheckFindsEachEffectAndWritesNothing(t *testing.T) {
	old := configMap(t, "old", "x")
	cluster := kubetest.New(t, configMap(t, "same", "x"), configMap(t, "changed", "x"), old)
	request := requestFor(t, cluster, configMap(t, "same", "x"), configMap(t, "changed", "z"), configMap(t, "new", "x"))
	request.Rendered.Stale = []bundle.Stale{
		{Ref: manifest.RefOf(old)},
		{Ref: manifest.RefOf(configMap(t, "gone", "x"))},
	}
	result, err := Check(t.Context(), request)
	require.NoError(t, err)
	var actions []release.Effect
	for _, effect := range result.Effects {
		actions = append(actions, effect.Action)
	}
	require.Equal(t, []release.Effect{"", release.Update, release.Create, release.Delete}, actions)
	require.Equal(t, request.Rendered.Stale[:1], result.Stale)
	require.Equal(t, "1", result.Entries[0].UnchangedAt)
	require.Empty(t, result.Entries[1].UnchangedAt)
	require.Empty(t, cluster.Writes())
}

func TestAllThatWouldFailIsFoundTogether(t *testing.T) {
	theirs := configMap(t, "taken", "x")
	manifest.Mark(theirs, "blog", kubetest.Namespace)
	cluster := kubetest.New(t, theirs)
	cluster.Refuse("patch configmaps/invalid", apierrors.NewBadRequest("no such field"))
	cluster.Refuse("create configmaps/invalid", apierrors.NewBadRequest("no such field"))
	unserved := kubetest.Object(t, "{apiVersion: nowhere.test/v1, kind: Widget, metadata: {name: a}}")
	request := requestFor(t, cluster, configMap(t, "taken", "x"), configMap(t, "invalid", "x"), unserved)
	_, err := Check(t.Context(), request)
	for _, want := range []string{"--take-ownership", "no such field", "does not serve the kind Widget"} {
		require.ErrorContains(t, err, want)
	}
	for _, found := range trouble.All(err) {
		require.Equal(t, trouble.BadInput, found.Kind, found.Message)
	}
}

func TestTriage(t *testing.T) {
	const harmless trouble.Kind = 0
	widget := object.Ref{APIVersion: "example.test/v1", Kind: "Widget", Namespace: "other", Name: "a"}
	const crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: w}, " +
		"spec: {group: example.test, names: {kind: Widget}}}"
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: other}}"
	notServed := &apimeta.NoKindMatchError{}
	noNamespace := apierrors.NewNotFound(core.Resource("namespaces"), "other")
	invalid := apierrors.NewBadRequest("no such field")
	quota := apierrors.NewForbidden(core.Resource("widgets"), "a", errors.New("exceeded quota"))
	down := trouble.Unavailable("example.test/v1")
	notOwned := trouble.New(trouble.Final, "NotOwned", "").WithCode(run.CodeNotOwned)
	for name, row := range map[string]struct {
		err         error
		brings      string
		noPreflight bool
		want        trouble.Kind
	}{
		"an unknown kind":                     {err: notServed, want: trouble.BadInput},
		"a kind that the run brings":          {err: notServed, brings: crd, want: harmless},
		"a missing namespace":                 {err: noNamespace, want: trouble.BadInput},
		"a namespace that the run brings":     {err: noNamespace, brings: namespace, want: harmless},
		"an invalid object":                   {err: invalid, want: trouble.BadInput},
		"invalid by a schema that may change": {err: invalid, brings: crd, want: harmless},
		"invalid, with no preflight":          {err: invalid, noPreflight: true, want: harmless},
		"another's, even with no preflight":   {err: notOwned, noPreflight: true, want: trouble.BadInput},
		"a quota, which a prune may free":     {err: quota, want: harmless},
		"an API that is down":                 {err: down, want: trouble.Transient},
		"one that the run may mend":           {err: down, brings: crd, want: harmless},
		"an outage":                           {err: apierrors.NewServiceUnavailable("later"), want: trouble.Transient},
		"an expired login":                    {err: apierrors.NewUnauthorized("no"), want: trouble.Final},
	} {
		t.Run(name, func(t *testing.T) {
			c := &checker{Request: Request{Rendered: &bundle.Rendered{}}}
			c.Applier.Options.NoPreflight = row.noPreflight
			if row.brings != "" {
				c.Rendered.Entries = []bundle.Entry{{Object: kubetest.Object(t, row.brings)}}
			}
			got, _ := errors.AsType[trouble.Trouble](c.triage(widget, row.err))
			require.Equal(t, row.want, got.Kind)
		})
	}
}

func TestACRDIsComparedWithoutItsDefaults(t *testing.T) {
	crd := func(rest string) manifest.Object {
		return kubetest.Object(t, "{apiVersion: v1, kind: CustomResourceDefinition, metadata: {name: w}, "+rest+"}")
	}
	live := crd("spec: {scope: Cluster, versions: [{name: v1}]}, status: {storedVersions: [v1]}")
	require.True(t, sameDefinition(crd("spec: {versions: [{name: v1}]}"), live))
	require.False(t, sameDefinition(crd("spec: {scope: Namespaced, versions: [{name: v1}]}"), live))
	require.Empty(t, droppedVersion(crd("spec: {versions: [{name: v1}, {name: v2}]}"), live))
	require.Equal(t, "v1", droppedVersion(crd("spec: {versions: [{name: v2}]}"), live))
}
