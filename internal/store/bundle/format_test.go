package bundle

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

// leaves lists the plain values in some JSON with their keys, wherever they are, since a migration may move them.
func leaves(t *testing.T, encoded []byte) (found []string) {
	var walk func(key string, value any)
	walk = func(key string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for inner, item := range value {
				walk(inner, item)
			}
		case []any:
			for _, item := range value {
				walk(key, item)
			}
		default:
			if value != nil && !reflect.ValueOf(value).IsZero() {
				found = append(found, fmt.Sprint(key, "=", value))
			}
		}
	}
	var all any
	require.NoError(t, json.Unmarshal(encoded, &all))
	walk("", all)
	return found
}

// requireWhole fails if opening what was stored has lost a value, other than under the keys that no longer mean
// anything.
func requireWhole(t *testing.T, stored []byte, opened any, obsolete ...string) {
	reader, err := gzip.NewReader(bytes.NewReader(stored))
	require.NoError(t, err)
	plain, err := io.ReadAll(reader)
	require.NoError(t, err)
	again, err := json.Marshal(opened)
	require.NoError(t, err)
	kept := leaves(t, again)
	require.Empty(t, slices.DeleteFunc(leaves(t, plain), func(leaf string) bool {
		key, _, _ := strings.Cut(leaf, "=")
		return slices.Contains(kept, leaf) || slices.Contains(obsolete, key)
	}))
}

// TestStoredJournalsAndBundlesOpen reads the Secrets of runs that earlier releases left paused.
func TestStoredJournalsAndBundlesOpen(t *testing.T) {
	files, err := filepath.Glob("testdata/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		var stored core.SecretList
		require.NoError(t, json.Unmarshal(data, &stored))
		named := func(name string) *core.Secret {
			i := slices.IndexFunc(stored.Items, func(secret core.Secret) bool { return secret.Name == name })
			require.GreaterOrEqual(t, i, 0, name)
			return &stored.Items[i]
		}

		secret := named(journal.Name("shop", 1))
		j, err := journal.Decode(secret)
		require.NoError(t, err)
		requireWhole(t, secret.Data["journal"], j, "format", "rules", "answered")
		status := j.Status(j.Renewed)
		require.Equal(t, release.Paused, status.Phase)
		require.Equal(t, "boom", status.Logs[0].Text)
		require.Len(t, status.Decisions, 4)
		require.Equal(t, run.HookSucceeded, j.Hooks["pre-install/Job/migrate"].Result)

		part := func(digest string) Packed {
			return Packed{digest, named(Store{Run: j.State.Ref()}.chunkName(digest, 0)).Data["data"]}
		}
		input, err := Unpack[Input](part(j.State.Input))
		require.NoError(t, err)
		require.Equal(t, release.Values{"probe": "echo not yet; exit 1", "replicas": int64(1)}, input.Values["web"])
		require.Len(t, input.Fixes, 1)
		requireWhole(t, part(j.State.Input).Data, input)
		rendered, err := Unpack[Rendered](part(j.State.Plan.Bundle))
		require.NoError(t, err)
		require.Len(t, rendered.Entries, 5)
		requireWhole(t, part(j.State.Plan.Bundle).Data, rendered, "new")
	}
}

func TestIntegersAndFloatsStayApart(t *testing.T) {
	input := &Input{
		Values: release.Values{"set": int64(1000000), "file": float64(1000000), "list": []any{int64(1), 1.5}},
	}
	packed, err := Pack(input)
	require.NoError(t, err)
	unpacked, err := Unpack[Input](packed)
	require.NoError(t, err)
	require.Equal(t, input, unpacked)
}
