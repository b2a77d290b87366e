package connection

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/temporal/enginedir"
)

func TestOnlyACommandCanOutliveTheEngine(t *testing.T) {
	empty := enginedir.Dir(t.TempDir())
	require.False(t, (&Conn{EngineDir: empty}).Alive())
	require.True(t, (&Conn{EngineDir: empty, InWorker: true}).Alive())
	require.True(t, (&Conn{}).Alive())
}
