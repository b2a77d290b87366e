package planner

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
)

// jobHooks reads lines of "name template command [identity]", each a pre-upgrade Job.
func jobHooks(lines ...string) (all []bundle.Hook) {
	for _, line := range lines {
		words := append(strings.Fields(line), "")
		job := manifest.Wrap(map[string]any{
			"apiVersion": "batch/v1",
			"kind":       "Job",
			"metadata":   map[string]any{"name": words[0]},
			"spec":       map[string]any{"command": words[2]},
		})
		all = append(
			all,
			bundle.Hook{Step: words[0], Event: "pre-upgrade", Object: job, Template: words[1], Identity: words[3]},
		)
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
		"the same name": {jobHooks("a c/templates/a 1"), jobHooks("a c/templates/b 2"), "a |"},
		"a tag in the name": {
			jobHooks("migrate-1 c/templates/a 1"), jobHooks("migrate-2 c/templates/a 2"), "migrate-1 |",
		},
		"only a checksum": {jobHooks("1234 c/templates/a 1"), jobHooks("5678 d/templates/a 2"), "1234 |"},
		"and another file": {
			jobHooks("migrate-1 c/templates/a 1"), jobHooks("migrate-2 c/templates/b 2"), "migrate-1 |",
		},
		"only the same spec": {jobHooks("db c/templates/a 1"), jobHooks("schema c/templates/b 1"), "db |"},
		"YAML elsewhere":     {jobHooks("db v1/all.yaml:3 1"), jobHooks("schema v2/all.yaml:9 2"), "db |"},
		"renamed twice": {
			jobHooks("migrate-2 c/templates/a 2 migrate-1"), jobHooks("migrate-3 c/templates/a 3"), "migrate-1 |",
		},
		"two in one file": {
			jobHooks("migrate-1 c/templates/a 1", "seed-1 c/templates/a 2"),
			jobHooks("seed-2 c/templates/a 3", "migrate-2 c/templates/a 4"),
			"seed-1 migrate-1 |",
		},
		"a new one beside it": {
			jobHooks("migrate c/templates/a 1"),
			jobHooks("migrate-more c/templates/a 3", "migrate c/templates/a 2"),
			"migrate-more migrate |",
		},
		"named by place": {
			jobHooks("m-0 c/templates/a 1", "m-1 c/templates/a 2"),
			jobHooks("m-0 c/templates/a 0", "m-1 c/templates/a 1", "m-2 c/templates/a 2"),
			"m-0+ m-0 m-1 |",
		},
		"moved and renamed": {
			jobHooks("pre-migrate c/templates/a 1"),
			afterwards(jobHooks("post-migrate c/templates/a 1")),
			"pre-migrate |",
		},
		"in another event": {
			jobHooks("migrate-1 c/templates/a 1"), afterwards(jobHooks("migrate-2 c/templates/a 2")), "migrate-1 |",
		},
		"in both events": {
			jobHooks("migrate-1 c/templates/a 1"),
			append(afterwards(jobHooks("migrate-3 c/templates/a 2")), jobHooks("migrate-2 c/templates/a 2")...),
			"migrate-3 migrate-1 |",
		},
		"nothing in common": {
			jobHooks("shop-migrate c/templates/a 1"),
			jobHooks("shop-seed c/templates/b 2"),
			"shop-seed | shop-migrate",
		},
		"a name used again": {
			jobHooks("b c/templates/a 1 a"), jobHooks("b c/templates/a 1", "a c/templates/b 2"), "a a+ |",
		},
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
