package bundle

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/release"
)

func TestWithFix(t *testing.T) {
	chart := &Source{Chart: true, Name: "old"}
	newChart := &Source{Chart: true, Name: "new"}
	plainYAML := &Source{Name: "manifests"}
	given := release.Values{"given": 1}
	earlier := release.Values{"earlier": 1}
	fix := release.Values{"fix": 1}
	for name, row := range map[string]struct {
		fix, want Input
		replace   bool
	}{
		"values go on top": {
			fix:  Input{Values: fix},
			want: Input{Source: chart, Values: given, Fixes: []release.Values{earlier, fix}},
		},
		"a new chart keeps the values": {
			fix:  Input{Source: newChart, Values: fix},
			want: Input{Source: newChart, Values: given, Fixes: []release.Values{earlier, fix}},
		},
		"YAML takes no values":        {fix: Input{Source: plainYAML}, want: Input{Source: plainYAML}},
		"a fleet's file replaces all": {fix: Input{Source: newChart}, want: Input{Source: newChart}, replace: true},
	} {
		t.Run(name, func(t *testing.T) {
			own := &Input{Source: chart, Values: given, Fixes: []release.Values{earlier}}
			require.Equal(t, row.want, *own.WithFix(&row.fix, row.replace))
			require.Equal(t, &Input{Source: chart, Values: given, Fixes: []release.Values{earlier}}, own)
		})
	}
}

func TestWhatIsSetAside(t *testing.T) {
	entry := func(name string, needs ...manifest.Need) Entry {
		o := kubetest.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+"}}")
		return Entry{Object: o, Place: manifest.Place{Needs: needs}}
	}
	// Each of the first two needs the one after it.
	rendered := Rendered{Entries: []Entry{
		entry("app", manifest.Need{On: 1}), entry("pool", manifest.Need{On: 2}), entry("db"), entry("other"),
	}}
	db := []object.Ref{rendered.Entries[2].Ref()}
	require.Equal(t, map[int]bool{0: true, 1: true}, rendered.Blocked(db))
	require.Equal(t, map[int]bool{0: true, 1: true, 2: true}, rendered.SetAside(db, nil))
	require.Equal(t, map[int]bool{2: true}, rendered.SetAside(nil, db), "a skip holds nothing back")
}
