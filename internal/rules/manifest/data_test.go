package manifest

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestContains(t *testing.T) {
	for name, row := range map[string]struct {
		live, rendered string
		want           bool
	}{
		"defaults were added":    {`{"a": [{"b": 1, "c": 2}], "d": 3}`, `{"a": [{"b": 1}]}`, true},
		"empty values were left": {`{}`, `{"a": null, "b": {}, "c": [], "d": "", "e": false}`, true},
		"a value was changed":    {`{"a": [{"b": 2}]}`, `{"a": [{"b": 1}]}`, false},
		"an empty one was set":   {`{"a": true}`, `{"a": false}`, false},
		"a field was removed":    {`{"a": {}}`, `{"a": {"b": 1}}`, false},
		"an item was removed":    {`{"a": [1]}`, `{"a": [1, 2]}`, false},
		"the type is another":    {`{"a": {"b": 1}}`, `{"a": "b"}`, false},
	} {
		var live, rendered any
		require.NoError(t, json.Unmarshal([]byte(row.live), &live))
		require.NoError(t, json.Unmarshal([]byte(row.rendered), &rendered))
		require.Equal(t, row.want, Contains(live, rendered), name)
	}
}
