package apply

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
)

// owned is an object of the release shop, given as Kind/name.
func owned(t *testing.T, label string) manifest.Object {
	kind, name, _ := strings.Cut(label, "/")
	version := "v1"
	if kind == "Deployment" {
		version = "apps/v1"
	}
	o := kubetest.Object(t, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}}", version, kind, name))
	manifest.Mark(o, "shop", kubetest.Namespace)
	return o
}

func applierFor(cluster *kubetest.Cluster) write.Applier {
	ref := run.Ref{ID: "run", Release: "shop", Namespace: kubetest.Namespace}
	return write.Applier{Cluster: cluster.Cluster, Run: ref, Timeout: time.Minute}
}

func inputFor(cluster *kubetest.Cluster, objects ...manifest.Object) Input {
	rendered := &bundle.Rendered{}
	for _, o := range objects {
		rendered.Entries = append(rendered.Entries, bundle.Entry{Object: o})
	}
	return Input{Applier: applierFor(cluster), Rendered: rendered, Progress: Progress{}}
}

func TestAWaveGoesInHelmsOrderAndARetryGoesOnFromWhereItFailed(t *testing.T) {
	cluster := kubetest.New(t)
	in := inputFor(cluster, owned(t, "Deployment/web"), owned(t, "ConfigMap/settings"), owned(t, "ServiceAccount/web"))
	cluster.Refuse("patch configmaps/settings", apierrors.NewServiceUnavailable("later"))
	_, err := BeginWave(t.Context(), in)()
	require.ErrorContains(t, err, "ConfigMap/settings")
	require.Equal(t, []string{"patch serviceaccounts/web"}, cluster.Writes())

	cluster.Refuse("patch configmaps/settings", nil)
	result, err := BeginWave(t.Context(), in)()
	require.NoError(t, err)
	require.Equal(t, []string{"patch configmaps/settings", "patch deployments/web"}, cluster.Writes())
	require.Equal(t, "3 applied", result.Detail)
}

func TestAnObjectIsPassedOverOnlyWhileItIsAsTheDryRunSawIt(t *testing.T) {
	for seen, writes := range map[string][]string{"1": nil, "earlier": {"patch configmaps/settings"}} {
		cluster := kubetest.New(t, owned(t, "ConfigMap/settings"))
		in := inputFor(cluster, owned(t, "ConfigMap/settings"))
		in.Rendered.Entries[0].UnchangedAt = seen
		result, err := BeginWave(t.Context(), in)()
		require.NoError(t, err)
		require.Equal(t, writes, cluster.Writes())
		require.Equal(t, "0 applied, 1 unchanged", result.Detail)
	}
}

func TestAnotherOwnersObjectIsWrittenOnlyIfItIsAdopted(t *testing.T) {
	theirs := owned(t, "ConfigMap/settings")
	manifest.Mark(theirs, "blog", kubetest.Namespace)
	cluster := kubetest.New(t, theirs)
	in := inputFor(cluster, owned(t, "ConfigMap/settings"))
	_, err := BeginWave(t.Context(), in)()
	require.ErrorContains(t, err, "belongs to the release prod/blog")
	require.Empty(t, cluster.Writes())

	in.Rendered.Entries[0].Adopt = true
	_, err = BeginWave(t.Context(), in)()
	require.NoError(t, err)
	require.Equal(t, []string{"patch configmaps/settings"}, cluster.Writes())
}

func TestAnObjectIsReplacedOnceForEachRequest(t *testing.T) {
	const deleted, applied = "delete deployments/web", "patch deployments/web"
	cluster := kubetest.New(t, owned(t, "Deployment/web"))
	for _, row := range []struct {
		requests int
		writes   []string
	}{
		{1, []string{deleted, applied}},
		{1, []string{applied}},
		{2, []string{deleted, applied}},
	} {
		in := inputFor(cluster, owned(t, "Deployment/web"))
		in.Applier.Options.ReplaceObjects = slices.Repeat([]string{"deployment/web"}, row.requests)
		_, err := BeginWave(t.Context(), in)()
		require.NoError(t, err)
		require.Equal(t, row.writes, cluster.Writes())
	}
}

func TestAWaveSaysWhatItDidNotApply(t *testing.T) {
	cluster := kubetest.New(t)
	db := owned(t, "Deployment/db")
	app := owned(t, "Deployment/app")
	skipped := owned(t, "ConfigMap/skipped")
	in := inputFor(cluster, db, app, skipped, owned(t, "ConfigMap/settings"))
	for _, i := range []int{1, 2, 3} {
		in.Rendered.Entries[i].Wave = 1
	}
	in.Rendered.Entries[1].Needs = []manifest.Need{{On: 0}}
	in.Wave = 1
	in.Late = []object.Ref{manifest.RefOf(db)}
	in.LeftOut = []object.Ref{manifest.RefOf(skipped)}
	result, err := BeginWave(t.Context(), in)()
	require.NoError(t, err)
	require.Equal(t, []string{"patch configmaps/settings"}, cluster.Writes())
	require.Equal(t, []object.Ref{manifest.RefOf(app)}, result.Withheld)
	require.Equal(
		t,
		"1 applied, 1 skipped, not applied because a dependency is not ready: Deployment/app",
		result.Detail,
	)
}

func TestPruneGoesInReverseAndOnlyForWhatIsStillTheReleases(t *testing.T) {
	kept := owned(t, "ConfigMap/kept")
	manifest.Annotate(kept, "helm.sh/resource-policy", "keep")
	moved := owned(t, "ConfigMap/moved")
	manifest.Mark(moved, "blog", kubetest.Namespace)
	skipped := owned(t, "Deployment/skipped")
	live := []manifest.Object{
		owned(t, "ServiceAccount/of-a-later-wave"),
		owned(t, "ServiceAccount/web"),
		owned(t, "Deployment/web"),
		owned(t, "PersistentVolumeClaim/data"),
		kept,
		moved,
		skipped,
	}
	cluster := kubetest.New(t, live...)
	in := PruneInput{Applier: applierFor(cluster), KeepData: true, LeftOut: []object.Ref{manifest.RefOf(skipped)}}
	for _, o := range append(live, owned(t, "ConfigMap/gone")) {
		in.Stale = append(in.Stale, bundle.Stale{Ref: manifest.RefOf(o)})
	}
	in.Stale[0].Wave = 1
	detail, err := Prune(t.Context(), in)
	require.NoError(t, err)
	want := []string{"delete serviceaccounts/of-a-later-wave", "delete deployments/web", "delete serviceaccounts/web"}
	require.Equal(t, want, cluster.Writes())
	require.Equal(t, "3 deleted, 1 skipped", detail)
}
