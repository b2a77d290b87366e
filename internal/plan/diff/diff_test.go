package diff

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/text"
)

// object makes an object named a from YAML for its other fields.
func object(t *testing.T, kind, fields string) manifest.Object {
	t.Helper()
	parsed, err := manifest.Parse(manifest.Split("test", "apiVersion: v1\nkind: "+kind+"\n"+fields))
	require.NoError(t, err)
	return parsed[0].Object
}

const named = "metadata: {name: a}\n"

func TestEqualIgnoresWhatTheClusterKeeps(t *testing.T) {
	const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	for name, row := range map[string]struct {
		fields string
		equal  bool
	}{
		"status":         {named + "status: {phase: Active}", true},
		"server fields":  {"metadata: {name: a, uid: x, resourceVersion: '9', generation: 2}", true},
		"kubectl's copy": {"metadata: {name: a, annotations: {" + lastApplied + ": x}}", true},
		"an annotation":  {"metadata: {name: a, annotations: {team: x}}", false},
		"data":           {named + "data: {a: b}", false},
	} {
		t.Run(name, func(t *testing.T) {
			live := object(t, "ConfigMap", row.fields)
			require.Equal(t, row.equal, Equal(object(t, "ConfigMap", named), live))
			require.Equal(t, object(t, "ConfigMap", row.fields), live, "the object must not change")
		})
	}
}

// changedLines leaves out a diff's context and its @@ lines.
func changedLines(unified string) []string {
	var lines []string
	for line := range strings.Lines(unified) {
		if !strings.HasPrefix(line, " ") && !strings.HasPrefix(line, "@@") {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	return lines
}

func TestUnified(t *testing.T) {
	configMap := func(data string) manifest.Object { return object(t, "ConfigMap", named+"data: "+data) }
	secret := func(fields string) manifest.Object { return object(t, "Secret", named+fields) }
	long := strings.Repeat("a long secret ", 10) + "that YAML would fold"
	mask := text.NewMask("hunter22", "hunter23", long)
	for name, row := range map[string]struct {
		before, after manifest.Object
		want          []string
	}{
		"no change": {before: configMap("{a: b}"), after: configMap("{a: b}")},
		"a value":   {configMap("{a: b}"), configMap("{a: c}"), []string{"-  a: b", "+  a: c"}},
		"a new object": {
			after: object(t, "Namespace", named),
			want:  []string{"+apiVersion: v1", "+kind: Namespace", "+metadata:", "+  name: a"},
		},
		"a deleted Secret": {
			before: secret("data: {a: YQ==}"),
			want:   []string{"-apiVersion: v1", "-data:", "-  a: '***'", "-kind: Secret", "-metadata:", "-  name: a"},
		},
		"a Secret shows only which keys change": {
			before: secret("data: {kept: YQ==, changed: Yg==}"),
			after:  secret("data: {kept: YQ==, changed: Yw==}"),
			want:   []string{"-  changed: '*** (before)'", "+  changed: '*** (after)'"},
		},
		"stringData": {secret("stringData: {a: b}"), secret("stringData: {a: b, c: d}"), []string{"+  c: '***'"}},
		"a secret in another kind": {
			before: configMap("{a: b}"),
			after:  configMap("{a: " + long + "}"),
			want:   []string{"-  a: b", "+  a: '***'"},
		},
		"only masked values": {
			before: configMap("{a: hunter22}"),
			after:  configMap("{a: hunter23}"),
			want:   []string{"(only masked values change)"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, row.want, changedLines(Unified(row.before, row.after, mask)))
		})
	}
}
