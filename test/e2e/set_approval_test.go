package e2e

import (
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

// copiesFirst renders what the ConfigMap first has by then.
const copiesFirst = `{apiVersion: v1, kind: ConfigMap, metadata: {name: copy},
  data: {a: '{{ dig "data" "a" "none" (lookup "v1" "ConfigMap" .Release.Namespace "first") }}'}}`

func (p platform) as(name string) platform {
	return p.by(p.with("HELM_KUBEASUSER="+name, "HELM_KUBEASGROUPS=system:masters"))
}

func TestAReleaseWhosePlanHasChangedByItsTurnAsksAgain(t *testing.T) {
	p := newWorld(t).platform()
	p.plain("first", "1")
	p.own("copy", copiesFirst, after("first"))
	p.plain("last", "1", after("copy"))
	p.applyAll("--require-approval").exits(3, "+  a: none")
	p.approve().exits(3, "it has changed since", "renders something else", `+  a: "1"`)
	require.Equal(t, []any{"1", nil, nil}, []any{p.valueOf("first"), p.valueOf("copy"), p.valueOf("last")})
	p.approve().exits(0)
	require.Equal(t, []any{"1", "1"}, []any{p.valueOf("copy"), p.valueOf("last")})

	p.plain("first", "2")
	p.applyAll("--require-approval").exits(3)
	p.belay("upgrade", "first", p.folder+"/charts/first", "--set", "a=hotfix").exits(0)
	p.approve().exits(3, "another revision", "-  a: hotfix")
	require.Equal(t, "hotfix", p.valueOf("first"))
}

func TestWhatCannotBePlannedYetIsNamedAndAsksTheSameApproverAtItsTurn(t *testing.T) {
	w := newWorld(t).withOwnPolicy()
	w.setPolicy("approval: {notBySelf: true}")
	p := w.platform()
	p.plain("first", "1")
	const failsAlone = `{{ if not (lookup "v1" "ConfigMap" .Release.Namespace "first") }}` +
		`{{ fail "first is missing" }}{{ end }}`
	p.own("copy", failsAlone+copiesFirst, after("first"))
	p.plain("reader", "1", after("first"), "valuesFrom: [{kind: Secret, name: late, key: values.yaml}]")
	p.applyAll("--dry-run").exits(0, "copy in "+p.namespace+" cannot be planned", "first is missing", "Secret/late")
	p.as("ci").applyAll("--require-approval").exits(3)
	p.apply("{apiVersion: v1, kind: Secret, metadata: {name: late}, stringData: {values.yaml: 'b: 2'}}")
	p.as("lead").approve().exits(3, "it could not be planned then", "create ConfigMap/reader")
	p.as("ci").applyAll().exits(3)
	p.as("ci").approve().exits(1, "someone else must approve")
	require.Equal(t, []any{"1", nil, nil}, []any{p.valueOf("first"), p.valueOf("copy"), p.valueOf("reader")})
	p.as("lead").approve().exits(0)
	require.Equal(t, []any{"1", "1"}, []any{p.valueOf("copy"), p.valueOf("reader")})
}

func TestAPlanHasTheValuesThatAnEarlierReleaseIsAboutToWrite(t *testing.T) {
	p := newWorld(t).platform()
	for _, a := range []string{"one", "two"} {
		p.own("first", "{apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: {values.yaml: 'a: "+a+"'}}")
		p.own("reader", "{apiVersion: v1, kind: ConfigMap, metadata: {name: reader}, data: {a: '{{ .Values.a }}'}}",
			after("first"), "valuesFrom: [{kind: ConfigMap, name: first}]")
		p.applyAll("--require-approval").exits(3, "2 awaiting approval", "+  a: "+a)
		p.approve().exits(0, "2 deployed")
		require.Equal(t, a, p.valueOf("reader"))
	}
}

func TestNeitherAnEditNorAMissingFlagGetsPastAnApproval(t *testing.T) {
	p := newWorld(t).platform()
	p.shop(brokenImage)
	p.plain("last", "1", after("shop"))
	p.applyAll("--require-approval").exits(3)
	p.shop(brokenImage, "timeout: 4m")
	p.applyAll().exits(3, "2 awaiting approval")
	p.approve().exits(3, "lab/web:missing", "--require-approval")

	p.shop()
	p.plain("last", "2", after("shop"))
	p.applyAll().exits(3, "2 awaiting approval")
	require.Equal(t, "lab/web:missing", p.webImage())
	p.belay("abort", "last").exits(0, "rejected")
	p.plain("last", "2", after("shop"), "timeout: 4m")
	p.approve().exits(4, "1 deployed, 1 aborted")
	require.Nil(t, p.valueOf("last"))
}

func TestANewerCommandWithdrawsWhatItsFilesNoLongerAskFor(t *testing.T) {
	p := newWorld(t).platform()
	write := func() {
		p.plain("kept", "1")
		p.plain("suspended", "1")
		p.plain("dropped", "1", after("kept"))
	}
	write()
	first := decode[release.SetStatus](p.applyAll("--require-approval", "-o", "json").exits(3)).Proposal.ID
	p.plain("dropped", "1")
	p.belay("approve", "--file", p.folder+"/dropped.yaml").exits(3, "not the one that was planned")

	p.plain("suspended", "1", "suspend: true")
	require.NoError(t, os.Remove(p.folder+"/dropped.yaml"))
	p.applyAll("--require-approval").exits(3)
	require.Len(t, p.secretNames(), 1)
	write()
	p.approve("--hold", first).exits(1, "does not await approval")
}

func TestOnlyThePlanThatWasShownIsApproved(t *testing.T) {
	w := newWorld(t)
	p := w.platform()
	propose := func() string {
		return decode[release.SetStatus](p.applyAll("--require-approval", "-o", "json").exits(3)).Proposal.ID
	}
	p.plain("a", "1")
	p.plain("b", "1")
	first := propose()
	require.Equal(t, first, propose(), "the same plan keeps its ID")
	p.plain("b", "2")
	second := propose()
	p.approve("--hold", first).exits(1, "does not await approval")
	require.Nil(t, p.valueOf("a"))

	p.plain("b", "never shown")
	p.plain("c", "never shown")
	p.approve("--hold", second).exits(3, "not the one that was planned")
	require.Equal(t, []any{"1", nil, nil}, []any{p.valueOf("a"), p.valueOf("b"), p.valueOf("c")})

	p.plain("b", "2")
	p.belay("abort", "--file", p.folder, "--reason", "not today").exits(0, "2 aborted")
	p.approve().exits(1, "no plan")
	p.applyAll().exits(4, "not today", "--redeploy b")
	p.applyAll("--require-approval", "--redeploy", "b,c").exits(3)
	p.approve().exits(0)
	require.Equal(t, "2", p.valueOf("b"))
}

func TestNobodyApprovesTheirOwnSet(t *testing.T) {
	w := newWorld(t).withOwnPolicy()
	w.setPolicy("approval: {notBySelf: true}")
	p := w.platform()
	p.shop(brokenImage)
	p.as("ci").applyAll("--require-approval").exits(3)
	p.as("lead").applyAll().exits(3)
	p.as("ci").approve().exits(1, "someone else must approve")
	p.as("lead").approve().exits(3, "lab/web:missing")
	status := p.status()
	require.Equal(t, []string{"ci", "lead"}, []string{status.StartedBy, status.Decisions[0].By})

	p.shop()
	p.as("ci").applyAll("--require-approval").exits(3, "continue revision 1")
	require.Equal(t, "lab/web:missing", p.webImage())
	p.as("lead").approve().exits(0)
	require.Equal(t, 1, p.ran("migrations"))
}

func TestAnApprovalCoversTheDataThatItsPlanShows(t *testing.T) {
	p := newWorld(t).platform()
	p.shop()
	p.applyAll().exits(0)
	p.shop("values: {extras: false}")
	p.applyAll("--require-approval").exits(3, "destroys data")
	p.approve().exits(0)

	p.shop()
	p.applyAll().exits(0)
	p.shop("values: {extras: false}")
	p.applyAll().exits(3, "destroys data, and needs approval")
	p.belay("abort", "--file", p.folder).exits(0, "its run was aborted")
	p.approve().exits(1, "no plan")
	p.applyAll("--redeploy", "shop").exits(3, "destroys data, and needs approval")
	p.approve().exits(0)
}

func TestAJobThatWaitsCarriesTheApprovalOutWithItsOwnRights(t *testing.T) {
	w := newWorld(t)
	messages := make(chan string, 10)
	webhook := w.serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		messages <- string(body)
	})).URL
	p := w.platform()
	p.plain("first", "1")
	p.plain("last", "1", after("first"))
	job := func() *process {
		return p.by(w.elsewhere()).applyAll("--require-approval", "--decision-timeout=5m", "--notify-url", webhook).
			says("for a decision")
	}
	waiting := job()
	require.Contains(t, <-messages, `"proposal":{"id":`)
	approver := p.by(w.as(`[{apiGroups: [""], resources: [secrets], verbs: [get, list, watch, update]},
  {apiGroups: [""], resources: [configmaps], verbs: [get]}]`).elsewhere())
	approver.approve().exits(0, "2 deployed")
	waiting.exits(0, "2 deployed")

	p.plain("last", "2", after("first"))
	older := job()
	p.plain("last", "3", after("first"))
	newer := job()
	older.exits(4, "a newer run has come first")
	p.belay("abort", "--file", p.folder).exits(0)
	newer.exits(4, "rejected")
	require.Equal(t, "1", p.valueOf("last"))
}

func TestAPlanForANamespaceThatDoesNotExistYetCreatesNothing(t *testing.T) {
	p := newWorld(t).platform()
	p.plain("a", "1")
	p.put("a.yaml", resourceWith("a, namespace: NS-new", "source: {path: charts/a}, createNamespace: true"))
	p.applyAll("--require-approval").exits(3)
	require.Nil(t, p.get(p.fill("v1/Namespace/NS-new")))
	p.belay("list", "--held", "-n", p.fill("NS-new")).exits(0, "awaits approval")
	p.applyAll("-n", "other").exits(3)
	p.approve().exits(0)
	require.NotContains(t, p.belay("list", "-n", p.fill("NS-new")).exits(0, "Succeeded").said(), "awaits approval")
}
