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
	f.Fuzz(func(t *testing.T, body []byte) {
		reply, err := parseReply(body)
		if err != nil {
			require.ErrorContains(t, err, "its reply")
			return
		}
		var sent map[string]any
		require.NoError(t, json.Unmarshal([]byte(template), &sent))
		restoreDropped("", sent, reply.Template)
		require.NotEmpty(t, manifest.Maps(reply.Template, "spec", "containers"))
		require.NotNil(t, manifest.Map(reply.Template, "metadata"))
	})
}
