package bundle

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

// requireWhole fails if stored has a field that its type no longer has a place for.
func requireWhole[T any](t *testing.T, stored []byte) {
	reader, err := gzip.NewReader(bytes.NewReader(stored))
	require.NoError(t, err)
	plain, err := io.ReadAll(reader)
	require.NoError(t, err)
	decoder := json.NewDecoder(bytes.NewReader(plain))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(new(T)))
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
		requireWhole[journal.Journal](t, secret.Data["journal"])
		j, err := journal.Decode(secret)
		require.NoError(t, err)
		status := j.Status(j.Renewed)
		require.Equal(t, release.Paused, status.Phase)
		require.Equal(t, "boom", status.Logs[0].Text)
		require.Len(t, status.Decisions, 4)
		require.Equal(t, run.HookSucceeded, j.Hooks["pre-install/Job/migrate"].Result)

		part := func(digest string) Packed {
			return Packed{digest, named(Store{Run: j.State.Ref()}.chunkName(digest, 0)).Data["data"]}
		}
		requireWhole[Input](t, part(j.State.Input).Data)
		input, err := Unpack[Input](part(j.State.Input))
		require.NoError(t, err)
		require.Equal(t, release.Values{"probe": "echo not yet; exit 1", "replicas": int64(1)}, input.Values["web"])
		require.Len(t, input.Fixes, 1)
		requireWhole[Rendered](t, part(j.State.Plan.Bundle).Data)
		rendered, err := Unpack[Rendered](part(j.State.Plan.Bundle))
		require.NoError(t, err)
		require.Len(t, rendered.Entries, 5)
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
