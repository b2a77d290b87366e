package controller

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/stretchr/testify/require"
	lua "github.com/yuin/gopher-lua"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/api/v1alpha1"
)

var (
	noon      = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	healthy   = deployedAnd(meta.ConditionTrue)
	unhealthy = deployedAnd(meta.ConditionFalse)
)

func deployedAnd(health meta.ConditionStatus) report {
	findings := []meta.Condition{condition(v1alpha1.Healthy, health, "Seen", "")}
	return report{phase: v1alpha1.Succeeded, message: "why", revision: 1, findings: findings, grace: time.Minute}
}

// asSeenByOthers is what kstatus, which Flux uses, and the health check for Argo CD make of a resource.
func asSeenByOthers(t *testing.T, generation int64, status v1alpha1.Status) (seen [2]string) {
	br := v1alpha1.BelayRelease{ObjectMeta: meta.ObjectMeta{Generation: generation}, Status: status}
	br.APIVersion, br.Kind = v1alpha1.GroupVersion.String(), v1alpha1.Kind
	data, err := json.Marshal(br)
	require.NoError(t, err)
	var o unstructured.Unstructured
	require.NoError(t, o.UnmarshalJSON(data))
	result, err := kstatus.Compute(&o)
	require.NoError(t, err)

	text, err := os.ReadFile("../../deploy/argocd/argocd-cm.yaml")
	require.NoError(t, err)
	var config core.ConfigMap
	require.NoError(t, yaml.UnmarshalStrict(text, &config))
	script := lua.NewState(lua.Options{SkipOpenLibs: true}) // Argo CD opens hardly more than this
	defer script.Close()
	lua.OpenBase(script)
	script.SetGlobal("obj", toLua(script, o.Object))
	require.NoError(t, script.DoString(config.Data["resource.customizations.health.belay.dev_BelayRelease"]))
	health := script.Get(-1).(*lua.LTable)
	require.Equal(t, lua.LTString, health.RawGetString("message").Type())
	return [2]string{string(result.Status), health.RawGetString("status").String()}
}

func toLua(script *lua.LState, value any) lua.LValue {
	table := script.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(script, item))
		}
	case map[string]any:
		for key, inner := range value {
			table.RawSetString(key, toLua(script, inner))
		}
	}
	return table
}

func TestFluxAndArgoCDReadEveryPhase(t *testing.T) {
	inProgress, failed := [2]string{"InProgress", "Progressing"}, [2]string{"Failed", "Degraded"}
	want := map[v1alpha1.Phase][2]string{
		v1alpha1.Waiting:          inProgress,
		v1alpha1.Running:          inProgress,
		v1alpha1.Retrying:         inProgress,
		v1alpha1.AwaitingApproval: {"InProgress", "Suspended"},
		v1alpha1.Suspended:        {"InProgress", "Suspended"},
		v1alpha1.Succeeded:        {"Current", "Healthy"},
		v1alpha1.Paused:           failed,
		v1alpha1.Refused:          failed,
		v1alpha1.Aborted:          failed,
		v1alpha1.Superseded:       failed,
	}
	unseen := v1alpha1.Status{ObservedGeneration: -1}
	require.Equal(t, inProgress, asSeenByOthers(t, 1, unseen))
	for _, earlier := range v1alpha1.Phases() {
		old := report{phase: earlier, message: "why"}.status(unseen, 1, noon)
		require.Equal(t, inProgress, asSeenByOthers(t, 2, old), "a new spec after %s", earlier)
		for _, phase := range v1alpha1.Phases() {
			status := report{phase: phase, message: "why"}.status(old, 1, noon)
			require.Equal(t, want[phase], asSeenByOthers(t, 1, status), "%s after %s", phase, earlier)
		}
	}
	require.Equal(t, [2]string{"InProgress", "Degraded"}, asSeenByOthers(t, 1, unhealthy.status(unseen, 1, noon)))
}

func TestOnlyAReleaseThatWasReadyGetsTheGracePeriod(t *testing.T) {
	require.False(t, isReadyAt(unhealthy.status(v1alpha1.Status{}, 1, noon), 1))
	shaky := unhealthy.status(healthy.status(v1alpha1.Status{}, 1, noon), 1, noon.Add(time.Hour))
	require.True(t, isReadyAt(shaky, 1))
	require.Equal(t, shaky, unhealthy.status(shaky, 1, noon.Add(time.Hour+time.Second)), "nothing is to be written")
	require.False(t, isReadyAt(unhealthy.status(shaky, 1, noon.Add(time.Hour+time.Minute)), 1))
}

func TestAnOutageLeavesOnlyTheSameGenerationReady(t *testing.T) {
	ready := healthy.status(v1alpha1.Status{}, 1, noon)
	outage := report{phase: v1alpha1.Retrying, staysReady: true}
	require.True(t, isReadyAt(outage.status(ready, 1, noon), 1))
	require.False(t, isReadyAt(outage.status(ready, 2, noon), 2))
}
