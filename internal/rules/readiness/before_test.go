package readiness

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
)

func TestAStatusFromBeforeTheChangeIsNotReady(t *testing.T) {
	applied := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	queue := func(generation int64, status map[string]any, writtenAfter time.Duration) manifest.Object {
		o := manifest.Wrap(map[string]any{"apiVersion": "x.example/v1", "kind": "Queue", "status": status})
		o.SetGeneration(generation)
		o.SetManagedFields([]meta.ManagedFieldsEntry{
			{Manager: "helm", Time: &meta.Time{Time: applied}, FieldsV1: meta.NewFieldsV1(`{"f:spec":{}}`)},
			{
				Manager: "op", Time: &meta.Time{Time: applied.Add(writtenAfter)},
				FieldsV1: meta.NewFieldsV1(`{"f:status":{}}`),
			},
		})
		return o
	}
	old, other := map[string]any{"ready": true}, map[string]any{"ready": true, "size": int64(2)}
	before := BeforeOf(queue(1, old, -time.Hour))
	for name, c := range map[string]struct {
		live  manifest.Object
		ready bool
	}{
		"only a label has changed":                {queue(1, old, -time.Hour), true},
		"nothing has written it":                  {queue(2, old, -time.Hour), false},
		"it changed before the apply":             {queue(2, other, -time.Minute), false},
		"it changed in the second of the apply":   {queue(2, other, 0), true},
		"it has been unready, and is ready again": {queue(2, old, 5*time.Second), true},
		"it says which generation it is about": {
			queue(2, map[string]any{"observedGeneration": int64(2)}, -time.Hour), true,
		},
	} {
		scene := NewScene(applied, 0, NewMemory())
		require.Equal(t, !c.ready, scene.Since(before, c.live, Result{Ready: true}).Unchecked, "%s, in a soak", name)
		scene.Began = applied
		result := scene.Since(before, c.live, Result{Ready: true})
		require.Equal(t, c.ready, result.Ready, name)
		require.Equal(t, !c.ready, result.Patience > 0, name)
	}
}

func TestAFailedCanaryIsJudgedOnlyOnceFlaggerHasSeenTheNewWorkload(t *testing.T) {
	canary := func(applied, tick string) manifest.Object {
		return manifest.Wrap(
			map[string]any{"apiVersion": "flagger.app/v1beta1", "kind": "Canary", "status": map[string]any{
				"phase": "Failed", "lastAppliedSpec": applied, "lastPromotedSpec": "good", "lastTransitionTime": tick,
			}},
		)
	}
	scene, failing := NewScene(time.Now(), 0, NewMemory()), Result{Detail: "failing"}
	before := Following(canary("bad", "1"), object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"})
	require.Contains(t, scene.Since(before, canary("bad", "2"), failing).Detail, "has not noticed")
	require.Equal(t, failing, scene.Since(before, canary("worse", "2"), failing))
	require.True(t, scene.Since(before, canary("good", "2"), failing).Ready)
	require.True(t, scene.Since(Before{}, canary("good", "3"), failing).Ready, "in a later run")

	before = Following(canary("bad", "1"), object.Ref{APIVersion: "v1", Kind: "ConfigMap", Name: "web"})
	require.Equal(t, failing, scene.Since(before, canary("good", "2"), failing), "the configuration may have failed")
}
