package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

const postHook = "helm.sh/hook: 'post-install,post-upgrade'"

// heldAfterTheWait joins documents with a post hook that fails until the value code is 0.
func (w world) heldAfterTheWait(documents ...string) string {
	const annotations = postHook + ", helm.sh/hook-weight: '9'"
	last := job("announce", annotations, "backoffLimit: 0", "Never", "exit {{ .Values.code }}")
	return w.chart(strings.Join(append(documents, last), "\n---\n"))
}

func TestAWorkloadThatSomeoneChangesBackIsNotDeployed(t *testing.T) {
	w := newWorld(t)
	source := w.yaml(deployment("web", "image: app:missing"))
	run := w.deploy(source, "--grace=2m").says("was not found")
	w.apply(deployment("web", "image: app:1"))
	run.exits(3, "Deployment/web", "changed after the apply")
	w.belay("retry", "shop").exits(3, "someone")
	w.belay("fix", "shop", w.yaml(deployment("web", "image: app:1"))).exits(0)
}

func TestAnObjectDeletedDuringAHoldIsNoticed(t *testing.T) {
	t.Parallel()
	for _, decision := range []string{"retry", "skip"} {
		t.Run(decision, func(t *testing.T) {
			w := newWorld(t)
			expiring := job("migrate", "", "ttlSecondsAfterFinished: 600", "Never", count)
			w.deploy(w.heldAfterTheWait(configMap("a"), expiring), "--set", "code=1").exits(3, "Job failed")
			w.delete(migrate)
			w.delete("v1/ConfigMap/a")
			w.belay("skip", "shop").exits(3, "ConfigMap/a", "deleted after the apply")
			w.belay(decision, "shop").exits(0)
			named := strings.Contains(w.helm("status", "shop").exits(0).said(), "ConfigMap/a")
			require.Equal(t, decision == "skip", named)
			require.Equal(t, decision == "retry", w.get("v1/ConfigMap/a") != nil)
			require.Equal(t, 1, w.ran("migrations"), "a Job that has expired is not brought back")
		})
	}
}

func TestAnEditedObjectIsNamedAndARewrittenQuantityIsNot(t *testing.T) {
	w := newWorld(t)
	chart := w.heldAfterTheWait(configMap("a"), deployment("web", "image: 'app:1', resources: {requests: {cpu: 0.01}}"),
		"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {token: some-token}}")
	w.deploy(chart, "--set", "code=1").exits(3, "Job failed")
	require.Empty(t, w.status().Warnings)
	w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: other}}")
	w.belay("skip", "shop").exits(0)
	require.Equal(t, []string{"changed or deleted by something else since the apply: ConfigMap/a"}, w.status().Warnings)
}

func TestARollbackThatCannotBeginLeavesTheHoldAndIsRecorded(t *testing.T) {
	w := newWorld(t)
	w.deploy(w.yaml(deployment("web", "image: app:1"))).exits(0)
	run := w.deploy(w.yaml(deployment("web", "image: app:missing")), "--grace=2m").says("was not found")
	w.belay("rollback", "shop", "--yes", "--reason", "early").exits(1)
	w.belay("pause", "shop").exits(0)
	run.exits(3)
	w.apply(deployment("web", "image: other:missing"))
	hold := "--hold=" + w.status().Hold.ID
	w.belay("rollback", "shop", "--yes", hold, "--reason", "conflict").exits(1, "someone")
	status := w.status()
	require.Equal(t, release.Paused, status.Phase)
	var refused []string
	for _, decision := range status.Decisions {
		if decision.Refused != "" {
			refused = append(refused, decision.Reason)
		}
	}
	require.Equal(t, []string{"early", "conflict"}, refused)
	w.belay("rollback", "shop", "--yes", hold, "--force-conflicts").exits(0)
	require.Equal(t, "app:1", w.webImage())
}

func TestAnObjectDeletedDuringAPostHookIsAppliedAgainOnRequest(t *testing.T) {
	w := newWorld(t)
	gate, open := w.gated()
	hook := job("announce", "helm.sh/hook: post-install", "", "Never", scriptOf(gate))
	run := w.deploy(w.yaml(configMap("a"), hook)).says("Job/announce")
	w.delete("v1/ConfigMap/a")
	open()
	run.exits(3, "ConfigMap/a: it was deleted after the apply")
	w.belay("retry", "shop").exits(0)
	require.NotNil(t, w.get("v1/ConfigMap/a"))
}
