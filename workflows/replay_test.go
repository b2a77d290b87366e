package workflows

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
)

// TestStoredHistoriesReplay fails for a change that would strand a run which an earlier release left paused.
func TestStoredHistoriesReplay(t *testing.T) {
	files, err := filepath.Glob("testdata/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".json"), func(t *testing.T) {
			replayer := worker.NewWorkflowReplayer()
			Register(replayer)
			require.NoError(
				t,
				replayer.ReplayWorkflowHistoryFromJSONFile(
					log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
					file,
				),
			)
		})
	}
}
