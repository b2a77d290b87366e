package text

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnErrorHasItsLabelOnce(t *testing.T) {
	for message, want := range map[string]string{
		"Error: Error: no chart":     "Error: no chart",
		"no chart":                   "Error: no chart",
		"it failed: Error: no chart": "Error: it failed: no chart",
		"it failed\nError: no chart": "Error: it failed\nno chart",
		"it failed: TypeError: null": "Error: it failed: TypeError: null",
	} {
		require.Equal(t, want, ErrorLine(message))
	}
}
