package health

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/belay/belay/internal/rules/manifest"
)

// Whatever an operator writes is read the same each time, and a resource that holds a run has a reason.
func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"apiVersion": "db.example.com/v1", "kind": "Database", "metadata": {"generation": 2},
		"spec": {"replicas": 2, "suspend": false}, "status": {"observedGeneration": "2", "phase": "Running",
		"readyReplicas": 1, "ready": true, "primary": {"conditions": [{"type": "Degraded", "status": "True"}]}}}`))
	f.Add([]byte(`{"apiVersion": "cert-manager.io/v1", "kind": "Certificate",
		"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "Failed", "message": "no"}]}}`))
	rules := With()
	f.Fuzz(func(t *testing.T, data []byte) {
		var fields map[string]any
		if json.Unmarshal(data, &fields) != nil {
			return
		}
		reading := rules.Read(manifest.Wrap(fields))
		require.Equal(t, reading, rules.Read(manifest.Wrap(fields)))
		if reading.Holds() {
			require.NotEmpty(t, reading.Message)
		}
	})
}
