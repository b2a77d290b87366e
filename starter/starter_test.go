package starter_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheSDKDoesNotLinkTheTemporalServer(t *testing.T) {
	linked, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(linked), "go.temporal.io/sdk/client")
	require.NotContains(t, string(linked), "go.temporal.io/server")
	require.NotContains(t, string(linked), "ui-server")
}
