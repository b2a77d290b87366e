package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/release"
)

func TestAnApprovalIsForOnePlanAndCanComeFromAnywhere(t *testing.T) {
	w := newWorld(t)
	w.deploy(shop, "--require-approval").exits(3, "awaiting approval", "create Deployment/web", "+kind: Deployment")
	w.helm("status", "shop").exits(1, "not found")
	first := w.status().Hold.ID
	w.belay("retry", "shop").exits(1, "not a choice")
	w.belay("fix", "shop", "--set", "web.replicas=1").exits(3, "awaiting approval")
	w.belay("approve", "shop", "--hold", first).exits(1, "now on hold with the ID")
	require.Zero(t, w.ran("migrations"))
	w.elsewhere().belay("approve", "shop").exits(0)

	w.deploy(shop, "--require-approval", "--set", "web.envSecret=late").exits(3)
	w.belay("approve", "shop").exits(3, "paused")
	w.belay("fix", "shop", "--set", "web.envSecret=").exits(3, "awaiting approval")
	w.belay("approve", "shop").exits(0)
	require.Equal(t, 2, w.ran("migrations"))
}

func TestSignalsAreJudgedOnArrivalAndRecorded(t *testing.T) {
	w := newWorld(t)
	w.installShop()
	gate, open := w.gated()
	run := w.deploy(shop, gate, "--set", "web.envSecret=late")
	w.awaitMigrations(2)
	w.signal("skip") // early
	open()
	run.exits(3)
	w.signal("retry", "--input", `{"hold": "stale"}`)
	w.signal("retry", "--input", `["malformed"]`)
	w.until(func() bool { return len(w.status().Decisions) == 3 })
	require.Equal(t, release.Paused, w.status().Phase)
	carriedOut := func(d release.Decision) bool { return d.Refused == "" }
	require.False(t, slices.ContainsFunc(w.status().Decisions, carriedOut))

	w.signal("rollback", "--input", `{"by": "on-call", "reason": "no time"}`)
	w.until(func() bool {
		status := w.status()
		return status.Revision == 3 && status.Phase == release.Succeeded
	})
	w.belay("history", "shop").exits(0, "on-call (not verified)", "Rollback to 1")
}

func TestPauseAndAbortReachARunOnAnotherMachine(t *testing.T) {
	w := newWorld(t)
	other := w.elsewhere()
	gate, _ := w.gated()
	run := w.deploy(shop, gate)
	w.awaitMigrations(1)
	other.belay("skip", "shop").exits(1, "the run is not on hold")
	other.belay("pause", "shop", "--reason", "freeze").exits(0)
	run.exits(3, "paused by admin: freeze")
	w.deploy(shop, "--supersede").exits(1, "a person has paused")
	run = other.belay("retry", "shop").says("Job/migrate")
	w.belay("abort", "shop").exits(0)
	run.exits(4)
	require.Equal(t, 1, w.ran("migrations"))
}

func TestS2ADeadHelmsLockIsNamedAndTakenOver(t *testing.T) {
	w := newWorld(t)
	w.installShop()
	gate, open := w.gated()
	helm := w.helm("upgrade", "shop", shop, gate)
	w.awaitMigrations(2)
	require.NoError(t, helm.Process.Kill())
	open()
	w.deploy(shop).exits(1, "pending-upgrade since", "--supersede")
	w.deploy(shop, "--supersede").exits(0)
	require.Equal(t, []string{"superseded", "failed", "deployed"}, w.helmHistory())
}

func TestS3OfTwoUpgradesOneRuns(t *testing.T) {
	w := newWorld(t)
	other := w.elsewhere()
	other.installShop()
	gate, open := w.gated()
	runs := []*process{w.deploy(shop, gate), w.deploy(shop, gate), other.deploy(shop, gate)}
	told := func(p *process) bool { return strings.Contains(p.said(), "that admin started") }
	w.until(func() bool { return len(slices.DeleteFunc(slices.Clone(runs), told)) == 1 })
	open()
	require.ElementsMatch(t, []int{0, 1, 1}, []int{runs[0].code(), runs[1].code(), runs[2].code()})
	require.Equal(t, 2, w.ran("migrations"))
}

func TestS4AResumeNoticesWhatHelmDidMeanwhile(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{
		{"upgrade", "shop", "SHOP", "--reset-values"},
		{"rollback", "shop", "1"},
		{"uninstall", "shop"},
		{"uninstall", "shop", "--keep-history"},
	} {
		t.Run(strings.Join(args, " "), func(t *testing.T) {
			w := newWorld(t)
			w.holdShop()
			w.helm(strings.Fields(strings.Replace(strings.Join(args, " "), "SHOP", shop, 1))...).exits(0)
			w.createLateSecret()
			announced := w.ran("announcements")
			retry := w.belay("retry", "shop", "--force-conflicts")
			require.Contains(t, []int{1, 4}, retry.code())
			require.Regexp(t, "(written|uninstalled) outside this run|was uninstalled|there is no shop", retry.said())
			require.Equal(t, announced, w.ran("announcements"))
			if live := w.get(web); live != nil {
				require.NotContains(t, fmt.Sprint(live.Object["spec"]), "TOKEN")
			}
			w.deploy(shop, "--set", "extras=false", "--wait=hookOnly", "--detach", "--reset-values").exits(0)
		})
	}
}

func TestS4ARunThatWasPausedBeforeItsApplyAppliesNothingAfterHelm(t *testing.T) {
	t.Parallel()
	const (
		settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {by: {{ .Values.by }} } }"
		written  = "revision 3 was written outside this run"
	)
	hook := job("migrate", "helm.sh/hook: pre-upgrade", "backoffLimit: 0", "Never", count+"; test -e $LAB/NS.gate")
	onlyInThePausedRun := `{{ if eq .Values.by "stale" }}` + configMap("stale") + "\n---\n" + hook + " {{ end }}"
	for name, c := range map[string]struct{ command, noticed string }{
		"upgrade":   {"upgrade shop CHART --set by=helm", written},
		"rollback":  {"rollback shop 1", written},
		"uninstall": {"uninstall shop --keep-history", "the release was uninstalled outside this run"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			chart := w.chart(settings, "templates/stale.yaml", onlyInThePausedRun)
			w.deploy(chart, "--set", "by=first").exits(0)
			w.deploy(chart, "--set", "by=stale").exits(3, "Job failed")
			w.helm(strings.Fields(strings.Replace(c.command, "CHART", chart, 1))...).exits(0)
			leftByHelm := w.get("v1/ConfigMap/a")
			history := w.helmHistory()

			_, open := w.gated()
			open()
			w.belay("retry", "shop", "--force-conflicts").exits(4, c.noticed)
			require.Equal(t, leftByHelm, w.get("v1/ConfigMap/a"))
			require.Nil(t, w.get("v1/ConfigMap/stale"))
			require.Equal(t, 1, w.ran("migrations"))
			require.Equal(t, history, w.helmHistory())
		})
	}
}

func TestS8ACancelledPipelinePausesAndDoesNotLockHelmOut(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			w := newWorld(t)
			gate, open := w.gated()
			run := w.deploy(shop, gate)
			w.awaitMigrations(1)
			require.NoError(t, run.Process.Signal(signal))
			run.exits(3, "paused")
			require.Equal(t, []string{"failed"}, w.helmHistory())
			open()
			w.deploy(shop, "--supersede").exits(0)
		})
	}
}

func TestS9EachRunUsesItsCallersExecPluginAndRunsItAgain(t *testing.T) {
	w := newWorld(t)
	w.as(`[{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`)
	dir := w.files("plugin", `#!/bin/sh
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
  "status": {"expirationTimestamp": "2000-01-01T00:00:00Z", "token": "'$(cat "$TOKEN_FILE")'"}}'`)
	token := filepath.Join(dir, "token")
	require.NoError(t, os.WriteFile(token, []byte(w.token("deployer")), 0o600))
	plugin := &api.ExecConfig{
		APIVersion:      "client.authentication.k8s.io/v1",
		Command:         "plugin",
		InteractiveMode: api.NeverExecInteractiveMode,
	}
	user := w.asUser(&api.AuthInfo{Exec: plugin}).with("TOKEN_FILE="+token, "PATH="+dir+":"+os.Getenv("PATH"))
	gate, open := w.gated()
	run := user.deploy(shop, gate)
	w.awaitMigrations(1)
	require.NoError(t, os.WriteFile(token, []byte("expired"), 0o600))
	open()
	run.exits(3, "may have expired")
	require.NoError(t, os.WriteFile(token, []byte(w.token("deployer")), 0o600))
	user.belay("retry", "shop").exits(0, "serviceaccount:"+w.namespace+":deployer")
	require.Equal(t, 1, w.ran("migrations"))
}

func TestS10RollbackGoesToTheLastRevisionThatSucceeded(t *testing.T) {
	w := newWorld(t)
	w.holdShop()
	w.deploy(shop, "--supersede", "--set", "web.replicas=many").exits(1)
	require.Equal(t, release.Paused, w.status().Phase, "bad input must not end the held run")
	w.deploy(shop, "--supersede", "--set", "web.image=lab/web:missing").exits(3)
	w.belay("rollback", "shop").exits(1, "Job/migrate", "Deployment/web", "--yes")
	w.belay("rollback", "shop", "--yes").exits(0)
	w.helm("history", "shop").exits(0, "Rollback to 1")
	require.Equal(t, []string{"superseded", "failed", "failed", "deployed"}, w.helmHistory())
}

func TestA12NothingThatAFailedRevisionCreatedIsOrphaned(t *testing.T) {
	w := newWorld(t)
	broken := deployment("web", "image: app:missing")
	w.deploy(w.yaml(configMap("base"))).exits(0)
	w.deploy(w.yaml(configMap("aborted"), broken)).exits(3)
	w.belay("abort", "shop").exits(0)
	w.deploy(w.yaml(configMap("unfixed"), broken)).exits(3)
	w.belay("fix", "shop", w.yaml(configMap("fixed"), broken)).exits(3)
	require.NotNil(t, w.get("v1/ConfigMap/base"), "old objects serve until the new ones are ready")
	w.deploy(w.yaml(configMap("final")), "--supersede").exits(3, "would undo the fix")
	w.belay("approve", "shop").exits(0)
	for _, name := range []string{"base", "aborted", "unfixed", "fixed"} {
		require.Nil(t, w.get("v1/ConfigMap/"+name), name)
	}
}

func TestAnUninstallDoesNotCostARevisionItsGoodName(t *testing.T) {
	w := newWorld(t)
	w.installShop()
	w.installShop("--set", "web.image=lab/web:2")
	w.belay("uninstall", "shop").exits(3, "The uninstall of shop is on hold")
	w.belay("abort", "shop").exits(0)
	require.Equal(t, []string{"superseded", "deployed"}, w.helmHistory())
	w.belay("uninstall", "shop").exits(3)
	w.belay("rollback", "shop", "--yes").exits(0, "Ended the uninstall")
	w.helm("history", "shop").exits(0, "Rollback to 2")
	w.belay("uninstall", "shop", "--yes", "--keep-history").exits(0)
	w.belay("rollback", "shop", "--yes").exits(0)
	w.helm("history", "shop").exits(0, "Rollback to 3")
}

func TestARetryThatNamesNothingLeavesTheHoldAsItWas(t *testing.T) {
	w := newWorld(t)
	w.deploy(w.chart(deployment("web", "image: app:missing")), "--set", "a=b").exits(3)
	hold := w.status().Hold
	w.belay("retry", "shop", "--replace-object", "Deploy/typo").exits(1, "names no object")
	w.belay("retry", "shop", "--delete-pod", "bystander").exits(1, "not a pod of Deployment/web")
	require.Equal(t, hold, w.status().Hold)
	w.belay("fix", "shop", w.yaml(deployment("web", "image: app:1"))).exits(0)
}

func TestWhatASkipKeptIsNotAskedAboutAgain(t *testing.T) {
	w := newWorld(t)
	w.installShop()
	w.deploy(shop, "--set", "extras=false").exits(3)
	require.NotContains(t, w.belay("skip", "shop").exits(0).said(), "Retrying")
	w.deploy(shop, "--set", "extras=false").exits(0)
	require.NotNil(t, w.get("v1/PersistentVolumeClaim/uploads"))
}
