package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFixDoesNotRepeatAMigrationUnaskedInAnyForm(t *testing.T) {
	t.Parallel()
	migration := func(name, annotations string) string { return job(name, annotations, "", "Never", count) }
	const deleted = preHook + ", helm.sh/hook-delete-policy: hook-succeeded"
	for name, c := range map[string]struct{ before, after string }{
		"a deleted hook becomes a Job": {migration("migrate", deleted), migration("migrate", "")},
		"a hook becomes a Job":         {migration("migrate", preHook), migration("migrate", "")},
		"a Job becomes a hook":         {migration("migrate", ""), migration("migrate", preHook)},
		"a Job is renamed":             {migration("migrate-1", ""), migration("migrate-2", "")},
	} {
		for choice, times := range map[string]int{"--keep-hooks": 1, "--rerun-hooks": 2} {
			t.Run(name+" "+choice, func(t *testing.T) {
				w := newWorld(t)
				w.deploy(w.yaml(c.before, deployment("web", "image: app:missing"))).exits(3)
				w.awaitMigrations(1)
				stillBroken := w.yaml(c.after, deployment("web", "image: other:missing"))
				w.belay("fix", "shop", stillBroken).exits(1, "it has run", "--rerun-hooks")
				w.belay("fix", "shop", stillBroken, choice).exits(3, "other:missing")
				w.belay("fix", "shop", w.yaml(c.after, deployment("web", "image: app:1"))).exits(0)
				require.Equal(t, times, w.ran("migrations"))
			})
		}
	}
}

func TestAJobThatItsTTLHasRemovedDoesNotRunAgain(t *testing.T) {
	w := newWorld(t)
	source := func(script, image string) string {
		return w.yaml(job("seed", `belay.dev/wait: "false"`, "ttlSecondsAfterFinished: 0", "Never", script),
			deployment("web", "image: "+image))
	}
	w.deploy(source(count, "app:missing")).exits(3)
	w.awaitMigrations(1)
	w.until(func() bool { return w.get("batch/v1/Job/seed") == nil })
	w.belay("retry", "shop", "--force-conflicts").exits(3)
	w.belay("fix", "shop", source(count+"; true", "app:1")).exits(1, "Job/seed (it has run)")
	w.belay("fix", "shop", source(count, "app:1")).exits(0, "this run has run it already")
	require.Nil(t, w.get("batch/v1/Job/seed"))
	require.Equal(t, 1, w.ran("migrations"))
}

func TestAFixAsksBeforeItRunsAJobThatWasDeleted(t *testing.T) {
	w := newWorld(t)
	chart := w.objects(job("seed", "", "", "Never", count), deployment("web", "image: 'app:{{ .Values.tag }}'"))
	w.deploy(chart, "--set", "tag=missing").exits(3)
	w.awaitMigrations(1)
	w.delete("batch/v1/Job/seed")
	w.belay("retry", "shop").exits(3, "it may have run")
	w.belay("fix", "shop", "--set", "tag=2").exits(1, "was deleted, and may have run")
	w.belay("fix", "shop", "--set", "tag=2", "--keep-hooks").exits(0)
	require.Equal(t, 1, w.ran("migrations"))
}
