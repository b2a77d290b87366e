package diff

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

func TestChangedHooks(t *testing.T) {
	hook := func(name, events, sql string) []Part {
		o := object(t, "Pod", "metadata: {name: "+name+"}\nspec: {sql: "+sql+"}")
		return []Part{{Object: o, Template: "hook.yaml", Events: events}}
	}
	for name, row := range map[string]struct {
		before, after []Part
		want          string
	}{
		"the same":       {hook("a", "pre-upgrade", "x"), hook("a", "pre-upgrade", "x"), ""},
		"changed":        {hook("a", "pre-upgrade", "x"), hook("a", "pre-upgrade", "drop"), "update Pod/a"},
		"renamed":        {hook("a", "pre-upgrade", "x"), hook("b", "pre-upgrade", "x"), "update Pod/b"},
		"new":            {nil, hook("a", "pre-upgrade", "x"), "create Pod/a"},
		"gone":           {hook("a", "pre-upgrade", "x"), nil, "delete Pod/a"},
		"a renamed test": {hook("a", "test", "x"), hook("b", "test", "x"), ""},
		"a changed test": {hook("a", "test", "x"), hook("b", "test", "other"), "update Pod/b"},
	} {
		found := ""
		for _, pair := range Changed(row.before, row.after, "prod") {
			change := pair.Change("prod")
			found += string(change.Action) + " " + change.Object
		}
		require.Equal(t, row.want, found, name)
	}
}

func TestFieldsAreTheSmallestThatDifferAndShowNoSecret(t *testing.T) {
	before := object(t, "Pod", "metadata: {name: a, labels: {v: one}}\nspec: {env: [{name: A, value: a}, {name: B}]}")
	after := object(t, "Pod",
		"metadata: {name: a, labels: {v: two}}\nspec: {env: [{name: A, value: hunter22}], size: 1}")
	require.Equal(t, []release.Difference{
		{Field: `.spec.env[name="A"].value`, Action: release.Update, Before: `"a"`, After: `"***"`},
		{Field: `.spec.env[name="B"]`, Action: release.Delete, Before: `{"name":"B"}`},
		{Field: ".spec.size", Action: release.Create, After: "1"},
		{Field: ".metadata.labels.v", Action: release.Update, Before: `"one"`, After: `"two"`},
	}, Fields(before, after, text.NewMask("hunter22")))

	changed := Fields(object(t, "Secret", named+"data: {a: eA==}"), object(t, "Secret", named+"data: {a: eQ==}"),
		text.Mask{})
	require.Equal(t, []release.Difference{{Field: ".data.a", Action: release.Update, Before: "***", After: "***"}},
		changed)
}
