package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/store/audit"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

const audited = "audit: {keep: 400d}"

func (w world) auditEntries(args ...string) []release.AuditEntry {
	w.t.Helper()
	return decode[[]release.AuditEntry](w.belay(append([]string{"history", "-o", "json"}, args...)...).exits(0))
}

// done has the action and the result of each audit entry.
func (w world) done(args ...string) (all []string) {
	w.t.Helper()
	for _, entry := range w.auditEntries(args...) {
		all = append(all, entry.Action+" "+entry.Result)
	}
	return all
}

func (w world) segments() []core.Secret {
	secrets, err := w.cluster().ListSecrets(background, w.namespace, audit.Selector(time.Time{}))
	require.NoError(w.t, err)
	return secrets
}

func TestTheAuditTrailOutlivesHistoryMaxAndAnUninstall(t *testing.T) {
	w := ruled(t, "")
	chart := w.imageChart()
	w.deploy(chart, "--set=image=app:1").exits(0)
	require.Equal(t, []string{"install Started", "install Succeeded"}, w.done())
	require.Empty(t, w.segments())

	w.setPolicy(audited)
	job := w.with("CI_JOB_URL=https://ci.example/7", "HELM_KUBEASUSER=ada", "HELM_KUBEASGROUPS=system:masters")
	job.deploy(chart, "--set=image=hunter2:missing", "--history-max=1", "--reason==1+1", "--require-approval").exits(3)
	w.belay("approve", "shop", "--reason=change 7").exits(3)
	w.belay("fix", "shop", "--set=image=hunter2:fixed").exits(3)
	w.belay("approve", "shop").exits(0)
	w.deploy(chart, "--set=image={hunter2").exits(1)
	w.deploy(w.chart("{{ fail .Values.a }}"), "--set=a=hunter2").exits(1)
	w.belay("freeze", "shop", "--reason=incident").exits(0)
	w.belay("unfreeze", "shop").exits(0)
	w.delete("apps/v1/Deployment/web")
	w.belay("drift", "shop", "--correct").exits(0)
	w.belay("uninstall", "shop", "--reason=retired").exits(0)

	require.Equal(t, []string{
		"install Started", "install Succeeded",
		"upgrade Started", "approve Done", "fix Done", "approve Done", "upgrade Succeeded",
		"upgrade Started", "upgrade Refused", "freeze Done", "unfreeze Done", "correct-drift Done",
		"uninstall Started", "uninstall Succeeded",
	}, w.done())
	everywhere := w.belay("history", "shop", "-A", "--since=1d", "-o=json")
	everywhere.code() // which is 1 while another test has damaged a journal
	entries := decode[[]release.AuditEntry](everywhere)
	entries = slices.DeleteFunc(entries, func(e release.AuditEntry) bool { return e.Namespace != w.namespace })
	upgrade := entries[6]
	require.Equal(t, []string{"ada", "=1+1", "app-1.0.0", "https://ci.example/7"},
		[]string{upgrade.By, upgrade.Reason, upgrade.Chart, upgrade.CIURL})
	require.Regexp(t, "^sha256:[0-9a-f]{64}$", upgrade.ChartDigest)
	require.Equal(t, upgrade.ChartDigest, entries[13].ChartDigest)
	require.NotContains(t, fmt.Sprint(entries), "hunter2")
	require.Empty(t, w.done("--since=1ns"))

	exported := w.belay("history", "shop", "-o", "csv").exits(0).out.String()
	rows, err := csv.NewReader(strings.NewReader(exported)).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 15)
	require.Contains(t, rows[7], "'=1+1")
	w.belay("history", "shop").exits(0, "(removed)", "ada", "change 7", "uninstall: retired")
	w.belay("history", "shpo", "-o", "csv").exits(1, "there is no shpo")
	w.belay("status", "shop").exits(1)

	w.deploy(chart, "--set=image=app:3").exits(0, "revision 1")
	require.Len(t, w.revisions(), 4)
}

func TestTheHistoryShowsWhatHelmAndTheControllerHaveDone(t *testing.T) {
	g := ruled(t, audited).git()
	g.controller()
	g.release(g.oneValue(), "1.0.0")
	g.commitAs("shop", g.app())
	g.isReadyAt(1)
	g.helm("upgrade", "shop", g.oneValue(), "--set=a=2").exits(0)
	var sources []string
	for _, entry := range g.auditEntries() {
		sources = append(sources, entry.Source)
	}
	resource := g.fill("BelayRelease NS/shop")
	require.ElementsMatch(t, []string{resource, resource, "Helm"}, sources)
}

func TestAnAbortedPlanOfASetIsInTheAuditTrail(t *testing.T) {
	p := ruled(t, audited).platform()
	p.plain("shop", "1")
	p.applyAll("--require-approval").exits(3)
	p.belay("abort", "--file", p.folder, "--reason=not today").exits(0)
	require.Equal(t, []string{"abort Done"}, p.done())
}

func TestNoRunGoesUnrecordedInSilence(t *testing.T) {
	var refusesTrail atomic.Bool
	w := newWorld(t).withOwnPolicyBehind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if refusesTrail.Load() && isWrite(r) && bytes.Contains(peekBody(r), []byte("belay.audit.")) {
			http.Error(w, "no", http.StatusForbidden)
			return
		}
		cluster.ServeHTTP(w, r)
	})
	w.setPolicy(audited)
	chart := w.imageChart()
	w.deploy(chart, "--set=image=app:1").exits(0)
	refusesTrail.Store(true)
	w.deploy(chart, "--set=image=app:missing").exits(3, "writing the audit trail")
	require.Equal(t, "app:1", w.webImage())

	w.belay("abort", "shop", "--reason=no trail").exits(0)
	refusesTrail.Store(false)
	w.deploy(chart, "--set=image=app:missing").exits(3, "was not found")
	refusesTrail.Store(true)
	w.belay("rollback", "shop", "--yes").exits(0, "the audit trail lacks the latest entries")
	before := w.done()

	refusesTrail.Store(false)
	w.belay("uninstall", "shop").exits(0)
	require.Equal(t, append(before, "uninstall Started", "uninstall Succeeded"), w.done())
	require.Subset(t, before, []string{"abort Done", "upgrade Aborted", "rollback Succeeded"})
}

func TestATrailKeepsEveryEntryUntilItsTimeInSecretsOfBoundedSize(t *testing.T) {
	w := newWorld(t)
	trail := audit.Trail{Cluster: w.cluster(), Namespace: w.namespace, Release: "gone", Keep: 100 * time.Hour}
	entries := func(prefix string, n int, age time.Duration) (all []release.AuditEntry) {
		for i := range n {
			all = append(all, release.AuditEntry{
				ID: fmt.Sprint(prefix, i), At: time.Now().Add(-age), Reason: strings.Repeat(rand.Text(), 40),
			})
		}
		return all
	}
	require.NoError(t, trail.Append(background, entries("old", 1000, 50*time.Hour)...))
	require.NoError(t, parallel.Each(entries("new", 10, 0), func(_ int, entry release.AuditEntry) error {
		return errors.Join(trail.Append(background, entry), trail.Append(background, entry))
	}))
	require.Len(t, w.segments(), 3)
	require.Len(t, w.auditEntries(), 1010)
	require.Len(t, w.auditEntries("--since=49h"), 10)

	require.NoError(t, trail.Expire(background))
	require.Len(t, w.segments(), 3)
	other := audit.Trail{Cluster: w.cluster(), Namespace: w.namespace, Release: "other", Keep: time.Hour}
	require.NoError(t, other.Expire(background))
	require.Len(t, w.segments(), 1)
	require.Len(t, w.auditEntries(), 10)

	w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: torn, labels: {owner: belay-audit, name: gone}}}`)
	require.NoError(t, trail.Append(background, entries("last", 1, 0)...))
	require.Len(t, decode[[]release.AuditEntry](w.belay("history", "-o", "json").exits(1, "torn", "is damaged")), 11)
}
