package fleetfile

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

const sample = `apiVersion: belay.dev/v1
kind: Fleet
name: shop
source: ./chart
rollout:
  waves: [1, 10%, 100%]
  maxHeld: 1
  soak: 1m
targets:
  - {name: eu, context: eu}
  - {name: us, taskQueue: us}
readiness: rules.yaml
checks:
  - {name: errors, prometheus: {url: "http://metrics"}, query: up, min: 1}
`

func fitsSchema(t *testing.T, data []byte) error {
	schema, err := jsonschema.NewCompiler().Compile("../../../docs/fleet.schema.json")
	require.NoError(t, err)
	var value any
	require.NoError(t, yaml.Unmarshal(data, &value))
	return schema.Validate(value)
}

func TestAnInvalidFileIsRefusedByItsLine(t *testing.T) {
	for _, row := range []struct {
		from, to, want string
		// bySchema is set where an editor can tell too.
		bySchema bool
	}{
		{"v1", "v2", "line 1: apiVersion", true},
		{"shop", "Shop", "line 3: the fleet needs a name", true},
		{"source", "chart", `line 4: unknown key "chart"`, true},
		{"10%, ", "10%, 5%, ", "line 6: each wave must be", false},
		{"[1, 10%, 100%]", "[5, 3]", "line 6: each wave must be", false},
		{"[1, 10%, 100%]", "[100%, 7]", "line 6: each wave must be", false},
		{"[1, ", "[0, ", "line 6: each wave must be", false},
		{"100%", "101%", "line 6: an item of waves", true},
		{"maxHeld: 1", "maxHeld: 0", "line 7: maxHeld must be 1 or more", false},
		{"1m", "60", "line 8: soak: 60 is not a duration", true},
		{"context: eu", "contex: eu", `line 10: unknown key "contex"`, true},
		{"context: eu", "context: eu, taskQueue: eu", "line 10: a target is reached by context or by taskQueue", true},
		{"context: eu", "namespace: EU", "line 10:", true},
		{"name: us", "name: no", "line 11: name must be text, and YAML reads no as false; put it in quotes", true},
		{"name: us", "name: eu", "line 11: duplicate target", false},
		{"rules.yaml", "{kind: A}", "line 12: readiness must be a list", true},
		{"rules.yaml", "[{apiVersion: a.test/v1, kind: A, current: '1 +'}]", "line 12: current is not a valid", false},
		{"soak: 1m", "soak: 0s", "line 14: checks run during a soak", false},
		{"min: 1", "least: 1", `line 14: unknown key "least"`, true},
		{", min: 1", "", "line 14: a check needs a max", false},
	} {
		data := []byte(strings.Replace(sample, row.from, row.to, 1))
		_, err := Parse("fleet.yaml", data)
		require.ErrorContains(t, err, "fleet.yaml, "+row.want)
		require.Equal(t, row.bySchema, fitsSchema(t, data) != nil, row.to)
	}
}

func TestTheSchemaKnowsEveryKey(t *testing.T) {
	f, err := Parse("fleet.yaml", []byte(sample))
	require.NoError(t, err)
	require.NoError(t, fitsSchema(t, []byte(sample)))
	f.Repo = "https://a.test"
	f.Version = "1"
	f.PlainHTTP = true
	everyKey, err := json.Marshal(f)
	require.NoError(t, err)
	// It is invalid only for its empty fields.
	require.NotContains(t, fitsSchema(t, everyKey).Error(), "additional properties")
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := Parse("fleet.yaml", data); err != nil {
			require.ErrorContains(t, err, "fleet.yaml")
		} else {
			require.Positive(t, min(file.Rules().MaxParallel, file.Rules().MaxHeld))
		}
	})
}
