package fields

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDrift(t *testing.T) {
	const (
		recorded = "spec: {size: 1, env: [{name: A, value: a}], empty: {}, safe: false, selector: {app: a}}"
		rest     = "safe: false, selector: {app: a}"
		env      = "env: [{name: A, value: a}], " + rest
		person   = "manager: kubectl-edit, operation: Update"
	)
	ofRelease := entry(byApply, `f:spec: {f:size: {}, f:env: {'k:{"name":"A"}': {f:name: {}, f:value: {}}}}`)
	for name, row := range map[string]struct {
		spec    string
		entries []string
		want    string
	}{
		"as it was applied": {"size: 1, " + env, nil, ""},
		"a default":         {"size: 1, mode: fast, " + env, nil, ""},
		"a webhook's value": {"size: 2, " + env, nil, ""},
		"a changed field": {
			"size: 2, " + env, []string{entry(person, "f:spec: {f:size: {}}")}, ".spec.size 1 2 kubectl-edit",
		},
		"a change that was undone": {"size: 1, " + env, []string{entry(person, "f:spec: {f:size: {}}")}, ""},
		"an added entry": {
			"size: 1, env: [{name: A, value: a}, {name: B, value: b}], " + rest,
			[]string{entry(person, `f:spec: {f:env: {'k:{"name":"B"}': {.: {}, f:name: {}, f:value: {}}}}`)},
			`.spec.env[name="B"] <nil> map[name:B value:b] kubectl-edit`,
		},
		"an added zero": {
			"size: 1, replicas: 0, " + env, []string{entry(person, "f:spec: {f:replicas: {}}")},
			".spec.replicas <nil> 0 kubectl-edit",
		},
		"an unowned zero": {"size: 1, replicas: 0, " + env, nil, ".spec.replicas <nil> 0"},
		"a deleted false": {"size: 1, env: [{name: A, value: a}], selector: {app: a}", nil, ".spec.safe false <nil>"},
		"a key in what is owned whole": {
			"size: 1, " + strings.Replace(env, "app: a", "app: a, x: b", 1),
			[]string{entry(person, "f:spec: {f:selector: {}}")},
			".spec.selector map[app:a] map[app:a x:b] kubectl-edit",
		},
		"a deleted field": {env, nil, ".spec.size 1 <nil>"},
		"a deleted entry": {"size: 1, env: [{name: C}], " + rest, nil, `.spec.env[name="A"] map[name:A value:a] <nil>`},
		"a controller, by its name": {
			"size: 2, " + env, []string{entry("manager: kube-controller-manager", "f:spec: {f:size: {}}")}, "",
		},
		"a controller, by its status": {
			"size: 2, " + env,
			[]string{entry("manager: w", "f:spec: {f:size: {}}"), entry("manager: w, subresource: status", "")},
			"",
		},
		"an unknown tool": {
			"size: 2, " + env, []string{entry("manager: k9s", "f:spec: {f:size: {}}")}, ".spec.size 1 2 k9s",
		},
	} {
		live := thing(t, "spec: {"+row.spec+"}", append(row.entries, ofRelease)...)
		var found string
		for _, drifted := range OwnersOf(live).Drift(thing(t, recorded)) {
			found += fmt.Sprintln(drifted.Field, drifted.Recorded, drifted.Live, drifted.Manager)
		}
		require.Equal(t, row.want, strings.TrimSpace(found), name)

		restored := Restored(live, thing(t, recorded), OwnersOf(live).Drift(thing(t, recorded)))
		require.Empty(t, OwnersOf(restored).Drift(thing(t, recorded)), name)
		require.Equal(t, row.want == "", reflect.DeepEqual(live, restored), name)
	}
}

func TestADeletedEntryIsRestoredInItsPlace(t *testing.T) {
	recorded := thing(t, "spec: {init: [{name: a}, {name: b}, {name: c}, {name: d}], last: {inner: 1}}")
	live := thing(t, "spec: {init: [{name: b}, {name: d}]}")
	require.Equal(t, recorded.Object["spec"], Restored(live, recorded, OwnersOf(live).Drift(recorded)).Object["spec"])
}
