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

	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
)

// pipeline deploys a chart whose migration has the app's image. That logs its beginning and its end, and between the
// two it waits for as long as it is blocked.
type pipeline struct {
	world
	source string
}

func (w world) pipeline() pipeline {
	const script = "echo +{{ .Values.schema }} >>$LAB/NS.migrations; echo {{ .Values.sql }}; " +
		"while test -e $LAB/NS.block{{ .Values.schema }}; do sleep 0.1; done; " +
		"echo -{{ .Values.schema }} >>$LAB/NS.migrations"
	migration := job("migrate", `helm.sh/hook: "pre-install,pre-upgrade"`, "backoffLimit: 0", "Never", script)
	app := deployment("web", runs("sleep 600")+", env: [{name: SCHEMA, value: '{{ .Values.schema }}'}]")
	template := strings.ReplaceAll(migration+"\n---\n"+app, "image: lab/sh", "image: 'lab/sh:{{ .Values.tag }}'")
	return pipeline{w, w.chart(template, "values.yaml", "{tag: 1, sql: migrating}")}
}

// runner is a new machine of GitHub's.
func (p pipeline) runner(job int) world {
	return p.elsewhere().with("CI=true", "GITHUB_ACTIONS=true", "GITHUB_SERVER_URL=https://git.example",
		"GITHUB_REPOSITORY=team/shop", fmt.Sprint("GITHUB_RUN_ID=", job))
}

func (p pipeline) args(schema int, more ...string) []string {
	always := []string{
		"--supersede", "--lock-timeout=10m", "--skip-unchanged",
		fmt.Sprint("--set=schema=", schema), fmt.Sprint("--description=commit ", schema),
	}
	return deployArgs(p.source, append(always, more...)...)
}

func (p pipeline) job(schema int, more ...string) *process {
	p.t.Helper()
	return p.runner(schema).belay(p.args(schema, more...)...)
}

func (p pipeline) block(schema int) (unblock func()) {
	path := filepath.Join(lab.Dir, fmt.Sprint(p.namespace, ".block", schema))
	p.write(path, "")
	return func() { require.NoError(p.t, os.Remove(path)) }
}

func (p pipeline) migrations() string {
	lines, _ := os.ReadFile(filepath.Join(lab.Dir, p.namespace+".migrations")) // no file means none
	return strings.Join(strings.Fields(string(lines)), " ")
}

func (p pipeline) awaitBeginning(schema int) {
	p.t.Helper()
	p.until(func() bool { return strings.HasSuffix(p.migrations(), fmt.Sprint("+", schema)) }, "for %d", schema)
}

func (w world) revisions() []release.Revision {
	w.t.Helper()
	return decode[[]release.Revision](w.belay("history", "shop", "-o", "json").exits(0))
}

// leavesNothing waits for the engine of a job to be gone, with the credentials that it was given.
func (w world) leavesNothing() {
	w.t.Helper()
	w.until(func() bool { return !enginedir.Dir(w.home).Alive() }, "for the engine to exit")
	kept, _ := os.ReadDir(filepath.Join(w.home, "credentials")) // the folder may be gone too
	require.Empty(w.t, kept)
}

func TestAWeekOfAPipeline(t *testing.T) {
	p := newWorld(t).pipeline()

	p.job(1).exits(0, "shop is deployed at revision 1").leavesNothing()
	p.job(1).exits(0, "shop is unchanged, and stays deployed at revision 1")

	p.job(2, "--set=tag=missing").
		exits(3, `"lab/sh:missing" was not found`, `"lab/sh:1" → "lab/sh:missing"`).
		leavesNothing()
	p.job(2).exits(0, "shop is deployed at revision 3")

	// To cancel a job, GitHub signals the shell of its step.
	unblock3 := p.block(3)
	cancelled := p.runner(3).spawn("sh", append([]string{"-c", `"$@"; true`, "sh", p.program}, p.args(3)...)...)
	p.awaitBeginning(3)
	require.NoError(t, cancelled.Process.Signal(syscall.SIGTERM))
	p.until(func() bool { return p.status().Phase == release.Paused }, "for the pause")
	cancelled.leavesNothing()

	unblock4 := p.block(4)
	killed := p.job(4).says("waiting for an earlier run's hook")
	unblock3()
	p.awaitBeginning(4)
	killed.killEngine()
	require.NoError(t, killed.Process.Kill())

	older := p.job(5).says("Waiting for the upgrade to revision 5")
	newer := p.job(6)
	p.until(func() bool { return p.status().Revision > 5 }, "for one of the two to take the release")
	unblock4()
	newer.exits(0)
	require.Contains(t, []int{0, 4}, older.code(), older.said())
	require.Equal(t, "commit 6", p.status().Description)

	gated := p.job(7, "--set=sql=DROP TABLE", "--require-approval", "--decision-timeout=2m")
	gated.says("Waiting up to 2m0s for a decision")
	laptop := p.elsewhere()
	laptop.belay("status", "shop").exits(0, "update Job/migrate (a hook for pre-install,pre-upgrade)", "DROP TABLE")
	laptop.belay("approve", "shop", "--reason", "change 4711").exits(0)
	gated.exits(0, "app │ DROP TABLE", "shop is deployed")

	migrations := "+1 -1 +2 -2 +3 -3 +4 -4 +5 -5 +6 -6 +7 -7"
	story := []string{
		"1 Succeeded",
		"2 Superseded ImagePullBackOff",
		"2 Succeeded",
		"3 Superseded Interrupted",
		"4 Superseded Interrupted",
		"5 Succeeded",
		"6 Succeeded",
		"7 Succeeded ApprovalRequired",
	}
	if older.code() != 0 {
		require.Contains(t, older.said(), "a newer run has come first")
		migrations = strings.Replace(migrations, "+5 -5 ", "", 1)
		story = slices.Delete(story, 5, 6)
	}
	require.Equal(t, migrations, p.migrations())
	var told []string
	for _, revision := range p.revisions() {
		line := []string{filepath.Base(revision.CIURL), string(revision.Phase)}
		for _, hold := range revision.Holds {
			require.NotNil(t, hold.Answer, "revision %d", revision.Revision)
			line = append(line, strings.Replace(hold.Cause.Reason, "ErrImagePull", "ImagePullBackOff", 1))
		}
		told = append(told, strings.Join(line, " "))
	}
	require.Equal(t, story, told)
	laptop.belay("status", "shop", "--revision=2", "-o", "markdown").exits(0, "commit 2", "lab/sh:missing",
		"(<https://git.example/team/shop/actions/runs/2>)", "on hold at pre-upgrade")
	laptop.belay("status", "shop", "--revision=5").exits(0, "its Belay process had died")
}

func TestAnOlderJobYieldsToANewerOneThatHadNothingToChange(t *testing.T) {
	p := newWorld(t).pipeline()
	unblock := p.block(1)
	first := p.belay(p.args(1)...)
	p.awaitBeginning(1)
	p.deploy(p.source, "--set=schema=2", "--lock-timeout=1s").exits(1, "Waiting for the install")

	older := p.belay(p.args(2)...).says("Waiting for the install")
	require.NoError(t, older.Process.Signal(syscall.SIGSTOP))
	unblock()
	first.exits(0)
	p.belay(p.args(1)...).exits(0, "unchanged")
	require.NoError(t, older.Process.Signal(syscall.SIGCONT))
	older.exits(4, "a newer run has come first")
	require.Equal(t, "+1 -1", p.migrations())
}

func TestOnlyWhatIsDeployedAsItIsAskedForIsSkipped(t *testing.T) {
	p := newWorld(t).pipeline()
	again := func(more ...string) *process { return p.belay(p.args(1, more...)...) }
	again().exits(0, "revision 1")
	require.True(t, decode[release.Status](again("-o", "json").exits(0)).Skipped)

	p.belay("plan", "shop", p.source, "--set=schema=1,sql=other", "--detailed-exitcode").
		exits(2, "0 objects and 1 hook")
	again("--set=sql=other").exits(0, "deployed at revision 2")
	p.delete(web)
	again("--set=sql=other").exits(0, "deployed at revision 3")
	require.Equal(t, 6, p.ran("migrations"))

	again("--no-hooks").exits(0, "deployed at revision 4")
	again().exits(0, "deployed at revision 5")

	again("--set=sql=a; exit 1").exits(3)
	p.belay("skip", "shop").exits(0)
	again("--set=sql=a; exit 1", "--require-approval").exits(3)
	again("--set=sql=a; exit 1").exits(3, "exit code 1")
}

func TestWithoutSupersedeAnUnstartedHookIsLeftAndAHoldEndsTheWait(t *testing.T) {
	p := newWorld(t).pipeline()
	p.belay(p.args(1, "--set=tag=missing", "--decision-timeout=1s")...).exits(3, "Nobody has decided within 1s")
	p.belay("status", "shop").exits(0, "Now      Job/migrate: not started")
	p.belay("plan", "shop", p.source, "--set=schema=1").exits(0, "On hold  revision 1", "--supersede")
	p.deploy(p.source, "--set=schema=1", "--lock-timeout=10m").exits(3)
	unstarted := p.get(migrate).GetUID()

	p.belay("abort", "shop").exits(0)
	p.deploy(p.source, "--set=schema=1").exits(3, "earlier run")
	require.Equal(t, unstarted, p.get(migrate).GetUID())
	p.belay(p.args(1)...).exits(0)
	require.Equal(t, "+1 -1", p.migrations())
}

func TestTheEngineOfAJobPausesWhatAKilledCommandLeavesAndFinishesWhatWasDetached(t *testing.T) {
	p := newWorld(t).pipeline()
	unblock := p.block(1)
	killed := p.job(1)
	p.awaitBeginning(1)
	require.NoError(t, killed.Process.Kill())
	killed.leavesNothing()
	require.Equal(t, release.Paused, p.status().Phase)

	killed.belay("retry", "shop", "--detach").exits(0)
	unblock()
	killed.leavesNothing()
	require.Equal(t, release.Succeeded, p.status().Phase)
	require.Equal(t, "+1 -1", p.migrations())
}

func TestALogGivesARunnerNoCommand(t *testing.T) {
	w := newWorld(t).with("GITHUB_ACTIONS=true", "BELAY_ENGINE_IDLE=10m")
	const script = `echo '::add-mask::a'; echo '  ::stop-commands::b'; echo 'c ##[error]d'; exit 1`
	chart := w.chart(job("migrate", "helm.sh/hook: pre-install", "backoffLimit: 0", "Never", script))
	printed := w.deploy(chart).exits(3, "add-mask").said()
	require.NotContains(t, printed, "Retrying")
	for _, format := range []string{"table", "json", "yaml", "markdown"} {
		printed += w.belay("status", "shop", "-o", format).exits(0, "stop-commands").said()
	}
	require.NotContains(t, printed, "##[")
	require.NotRegexp(t, `(?m)^\s*::(add|stop)`, printed)
	require.Contains(t, w.status().Logs[0].Text, "##[error]d", "JSON says the same")
}

func TestAJobThatIsSupersededAtItsGateSaysSoAndStaysInTheHistory(t *testing.T) {
	p := newWorld(t).pipeline()
	gate := []string{"--require-approval", "--decision-timeout=2m"}
	first := p.job(1, gate...).says("for a decision")
	require.NoError(t, first.Process.Signal(syscall.SIGSTOP))
	second := p.job(2, gate...).says("for a decision")
	require.NoError(t, first.Process.Signal(syscall.SIGCONT))
	require.NotContains(t, first.exits(4, "supersede by").said(), "stored state is gone")

	p.belay("approve", "shop").exits(0)
	second.exits(0)
	p.belay("history", "shop").exits(0, "Superseded")
	require.Equal(t, "commit 1", p.status().Replaced[0].Description)
	require.Equal(t, "+2 -2", p.migrations())
}

func TestAFleetsGateIsApprovedOnARunnerWhoseEngineHasForgottenItsCredentials(t *testing.T) {
	w := newWorld(t).elsewhere().with("CI=true")
	f := w.fleet(w.versioned(), "values: {version: a}\n"+threeWaves, "", "")
	f.do("apply").exits(3).leavesNothing()
	f.belay("engine", "start").exits(0)
	f.temporalCLI("workflow", "signal", "--workflow-id", "belay-fleet/"+f.namespace, "--name", "skip").exits(0)
	f.do("approve").exits(0)
	require.Len(t, f.status().Decisions, 2, "the signal has waited for credentials")
}

func TestAFleetsEngineGoesWithItsJob(t *testing.T) {
	f := newWorld(t).elsewhere().with("CI=true").fleet(shop, "", badImage, "")
	f.do("apply").exits(3).leavesNothing()
	f.do("fix", "--set", "web.image=lab/web:2").exits(0).leavesNothing()
}
