package enginedir

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnInterruptedStartIsNotBlamedOnTheEngine(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	_, err := Dir(t.TempDir()).awaitStarted(ctx)
	require.ErrorIs(t, err, context.Canceled)

	ctx, exit := context.WithCancelCause(t.Context())
	exit(errExited)
	_, err = Dir(t.TempDir()).awaitStarted(ctx)
	require.ErrorContains(t, err, "the engine did not start")
}
