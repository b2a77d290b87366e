package conventions

import (
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestWhatAnOlderServerDropsIsKeptAndWhatItRemovesIsNot(t *testing.T) {
	for name, row := range map[string]struct{ sent, reply, want string }{
		"a sidecar, behind a new init container": {
			"initContainers: [{name: a, restartPolicy: Always}]",
			"initContainers: [{name: new}, {name: a}]",
			"initContainers: [{name: new}, {name: a, restartPolicy: Always}]",
		},
		"a probe's handler": {
			"containers: [{name: a, readinessProbe: {grpc: {port: 1}}}]",
			"containers: [{name: a, readinessProbe: {}}]",
			"containers: [{name: a, readinessProbe: {grpc: {port: 1}}}]",
		},
		"an item with no name that has moved": {
			"topologySpreadConstraints: [{topologyKey: a, minDomains: 2}]",
			"topologySpreadConstraints: [{topologyKey: b}, {topologyKey: a}]",
			"topologySpreadConstraints: [{topologyKey: b}, {topologyKey: a, minDomains: 2}]",
		},
		"an item with no name that has changed": {
			"topologySpreadConstraints: [{maxSkew: 1, minDomains: 2}]",
			"topologySpreadConstraints: [{maxSkew: 5}]",
			"topologySpreadConstraints: [{maxSkew: 5, minDomains: 2}]",
		},
		"an item that has moved into the place of a removed one": {
			"topologySpreadConstraints: [{topologyKey: a, minDomains: 2}, {topologyKey: b, minDomains: 3}]",
			"topologySpreadConstraints: [{topologyKey: b}, {topologyKey: c}]",
			"topologySpreadConstraints: [{topologyKey: b, minDomains: 3}, {topologyKey: c}]",
		},
		"a handler that it has replaced": {
			"containers: [{name: a, readinessProbe: {grpc: {port: 1}}}]",
			"containers: [{name: a, readinessProbe: {httpGet: {port: 2}}}]",
			"containers: [{name: a, readinessProbe: {httpGet: {port: 2}}}]",
		},
		"a newer field that it has changed": {"hostUsers: true", "hostUsers: false", "hostUsers: false"},
		"older fields that it has removed": {
			"{hostNetwork: true, restartPolicy: Never, containers: [{name: a, resources: {limits: {cpu: 1}}}]}",
			"containers: [{name: a}]",
			"containers: [{name: a}]",
		},
		"a container that it has replaced": {
			"initContainers: [{name: a, restartPolicy: Always}]",
			"initContainers: [{name: b}]",
			"initContainers: [{name: b}]",
		},
	} {
		decode := func(text string) (spec map[string]any) {
			require.NoError(t, yaml.Unmarshal([]byte(text), &spec))
			return map[string]any{"spec": spec}
		}
		reply := decode(row.reply)
		restoreDropped("", decode(row.sent), reply)
		require.Equal(t, decode(row.want), reply, name)
	}
}
