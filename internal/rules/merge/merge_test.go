package merge

import (
	"testing"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/rules/manifest"
)

func pod(t *testing.T, spec string) manifest.Object {
	text := "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {" + spec + "}}"
	parsed, err := manifest.Parse([]manifest.Document{{Text: text}})
	require.NoError(t, err)
	return parsed[0].Object
}

func TestThreeWay(t *testing.T) {
	env := func(entries string) string { return "containers: [{name: a, env: [" + entries + "]}]" }
	const a, again, b = "{name: A, value: a}", "{name: A, value: again}", "{name: B, value: b}"
	for name, row := range map[string]struct {
		earlier             []string
		desired, live, want string
		untyped, helmErrs   bool
	}{
		"a dropped field goes, and a default stays": {
			earlier: []string{"hostname: a"}, live: "hostname: a, dnsPolicy: Default", want: "dnsPolicy: Default",
		},
		"so does one of a revision that failed": {
			earlier: []string{"hostname: a", "subdomain: b"}, live: "hostname: a, subdomain: b",
		},
		"with no earlier manifest nothing goes": {
			desired: "hostname: b", live: "subdomain: a", want: "hostname: b, subdomain: a",
		},
		"another writer's entry stays": {
			earlier: []string{env(a)}, desired: env(again), live: env(a + "," + b), want: env(again + "," + b),
		},
		"a one-of is switched": {
			earlier: []string{"volumes: [{name: v, emptyDir: {}}]"},
			desired: "volumes: [{name: v, hostPath: {path: /}}]",
			live:    "volumes: [{name: v, emptyDir: {medium: ''}}]", want: "volumes: [{name: v, hostPath: {path: /}}]",
		},
		"a repeat is added": {
			earlier: []string{env(a)}, desired: env(a + "," + again), live: env(a), want: env(a + "," + again),
			helmErrs: true,
		},
		"a repeat is removed, and the other stays": {
			earlier: []string{env(a + "," + again)}, desired: env(again), live: env(a + "," + again), want: env(again),
			helmErrs: true,
		},
		"a field that the type does not have": {
			earlier: []string{"odd: {a: [1]}"}, desired: "odd: {a: [2]}", live: "odd: {a: [1]}", want: "odd: {a: [2]}",
		},
		"a custom resource's list is replaced": {
			earlier: []string{env(a)}, desired: env(again), live: env(a + "," + b), want: env(again), untyped: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := Input{Desired: pod(t, row.desired), Live: pod(t, row.live)}
			for _, earlier := range row.earlier {
				in.Earlier = append(in.Earlier, pod(t, earlier))
			}
			if !row.untyped {
				schema, err := SchemaOf(&core.Pod{})
				require.NoError(t, err)
				in.Schema = schema
			}
			merged, err := ThreeWay(in)
			require.NoError(t, err)
			require.Equal(t, pod(t, row.want), merged)
			require.Equal(t, pod(t, row.live), in.Live)
			require.Equal(t, row.helmErrs, ConfusesHelm(in))
		})
	}
}

func TestOnlyAnExactRepeatOfAPortIsLeftOut(t *testing.T) {
	ports := func(entries string) manifest.Object { return pod(t, "containers: [{name: a, ports: ["+entries+"]}]") }
	const http, other = "{name: http, containerPort: 80}", "{name: other, containerPort: 80}"
	schema, err := SchemaOf(&core.Pod{})
	require.NoError(t, err)
	require.Equal(t, ports(http+","+other), WithoutExactRepeats(ports(http+","+other+","+http), schema))
}
