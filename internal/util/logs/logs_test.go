package logs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/util/text"
)

func TestADroppedErrorIsLoggedMaskedWithItsContext(t *testing.T) {
	var written bytes.Buffer
	ctx := Into(t.Context(), slog.New(slog.NewTextHandler(&written, nil)).With("release", "shop"))
	ctx = WithMask(ctx, func() text.Mask { return text.NewMask("hunter2secret") })
	Dropped(ctx, "nothing", nil)
	Dropped(ctx, "stopping", fmt.Errorf("reading: %w", context.Canceled))
	require.Empty(t, written.String())
	Dropped(ctx, "logging in", errors.New("hunter2secret\nis \x1b[31mwrong"))
	require.Contains(t, written.String(), `msg="Error dropped" release=shop doing="logging in" error="*** is wrong"`)
}
