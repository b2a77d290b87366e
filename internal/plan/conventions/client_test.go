package conventions

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
)

func FuzzParseReply(f *testing.F) {
	const template = `{"spec": {"containers": [{"name": "web", "livenessProbe": {"grpc": {"port": 1}}}],
		"initContainers": [{"name": "proxy", "restartPolicy": "Always"}], "volumes": [{"name": "v", "image": {}}]}}`
	f.Add([]byte(`{"status": {"appliedConventions": ["a"], "template": ` + template + `}}`))
	f.Add([]byte(`{"status": {"template": {"spec": {"containers": [{}], "initContainers": [{"name": "proxy"}]}}}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		reply, err := parseReply(body)
		if err != nil {
			require.ErrorContains(t, err, "its reply")
			return
		}
		var sent map[string]any
		require.NoError(t, json.Unmarshal([]byte(template), &sent))
		restoreDropped("", sent, reply.Template)
		for _, container := range manifest.Maps(reply.Template, "spec", "initContainers") {
			if container["name"] == "proxy" && manifest.String(container, "mountPath") == "" {
				require.Contains(t, container, "restartPolicy", "the sidecar is still one")
				return
			}
		}
	})
}
