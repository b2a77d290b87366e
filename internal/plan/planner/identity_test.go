package planner

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
)

// hooksOf reads lines of "name template command [identity]", each a pre-upgrade Job.
func hooksOf(lines ...string) (all []bundle.Hook) {
	for _, line := range lines {
		words := append(strings.Fields(line), "")
		job := manifest.Wrap(map[string]any{
			"apiVersion": "batch/v1", "kind": "Job", "metadata": map[string]any{"name": words[0]}, "spec": map[string]any{"command": words[2]},
		})
		all = append(all, bundle.Hook{Step: words[0], Event: "pre-upgrade", Object: job, Template: words[1], Identity: words[3]})
	}
	return all
}

func afterwards(hooks []bundle.Hook) []bundle.Hook {
	hooks[0].Event = "post-upgrade"
	return hooks
}

func TestIdentify(t *testing.T) {
	for name, row := range map[string]struct {
		known, fixed []bundle.Hook
		// want has the key of each fixed hook, and then those of the dropped ones.
		want string
	}{
		"the same name":      {hooksOf("a c/templates/a 1"), hooksOf("a c/templates/b 2"), "a |"},
		"a tag in the name":  {hooksOf("migrate-1 c/templates/a 1"), hooksOf("migrate-2 c/templates/a 2"), "migrate-1 |"},
		"only a checksum":    {hooksOf("1234 c/templates/a 1"), hooksOf("5678 d/templates/a 2"), "1234 |"},
		"and another file":   {hooksOf("migrate-1 c/templates/a 1"), hooksOf("migrate-2 c/templates/b 2"), "migrate-1 |"},
		"only the same spec": {hooksOf("db c/templates/a 1"), hooksOf("schema c/templates/b 1"), "db |"},
		"YAML elsewhere":     {hooksOf("db v1/all.yaml:3 1"), hooksOf("schema v2/all.yaml:9 2"), "db |"},
		"renamed twice":      {hooksOf("migrate-2 c/templates/a 2 migrate-1"), hooksOf("migrate-3 c/templates/a 3"), "migrate-1 |"},
		"two in one file": {
			hooksOf("migrate-1 c/templates/a 1", "seed-1 c/templates/a 2"), hooksOf("seed-2 c/templates/a 3", "migrate-2 c/templates/a 4"), "seed-1 migrate-1 |",
		},
		"a new one beside it": {hooksOf("migrate c/templates/a 1"), hooksOf("migrate-more c/templates/a 3", "migrate c/templates/a 2"), "migrate-more migrate |"},
		"named by place":      {hooksOf("m-0 c/templates/a 1", "m-1 c/templates/a 2"), hooksOf("m-0 c/templates/a 0", "m-1 c/templates/a 1", "m-2 c/templates/a 2"), "m-0+ m-0 m-1 |"},
		"moved and renamed":   {hooksOf("pre-migrate c/templates/a 1"), afterwards(hooksOf("post-migrate c/templates/a 1")), "pre-migrate |"},
		"in another event":    {hooksOf("migrate-1 c/templates/a 1"), afterwards(hooksOf("migrate-2 c/templates/a 2")), "migrate-1 |"},
		"in both events":      {hooksOf("migrate-1 c/templates/a 1"), append(afterwards(hooksOf("migrate-3 c/templates/a 2")), hooksOf("migrate-2 c/templates/a 2")...), "migrate-3 migrate-1 |"},
		"nothing in common":   {hooksOf("shop-migrate c/templates/a 1"), hooksOf("shop-seed c/templates/b 2"), "shop-seed | shop-migrate"},
		"a name used again":   {hooksOf("b c/templates/a 1 a"), hooksOf("b c/templates/a 1", "a c/templates/b 2"), "a a+ |"},
	} {
		dropped := identify(row.fixed, row.known, "shop")
		var got []string
		for _, hook := range row.fixed {
			got = append(got, hook.Key())
		}
		got = append(got, "|")
		for _, hook := range dropped {
			got = append(got, hook.Key())
		}
		require.Equal(t, row.want, strings.Join(got, " "), name)
	}
}
