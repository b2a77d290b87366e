package manifest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatTheReleaseShowsInItsNamesIsNotMasked(t *testing.T) {
	parsed, err := Parse([]Document{{Text: "{apiVersion: batch/v1, kind: Job, metadata: {name: orders-migrate}}"}})
	require.NoError(t, err)
	secrets := []string{"orders", "webshop", "production", "orders-2", "redis://orders:p%40ssword@db"}
	require.Equal(t, []string{"orders-2", "p%40ssword", "p@ssword", "redis://orders:p%40ssword@db"},
		ToMask(secrets, Objects(parsed), "webshop", "production"))
}
