package e2e

import (
	"cmp"
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
)

var parityChart = flag.String("parity-chart", "../charts/shop --set web.replicas=1,password=another-one",
	"the chart of TestParityOfARealChart, and then the flags that change it")

// TestParityOfARealChart has Helm 3 install a chart, and both Helms upgrade it in the end. In between, it is upgraded
// and rolled back once by Helm 3 and once by Belay. The two take turns in one namespace, since a chart's cluster-wide
// objects can be there only once.
func TestParityOfARealChart(t *testing.T) {
	w := newWorld(t)
	chart, change, _ := strings.Cut(*parityChart, " ")
	upgrade := []string{"upgrade", "shop", chart, "--reset-values"}
	changed := slices.Concat(upgrade, strings.Fields(change))
	type command struct {
		by   tool
		args []string
	}
	life := func(middle tool) (stages []standing, said string) {
		w.run(byHelm3, "install", "shop", chart).exits(0)
		for _, c := range []command{
			{middle, changed}, {middle, []string{"rollback", "shop", "1"}}, {byHelm4, changed}, {byHelm3, upgrade},
		} {
			said += w.run(c.by, c.args...).exits(0).said()
			stages = append(stages, w.objectsOfAllRevisions())
		}
		w.run(middle, "uninstall", "shop", "--wait").exits(0)
		return stages, said
	}
	helms, _ := life(byHelm3)
	belays, said := life(byBelay)
	require.NotEmpty(t, helms[0].differences(helms[1]), "the flags must change something")
	for i, stage := range helms {
		for _, label := range stage.differences(belays[i]) {
			t.Errorf("after command %d:\n%s", i+1, unified(string(byHelm3), stage.yaml(label), belays[i].yaml(label)))
		}
	}
	t.Logf("%d objects; the commands said:\n%s", len(helms[0]), said)
}

// objectsOfAllRevisions reads what is left of the objects that the release has ever had.
func (w world) objectsOfAllRevisions() standing {
	index, err := journal.ListRevisions(background, w.cluster(), w.namespace, "shop")
	require.NoError(w.t, err)
	store := record.Store{Cluster: w.cluster(), Namespace: w.namespace, Release: "shop"}
	found := standing{}
	for _, head := range index.Records {
		content, err := store.Get(background, head.Revision)
		require.NoError(w.t, err)
		parsed, err := manifest.Parse(manifest.SplitRendered(content.Manifest))
		require.NoError(w.t, err)
		for _, ref := range manifest.Refs(manifest.Objects(parsed)) {
			ref.Namespace = cmp.Or(ref.Namespace, w.namespace)
			live, err := w.cluster().Get(background, ref)
			require.NoError(w.t, err)
			if live != nil && live.GetDeletionTimestamp() == nil {
				w.addTo(found, live)
			}
		}
	}
	return found
}
