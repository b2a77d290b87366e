package fields

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/manifest"
)

const (
	byApply  = "manager: helm, operation: Apply"
	byUpdate = "manager: helm, operation: Update"
	marks    = `f:metadata: {f:annotations: {f:meta.helm.sh/release-name: {}}}`
)

// thing is an object with the fields, and the entries as its managedFields.
func thing(t *testing.T, fields string, entries ...string) manifest.Object {
	metadata := "metadata: {name: a, managedFields: [" + strings.Join(entries, ", ") + "]}"
	parsed, err := manifest.Parse(
		[]manifest.Document{{Text: "{apiVersion: v1, kind: A, " + metadata + ", " + fields + "}"}},
	)
	require.NoError(t, err)
	return parsed[0].Object
}

func entry(who, fields string) string {
	return "{" + who + ", apiVersion: v1, fieldsV1: {" + fields + "}}"
}

func TestWhichObjectsAServerSideApplyKnows(t *testing.T) {
	applied := entry(byApply, marks)
	for name, row := range map[string]struct {
		entries []string
		want    bool
	}{
		"Helm's":                 {[]string{applied, entry("manager: kubectl-edit", "f:a: {}")}, true},
		"Helm 3 has touched it":  {[]string{applied, entry(byUpdate, "f:a: {}")}, false},
		"Flux's":                 {[]string{entry("manager: helm-controller, operation: Apply", "f:a: {}")}, false},
		"Terraform's":            {[]string{entry("manager: terraform-provider-helm_v2.17.0_x5", "")}, false},
		"a tool has marked it":   {[]string{entry("manager: deployer", marks)}, false},
		"one shares the marks":   {[]string{applied, entry("manager: deployer", marks)}, true},
		"a person has marked it": {[]string{entry("manager: kubectl-annotate", marks)}, true},
		"a status is nobody's":   {[]string{applied, entry(byUpdate+", subresource: status", "")}, true},
		"it has stringData":      {[]string{entry(byApply, "f:stringData: {f:a: {}}")}, false},
		"it has no managers":     {nil, false},
	} {
		require.Equal(t, row.want, OwnersOf(thing(t, "", row.entries...)).AreServerSide(), name)
	}
}

func TestAHandoverLeavesHelmWhatAnApplyWouldHave(t *testing.T) {
	live := thing(t, "data: {a: x, b: x}, default: x, theirs: x",
		entry(byApply, "f:stringData: {f:a: {}}"),
		entry("manager: helm-controller", "f:data: {f:b: {}}, f:default: {}"),
		entry("manager: kubectl-edit", "f:theirs: {}"))
	entries, err := OwnersOf(live).HandedOver(thing(t, "data: {a: x, b: x}"))
	require.NoError(t, err)
	require.Len(t, entries, 2)
	require.Equal(t, "kubectl-edit", entries[0].Manager)
	require.Equal(t, Manager, entries[1].Manager)
	require.Equal(t, meta.ManagedFieldsOperationApply, entries[1].Operation)
	require.JSONEq(t, `{"f:data": {"f:a": {}, "f:b": {}}}`, entries[1].FieldsV1.GetRawString())
}

func TestWhatAFormerToolWroteAndTheChartDropsIsRemoved(t *testing.T) {
	const ports = `f:ports: {'k:{"port":80,"protocol":"TCP"}': {f:port: {}},
  'k:{"port":81,"protocol":"TCP"}': {f:port: {}}}`
	live := thing(t, "data: {old: x, theirs: x}, own: x, unknown: x, "+
		"ports: [{port: 80, protocol: TCP}, {port: 81, protocol: TCP}]",
		entry("manager: helm-controller", "f:data: {f:old: {}}, "+ports),
		entry(byUpdate, "f:own: {}"),
		entry("manager: before-first-apply", "f:unknown: {}"),
		entry("manager: kubectl-edit", "f:data: {f:theirs: {}}"))
	desired := thing(t, "ports: [{port: 80}]")
	pruned := OwnersOf(live).WithoutDropped(desired, false)
	require.Equal(t, map[string]any{"theirs": "x"}, pruned.Object["data"])
	require.Len(t, pruned.Object["ports"], 1)
	require.Equal(t, "x", pruned.Object["own"], "the records tell what Helm has written")
	require.Equal(t, "x", pruned.Object["unknown"], "it may be anyone's")
	require.Nil(t, OwnersOf(live).WithoutDropped(desired, true).Object["own"])
}

func TestAWriteConflictsOnlyOverWhatItTakes(t *testing.T) {
	const person, scaler = "manager: kubectl-edit", "manager: hpa, subresource: scale"
	before := thing(t, "", entry(person, "f:taken: {}, f:kept: {}, f:removed: {}"), entry(scaler, "f:replicas: {}"))
	after := thing(t, "", entry(person, "f:kept: {}"), entry(byUpdate, "f:taken: {}, f:kept: {}, f:replicas: {}"))
	require.Equal(t, []Owned{{".taken", "kubectl-edit"}}, OwnersOf(before).TakenBy(after))
}

func TestWhatIsLeftToAController(t *testing.T) {
	for name, row := range map[string]struct {
		manager, live, desired, earlier string
		left                            bool
	}{
		"an empty list":            {"operator", "[a]", "[]", "[]", true},
		"an empty text":            {"operator", "a", "''", "''", true},
		"defaults in a list":       {"operator", "[{a: 1, b: 2}]", "[{a: 1}]", "[{a: 1}]", true},
		"not what the chart drops": {"operator", "[{a: 1, b: 2}]", "[{a: 1}]", "[{a: 1, b: 2}]", false},
		"not another value":        {"operator", "a", "b", "b", false},
		"not a zero":               {"operator", "3", "0", "0", false},
		"not a person's edit":      {"kubectl-edit", "[a]", "[]", "[]", false},
	} {
		live := thing(t, "field: "+row.live, entry("manager: "+row.manager, "f:field: {}"))
		desired := thing(t, "field: "+row.desired)
		filled := OwnersOf(live).FilledIn(desired, []manifest.Object{thing(t, "field: "+row.earlier)})
		require.Equal(t, row.left, len(filled.Fields) == 1, name)
		require.Equal(t, row.left, filled.LeftOutOf(desired).Object["field"] == nil, name)
		require.NotNil(t, desired.Object["field"], name)
	}
}

func TestWhatOthersHaveAddedIsLostOnlyIfTheChartDoesNotDropIt(t *testing.T) {
	const owned = `f:list: {'k:{"name":"theirs"}': {}, 'k:{"name":"dropped"}': {f:extra: {}}}`
	live := thing(t, "list: [{name: dropped, extra: x}, {name: theirs}]", entry("manager: kubectl-edit", owned))
	merged := thing(t, "list: [{name: new}]")
	lost := OwnersOf(live).LostIn(merged, []manifest.Object{thing(t, "list: [{name: dropped}]")})
	require.Equal(t, []Owned{{`.list[name="theirs"]`, "kubectl-edit"}}, lost.Fields)
	lost.RestoreIn(merged)
	require.Equal(t, thing(t, "list: [{name: new}, {name: theirs}]"), merged)
}
