package readiness

import (
	"testing"

	"github.com/stretchr/testify/require"
	apps "k8s.io/api/apps/v1"
)

func TestADeploymentWhoseNewPodsAreReadySaysWhatItWaitsFor(t *testing.T) {
	status := apps.DeploymentStatus{Replicas: 2, UpdatedReplicas: 1, AvailableReplicas: 2}
	result := (&Scene{PodsHidden: true}).deployment(&apps.Deployment{Status: status})
	require.False(t, result.Ready)
	require.Equal(t, "waiting for 1 old pod to stop", result.Detail)
}
