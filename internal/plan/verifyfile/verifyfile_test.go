package verifyfile

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

type mistake struct{ right, wrong, says string }

func TestABadRuleIsRefusedByItsLine(t *testing.T) {
	const good = "- apiVersion: a.example/v1\n  kind: A\n  failed: status.broken\n  current: status.ready\n"
	rules, err := Rules(file(t, good))
	require.NoError(t, err)
	require.Equal(t, "status.ready", rules[0].Current)
	for _, m := range []mistake{
		{"status.ready", "status.ready ==", "line 4: current is not a valid expression"},
		{"status.broken", "size(status)", "line 3: failed is not a valid expression: it gives int"},
		{"status.broken", "statsu.broken", "line 3: failed is not a valid expression: undeclared reference"},
		{"current", "healthy", `line 4: unknown key "healthy"`},
		{"  current: status.ready\n", "", "line 1: a rule needs current"},
		{"a.example/v1", "apps/v1", "line 1: rules are for custom resources"},
		{good, "# nothing\n", "there are no rules here"},
		{good, "rules: []\n", "must be a list"},
	} {
		_, err := Rules(file(t, strings.Replace(good, m.right, m.wrong, 1)))
		require.ErrorContains(t, err, m.says)
	}
}

func TestABadCheckIsRefusedByItsLine(t *testing.T) {
	const one = "  - name: a\n    prometheus: {url: 'http://metrics'}\n    query: up\n    max: 1\n    every: 5s\n"
	checks, err := Checks(file(t, "checks:\n"+one))
	require.NoError(t, err)
	require.Equal(t, new(1.0), checks[0].Max)
	for _, m := range []mistake{
		{"    max: 1\n", "", "line 2: a check needs a max, a min or both"},
		{"max: 1", "max: 1\n    min: 2", "line 6: min is above max"},
		{"max: 1", "max: low", "line 5: max must be a number"},
		{"5s", "5", "line 6: every"},
		{"http://", "", "line 3: the url must start with"},
		{"http://", "http://me:secret@", "line 3: the url is kept with the run"},
		{"url: 'http://metrics'", "", "line 3: prometheus needs either"},
		{"url: 'http://metrics'", "service: {name: a}", "line 3: a service needs a name and a port"},
		{"'http://metrics'", "'https://metrics', caBundle: x", "line 3: "},
		{one, one + one, `line 7: there are two checks named "a"`},
	} {
		_, err := Checks(file(t, "checks:\n"+strings.Replace(one, m.right, m.wrong, 1)))
		require.ErrorContains(t, err, m.says)
	}
}

func asSent(t *testing.T, given release.Verification) (received release.Verification) {
	data, err := json.Marshal(given)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &received))
	return received
}

// What a file's reader takes, the worker that plans the run must take too.
func FuzzFiles(f *testing.F) {
	f.Add("- {apiVersion: db.example.com/v1, kind: Data*, current: status.ready >= 1, message: \"'no'\"}")
	f.Add("checks:\n- {name: up, prometheus: {url: 'http://a'}, query: up, min: 1, max: 2, every: 1s, failures: 2}")
	f.Add("checks:\n- {name: up, prometheus: {service: {name: a, port: 1}, tokenFrom: {secret: b}}, query: up, max: 1}")
	path := filepath.Join(f.TempDir(), "file.yaml")
	f.Fuzz(func(t *testing.T, content string) {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		if rules, err := Rules(path); err != nil {
			require.ErrorContains(t, err, path)
		} else {
			require.NoError(t, Check(asSent(t, release.Verification{Readiness: rules})))
		}
		if checks, err := Checks(path); err != nil {
			require.ErrorContains(t, err, path)
		} else {
			require.NoError(t, Check(asSent(t, release.Verification{Checks: checks, Soak: 1})))
		}
	})
}
